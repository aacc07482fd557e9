"""What happens to a gallery's file, and to the process that writes it."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from commands import refusal, reidplus
from galleries import enroll, eventually, listed, outage, sql
from processes import HELPERS, python, run
from scenes import RETURN, clothes, play, tracker, walk

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.gallery.store import schema

SCENES = f"import sys; sys.path.insert(0, {str(HELPERS)!r}); from scenes import *\n"
posix = pytest.mark.skipif(os.name == "nt", reason="needs signals and file modes")


@contextmanager
def program(code):
    """Runs until the code prints a line."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-uc", SCENES + code], **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def bound_by_modes(code):
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    return subprocess.check_output([*prefix, sys.executable, "-c", SCENES + code], text=True)


def format_1(path):
    with closing(sqlite3.connect(path)) as old:
        old.executescript((HELPERS / "format_1.sql").read_text())
        old.execute("PRAGMA journal_mode = WAL")


@posix
def test_sigterm_stores_first_and_leaves_one_whole_file():
    code = "from ultralytics_reid_plus.gallery.live import sync; sync.PERIOD = 60\n"
    with program(code + "play(RETURN, ours := tracker(gallery='home.db')); print('ready'); input()") as process:
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert [*Path().iterdir()] == [Path("home.db")]
    assert [one.sightings for one in listed(shutil.copy("home.db", "copy.db")).values()] == [1, 1]


@posix
def test_a_programs_own_handler_stays():
    code = "import signal; signal.signal(15, lambda *_: sys.exit(7)); play(RETURN, ours := tracker(gallery='home.db'))"
    with program(code + "; print('ready'); input()") as process:
        process.terminate()
        assert process.wait() == 7
    assert len(listed("home.db")) == 2


def test_sightings_that_wait_out_an_outage_are_delivered_at_the_next_start(address, said):
    code = f"ours = tracker(gallery={address!r}); print('ready'); input(); play(RETURN, ours); ours.close()"
    with program(code) as process:
        waiting = Path(os.environ["REIDPLUS_CACHE"], "waiting")
        with outage(address):
            print(file=process.stdin, flush=True)
            eventually(lambda: [*waiting.glob("*/*/*-1.report")] and [*waiting.glob("*/*/*-2.report")])
            process.kill()
            process.wait()
    assert not listed(address)
    ours = tracker(gallery=address)
    assert play(walk(1, 100, 200, 1), ours) == {1: [2]}
    ours.close()
    assert [one.sightings for one in listed(address).values()] == [1, 2]
    assert not [*waiting.glob("*/*")]
    assert "were waiting for the gallery are now stored" in said[0]


@posix
@pytest.mark.parametrize("make", [format_1, lambda path: enroll(path, Ada=0)], ids=["format 1", "format 2"])
def test_a_read_only_gallery_is_listed_and_can_be_written_again_later(make):
    Path("kept").mkdir()
    make("kept/home.db")
    code = """
import os
from ultralytics_reid_plus import Gallery
for folder in (0o555, 0o755):
    os.chmod("kept/home.db", 0o444), os.chmod("kept", folder)
    with Gallery("kept/home.db") as gallery:
        print(gallery.identities()[0].name, os.listdir("kept"))
        try:
            gallery.name(1, "Bo")
        except ValueError as error:
            print("permissions" in str(error))
os.chmod("kept/home.db", 0o644)
print(Gallery("kept/home.db").name(1, "Bo"))
"""
    assert bound_by_modes(code).splitlines() == ["Ada ['home.db']", "True"] * 2 + ["1"]


@posix
def test_read_only_files_that_an_earlier_release_left_beside_it_are_mended():
    format_1("home.db")
    code = """
import os, sqlite3
from ultralytics_reid_plus import Gallery
os.chmod("home.db", 0o444)
sqlite3.connect("home.db").execute("SELECT * FROM reidplus_counters").connection.close()
os.chmod("home.db", 0o644)
print(len(os.listdir()), Gallery("home.db").name(1, "Bo"), os.listdir())
"""
    assert bound_by_modes(code) == "3 1 ['home.db']\n"


@posix
def test_a_file_that_is_deleted_under_a_tracker_is_made_again_with_a_warning(said):
    play(walk(0, 100, 200, 1), ours := tracker(gallery="home.db"))
    ours.reset()
    ours.pipeline.session.flush()
    Path("home.db").unlink()
    assert play(walk(1, 100, 200, 1), ours) == {1: [2]}
    ours.close()
    assert list(listed("home.db")) == [2]
    assert "was deleted or replaced" in said[0]
    assert play(walk(2, 100, 200, 1), tracker(gallery="home.db")) == {2: [3]}


@posix
def test_another_gallery_in_its_place_is_not_written_to(said):
    ours = tracker(gallery="home.db")
    enroll("other.db", Ada=3)
    before = Path("other.db").replace("home.db").read_bytes()
    play(RETURN, ours)
    ours.close()
    assert Path("home.db").read_bytes() == before
    assert any("is another gallery now" in message for message in said)


def test_a_file_that_is_cut_short_is_refused_and_untouched():
    enroll("home.db", Ada=0)
    Path("home.db").write_bytes(short := Path("home.db").read_bytes()[:-100])
    with pytest.raises(ValueError, match="cut short"):
        tracker(gallery="home.db")
    assert Path("home.db").read_bytes() == short


def test_a_backup_is_the_whole_gallery(address):
    enroll(address, Ada=0)
    play(RETURN, ours := tracker(gallery=address))
    ours.pipeline.session.flush()
    reidplus("gallery", "name", address, 2, "Bo")
    reidplus("gallery", "backup", address, "backups/copy.db")
    assert "exists already" in refusal("gallery", "backup", address, "backups/copy.db")
    tables = [name for (name,) in sql("backups/copy.db", "SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert len(tables) == len(schema.TABLES)
    for table in tables:
        assert sql("backups/copy.db", f"SELECT COUNT(*) FROM {table}") == sql(address, f"SELECT COUNT(*) FROM {table}")
    assert listed("backups/copy.db") == listed(address)
    with Gallery("backups/copy.db") as copy:
        assert copy.search(clothes(1))[0].name == "Bo"


def test_a_name_outside_the_consoles_code_page_is_listed_and_exported():
    enroll("home.db", 猫=0)
    play(RETURN, ours := tracker(gallery="home.db"))
    ours.close()
    assert "\\u732b" in run("reidplus", "gallery", "list", "home.db", PYTHONIOENCODING="cp1252")
    assert ",猫," in run("reidplus", "gallery", "export", "home.db", PYTHONIOENCODING="cp1252")


def test_a_small_gallery_needs_no_faiss():
    code = (
        "from ultralytics_reid_plus import Gallery; ours = tracker(gallery='home.db'); play(RETURN, ours); ours.close()"
    )
    assert python(f"{SCENES}{code}; Gallery('home.db').search(clothes(0)); print('faiss' in sys.modules)") == "False\n"


@pytest.mark.skipif(not shutil.which("pgbouncer"), reason="needs PgBouncer")
def test_behind_a_pooler_that_shares_one_connection(postgres, said):
    from psycopg.conninfo import conninfo_to_dict

    with socket.create_server(("127.0.0.1", 0)) as free:
        port, server = free.getsockname()[1], conninfo_to_dict(postgres)
    Path("pool.ini").write_text(
        f"[databases]\npool = {' '.join(f'{key}={value}' for key, value in server.items())}\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    user = ["--user", "nobody"] * (os.geteuid() == 0)
    with subprocess.Popen(["pgbouncer", *user, "pool.ini"], stderr=subprocess.PIPE, text=True) as pooler:
        try:
            next(line for line in pooler.stderr if "listening on" in line)
            for who in range(3):
                enroll(url := f"postgresql://127.0.0.1:{port}/pool", **{f"{n}/{who}": 7 * n + who for n in range(7)})
            assert len(listed(url)) == 21
        finally:
            pooler.kill()
    assert not said


@posix
def test_a_new_gallery_and_its_copies_are_for_their_owner_alone():
    enroll("home.db", Ann=0)
    assert Path("home.db").stat().st_mode & 0o777 == 0o600
    Path("home.db").chmod(0o664)
    enroll("home.db", Bo=1)
    reidplus("gallery", "backup", "home.db", "copy.db")
    reidplus("gallery", "reencode", "home.db", "new.db", "--model", "colour")
    modes = {path.name: path.stat().st_mode & 0o777 for path in Path().iterdir()}
    assert modes == {"home.db": 0o664, "copy.db": 0o600, "new.db": 0o600}
