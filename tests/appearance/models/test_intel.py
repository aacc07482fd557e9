import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from commands import reidplus
from huggingface_hub import constants
from processes import serving

from ultralytics_reid_plus import ReIDPlus
from ultralytics_reid_plus.appearance import samples
from ultralytics_reid_plus.appearance.models import download, loading, sources
from ultralytics_reid_plus.appearance.models import intel as intels
from ultralytics_reid_plus.appearance.runtimes import onnx_runtime
from ultralytics_reid_plus.appearance.runtimes.base import Model
from ultralytics_reid_plus.appearance.runtimes.torch_runtime import TorchRuntime
from ultralytics_reid_plus.common.measurements import same_vectors
from ultralytics_reid_plus.learning.shape import shape_of
from ultralytics_reid_plus.learning.student import Student, built

FULL = "person-reidentification-retail-0288"


def least_cosine(one, other):
    return (one.sample_vectors * other.sample_vectors).sum(axis=1).min()


def loaded(name):
    return ReIDPlus(name, device="cpu")._loaded


@pytest.mark.parametrize(("name", "number"), [("auto", "0288"), ("intel-0287", "0287")])
def test_the_vectors_are_those_of_openvino(name, number, intel):
    ours, theirs = loaded(name), loaded(intel / f"person-reidentification-retail-{number}.xml")
    assert (ours.runtime.where, theirs.runtime.where) == ("ONNX Runtime on the CPU", "OpenVINO on the CPU")
    assert ours.runtime.fixed_batch is None
    assert least_cosine(ours, theirs) > 0.9999
    assert same_vectors(ours.signature, theirs.signature)


def test_it_is_one_encoder_without_onnx_runtime_and_in_half_precision(intel, monkeypatch):
    usual = loaded("auto")
    monkeypatch.setattr(onnx_runtime, "available", lambda: False)
    plain = loaded(FULL)
    assert plain.runtime.where == "PyTorch on the CPU"
    assert least_cosine(usual, plain) > 0.9999
    module, preprocessing = sources.resolve("auto").build()
    half = Model(TorchRuntime(module, torch.device("cpu"), True), preprocessing)
    assert least_cosine(usual, half) > 0.999
    assert same_vectors(usual.signature, half.signature)


def test_it_is_exported(intel):
    reidplus("export", "auto")
    assert least_cosine(loaded("auto.onnx"), loaded("auto")) > 0.9999


def test_it_can_be_learned_from(intel):
    student = Student(built("intel-0288"), shape_of(np.array([[16.0, 32.0]])), torch.device("cpu"))
    crops = np.array([cv2.resize(person, (64, 128)) for person in samples.people()[:4]])
    same = np.equal.outer(*[[0, 0, 1, 1]] * 2)
    student.learn(crops, same & ~np.eye(4, dtype=bool), ~same)
    weights = zip(built("intel-0288").module.parameters(), student.result.parameters(), strict=True)
    changes = torch.stack([(before - after).abs().max() for before, after in weights])
    assert changes.isfinite().all() and (changes > 0).float().mean() > 0.5


def test_another_input_size_is_refused(intel):
    with pytest.raises(ValueError, match=r"Remove the key to get its own, \[256, 128\]"):
        ReIDPlus("auto", device="cpu", input_size=(512, 256))


@pytest.fixture
def host(monkeypatch):
    """Serves in Intel's place, to an empty cache. `answer` gives a path's status and content, or None for silence."""
    monkeypatch.setenv("REIDPLUS_CACHE", "cache")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(loading, "_missing", {})

    @contextmanager
    def start(answer):
        asked, ended = [], threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.path)
                if (given := answer(self.path)) is None:
                    ended.wait(60)
                    return
                self.send_response(given[0])
                self.end_headers()
                self.wfile.write(given[1])

            def log_message(self, *args):
                pass

        with serving(Handler) as address:
            monkeypatch.setattr(intels, "HOST", address)
            yield asked
            ended.set()

    return start


def test_only_files_that_are_missing_or_damaged_are_downloaded(host, data):
    with host(lambda path: (200, data(f"models/{Path(path).name}").read_bytes())) as asked:
        assert not intels.is_at_hand(FULL)
        _, weights = intels.files("intel-0288")
        intels.files(FULL)
        assert asked == [f"/{FULL}/FP16/{FULL}.xml", f"/{FULL}/FP16/{FULL}.bin"]
        shutil.copyfile(data("models/person-reidentification-retail-0287.bin"), weights)
        assert not intels.is_at_hand(FULL)
        intels.files(FULL)
    assert asked[2:] == [f"/{FULL}/FP16/{FULL}.bin"]
    assert intels.is_at_hand(FULL)


@pytest.mark.parametrize(
    ("answer", "cause"), [((404, b""), "404"), ((200, b"<p>Sign in</p>"), "wrong checksum"), (None, "timed out")]
)
def test_auto_asks_once_warns_once_and_goes_on_with_colour(answer, cause, host, said, monkeypatch):
    monkeypatch.setattr(download, "ANSWER_SECONDS", 10 if answer else 1)
    with host(lambda path: answer) as asked:
        assert [loaded("auto").runtime.where for _ in "ab"] == ["NumPy on the CPU"] * 2
    assert len(asked) == 1
    (warning,) = [message for message in said if "colour descriptor" in message]
    assert cause in warning and f"{FULL}.bin" in warning and str(Path("cache/models")) in warning
    assert not list(Path("cache").glob("models/*"))


def test_nothing_is_asked_for_when_offline(host, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with host(lambda path: (404, b"")) as asked, pytest.raises(ValueError, match="HF_HUB_OFFLINE is set"):
        loaded("intel-0287")
    assert not asked
