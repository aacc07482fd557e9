"""A stretch of a source, as another camera and another detector might have given it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from simulation import made_scene, redetected, spread
from sources import BOX, FIT, FRAME, LABEL, LEFT, OWNER, SCORE, SECOND, WIDTH, Source

from ultralytics_reid_plus.common.arrays import Floats, Ints
from ultralytics_reid_plus.common.classes import Classes
from ultralytics_reid_plus.common.measurements import Movement

CLASSES = Classes({0: "person", 2: "car", 7: "truck", 14: "bird", 15: "cat", 60: "table", 61: "toilet"})
MISTAKEN_FOR = {0: (15, 2, 2, 60), 2: (7, 0), 7: (2, 0), 14: (15, 0), 15: (14, 0), 60: (61, 0), 61: (60, 15)}
MADE_SHARE = 0.25  # of the episodes
BOXES = 1800  # that an episode has at most, about


@dataclass(frozen=True)
class Episode:
    kind: str
    size: tuple[int, int] | None
    seconds: Floats  # of each frame
    boxes: Floats  # a table of boxes, whose frames count from 0
    classes: Ints  # of each box
    warps: Floats | None  # [frame, 3, 3]: from some first frame to each, as far as the tracker is told

    def frames(self) -> Iterator[tuple[float, Floats, Floats, Movement]]:
        """Each frame's second, its boxes, those as the tracker takes them, and the camera's motion."""
        box = self.boxes[:, BOX]
        table = np.column_stack([box[:, :2] + box[:, 2:] / 2, box[:, 2:], self.boxes[:, SCORE], self.classes])
        ends = np.searchsorted(self.boxes[:, FRAME], np.arange(len(self.seconds) + 1))
        for frame, second in enumerate(self.seconds.tolist()):
            movement = Movement()
            if self.warps is not None and frame and (self.warps[frame] != self.warps[frame - 1]).any():
                movement = Movement((self.warps[frame] @ np.linalg.inv(self.warps[frame - 1]))[:2])
            own = slice(ends[frame], ends[frame + 1])
            yield second, self.boxes[own], table[own], movement

    def keeping(self, kept: np.ndarray) -> Episode:
        return replace(self, boxes=self.boxes[kept], classes=self.classes[kept])

    @property
    def box_seconds(self) -> Floats:
        return self.seconds[self.boxes[:, FRAME].astype(int)]


def of_frames(source: Source, numbers: Ints) -> Episode:
    """Some frames of a source, as they are."""
    places = np.full(max(source.length, int(source.boxes[:, FRAME].max(initial=0))) + 1, -1)
    places[numbers] = np.arange(len(numbers))
    boxes = source.boxes.copy()
    boxes[:, FRAME] = places[boxes[:, FRAME].astype(int)]
    boxes = boxes[boxes[:, FRAME] >= 0]
    boxes = boxes[np.argsort(boxes[:, FRAME], kind="stable")]
    seconds = np.abs(numbers - numbers[0]) / source.rate
    warps = None if source.warps is None else source.warps[numbers - 1]
    return Episode(source.kind, source.size, seconds, boxes, np.full(len(boxes), source.cls), warps)


def drawn(sources: Sequence[Source], random: Generator) -> Episode:
    """Each clip and each folder of paths is drawn about as often; those with a real detector's boxes a little more."""
    names = [source.name for source in sources]
    weights = np.array([(1.3 if source.real else 1) / names.count(source.name) ** 0.8 for source in sources])
    if random.random() < MADE_SHARE:
        source = made_scene(random)
    else:
        source = sources[random.choice(len(sources), p=weights / weights.sum())]
        if random.random() < 0.12:
            source = redetected(source, random)
    episode = of_frames(source, _numbers(source, random))
    for change, chance in _CHANGES:
        if random.random() < chance and len(episode.boxes):
            episode = change(episode, random)
    return episode


def _numbers(source: Source, random: Generator) -> Ints:
    """At some frame rate, perhaps with dropped frames, and perhaps backwards."""
    rate = random.choice([60, 12, 5, 2.5, 1], p=[0.47, 0.13, 0.32, 0.06, 0.02])
    numbers = np.arange(1, source.length + 1)
    stride = max(round(source.rate / rate), 1)
    numbers = numbers[random.integers(min(stride, len(numbers))) :: stride]
    if random.random() < 0.12:
        numbers = numbers[(random.random(len(numbers)) < random.uniform(0.4, 0.9)) | (numbers == numbers[0])]
    count = int(np.clip(BOXES * source.length / max(len(source.boxes), 1), 60, 160))
    first = random.integers(max(len(numbers) - count, 0) + 1)
    return numbers[first : first + count][:: random.choice([1, 1, -1])]


def _other_pace(episode: Episode, random: Generator) -> Episode:
    return replace(episode, seconds=episode.seconds * spread(random, 0.55, 1.8))


def _fewer_objects(episode: Episode, random: Generator) -> Episode:
    owners = episode.boxes[:, OWNER].astype(int)
    share = random.uniform(0.15, 0.7)
    kept = (random.random(owners.max() + 2) < share)[owners]
    return episode.keeping(np.where(owners < 0, random.random(len(owners)) < share**2, kept))


def _other_scores(episode: Episode, random: Generator) -> Episode:
    boxes = episode.boxes.copy()
    scores = boxes[:, SCORE].clip(0.01, 0.99)
    odds = np.log(scores / (1 - scores)) * spread(random, 0.55, 1.7) + random.uniform(-0.9, 1.2)
    boxes[:, SCORE] = 1 / (1 + np.exp(-odds))
    return replace(episode, boxes=boxes)


def _higher_threshold(episode: Episode, random: Generator) -> Episode:
    episode = episode.keeping(episode.boxes[:, SCORE] >= random.uniform(0.2, 0.5))
    if random.random() < 0.3:  # a detector that gives no scores
        episode.boxes[:, SCORE] = random.choice([0.9, 1])
    return episode


def _hiding(episode: Episode, random: Generator) -> Episode:
    """Some objects go behind something for a while."""
    owners = episode.boxes[:, OWNER].astype(int)
    count = owners.max() + 2
    begin = random.uniform(0, episode.seconds[-1], count)
    lasting = np.exp(random.uniform(np.log(0.3), np.log(12), count)) * (random.random(count) < 0.4)
    into = episode.box_seconds - begin[owners]
    return episode.keeping((into < 0) | (into >= lasting[owners]) | (owners < 0))


def _blackout(episode: Episode, random: Generator) -> Episode:
    into = episode.box_seconds - random.uniform(0.1, 0.7) * episode.seconds[-1]
    return episode.keeping((into < 0) | (into > spread(random, 0.2, 4)))


def _wall(episode: Episode, random: Generator) -> Episode:
    """A wall or a counter, behind which an object is boxed only where it shows."""
    boxes = episode.boxes.copy()
    left, top, width, height = boxes[random.integers(len(boxes)), BOX]
    begin = left + random.uniform(-0.5, 0.5) * width
    end = begin + width * random.uniform(0.7, 3)
    lefts = boxes[:, LEFT].copy()
    rights = lefts + boxes[:, WIDTH]
    if random.random() < 0.3:
        behind = (lefts + rights > 2 * begin) & (lefts + rights < 2 * end)
        showing = top + height * random.uniform(0.25, 0.7) - boxes[:, LEFT + 1]
        boxes[:, WIDTH + 1] = np.where(
            behind & (showing > 0), np.minimum(showing, boxes[:, WIDTH + 1]), boxes[:, WIDTH + 1]
        )
    else:
        lefts = np.where((lefts >= begin) & (lefts < end), end, lefts)
        rights = np.where((rights > begin) & (rights <= end), begin, rights)
        boxes[:, LEFT] = lefts
        boxes[:, WIDTH] = rights - lefts
    cut = np.abs(boxes[:, BOX] - episode.boxes[:, BOX]).max(axis=1) > 1e-6
    boxes[cut, LABEL] = boxes[cut, BOX]
    return replace(episode, boxes=boxes).keeping(boxes[:, WIDTH] > random.uniform(0.01, 0.3) * episode.boxes[:, WIDTH])


def _moving_camera(episode: Episode, random: Generator) -> Episode:
    """It pans and shakes, and the tracker may be told so, with some error."""
    frames = len(episode.seconds)
    size = float(np.median(episode.boxes[:, BOX][:, 2:]))
    phases = episode.seconds[:, None] * random.uniform(0.3, 2.5, 2) + random.uniform(0, 7, 2)
    shifts = np.sin(phases) * size * spread(random, 0.2, 2.5) * [1, 0.3]
    shifts += random.normal(0, size * spread(random, 0.005, 0.12), (frames, 2))
    boxes = episode.boxes.copy()
    for left in (LEFT, LABEL.start):
        boxes[:, left : left + 2] += shifts[boxes[:, FRAME].astype(int)]
    warps = episode.warps
    if random.random() < 0.5:
        told = np.tile(np.eye(3), (frames, 1, 1))
        told[:, :2, 2] = shifts + random.normal(0, 0.015 * size, (frames, 2))
        warps = told if warps is None else told @ warps
    centres = boxes[:, BOX][:, :2] + boxes[:, BOX][:, 2:] / 2
    return replace(episode, boxes=boxes, warps=warps).keeping(((centres > 0) & (centres < episode.size)).all(axis=1))


def _turned(episode: Episode, random: Generator) -> Episode:
    """On its side, so that no object is taken to be upright."""
    boxes = episode.boxes.copy()
    for part in (BOX, LABEL):
        boxes[:, part] = boxes[:, part][:, [1, 0, 3, 2]]
    warps = None if episode.warps is None else episode.warps[:, [1, 0, 2]][:, :, [1, 0, 2]]
    return replace(episode, boxes=boxes, warps=warps, size=episode.size and episode.size[::-1])


def _mixed_classes(episode: Episode, random: Generator) -> Episode:
    """Objects are of several classes, and are mistaken for others now and then, or for a second at a time.

    A vehicle and a living thing are confused only at first sight. Later, such a box is a rider's or a mount's, and is
    false unless it lasts.
    """
    boxes = episode.boxes.copy()
    owners = boxes[:, OWNER].astype(int)
    seconds = episode.box_seconds
    present = random.choice(list(MISTAKEN_FOR), random.integers(1, 4))
    classes = random.choice(present, len(boxes))
    for owner in np.unique(owners[owners >= 0]).tolist():
        own = np.flatnonzero(owners == owner)
        classes[own] = usual = random.choice(present)
        other = random.choice(MISTAKEN_FOR[usual])
        period = spread(random, 1, 6)
        in_spells = (seconds[own] + random.uniform(0, period)) % period < period * random.uniform(0.1, 0.45)
        now_and_then = np.arange(len(own)) % random.choice([2, 2, 3, 5, 11]) == 1
        now_and_then ^= random.random(len(own)) < random.choice([0, 0.1])
        wrong = [in_spells, now_and_then, own < 0][random.integers(3)]
        wrong[0] = random.random() < 0.3
        classes[own[wrong]] = other
        if {CLASSES.family(usual), CLASSES.family(other)} == {"person", "vehicle"} and len(own) > 2:
            foreign = classes[own] != classes[own[1]]
            foreign[0] = False
            lasting = foreign & np.roll(foreign, 1) & np.roll(foreign, 2)
            boxes[own[foreign], OWNER] = owner + owners.max() + 1 if lasting.any() else -1
            boxes[own[foreign & ~lasting], FIT] = 0
            boxes[own[foreign], SECOND] = not lasting.any()
    return replace(episode, boxes=boxes, classes=classes)


def _still_camera(episode: Episode, random: Generator) -> Episode:
    return replace(episode, warps=None)


def _no_image(episode: Episode, random: Generator) -> Episode:
    return replace(episode, size=None, warps=None)


_CHANGES = (
    (_other_pace, 0.4),
    (_fewer_objects, 0.15),
    (_other_scores, 0.45),
    (_higher_threshold, 0.12),
    (_hiding, 0.25),
    (_blackout, 0.12),
    (_wall, 0.2),
    (_still_camera, 0.25),
    (_moving_camera, 0.12),
    (_turned, 0.15),
    (_mixed_classes, 0.25),
    (_no_image, 0.05),
)
