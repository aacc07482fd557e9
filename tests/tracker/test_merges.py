"""`resolve`, and what follows from a merge that comes after the visit has ended."""

import pickle

import numpy as np
import pytest
import torch
from galleries import eventually, listed, sql
from scenes import RATE, TINY, boxes, config, draw, empty, scripted_model, step, walk
from ultralytics.solutions import ObjectCounter

from ultralytics_reid_plus import Gallery, Tracker
from ultralytics_reid_plus.core.identity.stage import IdentityStage
from ultralytics_reid_plus.core.merges import KEPT_MERGES, Merges

SETTINGS = {"model": "colour", "frame_rate": RATE, "visit_gap": 20}
TWO_VISITS = walk(0, 100, 200, 2) + empty(4) + walk(1, 400, 300, 2) + empty(6)


@pytest.fixture(autouse=True)
def late_merge(monkeypatch):
    """Once the ids 1 and 2 have both left, the matcher finds that they are one object."""

    def reconsider(stage):
        registry = stage.life.registry
        if 1 in registry and 2 in registry:
            stage.life.merge_absent(registry.get(2), registry.get(1))

    monkeypatch.setattr(IdentityStage, "_reconsider", reconsider)


def arguments(figures):
    table = boxes(figures).data
    return table[:, :4], table[:, 4], table[:, 5], draw(figures)


def test_chains_are_followed_and_only_the_latest_merges_are_kept():
    merges = Merges()
    for gone in range(KEPT_MERGES + 2, 1, -1):
        merges.add(gone, gone - 1)
    assert [merges.resolve(id) for id in (1, KEPT_MERGES + 1, KEPT_MERGES + 2)] == [1, 1, KEPT_MERGES + 2]
    merges.add(1, 3)
    assert [merges.resolve(id) for id in (1, 2, 3)] == [3, 3, 3]


def test_an_id_may_be_any_kind_of_number():
    merges = Merges()
    merges.add(2, 1)
    for id in (2, 2.0, np.int64(2), np.float32(2), torch.tensor([2.0])[0], torch.tensor([2.0])):
        assert repr(merges.resolve(id)) == "1"
    for wrong in (None, "2", [2], torch.tensor([2.0, 3.0])):
        with pytest.raises(TypeError, match="takes one id"):
            merges.resolve(wrong)
    for wrong in (2.5, np.nan):
        with pytest.raises(ValueError, match="whole number"):
            merges.resolve(wrong)


@pytest.mark.parametrize("gallery", [None, "memory", "home.db"])
def test_results_and_trackers_resolve_also_when_closed_or_pickled(gallery):
    with Tracker(SETTINGS | {"gallery": gallery}) as ours:
        results = [step(ours, figures) for figures in TWO_VISITS]
        pickled = pickle.dumps(ours)
    assert [(result.merged, len(result.ids)) for result in results if result.merged] == [({2: 1}, 0)]
    assert [one.resolve(2) for one in (ours, results[0], pickle.loads(pickle.dumps(results[0])))] == [1, 1, 1]
    with pickle.loads(pickled) as copy:
        assert (copy.resolve(2), step(copy, []).resolve(2), copy.resolve(7)) == (1, 1, 7)


@pytest.mark.parametrize("end", [Tracker.reset, Tracker.close])
def test_ids_that_count_from_1_again_have_no_merges(end):
    ours = Tracker(SETTINGS)
    earlier = [step(ours, figures) for figures in TWO_VISITS][-1]
    end(ours)
    assert (step(ours, []).resolve(2), ours.resolve(2), earlier.resolve(2)) == (2, 2, 1)


def test_streams_without_a_gallery_have_their_own_merges():
    with Tracker(SETTINGS) as ours:
        for figures in TWO_VISITS:
            ours.step_many({"door": arguments(figures)})
        assert ours.resolve(2) == 1
        assert ours.step_many({"yard": ([], [])})["yard"].resolve(2) == 2
    assert (ours.resolve(2, "door"), ours.resolve(2, "yard")) == (1, 2)
    with pytest.raises(ValueError, match=r"ids of its own.*door"):
        ours.resolve(2)
    with pytest.raises(ValueError, match=r"no stream 'dor'.*door"):
        ours.resolve(2, "dor")


def test_streams_with_a_gallery_know_each_others_merges():
    with Tracker(SETTINGS | {"gallery": "home.db"}) as ours:
        ours.close()
        yard = ours.step_many({"yard": ([], [])})["yard"]
        for figures in TWO_VISITS:
            ours.step_many({"door": arguments(figures)})
        assert (ours.resolve(2), yard.resolve(2)) == (1, 1)


def test_a_result_with_no_boxes_has_the_merge():
    model, file = scripted_model(TWO_VISITS), config(**SETTINGS)
    results = [model.track(draw(figures), tracker=file, persist=True)[0] for figures in TWO_VISITS]
    assert [(result.reid.merged, len(result)) for result in results if result.reid.merged] == [({2: 1}, 0)]
    second = results[75].cpu()
    assert (second.boxes.id.tolist(), second.reid.resolve(second.boxes.id[0])) == ([2], 1)


@pytest.mark.parametrize("stored_first", [False, True])
def test_a_return_within_the_gap_becomes_one_visit_and_one_sighting(address, stored_first):
    ours = Tracker(SETTINGS | {"gallery": address})
    events = [event for figures in TWO_VISITS[:82] for event in step(ours, figures).events]
    if stored_first:
        eventually(lambda: len(listed(address)) == 2)
    events += [event for figures in TWO_VISITS[82:] for event in step(ours, figures).events] + ours.close()
    assert [(event.kind, event.id) for event in events] == [("arrived", 1), ("arrived", 2), ("left", 2), ("left", 1)]
    assert (events[2].seconds, events[3].seconds) == (0, pytest.approx(7.9, abs=0.3))
    assert sql(address, "SELECT id, seconds FROM reidplus_sightings") == [(1, pytest.approx(events[3].seconds))]
    assert list(listed(address)) == [1]
    assert len(sql(address, "SELECT number FROM reidplus_pictures JOIN reidplus_sightings USING (number)")) > 2


def test_a_sighting_that_a_correction_names_is_not_deleted():
    with Tracker(SETTINGS | {"gallery": "home.db"}) as ours, Gallery("home.db") as gallery:
        for figures in TWO_VISITS[:82]:
            step(ours, figures)
        eventually(lambda: len(listed("home.db")) == 2)
        gallery.enroll("Ann", [draw(walk(5, 100, 100, 1)[0])[70:170, 80:120]])
        gallery.reject("v2", "Ann")
        merged = [step(ours, figures).merged for figures in TWO_VISITS[82:]]
    assert {2: 1} in merged
    assert sql("home.db", "SELECT number, id FROM reidplus_sightings ORDER BY number") == [(1, 1), (2, 1)]


def test_a_return_after_the_gap_stays_a_visit_of_its_own(address):
    ours = Tracker(SETTINGS | {"gallery": address, "visit_gap": 3.5})
    results = [step(ours, figures) for figures in TWO_VISITS]
    ours.close()
    (merging,) = (result for result in results if result.merged)
    assert [(event.kind, event.id) for event in merging.events] == [("left", 2), ("arrived", 1)]
    left = [(event.id, round(event.seconds)) for result in results for event in result.events if event.kind == "left"]
    assert left == [(1, 2), (2, 0), (1, 2)]
    assert sql(address, "SELECT id FROM reidplus_sightings") == [(1,), (1,)]


def test_a_solution_keeps_both_crossings():
    script = walk(0, 150, 330, 2) + empty(4) + walk(1, 330, 150, 2) + empty(6)
    counter = ObjectCounter(model=TINY, region=[(240, 0), (240, 240)], tracker=config(**SETTINGS), imgsz=32)
    counter.model = scripted_model(script)
    for figures in script:
        counter(draw(figures))
    assert (counter.in_count, counter.out_count, counter.tracks.reid.resolve(2)) == (1, 1, 1)
