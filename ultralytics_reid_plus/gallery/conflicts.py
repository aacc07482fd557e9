"""Checks a correction against what was taught before."""

from __future__ import annotations

from ..common import log
from ..common.settings import read_settings
from ..core.identity.matcher import Names
from ..core.identity.prior import Prior
from ..core.parameters import Parameters
from ..core.tracklet import Tracklet
from .store import cameras
from .store.identities import Store


def warn_of(store: Store, who: str, appearance: Tracklet, cls: str, text: str) -> None:
    """Warn if something that is to be called `text` would be given another name, or is clearly not of that one."""
    encoders = store.encoders()
    encoder = encoders[cls]
    related = {other for other, own in encoders.items() if (own.key, own.family) == (encoder.key, encoder.family)}
    known = [entry.known for entry in store.names() if entry.known and entry.cls in related]
    if not known:
        return
    params = Parameters()
    metric = cameras.of_encoder(store.database, encoders, encoder).metric(appearance.camera, encoder)
    id = next((one.id for one in known if one.text == text), 0)
    ranked = Names(known, params).rank(appearance._replace(id=appearance.id or id), metric, id)
    needed = -Prior(read_settings({}), params, metric.scorer).of_name(len(known))
    advice = "Check its pictures in the report. If it is mistaken, or shows two objects, 'gallery undo' takes it back."
    if ranked and ranked[0].id != id and ranked[0].ratio > needed:
        log.warn(f"this conflicts with what was taught before: {who} looks more like {ranked[0].text}. {advice}")
    elif any(name.id == id and name.ratio < -needed for name in ranked):
        log.warn(f"this conflicts with what was taught before: {who} does not look like {text}. {advice}")
