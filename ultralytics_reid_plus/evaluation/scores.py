"""Tracking scores, through TrackEval."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import tempfile
from pathlib import Path

import numpy as np

from ..common.arrays import Floats
from ..formats.mot import write_tracks


def require_trackeval() -> None:
    if importlib.util.find_spec("trackeval") is None:
        raise ValueError("Scoring tracks needs TrackEval. Install the extra '.[eval]'.")


def score(truth: Floats, tracks: Floats, length: int, benchmark: str) -> dict[str, float]:
    """HOTA, IDF1, MOTA and AssPr in per cent, and the number of id switches, over `length` frames.

    AssPr, HOTA's association precision, falls when one id goes to two objects.
    `truth` is (labelled boxes, 8): frame, id, left, top, width, height, whether it counts, class.
    `tracks` is (tracked boxes, 7): frame, id, left, top, width, height, score.
    """
    ids_from_zero = np.unique(truth[:, 1], return_inverse=True)[1]
    truth = np.column_stack([truth[:, 0], ids_from_zero, truth[:, 2:8]])
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        import trackeval

        Path(folder, "truth/clip/gt").mkdir(parents=True)
        np.savetxt(Path(folder, "truth/clip/gt/gt.txt"), truth, fmt="%.10g", delimiter=",")
        write_tracks(Path(folder, "runs/run/data/clip.txt"), tracks)
        layout = {"GT_FOLDER": f"{folder}/truth", "TRACKERS_FOLDER": f"{folder}/runs", "SKIP_SPLIT_FOL": True}
        try:
            dataset = trackeval.datasets.MotChallenge2DBox(
                layout | {"BENCHMARK": benchmark, "SEQ_INFO": {"clip": length}}
            )
            data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("run", "clip"), "pedestrian")
        except trackeval.utils.TrackEvalException as error:
            raise ValueError(f"TrackEval refuses these labels under {benchmark}'s rules: {error}") from None
        hota = trackeval.metrics.HOTA().eval_sequence(data)
        clear = trackeval.metrics.CLEAR().eval_sequence(data)
        identity = trackeval.metrics.Identity().eval_sequence(data)
    shares = {
        "HOTA": hota["HOTA"].mean(),
        "IDF1": identity["IDF1"],
        "MOTA": clear["MOTA"],
        "AssPr": hota["AssPr"].mean(),
    }
    return {name: 100 * float(share) for name, share in shares.items()} | {"IDSW": int(clear["IDSW"])}
