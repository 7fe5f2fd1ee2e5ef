"""What `learn` tells the user about an example."""

import cv2
import numpy as np
import pytest

import scenes
from objrec_ros import Recognizer
from objrec_ros.errors import ObjrecError

BOX = scenes.textured(1)


@pytest.mark.parametrize(("image", "mask"), [(BOX, None), scenes.textureless(1)], ids=["printed", "plain"])
def test_a_good_example_gets_no_advice_but_that_one_region_leaves_the_shape_open(image, mask):
    recognizer = Recognizer()
    recognizer.learn("other", scenes.textured(2))
    for picture, width in ((image, 0.2), (scenes.photograph(image), None)):
        advice = recognizer.learn("it", picture, mask=mask, width=width).advice
        assert ["shape and tilt" in line for line in advice] == ([] if mask is None else [True])


@pytest.mark.parametrize(
    ("image", "width", "words"),
    [
        (cv2.GaussianBlur(BOX, (0, 0), 3), 0.2, "blurred"),
        (cv2.blur(BOX, (13, 1)), 0.2, "blurred"),
        (BOX[:40, :40], 0.2, "small"),
        (BOX, 120, "0.12"),
        (BOX, None, "width in metres"),
    ],
    ids=["focus", "motion", "small", "millimetres", "no size"],
)
def test_each_weakness_is_named_alone(image, width, words):
    (advice,) = Recognizer().learn("it", image, width=width).advice
    assert words in advice


def test_only_a_doubtful_outline_is_worth_a_look():
    for behind in (scenes.backdrop(), scenes.clutter(6)):
        shown = scenes.paste(behind, BOX, scenes.similarity(BOX, (320, 240), 20))
        report = Recognizer().learn("it", scenes.photograph(shown), roi="auto", width=0.2)
        assert not any("check its outline" in advice for advice in report.advice)
    report = Recognizer().learn("it", scenes.clutter(0), roi=(200, 150, 200, 180), width=0.2)
    assert report.certainty < 0.7
    assert any("check its outline" in advice for advice in report.advice)


def test_a_look_alike_is_named():
    recognizer, flavour = Recognizer(), BOX.copy()
    flavour[60:100, 80:140] = scenes.textured(2)[:40, :60]
    recognizer.learn("plum", BOX)
    (advice,) = recognizer.learn("cherry", flavour, width=0.2).advice
    assert "confused with 'plum'" in advice


def test_an_example_unlike_the_others_is_pointed_out():
    recognizer = Recognizer()
    recognizer.learn("box", BOX)
    assert any("unlike" in advice for advice in recognizer.learn("box", scenes.textured(2)).advice)


@pytest.mark.parametrize("roi", [None, "auto", (80, 80, 40, 40), (80, 80, 1, 1), (300, 300, 50, 50)])
def test_a_blank_object_is_refused_and_changes_nothing(roi):
    recognizer = Recognizer()
    recognizer.learn("box", BOX)
    before = dict(recognizer.objects)
    with pytest.raises(ObjrecError):
        recognizer.learn("box", np.full((200, 200), 128, np.uint8), roi=roi, replace=True)
    assert recognizer.objects == before
