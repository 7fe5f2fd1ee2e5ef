"""Teaching by name alone, from one frame or from many."""

import numpy as np
import pytest

import scenes
from objrec_ros import Recognizer, SequenceLearner
from objrec_ros.errors import NothingToLearn

SIDES = [scenes.textured(seed, (170, 200)) for seed in (11, 12, 13, 14)]
ROOM = scenes.clutter(8)


def turned(degrees, behind=ROOM):
    """Return a photograph of a printed box that is turned about its upright axis."""
    scene, width = behind, 0.17
    for index, side in enumerate(SIDES):
        pose = scenes.pose((0, 0, 0.6), (0, 90 * index - degrees, 0))
        pose[:3, 3] += pose[:3, 2] * width / 2
        if pose[:3, 2] @ pose[:3, 3] < -0.02:
            scene = scenes.paste(scene, side, scenes.projection(side, width, pose))
    return scenes.photograph(scene, int(degrees))


def names(recognizer, image, **more):
    return [detection.name for detection in recognizer.recognize(image, **more)]


@pytest.mark.parametrize("with_depth", [False, True])
@pytest.mark.parametrize(
    "thing", [(scenes.textured(5), None), scenes.textureless(5)], ids=["printed", "plain"]
)
def test_an_object_taught_by_name_is_not_reported_once_it_is_taken_away(thing, with_depth):
    image, mask = thing
    homography = scenes.similarity(image, (330, 250), 10)
    wall = np.full((480, 640), 1.5, np.float32)
    depth = np.where(scenes.footprint(image, homography, mask) > 0.5, 0.7, wall)
    there, gone = ({"depth": d, "camera": scenes.CAMERA} if with_depth else {} for d in (depth, wall))
    recognizer = Recognizer()
    recognizer.learn(
        "it", scenes.photograph(scenes.paste(ROOM, image, homography, mask)), roi="auto", **there
    )

    assert names(recognizer, scenes.showing(image, mask, (250, 200), -30, seed=3)) == ["it"]
    assert names(recognizer, scenes.photograph(ROOM, 1), min_probability=0.1, **gone) == []


def test_a_turning_box_is_learned_from_sides_that_the_first_frame_hides():
    recognizer = Recognizer()
    learner = SequenceLearner(recognizer, "box")
    assert all(learner.add(turned(degrees)) for degrees in range(0, 121, 5))
    assert 3 <= len(learner.example_ids) < 25
    assert recognizer.objects["box"].example_ids == learner.example_ids
    for degrees in (12, 93, 118):
        assert names(recognizer, turned(degrees, scenes.clutter(9))) == ["box"]
    assert names(recognizer, scenes.photograph(ROOM)) == []


def test_frames_that_show_nothing_new_or_no_object_are_not_kept():
    learner = SequenceLearner(Recognizer(), "box", width=0.17)
    frames = [
        turned(0),
        turned(0.5),
        turned(1),
        scenes.photograph(ROOM),
        scenes.photograph(ROOM, 1),
        turned(0),
    ]
    assert [learner.add(frame) for frame in frames] == [True, True, True, False, False, True]
    assert len(learner.example_ids) == 1


def test_forgetting_the_name_ends_the_sequence_even_if_it_is_taught_again():
    recognizer = Recognizer()
    learner = SequenceLearner(recognizer, "box")
    learner.add(turned(0))
    assert not learner.ended
    recognizer.forget("box")
    assert not learner.add(turned(20))
    assert not recognizer.objects
    recognizer.learn("box", SIDES[0])
    assert learner.ended


def test_a_first_frame_without_an_object_is_refused():
    recognizer = Recognizer()
    with pytest.raises(NothingToLearn, match="roi"):
        SequenceLearner(recognizer, "box").add(scenes.photograph(scenes.backdrop()))
    assert not recognizer.objects
