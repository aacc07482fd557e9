"""What a gallery has recorded of each class, so that `auto` goes on with the encoder that made its vectors."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..appearance.pool import Encoders
from ..common import log
from ..common.classes import Classes, Space
from ..common.settings import AUTO, COLOUR, DINOV2, OTHER_CLASSES, ModelChoice, Settings
from .store.records import Encoder


def follow(
    encoders: Encoders, names: Mapping[int, str], recorded: Mapping[str, Encoder], settings: Settings
) -> Classes:
    """Set the encoders up for a detector's class names."""
    kinds = {cls.lower(): encoder.family or "" for cls, encoder in recorded.items()} | settings.kinds
    models = {kinds[cls.lower()]: _choice(encoder) for cls, encoder in recorded.items()}
    encoders.use(classes := Classes(names, kinds), models)
    if "animal" in models and models["animal"].model == AUTO == settings.models[OTHER_CLASSES].model:
        log.warn_once(
            "this gallery's animals were stored with the model for people, so 'auto' goes on with that. "
            f"'{DINOV2}' tells animals apart better: to move to it, use 'reidplus gallery reencode'."
        )
    return classes


def describe(encoders: Encoders, space: Space) -> Encoder:
    label, model = encoders.recipe(space.encoder)
    return Encoder.of(encoders.signature(space), label, model, space.family, encoders.sample_cosine(space))


def _choice(encoder: Encoder) -> ModelChoice:
    """Where its file is gone, the default is tried, which the signature then accepts or refuses."""
    choice = (
        ModelChoice.model_validate_json(encoder.model)
        if encoder.model
        else ModelChoice.model_validate({"model": encoder.label})
    )
    is_name = choice.model in (COLOUR, DINOV2) or choice.model.startswith(("timm:", "hf://"))
    is_name |= bool(encoder.model) and not Path(choice.model).is_absolute()
    return choice if is_name or Path(choice.model).exists() else ModelChoice.model_validate({"model": AUTO})
