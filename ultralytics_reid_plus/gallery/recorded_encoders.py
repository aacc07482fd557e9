"""What a gallery has recorded of each class, so that `auto` goes on with the encoder that made its vectors."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..appearance.models import intel
from ..appearance.models.sources import OSNET
from ..appearance.pool import Encoders
from ..common import log
from ..common.classes import Classes, Space
from ..common.settings import AUTO, COLOUR, DINOV2, OTHER_CLASSES, ModelChoice, Settings
from .store.records import Encoder

_OSNET_WIDTH = 512  # the values in one of its embeddings


def follow(
    encoders: Encoders, names: Mapping[int, str], recorded: Mapping[str, Encoder], settings: Settings
) -> Classes:
    """Set the encoders up for a detector's class names."""
    kinds = {cls.lower(): encoder.family or "" for cls, encoder in recorded.items()} | settings.kinds
    models = {kinds[cls.lower()]: _choice(encoder) for cls, encoder in recorded.items()}
    encoders.use(classes := Classes(names, kinds, settings.class_aliases), models)
    if settings.models[OTHER_CLASSES].model != AUTO:
        return classes
    if any(choice.model == OSNET for choice in models.values()):
        log.warn_once(
            "this gallery was made with OSNet, whose weights are for research only, so 'auto' goes on with that. "
            "To move to a model that anyone may use, run 'reidplus gallery reencode'. To stay, set 'model: osnet'."
        )
    if "animal" in models and models["animal"].model in (AUTO, OSNET):
        log.warn_once(
            "this gallery's animals were stored with the model for people, so 'auto' goes on with that. "
            f"'{DINOV2}' tells animals apart better: to move to it, use 'reidplus gallery reencode'."
        )
    return classes


def describe(encoders: Encoders, space: Space) -> Encoder:
    label, model = encoders.recipe(space.encoder)
    return Encoder.of(encoders.signature(space), label, model, space.family, encoders.sample_cosine(space))


def _choice(encoder: Encoder) -> ModelChoice:
    """Return the model to load for a recorded encoder.

    Where its file is gone, the built-in model that may be the same is tried, which the signature accepts or refuses.
    """
    choice = (
        ModelChoice.model_validate_json(encoder.model)
        if encoder.model
        else ModelChoice.model_validate({"model": encoder.label})
    )
    if choice.model == AUTO:  # which releases up to 0.3.0 recorded for OSNet
        return choice.model_copy(update={"model": OSNET})
    if choice.model == intel.DEFAULT:  # so that it is not loaded under two names
        return choice.model_copy(update={"model": AUTO})
    is_name = choice.model in (COLOUR, DINOV2) or choice.model.startswith(("timm:", "hf://"))
    is_name |= bool(encoder.model) and not Path(choice.model).is_absolute()
    if is_name or Path(choice.model).exists():
        return choice
    return ModelChoice.model_validate({"model": OSNET if encoder.signature.shape[1] == _OSNET_WIDTH else AUTO})
