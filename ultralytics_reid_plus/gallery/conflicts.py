"""Checks a correction against what was taught before."""

from __future__ import annotations

from ..common import log
from ..common.settings import read_settings
from ..core.identity.matcher import Names
from ..core.tracklet import Tracklet
from .store import cameras
from .store.identities import Store

UNLIKE_RATIO = -3.0  # the log-likelihood ratio under which something clearly does not look like a name


def warn_of(store: Store, who: str, appearance: Tracklet, cls: str, text: str) -> None:
    """Warn if something that is to be called `text` would be given another name, or is clearly not of that one."""
    encoders = store.encoders()
    encoder = encoders[cls]
    related = {other for other, own in encoders.items() if (own.key, own.family) == (encoder.key, encoder.family)}
    known = [entry.known for entry in store.names() if entry.known and entry.cls in related]
    if not known:
        return
    seen = cameras.of_encoder(store.database, encoders, encoder)
    matcher = seen.matcher(appearance.camera, encoder, read_settings({}))
    id = next((one.id for one in known if one.text == text), 0)
    ranked = matcher.names(appearance._replace(id=appearance.id or id), Names(known), id)
    advice = "Check its pictures. If it is mistaken, or shows two objects, undo it."
    if ranked and ranked[0].id != id and ranked[0].odds > 0:
        log.warn(f"this conflicts with what was taught before: {who} looks more like {ranked[0].text}. {advice}")
    elif any(name.id == id and name.ratio < UNLIKE_RATIO for name in ranked):
        log.warn(f"this conflicts with what was taught before: {who} does not look like {text}. {advice}")
