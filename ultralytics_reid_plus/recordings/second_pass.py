"""From all files' first passes to objects and their visits, and from those to the outputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo

from ..common import log
from ..common.classes import Classes
from ..common.labels import append_tracks
from ..common.recording import Recording, Start
from ..common.settings import Settings
from ..gallery.store import Store
from . import drawing, final, report, times
from .boxes import final_boxes
from .files import Source
from .filing import Filing
from .first_pass import Job
from .outputs import Outputs
from .passes import Pass
from .visits import visits_of, write_visits


class SecondPass:
    def __init__(
        self,
        sources: Sequence[Source],
        passes: Mapping[Job, Pass],
        settings: Settings,
        store: Store | None,
        zone: tzinfo | None,
    ) -> None:
        """`sources` has those without a pass too, since they take their time among a camera's files."""
        self._jobs = list(passes)
        self._zone = zone
        done = list(passes.values())
        cameras = [job.source.camera for job in passes]

        lengths = {job.source: one.seconds for job, one in passes.items() if one.whole}
        starts, self._notes = times.starts_of(sources, lengths, zone)
        self._notes += [f"{job.source.video}: {note}" for job, one in passes.items() for note in one.notes]
        for job in passes:
            start = starts[job.source]
            text = datetime.fromtimestamp(start.time).astimezone(zone).isoformat(timespec="seconds")
            log.info(f"{job.source.video} starts at {text}, by {start.origin}.")
        for note in self._notes:
            log.warn(note)
        recordings = _recordings([job.source for job in passes], starts)
        began = [recording.began for recording in recordings]
        self._period = min(began), max(time + one.seconds for time, one in zip(began, done, strict=True))

        pieces, spaces = final.pooled(done)
        self.groups = final.visitors(pieces, cameras, {space: prior for space, (_, prior) in spaces.items()}, began)
        if store:
            always = Classes(dict(done[0].names)).chosen(settings.always_name, "always_name")
            whole = {file for file, one in enumerate(done) if one.whole}
            self.groups = Filing(store, settings, spaces, cameras, recordings, whole).file(self.groups, always)
        self._ids = final.stretch_ids(self.groups, [one.stretches for one in done])
        self.visits = [
            v for group in self.groups for v in visits_of(group, cameras, recordings, settings.visit_gap, zone)
        ]
        self.visits.sort(key=lambda visit: (visit.start.timestamp(), visit.id))

    def write_tables(self, outputs: Outputs, notes: list[str]) -> None:
        with outputs.file("visits.csv") as path:
            write_visits(path, self.visits)
        names = [job.source.name for job in self._jobs]
        page = report.page(self.groups, self.visits, names, self._period, self._zone, notes + self._notes)
        with outputs.file("report.html") as path:
            path.write_text(page, "utf-8", "replace")
        for job, ids in zip(self._jobs, self._ids, strict=True):
            with outputs.file(f"{job.source.name}.txt") as path, path.open("w") as file:
                for lot in final_boxes(job.file("rows"), ids):
                    append_tracks(file, lot)
        outputs.publish()

    def draw(self, outputs: Outputs) -> None:
        labels = {group.id: f"{group.id} {group.name or group.cls}" for group in self.groups}
        for job, ids in zip(self._jobs, self._ids, strict=True):
            with outputs.file(f"{job.source.name}.mp4") as path:
                drawing.draw(job.source.video, final_boxes(job.file("rows"), ids), labels, path)
            outputs.publish()


def _recordings(sources: Sequence[Source], starts: Mapping[Source, Start]) -> list[Recording]:
    """Files with the same content are different recordings if one call has both."""
    recordings = []
    copies = Counter[str]()
    for source in sources:
        recording = Recording.of(source.video, starts[source].time)
        content = recording.fingerprint
        recordings.append(
            recording._replace(fingerprint=f"{content}-{copies[content]}") if copies[content] else recording
        )
        copies[content] += 1
    return recordings
