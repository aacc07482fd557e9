"""Decides names from enrolled views alone, so that nothing a tracker learns can make a stranger known."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..common.arrays import Floats
from ..core.calibration import Calibration
from ..core.memory import Appearance, Name
from ..core.track import Track


class Names:
    """The names of one space."""

    def __init__(self, enrolled: Sequence[tuple[int, str, Floats]]) -> None:
        self.ids = [id for id, _, _ in enrolled]
        self.texts = [text for _, text, _ in enrolled]
        self._appearances = [Appearance.of(views, [1.0] * len(views), True) for _, _, views in enrolled]
        self._means = np.array([appearance.mean for appearance in self._appearances])

    def scores(self, query: Floats, calibration: Calibration) -> Floats:
        """Against each name; only the nearest few are looked at closely."""
        scores = np.full(len(self.ids), -1.0)
        nearest = np.argsort(-(self._means @ query))[:8]
        scores[nearest] = calibration.resemblance(query[None], [self._appearances[n] for n in nearest])[0]
        return scores

    def name(self, place: int, query: Floats, score: float) -> Name:
        return Name(self.ids[place], self.texts[place], float(self._means[place] @ query), score)

    def stranger_cosine(self, prior: float) -> float:
        """Different names are different objects, so they tell how alike strangers are before any scene has."""
        if (count := len(self.ids)) < 2:
            return prior
        measured = (float(np.linalg.norm(self._means.sum(axis=0))) ** 2 - count) / (count * (count - 1))
        trust = (count - 1) / (count + 1)
        return trust * measured + (1 - trust) * prior


def clear_best(scores: Floats, threshold: float, margin: float) -> int | None:
    best = int(scores.argmax())
    return best if scores[best] >= threshold and (scores > scores[best] - margin).sum() == 1 else None


def review(track: Track, names: Names, rivals: list[Name], calibration: Calibration, threshold: float) -> Name | None:
    """The name that a track should have after one more view, where other tracks in view have the `rivals`."""
    (query, weight), old, p = track.portrait(), track.identity.name, track.params
    if query is None:
        return None
    if track.identity.id in names.ids:  # somebody named this very id
        return names.name(names.ids.index(track.identity.id), query, np.inf)
    scores = names.scores(query, calibration)
    if old is not None and old.id in names.ids:
        place = names.ids.index(old.id)
        strikes = 0 if scores[place] >= max(threshold, scores.max()) - p.name_slack else old.strikes + 1
        if strikes < p.name_strikes:
            return names.name(place, query, float(scores[place]))._replace(strikes=strikes)
    if weight < p.name_weight or (best := clear_best(scores, threshold, p.name_margin)) is None:
        return None
    name = names.name(best, query, float(scores[best]))
    return None if any(r.id == name.id and name.score < r.score + p.name_margin for r in rivals) else name


def once_each(given: dict[Track, Name | None]) -> dict[Track, Name | None]:
    """A name is on one box of a frame: the one that is most like it."""
    named = sorted(((name, t) for t, name in given.items() if name and t.visible), key=lambda pair: -pair[0].score)
    holders = {name.id: track for name, track in reversed(named)}
    return given | {track: None for name, track in named if holders[name.id] is not track}
