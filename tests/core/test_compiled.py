"""The machine code on disk."""

import os
from pathlib import Path

import pytest

from ultralytics_reid_plus.core import compiled


def doubled(number):
    return 2 * number


def compiles():
    """Whether a new start has to compile the function."""
    function = compiled.compiled(doubled)
    assert function(21) == 42
    return bool(function._dispatcher.stats.cache_misses)


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:-9], lambda content: bytes(len(content))])
def test_damaged_machine_code_is_compiled_again(damage, monkeypatch, tmp_path, said):
    monkeypatch.setattr(compiled, "_folder", lambda: tmp_path)
    assert [compiles(), compiles()] == [True, False]
    (file,) = tmp_path.glob("*.code")
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles(), compiles()] == [True, False]
    assert any("is damaged" in message for message in said)


def test_the_code_is_kept_by_the_content_of_its_sources_and_not_by_their_times(monkeypatch, tmp_path):
    monkeypatch.setattr(compiled, "__file__", str(tmp_path / "compiled.py"))
    source = Path("motion/kalman.py")
    source.parent.mkdir()
    source.write_text("@compiled # one")
    first = compiled._folder.__wrapped__()
    os.utime(source, (1e9, 1e9))
    assert compiled._folder.__wrapped__() == first
    source.write_text("@compiled # two")
    os.utime(source, (1e9, 1e9))
    assert compiled._folder.__wrapped__() != first
