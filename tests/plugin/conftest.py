import pytest
from ultralytics.nn.autobackend import AutoBackend


@pytest.fixture(params=["in turn", "ahead"])
def reading(request, monkeypatch):
    """Both ways in which Ultralytics reads files. On CUDA and with OpenVINO, a thread reads the next batch ahead."""
    monkeypatch.setattr(AutoBackend, "prefetch", request.param == "ahead", raising=False)
