import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from galleries import listed, sql
from scenes import (
    CAT,
    RETURN,
    boxes,
    config,
    draw,
    empty,
    ids_of,
    play,
    scripted_model,
    together,
    tracker,
    walk,
    write_video,
)

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.common.limits import STORED_IDS


def run(script, **settings):
    ours = tracker(**settings)
    ids = play(script, ours)
    ours.close()
    return ids


def test_ids_last_across_restarts_and_cameras(address):
    assert run(RETURN, gallery=address, camera="door") == {0: [1], 1: [2]}
    again = together(walk(2, 60, 100, 2), walk(1, 200, 240, 2), walk(0, 350, 400, 2))
    assert run(again, gallery=address, camera="till") == {0: [1], 1: [2], 2: [3]}
    visits = sql(address, "SELECT id, camera FROM reidplus_sightings ORDER BY id, first_seen")
    assert visits == [(1, "door"), (1, "till"), (2, "door"), (2, "till"), (3, "till")]


def test_more_people_than_the_crop_budget_are_known_before_they_are_shown(address):
    crowd = [walk(who, 40 + 60 * who, 40 + 60 * who, 2) for who in range(7)]
    first = run(together(*crowd), gallery=address)
    assert run(together(*crowd[::-1]), gallery=address) == first


def test_the_gallery_finds_what_the_registry_dropped(address):
    script = [frame for who in (0, 1, 2, 0) for frame in walk(who, 100, 200, 1) + empty(4)]
    assert run(script, gallery=address, max_tracks=1) == {0: [1], 1: [2], 2: [3]}


def test_a_lowered_max_age_limits_the_gallery_too(address):
    assert run(RETURN, gallery=address, max_age=2) == {0: [1, 2], 1: [3]}
    sql(address, "UPDATE reidplus_identities SET first_filmed = first_filmed - 100, last_filmed = last_filmed - 100")
    assert run(walk(1, 60, 160, 2), gallery=address, max_age=60) == {1: [4]}
    assert run(walk(0, 60, 160, 2), gallery=address, max_age=600)[0][-1] in (1, 2)


def test_flickers_are_not_stored_and_views_are_bounded(address):
    run(together(walk(0, 100, 300, 60, cls=CAT), empty(2) + walk(1, 420, 420, 0.4)), gallery=address)
    (only,) = listed(address).values()
    assert (only.id, only.cls, only.sightings) == (1, "cat", 1)
    ((weights, thumbnail),) = sql(address, "SELECT weights, thumbnail FROM reidplus_views")
    assert len(weights) == 4
    assert thumbnail.startswith(b"\xff\xd8")
    assert run(walk(2, 100, 200, 1), gallery=address, thumbnails=False) == {2: [3]}  # the flicker's id is not reused
    assert sql(address, "SELECT thumbnail FROM reidplus_views WHERE id = 3") == [(None,)]


def test_unnamed_identities_are_matched_for_a_time_and_kept_unless_told(address):
    run(RETURN, gallery=address)
    for column in ("last_seen", "first_filmed", "last_filmed"):
        sql(address, f"UPDATE reidplus_identities SET {column} = {column} - 90000")
    with Gallery(address) as gallery:
        gallery.name(2, "Ada")
    assert run(RETURN, gallery=address) == {0: [3], 1: [2]}
    assert list(listed(address)) == [1, 2, 3]
    run(RETURN, gallery=address, retention_days=1)
    assert list(listed(address)) == [2, 3]


def test_only_the_latest_gallery_size_are_matched(address):
    run(walk(0, 100, 200, 1) + empty(4) + walk(1, 100, 200, 1), gallery=address)
    assert run(together(walk(0, 100, 200, 1), walk(1, 300, 400, 1)), gallery=address, gallery_size=1) == {
        0: [3],
        1: [2],
    }


def test_when_ids_run_out_new_objects_get_exact_temporary_ones(address, said):
    run(walk(0, 100, 200, 1), gallery=address)
    sql(address, "UPDATE reidplus_counters SET value = ? WHERE name = 'next_id'", STORED_IDS)
    ours = tracker(gallery=address)
    ours.pipeline.session.sync._temporary = iter([2**24 - STORED_IDS - 1, 2**24 - STORED_IDS])
    ids = play(together(*(walk(who, 50 + 100 * who, 50 + 100 * who, 2) for who in range(4))), ours)
    ours.close()
    assert ids == {0: [1], 1: [STORED_IDS], 2: [2**24], 3: [STORED_IDS + 1]}
    assert list(listed(address)) == [1, STORED_IDS]
    assert any("temporary ids" in message for message in said)


@pytest.mark.parametrize("kind", ["file", "memory"])
def test_overlapping_streams_share_ids_but_a_frame_never_has_one_twice(kind):
    gallery = "shared.db" if kind == "file" else "memory"
    twin = empty(2) + walk(5, 400, 380, 2)
    scripts = [together(walk(4, 100, 200, 4), walk(5, 400, 300, 4)), together(walk(5, 60, 90, 4), twin)]
    Path("all.streams").write_text("\n".join(write_video(script, f"{n}.avi") for n, script in enumerate(scripts)))
    model = scripted_model([frame for frames in zip(*scripts, strict=True) for frame in frames])
    results = model.track("all.streams", tracker=config(gallery=gallery, camera=["a", "b"]), stream_buffer=True)
    first, second = (result.boxes.id.tolist() for result in results[-2:])
    assert first[1] in second
    assert first[0] not in second
    assert all(len(set(result.boxes.id.tolist())) == len(result.boxes) for result in results if len(result.boxes))
    assert any(result.reid.merged for result in results)
    assert list(Path().glob("*memory*")) == []
    model.predictor.trackers[0].close(), model.predictor.trackers[1].close()


def test_threads_share_ids(address):
    run(walk(0, 100, 200, 1), gallery=address)
    scripts = [together(walk(0, 100, 200, 2), walk(who, 400, 300, 2)) for who in (1, 2, 3)]
    with ThreadPoolExecutor(3) as pool:
        seen = list(pool.map(lambda script: run(script, gallery=address, camera=uuid.uuid4().hex), scripts))
    assert [ids[0] for ids in seen] == [[1]] * 3
    assert len({ids[who][0] for who, ids in enumerate(seen, 1)} - {1}) == 3


def test_track_has_stored_everything_when_it_returns(address):
    days = {"monday.avi": RETURN, "tuesday.avi": [*RETURN, []]}  # the same content would be the same recording
    model, file = scripted_model([frame for day in days.values() for frame in day]), config(gallery=address)
    for name, day in days.items():
        assert ids_of(model.track(write_video(day, name), tracker=file), day) == {0: [1], 1: [2]}
    assert [listing.sightings for listing in listed(address).values()] == [2, 2]
    assert sql(address, "SELECT DISTINCT camera FROM reidplus_sightings ORDER BY 1") == [("monday",), ("tuesday",)]


def test_a_closed_tracker_can_be_used_again(address):
    ours = tracker(gallery=address)
    play(RETURN, ours)
    ours.close(), ours.close()
    assert play(walk(1, 100, 200, 1), ours) == {1: [2]}
    assert np.shape(ours.update(boxes([]), draw([]))) == (0, 8)
