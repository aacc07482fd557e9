"""A places file's ruler and named directions."""

from pathlib import Path

import numpy as np
import pytest

from ultralytics_reid_plus.common.places import (
    Place,
    check_fit,
    content_of,
    metres_per_pixel,
    places_of,
    read_places,
    shapes_of,
    write_places,
)

ACROSS = [[0.1, 0.5], [0.6, 0.5]]


def test_a_written_file_is_read_as_it_was_drawn():
    shapes = {
        "007": [
            Place("no: é", "line", np.array(ACROSS), "feet", {"down": "on", "up": "#out"}),
            Place("till", "zone", np.array([[0, 0], [90, 0], [90, 90]]), "centre"),
            Place("scale", "ruler", np.array(ACROSS), metres=2.5),
        ]
    }
    write_places(Path("places.yaml"), shapes)
    content = read_places(Path("places.yaml"))
    assert content_of(shapes_of(content)) == content_of(shapes)
    assert [place.name for place in places_of(content)["007"]] == ["no: é", "till"]
    assert metres_per_pixel(shapes_of(content)["007"], (1000, 500)) == pytest.approx(0.005)


@pytest.mark.parametrize(
    ("shapes", "reason"),
    [
        ([{"metres": "2 m"}], "plain number over 0"),
        ([{"metres": "0"}], "plain number over 0"),
        ([{"metres": "2"}, {"meters": "3"}], "only one ruler"),
        ([{"metres": "2", "down": "in"}], "takes only: metres"),
        ([{"dwon": "in"}], "Did you mean 'down'"),
        ([{"down": ""}], "must have a name"),
        ([{"left": "in"}], "only be crossed up or down"),
    ],
)
def test_a_wrong_ruler_or_direction_names_the_fix(shapes, reason):
    content = {"door": {str(number): {"line": ACROSS} | shape for number, shape in enumerate(shapes)}}
    with pytest.raises(ValueError, match=reason):
        check_fit("door", shapes_of(content)["door"], (640, 360))
