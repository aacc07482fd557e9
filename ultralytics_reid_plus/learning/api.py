"""The steps of `reidplus learn`, from the user's inputs to a checked encoder in one ONNX file."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import onnx
import torch
from numpy.random import Generator

from ..appearance.crops import DETAIL, shrunk
from ..appearance.models import export, loading
from ..appearance.models.sources import OSNET
from ..appearance.pool import Encoders
from ..appearance.runtimes.onnx_graph import SAMPLE_COSINE
from ..common import log, paths
from ..common.arrays import Bools, Floats, Pixels
from ..common.classes import Classes
from ..common.progress import progress
from ..common.settings import AUTO, Settings, read_settings
from ..formats.video import find_videos
from ..recordings.api import track_recordings
from ..recordings.tracking.files import list_sources
from . import labelled, tracked
from .check import Check, Verdict
from .lessons import Lessons
from .picks import Picks
from .rounds import train
from .shape import Shape, shape_of
from .student import Student, built

_OSNET_TERMS = "OSNet x0.25 (kaiyangzhou/osnet, trained on MSMT17), whose weights are for research only"


class Effort(NamedTuple):
    """The options of a training run."""

    base: str  # the model to begin from
    minutes: float
    seed: int
    threads: int


def learn(
    inputs: Sequence[Path],
    output: Path,
    tracker: Mapping[str, Any],
    classes: Sequence[str],
    effort: Effort,
    tracking: Mapping[str, Any],
) -> Verdict:
    """Fine-tune an encoder, and write it to `output` unless the verdict has a refusal.

    `tracking` holds further arguments for `track_recordings`.
    """
    settings = read_settings({**tracker, "gallery": None, "always_name": False, "with_reid": True})
    for path in (*inputs, output):
        paths.check(path, "A path")
    export.check_output(output)
    device = loading.choose_device(settings.device)
    device = device if device.type == "cuda" else torch.device("cpu")
    random = np.random.default_rng(effort.seed)
    base = built(effort.base)  # a wrong name is an error before the footage is tracked

    with tempfile.TemporaryDirectory() as scratch:
        picks, cls = _choose_crops(inputs, settings, classes, tracking, Path(scratch), random)
    check = Check(picks, random)
    shape = shape_of(picks.sizes)
    crops, read, originals = _read_crops(picks, shape, check)
    lessons = Lessons(picks.owners, read & ~picks.held_back, picks.apart, random)
    before = check.mistakes(_default_embeddings(originals, settings, cls))

    torch.manual_seed(effort.seed)
    torch.set_num_threads(effort.threads)  # only now, since a detector resets it
    student = Student(base, shape, device)
    size = "x".join(map(str, student.preprocessing.input_size))
    turning = "which turn" if shape.turns else "which stay upright"
    log.info(f"learning from {int(read.sum())} crops at {size} of objects {turning}, on {device}.")
    best = train(student, crops, lessons, check, 60 * effort.minutes, joining=not picks.labelled)
    verdict = check.verdict(before, best.mistakes)
    if verdict.refusal is None:
        facts = {"base": described(effort.base), "class": cls, "seed": effort.seed, "steps": best.steps}
        # The tracker expects the sample people to be twice as far apart, in cosine distance, as a scene's strangers.
        facts[SAMPLE_COSINE] = 2 * check.strangers_cosine(best.vectors) - 1
        graph = onnx.load_from_string(export.checked_graph(best.network.cpu(), student.preprocessing)[0])
        metadata = student.preprocessing.as_metadata() | {key: str(value) for key, value in facts.items()}
        onnx.helper.set_model_props(graph, metadata)
        export.write(graph.SerializeToString(), output)
    return verdict


def described(base: str) -> str:
    """Return the base model's name as it is shown to the user, with the licence if it is the default."""
    return _OSNET_TERMS if base in (AUTO, OSNET) else Path(base).name if Path(base).exists() else base


def _choose_crops(
    inputs: Sequence[Path],
    settings: Settings,
    classes: Sequence[str],
    tracking: Mapping[str, Any],
    scratch: Path,
    random: Generator,
) -> tuple[Picks, str]:
    """Return the crops to learn from, and their class.

    They come from labels or from an earlier run if there is one. Otherwise the footage is tracked into `scratch`.
    """
    cls = classes[0] if classes else "person"
    if len(inputs) == 1 and tracked.is_run(inputs[0]):
        return tracked.of_run(inputs[0], classes, random)
    detected = tracking.get("model") or tracking.get("detections")
    if not detected and all(map(labelled.is_sequences, inputs)):
        return labelled.of_sequences(inputs, random), cls
    individuals = [labelled.individuals_in(folder) for folder in inputs]
    if not detected and all(individuals) and not any(find_videos(folder)[0] for folder in inputs):
        return labelled.of_folders([own for folder in individuals for own in folder], random), cls

    videos = [source.video for source in list_sources(inputs)[0]]
    run = tracked.run_of(videos)
    if run is not None:
        try:
            found = tracked.of_run(run, classes, random)
        except ValueError as error:
            log.warn(f"the run in {run} can't be used, so the footage is tracked again. {error}")
        else:
            log.info(f"the tracks and corrections in {run} are used.")
            return found
    keys = settings.model_dump() | {"thumbnails": False}
    track_recordings(inputs, scratch / "run", tracker=keys, classes=classes, **tracking)
    return tracked.of_run(scratch / "run", (), random)


def _read_crops(picks: Picks, shape: Shape, check: Check) -> tuple[Pixels, Bools, list[Pixels]]:
    """Return all crops `[crop, height, width, 3]`, a mask of those that could be read, and the check's crops.

    The check's are not resized to the input, so that the default encoder gets them as it does in a tracker.
    """
    crops = np.zeros((len(picks.owners), shape.height, shape.width, 3), np.uint8)
    read = np.zeros(len(crops), bool)
    originals = {place: crops[place] for place in check.places.tolist()}
    for place, crop in progress(picks.read(), "Cutting crops", len(crops)):
        crops[place] = cv2.resize(crop, (shape.width, shape.height))
        read[place] = True
        if place in originals:
            originals[place] = shrunk(crop, DETAIL)
    return crops, read, list(originals.values())


def _default_embeddings(crops: Sequence[Pixels], settings: Settings, cls: str) -> Floats:
    """Return the embeddings `[crop, dimension]` from the encoder that the tracker's settings give this class."""
    named = [key for key in settings.models if isinstance(key, str)]
    encoders = Encoders(settings.model_copy(update={"reid_classes": None}))
    encoders.use(Classes(dict(enumerate([*named, cls], -len(named))), settings.kinds))
    encoders.prepare([0])
    return encoders.encoder(encoders.kind_of(0)[0].encoder).predict_batch(crops)
