import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

from ultralytics_reid_plus.common.arrays import Floats
from ultralytics_reid_plus.formats import json_files


class Inner(NamedTuple):
    vector: Floats
    time: float
    count: int
    picture: bytes


@dataclass
class Outer:
    inner: list[Inner]
    matrix: Floats | None
    numbers: dict[int, float]
    picture: bytes
    count: int
    flag: bool
    text: str = ""


@pytest.mark.parametrize("text", ["bytes", "猫 \N{CAT}", "caf\udce9.mp4"])  # the last is a file name that is not UTF-8
def test_a_record_comes_back_as_it_was(text, tmp_path):
    picture = bytes(range(256))
    inner = Inner(np.float16([0.1, np.nan]), -math.inf, np.int64(3), picture)
    numbers = {1: math.nan, 2: np.float32(0.1), 3: math.inf, 4: np.float32("inf")}
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3).T
    json_files.write(Outer([inner], matrix, numbers, picture, np.int32(7), np.True_, text), tmp_path / "a", Outer)
    back = json_files.read(tmp_path / "a", Outer)
    assert type(back.inner[0]) is Inner
    assert (back.inner[0].vector.dtype, back.matrix.dtype) == (np.float16, np.float32)
    np.testing.assert_equal(vars(back), vars(Outer([inner], matrix, numbers, picture, 7, True, text)))


@pytest.mark.parametrize("text", ["", "null", "{}", "[1, 2, 3, 4]", '[{"type": "?"}, 1, 1, ""]', '[{"base'])
def test_anything_else_is_a_value_error(text, tmp_path):
    (tmp_path / "a").write_text(text)
    with pytest.raises(ValueError, match=r"validation error|line 1"):
        json_files.read(tmp_path / "a", Inner)
