"""Gives a recording's objects a gallery's ids and names, and stores their visits there."""

from __future__ import annotations

import hashlib
import time
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence

import numpy as np

from ..common import limits
from ..common.classes import Space
from ..common.recording import Position, Recording
from ..common.settings import Settings
from ..core.memory import Appearance, Name, View
from ..core.recognition import clear_best
from ..gallery import cameras, footage, reading, sightings
from ..gallery.cameras import Camera
from ..gallery.naming import Names
from ..gallery.priors import Prior
from ..gallery.records import Encoder, GalleryError, Visit
from ..gallery.store import Store
from .joining import Group, join_known
from .pieces import Piece
from .visits import Stay, stays_of

CANDIDATES = 3  # stored identities that each object is compared with
PICTURES = 3  # of a visit


class Filing:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        spaces: Mapping[Space, tuple[Encoder, Prior]],
        cameras: Sequence[str],
        recordings: Sequence[Recording],
        whole: Container[int],
    ) -> None:
        """Only the files that are `whole` are stored. What the gallery has of the others stays as it is."""
        if settings.retention_days is not None:
            store.retain(settings.retention_days)
        self._whole = whole
        self._store, self._settings, self._spaces = store, settings, spaces
        self._cameras, self._recordings = cameras, recordings
        self._snapshot = store.snapshot(time.time() - settings.matched_seconds, settings.gallery_size, 0)
        self._learned: dict[tuple[str, Space], Camera] = {}
        self._named = {entry.id for entry in self._snapshot.entries if entry.name}
        with store.database.transaction():
            self._corrected = {id for (id,) in store.database.run("SELECT holder FROM reidplus_corrections")}
            self._former = footage.former_fingerprints(store.database, recordings)
            self._earlier = [footage.holders(store.database, self._fingerprints(one)) for one in recordings]
        self._holders = {token: id for earlier in self._earlier for token, id in earlier.items()}

    def file(self, groups: Sequence[Group], always: set[str]) -> list[Group]:
        """Returns one group for each id. Those of the classes in `always` get the nearest name that is free."""
        for group in groups:  # so a rerun gives the same ids, and keeps what people have corrected
            holders = Counter(self._holders.get(self._stored_token(stay)) for stay in self._stays(group))
            group.id = holders.most_common(1)[0][0] or 0
        for space, (encoder, prior) in self._spaces.items():
            own = [group for group in groups if group.pieces[0].space == space and group.weight]
            classes = reading.comparable_classes(self._store, own[0].cls, encoder) if own else []
            self._learn(own, space, encoder)
            self._name(own, space, classes, prior, always)
            self._recall(own, space, classes, prior)
        with self._store.writing() as revision:
            groups = self._number(groups)
            self._write(groups, revision)
            names = {entry.id: entry.name for entry in self._store.names()}
        for group in groups:
            group.name = names.get(group.id)
        return groups

    def _learn(self, groups: list[Group], space: Space, encoder: Encoder) -> None:
        keys = {one.key for one in self._snapshot.encoders.values() if one.same_as(encoder)}
        for (name, own), camera in self._snapshot.cameras.items():
            if own.encoder in keys and own.family == space.family:
                self._learned[name, space] = camera
        for group in [group for group in groups if not group.id][-cameras.WINDOW :]:
            for name, piece in self._heaviest(group).items():
                if piece.summed is not None:
                    mean = piece.summed / piece.weight
                    views = [mean, *(mean + residual for residual in piece.residuals)]
                    self._learned[name, space] = cameras.learn(self._learned.get((name, space)), views, True)

    def _name(self, groups: list[Group], space: Space, classes: list[str], prior: Prior, always: set[str]) -> None:
        entries = sorted(self._snapshot.entries, key=lambda entry: entry.id)
        if not (known := [entry.known for entry in entries if entry.known and entry.cls in classes]):
            return
        names, claims, holders = Names(known), list[tuple[Name, Group]](), defaultdict(list)
        for group in groups:
            if group.id in self._named | self._corrected:
                holders[group.id].append(group)
                continue
            camera, piece = max(self._heaviest(group).items(), key=lambda one: one[1].weight)
            own = [one for one in group.pieces if self._cameras[one.file] == camera]
            query = _views(own).mean
            ranked = [] if query is None else names.rank(query, prior, self._learned.get((camera, space)))
            best = clear_best(ranked, self._settings.name_thresh)
            claims += [(name, group) for name in (ranked if piece.cls in always else [best] if best else [])]
        for name, group in sorted(claims, key=lambda claim: -claim[0].score):
            if group.id not in names.known and all(group.overlap(other) < 0 for other in holders[name.id]):
                group.id = name.id
                holders[name.id].append(group)

    def _recall(self, groups: list[Group], space: Space, classes: list[str], prior: Prior) -> None:
        """Find the unnamed identities of other days among the objects that have no id yet."""
        taken, new = {group.id for group in groups}, [group for group in groups if not group.id]
        stored = [e for e in self._snapshot.entries if e.cls in classes and not e.name and e.mean is not None]
        if not stored or not new:
            return
        means = np.array([entry.mean for entry in stored], np.float32)
        centre = means.mean(axis=0) * len(means) / (len(means) + cameras.PRIOR_INDIVIDUALS)
        queries = (_views(group.pieces).mean for group in new)
        near = {n for q in queries if q is not None for n in np.argsort(-(means @ (q - centre)))[:CANDIDATES].tolist()}
        seen_by = {sighting.id: sighting.camera for sighting in reading.sightings(self._store)}
        names, known = list(self._cameras), []
        for place in sorted(n for n in near if stored[n].id not in taken):
            piece = Piece([], stored[place].cls, space, summed=10 * means[place], weight=10.0, file=len(names))
            names.append(seen_by.get(stored[place].id, ""))
            known.append(Group([piece], {}, means[place], piece.weight, id=stored[place].id))
        join_known(groups, known, names, prior, len(stored))

    def _number(self, groups: Sequence[Group]) -> list[Group]:
        by_id: dict[int, Group] = {}
        for group in groups:
            id = self._store.current(group.id) if group.id else None
            if id in by_id and by_id[id].overlap(group) < 0:
                by_id[id].absorb(group)
                continue
            if id is None or id in by_id:
                if not (ids := self._store.take_ids(1)):
                    raise GalleryError(f"The gallery has used all its {limits.STORED_IDS} ids. Start a new one.")
                id = ids[0]
            group.id, by_id[id] = id, group
        return list(by_id.values())

    def _write(self, groups: Sequence[Group], revision: int) -> None:
        visits = []
        kept = {}
        for group in groups:
            for stay in self._stays(group):
                if stay.file not in self._whole or group.pieces[0].space not in self._spaces:
                    continue
                token = self._stored_token(stay)
                if token and not self._newly_named(token, group):
                    kept[token] = _token(stay, self._recordings[stay.file].fingerprint)
                else:
                    visits.append(self._visit(group, stay))
        database = self._store.database
        renamed = {}
        for file, (recording, camera) in enumerate(zip(self._recordings, self._cameras, strict=True)):
            if file in self._whole:
                before = footage.keep_only(database, list(self._earlier[file]), kept, recording, camera)
                renamed |= dict.fromkeys(before - {camera}, camera)
        self._store.record(visits, [], revision)
        footage.rename_cameras(database, renamed)
        self._store.delete(sightings.never_seen(database, set(self._holders.values())), revision)

    def _visit(self, group: Group, stay: Stay) -> Visit:
        recording = self._recordings[stay.file]
        camera = self._cameras[stay.file]
        space = group.pieces[0].space
        best = sorted(stay.pieces, key=lambda piece: -piece.picture_weight)[:PICTURES]
        pictures = [piece.picture for piece in best if piece.picture]
        now = time.time()
        return Visit(
            id=group.id,
            cls=group.cls,
            encoder=self._spaces[space][0],
            camera=camera,
            first_seen=now,
            last_seen=now,
            token=_token(stay, recording.fingerprint),
            first_id=group.id,
            span=(
                Position(recording, stay.first.first_frame, stay.first.first),
                Position(recording, stay.last.last_frame, stay.last.last),
            ),
            views=_views(stay.pieces),
            pictures=pictures,
            thumbnail=next(iter(pictures), None),
            learned=self._learned.pop((camera, space), None),
        )

    def _newly_named(self, token: str, group: Group) -> bool:
        """A name that was taught since then takes the visit, unless someone said that it was not of that name."""
        return group.id in self._named and self._holders[token] not in self._named | self._corrected

    def _heaviest(self, group: Group) -> dict[str, Piece]:
        return {self._cameras[piece.file]: piece for piece in sorted(group.pieces, key=lambda piece: piece.weight)}

    def _stays(self, group: Group) -> list[Stay]:
        return stays_of(group, self._settings.visit_gap)

    def _fingerprints(self, recording: Recording) -> list[str]:
        return [recording.fingerprint, *self._former.get(recording.fingerprint, [])]

    def _stored_token(self, stay: Stay) -> str:
        """That under which an earlier pass stored it, or an empty one."""
        tokens = (_token(stay, fingerprint) for fingerprint in self._fingerprints(self._recordings[stay.file]))
        return next((token for token in tokens if token in self._holders), "")


def _token(stay: Stay, fingerprint: str) -> str:
    where = round(stay.first.start.x), round(stay.first.start.y), stay.first.first_frame, stay.last.last_frame
    return hashlib.sha256(ascii((fingerprint, where)).encode()).hexdigest()[:32]


def _views(pieces: Sequence[Piece]) -> Appearance:
    views = Appearance()
    for piece in pieces:
        if piece.summed is not None:
            views.add(View(piece.summed / np.linalg.norm(piece.summed), min(piece.weight, 10), True))
    return views
