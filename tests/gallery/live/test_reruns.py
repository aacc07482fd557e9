"""`model.track` on a file of which the gallery has visits."""

from datetime import datetime
from itertools import islice

from galleries import sql
from runs import DOOR, START, track
from scenes import config, scripted_model, write_video

from ultralytics_reid_plus import Gallery


def live(address, frames=None):
    model = scripted_model(DOOR)
    results = model.track("door.avi", tracker=config(gallery=address), stream=True)
    list(islice(results, frames))
    results.close()
    model.predictor.trackers[0].close()


def visits(address):
    return sql(address, "SELECT number, id, first_frame, last_frame FROM reidplus_sightings ORDER BY number")


def test_a_run_that_is_stopped_changes_no_stored_visit(address, said):
    track(door=DOOR, tracker={"gallery": address})
    before = sql(address, "SELECT * FROM reidplus_sightings ORDER BY number")
    live(address, 160)
    assert sql(address, "SELECT * FROM reidplus_sightings ORDER BY number") == before
    assert len(before) == 3
    assert "keeps the visits it had" in said[-1]


def test_frames_that_the_gallery_has_nothing_of_are_stored_as_they_go(address):
    write_video(DOOR, "door.avi")
    live(address, 30)
    (first,) = visits(address)
    live(address, 160)
    assert visits(address)[0] == first
    assert [id for _, id, *_ in visits(address)] == [1, 1, 2]


def test_a_run_to_the_end_replaces_the_visits(address):
    track(door=DOOR, tracker={"gallery": address})
    before = visits(address)
    live(address)
    after = visits(address)
    assert sorted(id for _, id, *_ in after) == [1, 1, 2]
    assert after[0][0] > before[-1][0]
    assert sql(address, "SELECT DISTINCT began FROM reidplus_sightings") == [
        (datetime.fromisoformat(START).timestamp(),)
    ]


def test_corrected_visits_stay_and_are_not_doubled(address):
    track(door=DOOR, tracker={"gallery": address})
    second = visits(address)[1]
    with Gallery(address) as gallery:
        ada = gallery.name(f"v{second[0]}", "Ada")
        corrections = gallery.corrections()
        for _ in range(2):
            live(address)
            assert len(visits(address)) == 3
            assert visits(address)[0] == (second[0], ada, *second[2:])
        assert gallery.corrections() == corrections
        gallery.undo()
    assert visits(address)[0][1] != ada
