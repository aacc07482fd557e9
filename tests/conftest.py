import logging
import os
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

# Before Ultralytics and the hub client read them: no test reaches the network or the user's own caches.
_HOME = tempfile.TemporaryDirectory(prefix="reidplus-tests-")
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(OMP_NUM_THREADS="1")  # two test workers with spinning threads each would starve one another
os.environ.update(CI="true")  # turns off OpenVINO's telemetry
os.environ.update(REIDPLUS_CACHE=f"{_HOME.name}/cache", HF_HOME=f"{_HOME.name}/hub", YOLO_CONFIG_DIR=_HOME.name)
os.environ.pop("HF_HUB_CACHE", None)
os.environ.setdefault("NUMBA_CACHE_DIR", f"{_HOME.name}/compiled")  # for the tests' processes to share

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from ultralytics_reid_plus.common import log  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _one_job_by_default(monkeypatch):
    """On any machine, a command that is called in this process sees the test's patches, and takes one core."""
    monkeypatch.setattr("ultralytics_reid_plus.recordings.tracking.workers.MOST_BY_DEFAULT", 1)
    monkeypatch.setattr("ultralytics_reid_plus.detection.threads._share", 1)


@pytest.fixture(autouse=True)
def _a_new_gallery_in_memory():
    """`gallery: memory` is one for the whole process."""
    yield
    if identities := sys.modules.get("ultralytics_reid_plus.gallery.store.identities"):
        identities._in_memory.cache_clear()


@pytest.fixture
def said():
    """The messages that the plugin logs during the test."""
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: "reidplus:" in record.getMessage() and messages.append(record.getMessage())
    logging.getLogger("ultralytics").addHandler(handler)
    log._said.clear()
    yield messages
    logging.getLogger("ultralytics").removeHandler(handler)


@pytest.fixture(scope="session")
def data():
    """Finds real footage and weights. Without REIDPLUS_TEST_DATA the test skips; with it, a missing file fails."""
    if not os.environ.get("REIDPLUS_TEST_DATA"):
        pytest.skip("needs real footage and weights: set REIDPLUS_TEST_DATA")

    def find(name):
        path = Path(os.environ["REIDPLUS_TEST_DATA"], name)
        if not path.exists():
            pytest.fail(f"{path} is missing")
        return path

    return find


@pytest.fixture
def postgres():
    """The URL of a new, empty database."""
    if not (server := os.environ.get("REIDPLUS_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server with pgvector: set REIDPLUS_TEST_POSTGRES to its URL")
    import psycopg

    name = f"reidplus_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    yield f"{server.rpartition('/')[0]}/{name}"
    end_syncs()
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    """A gallery of each kind that doesn't exist yet."""
    yield str(tmp_path / "home.db") if request.param == "sqlite" else request.getfixturevalue("postgres")
    end_syncs()


def end_syncs():
    from ultralytics_reid_plus.gallery.live import sync

    for one in list(sync._syncs.values()):
        one._leave_all()


@pytest.fixture
def intel(data, monkeypatch):
    """Intel's files are in the cache folder, also for new processes. In other tests `auto` has no weights."""
    from ultralytics_reid_plus.appearance.models import loading

    monkeypatch.setattr(loading, "_missing", {})
    folder = Path(os.environ["REIDPLUS_CACHE"], "models")
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("0287.xml", "0287.bin", "0288.xml", "0288.bin"):
        file = data(f"models/person-reidentification-retail-{name}")
        shutil.copyfile(file, folder / file.name)
    yield folder
    shutil.rmtree(folder)
    loading._load.cache_clear()


@pytest.fixture(scope="session")
def osnet(data):
    return data("models/osnet_x0_25_msmt17_combineall.pt")


@pytest.fixture(scope="session")
def random_osnet(tmp_path_factory):
    """An OSNet x0.25 checkpoint with seeded random weights."""
    import torch
    from models import random_network

    path = tmp_path_factory.mktemp("weights") / "random.pt"
    torch.save(random_network("osnet_x0_25").state_dict(), path)
    return path


@pytest.fixture
def dinov2(_hub_with_dinov2, monkeypatch):
    """A hub cache into which the pinned DINOv2 was really downloaded. In other tests it has no weights."""
    from ultralytics_reid_plus.appearance.models import loading

    monkeypatch.setattr(loading, "_missing", {})
    yield _hub_with_dinov2
    loading._load.cache_clear()


@pytest.fixture(scope="session")
def _hub_with_dinov2(tmp_path_factory):
    if not os.environ.get("REIDPLUS_TEST_HUB"):
        pytest.skip("downloads from the Hugging Face hub: set REIDPLUS_TEST_HUB=1")
    from processes import python

    cache = tmp_path_factory.mktemp("hub")
    code = "from ultralytics_reid_plus.appearance.models import download; download.hub_file(*download.DINOV2)"
    python(code, HF_HUB_OFFLINE="0", HF_HUB_CACHE=str(cache))
    return cache


@pytest.fixture(scope="session")
def _chromium():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    for flag in flags + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def browser(_chromium):
    """The session's one Chromium, at a desktop's size, with no cookies and an empty log."""
    _chromium.set_window_size(1200, 900)
    _chromium.execute_cdp_cmd("Network.clearBrowserCookies", {})
    _chromium.get_log("browser")
    yield _chromium
    _chromium.get("about:blank")
