from pathlib import Path

from videos import browser_seconds, browser_webm, film, number_of, packet_places, zero

from ultralytics_reid_plus.evaluation.sequences import LabelledSequence


def labelled():
    Path("clip/gt").mkdir()
    Path("clip/gt/gt.txt").write_text("1,1,0,0,10,10\n")
    return LabelledSequence(Path("clip"))


def test_a_video_with_no_stated_length_is_counted_and_subfolders_are_left_alone():
    seconds = browser_seconds(2)
    browser_webm("clip/video.webm", len(seconds), seconds)
    film("clip/drawn/video.mp4", 3)
    assert [number_of(image) for image in labelled().frames()] == list(range(1, len(seconds) + 1))


def test_labels_stay_with_their_frames_after_damage(said):
    path = film("clip/video.mov", 6, codec="mjpeg")
    zero(path, *packet_places(path)[2])
    assert [number_of(image) for image in labelled().frames()] == [1, 2, 4, 4, 5, 6]
    assert "is damaged" in said[0]
