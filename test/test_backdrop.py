"""What lay behind an object when it was taught is not learned as part of it."""

import cv2
import numpy as np
import pytest

import scenes
from objrec_ros import Recognizer

THING = scenes.textured(3, (150, 180))
NEIGHBOUR = scenes.textured(4, (90, 120))


def on_table(corner, with_neighbour):
    """Return a picture, a loose box round the thing and any neighbour that peeps out, and the true mask."""
    (x, y), (h, w) = corner, THING.shape[:2]
    scene, truth = scenes.backdrop(), np.zeros((480, 640), bool)
    if with_neighbour:
        oval = cv2.ellipse(np.zeros((120, 90), np.uint8), ((45, 60), (90, 120), 0), 1, -1)
        scene = scenes.paste(scene, NEIGHBOUR, scenes.similarity(NEIGHBOUR, (x + w + 15, y + h / 2)), oval)
    scene[y : y + h, x : x + w], truth[y : y + h, x : x + w] = THING, True
    return scenes.photograph(scene, x), (x - 20, y - 20, w + 90, h + 40), truth


def extra_shares(recognizer):
    """By how much each example's mask exceeds the thing."""
    return [np.count_nonzero(each.mask) / THING[..., 0].size - 1 for each in recognizer.examples("it")]


@pytest.mark.parametrize("neighbours", [(True, False), (False, True)], ids=["earlier", "later"])
def test_two_examples_take_a_neighbour_out_of_a_cut_and_a_rebuild_agrees(neighbours):
    recognizer, alone = Recognizer(), Recognizer()
    for centre, with_neighbour in zip([(200, 150), (260, 120)], neighbours):
        image, box, _ = on_table(centre, with_neighbour)
        recognizer.learn("it", image, roi=box)
        if with_neighbour:
            alone.learn("it", image, roi=box)
    assert extra_shares(alone)[0] > 0.15
    assert np.abs(extra_shares(recognizer)).max() < 0.05

    scene = scenes.showing(THING)
    (taught,) = recognizer.recognize(scene)
    with recognizer.library.changing():
        draft = recognizer.library.draft("it")
        draft.keep(draft.example_ids)  # learns them again
        draft.save()
    (rebuilt,) = recognizer.recognize(scene)
    assert rebuilt.log_odds == pytest.approx(taught.log_odds, rel=1e-3)
    assert rebuilt.outline == pytest.approx(taught.outline, abs=0.01)


def test_a_mask_that_was_given_is_never_corrected():
    recognizer = Recognizer()
    image, _, mask = on_table((200, 150), with_neighbour=True)
    mask[150:330, 350:420] = True
    recognizer.learn("it", image, mask=mask)
    image, box, _ = on_table((260, 120), with_neighbour=False)
    recognizer.learn("it", image, roi=box)
    assert np.count_nonzero(recognizer.example("it").mask) == mask.sum()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "make", [lambda seed: (scenes.textured(seed), None), scenes.textureless], ids=["printed", "plain"]
)
def test_an_object_taught_by_a_box_is_not_reported_when_it_is_painted_out(make, seed):
    image, mask = make(seed)
    homography, room = scenes.similarity(image, (320, 240), 35, 0.7), scenes.clutter(20 + seed)
    shown = scenes.photograph(scenes.paste(room, image, homography, mask))
    covered = np.uint8(scenes.footprint(image, homography, mask) > 0)
    x, y, w, h = cv2.boundingRect(covered)
    recognizer = Recognizer()
    recognizer.learn("it", shown, roi=(x - w // 5, y - h // 5, 1.4 * w, 1.4 * h))
    assert [found.name for found in recognizer.recognize(shown)] == ["it"]
    for gone in (cv2.inpaint(shown, cv2.dilate(covered, None), 3, cv2.INPAINT_TELEA), room):
        assert recognizer.recognize(gone) == []
