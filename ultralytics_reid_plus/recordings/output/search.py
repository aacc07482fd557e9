"""Finds the objects of a results folder that are most like a photo, by the vectors in its first passes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ...common.arrays import Pixels
from ...core.identity.camera import Statistics
from ...core.identity.matcher import Known, Names
from ...core.tracklet import Tracklet, pooled
from ...gallery.store import cameras
from ...gallery.store.records import check_encoder
from ..plan import Plan
from ..tracking.passes import Pass
from ..tracking.pieces import Piece
from .digest import DigestVisit


class PassSearch:
    """It loads the encoders that the passes were made with."""

    def __init__(self, plan: Plan, passes: Sequence[Pass]) -> None:
        from ...appearance.pool import Encoders
        from ...gallery import recorded_encoders

        self._plan = plan
        self._spaces = [done.spaces for done in passes]  # by reel
        self._recorded = {cls: encoder for done in passes for cls, encoder in done.encoders().items()}
        self._encoders = Encoders(plan.settings)
        self._classes = recorded_encoders.follow(self._encoders, dict(passes[0].names), self._recorded, plan.settings)

    def search(
        self, crop: Pixels, cls: str, visits: Mapping[str, DigestVisit], pieces: Sequence[Mapping[int, Piece]], top: int
    ) -> list[tuple[int, float, bool, str]]:
        """Each hit is an id, its cosine, whether it matches, and the key of its visit that is most like the crop.

        `pieces` has each reel's, by their first stretch.
        """
        from ...gallery import photos, recorded_encoders
        from ...gallery.search import SEARCHED, judged

        number = self._classes.number(cls, "cls")
        self._encoders.prepare([number])
        space, cls = self._encoders.kind_of(number)
        encoder = recorded_encoders.describe(self._encoders, space)
        check_encoder(cls, self._recorded.get(cls), encoder)
        (query,) = self._encoders.encoder(space.encoder).predict_batch([photos.crop_of(crop, cls)])
        if not query.any():
            raise ValueError("The model gave no vector for this photo. Try another.")

        seen = cameras.none()
        comparable = set()  # each a reel and a space of its pass
        for reel, spaces in enumerate(self._spaces):
            camera = self._plan.reels[reel].camera
            for own, made_by, spreads in spaces:
                if own.family == space.family and made_by.same_as(encoder):
                    comparable.add((reel, own))
                    seen.statistics[camera] = Statistics(spreads).or_fuller(seen.statistics.get(camera))
        by_id: dict[int, dict[str, Tracklet]] = defaultdict(dict)  # and then by visit
        for key, visit in visits.items():
            viewed = ((reel, pieces[reel][stretch]) for reel, stretch in visit.views)
            appearance = pooled(piece.appearance for reel, piece in viewed if (reel, piece.space) in comparable)
            if appearance:
                by_id[visit.id][key] = appearance._replace(camera=visit.camera, id=visit.id)
                seen.meet(by_id[visit.id][key])
        whole = {id: one for id, views in by_id.items() if (one := pooled(views.values()))}
        nearest = sorted(whole, key=lambda id: -float(whole[id].vector @ query))[: max(top, SEARCHED)]
        if not nearest:
            return []
        found = judged(query, Names(Known(id, "", (whole[id],)) for id in nearest), seen, encoder, self._plan.settings)
        best = sorted(found, key=lambda id: (not found[id][1], -found[id][0]))[:top]
        return [(id, *found[id], max(by_id[id].items(), key=lambda one: one[1].vector @ query)[0]) for id in best]
