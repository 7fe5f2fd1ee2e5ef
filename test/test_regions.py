"""Finding the object in a loose box, at a point, or in the middle of the picture."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

import scenes
from objrec_ros.errors import BadInput, NothingToLearn
from objrec_ros.learning.arguments import make_example


def region(image, roi, depth=None, **more):
    example = make_example(image, roi=roi, depth=depth, **more)
    (x, y), (h, w) = example.offset, example.mask.shape
    mask = np.zeros(image.shape[:2], bool)
    mask[y : y + h, x : x + w] = example.mask
    return mask


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def loosely(truth, share=0.15):
    x, y, w, h = cv2.boundingRect(np.uint8(truth))
    return x - share * w, y - share * h, (1 + 2 * share) * w, (1 + 2 * share) * h


def placed(behind, image, mask=None, degrees=15):
    homography = scenes.similarity(image, (335, 230), degrees)
    scene = scenes.photograph(scenes.paste(behind, image, homography, mask))
    return scene, scenes.footprint(image, homography, mask) > 0.5


def sensed(metres):
    """Millimetres with the noise and the holes of a structured-light camera."""
    rng = np.random.default_rng(0)
    noisy = metres + rng.normal(0, 0.003, metres.shape) * metres**2
    return np.uint16(1000 * noisy * (rng.random(metres.shape) > 0.1))


def table_and_wall():
    table = scenes.plane_depth(scenes.pose((0, 0.05, 0.8), (-55, 0, 0)))
    return np.where(table > 0, np.minimum(table, 1.3), 1.3)


@pytest.fixture(params=["box", "auto"])
def roi_for(request):
    return loosely if request.param == "box" else lambda truth: "auto"


@pytest.mark.parametrize("grey", [False, True])
def test_a_plain_part_is_cut_to_the_pixel_with_its_hole(roi_for, grey):
    scene, truth = placed(scenes.backdrop(), *scenes.textureless(1))
    found = region(cv2.cvtColor(scene, cv2.COLOR_BGR2GRAY) if grey else scene, roi_for(truth))
    assert overlap(found, truth) > 0.97
    assert len(cv2.findContours(np.uint8(found), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]) == 2


def test_a_thin_handle_is_kept_and_a_shadow_is_not(roi_for):
    mug, shadow = np.zeros((2, 480, 640), np.uint8)
    cv2.ellipse(mug, (375, 235), (45, 50), 0, 0, 360, 1, 5)
    cv2.rectangle(mug, (255, 160), (375, 320), 1, -1)
    cv2.ellipse(shadow, (265, 305), (50, 28), 0, 0, 360, 1, -1)
    scene = scenes.backdrop() * (1 - 0.35 * cv2.GaussianBlur(np.float32(shadow), (0, 0), 4))[..., None]
    scene[mug > 0] = (40, 45, 50)
    found = region(scenes.photograph(cv2.GaussianBlur(scene, (0, 0), 0.7)), roi_for(mug | shadow))
    assert found[:, 380:][mug[:, 380:] > 0].mean() > 0.9
    if roi_for is not loosely and overlap(found, (mug | shadow) > 0) > 0.93:
        pytest.xfail("without a box, a compact shadow can pass for a part of the object")
    assert overlap(found, mug > 0) > 0.97


@pytest.mark.parametrize("behind", [scenes.backdrop(), scenes.clutter(3)], ids=["table", "clutter"])
def test_a_printed_box_is_cut_along_its_sides(roi_for, behind):
    scene, truth = placed(behind, scenes.textured(2))
    assert overlap(region(scene, roi_for(truth)), truth) > 0.96


@pytest.mark.parametrize("roi", [(0, 0, 512, 512), (100, 200, 250, 250), (20, 20, 460, 460)])
def test_a_crop_of_a_poster_stays_whole(roi):
    assert region(data.astronaut()[..., ::-1], roi).sum() == roi[2] * roi[3]


def test_a_box_that_the_object_fills_stays_whole():
    scene = scenes.clutter(4)
    scene[100:280, 200:440] = scenes.textured(5)
    assert region(scene, (200, 100, 240, 180)).sum() == 240 * 180


def test_depth_cuts_a_camouflaged_object_from_its_table_and_the_wall(roi_for):
    scene, truth = placed(scenes.clutter(5), scenes.clutter(6, (240, 200)), scenes.textureless(2)[1])
    depth = table_and_wall()
    foot = depth[truth].min()  # it stands on the table, so the two meet
    found = region(scene, roi_for(truth), sensed(np.where(truth, foot, depth)))
    assert overlap(found, truth) > 0.88


def test_real_depth_cuts_a_motorcycle_from_its_garage():
    left, _, disparity = data.stereo_motorcycle()
    image, depth = left[..., ::-1], 994.978 * 0.193001 / (disparity + 31.086)  # the pair's calibration
    found = region(image, (80, 40, 640, 440), depth)
    tank, engine, rear_wheel, shelf, floor = (190, 400), (330, 380), (320, 200), (100, 620), (470, 300)
    assert [found[place] for place in (tank, engine, rear_wheel, shelf, floor)] == [1, 1, 1, 0, 0]
    assert region(image, (325, 235, 155, 140), depth).sum() > 0.7 * 155 * 140  # its engine


def test_without_depth_a_bare_arm_is_left_out_too():
    behind = scenes.backdrop()
    behind[215:265, 400:] = 120, 150, 210
    scene, truth = placed(
        behind, scenes.textureless(3)[0].min(axis=2, keepdims=True).repeat(3, 2), scenes.textureless(3)[1]
    )
    assert overlap(region(scene, "auto"), truth) > 0.95


def test_depth_leaves_out_the_arm_that_holds_the_object():
    behind, depth = scenes.clutter(7), np.full((480, 640), 2.0)
    behind[215:265, 400:], depth[215:265, 400:] = (120, 150, 210), 0.62
    scene, truth = placed(behind, *scenes.textureless(3))
    depth[truth] = 0.6
    assert overlap(region(scene, "auto", sensed(depth)), truth) > 0.9


@pytest.mark.parametrize("depth", [table_and_wall(), np.zeros((480, 640))], ids=["flat", "missing"])
def test_appearance_decides_where_depth_shows_nothing(depth):
    scene, truth = placed(scenes.backdrop(), scenes.textured(3))
    assert overlap(region(scene, "auto", sensed(depth)), truth) > 0.96


@pytest.mark.parametrize(
    "image",
    [
        scenes.photograph(scenes.backdrop()),
        np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8),
        data.gravel(),
        data.brick(),
    ],
    ids=["table", "noise", "gravel", "bricks"],
)
def test_where_nothing_stands_out_a_roi_is_asked_for(image):
    with pytest.raises(NothingToLearn, match="roi"):
        make_example(image, roi="auto")


def test_a_large_picture_gives_the_same_region_every_time():
    scene, truth = placed(scenes.backdrop(), *scenes.textureless(4))
    large = cv2.resize(scene, None, fx=4, fy=4)
    found = region(large, "auto")
    assert overlap(found[2::4, 2::4], truth) > 0.96
    assert np.array_equal(found, region(large, "auto"))


@settings(max_examples=12)
@given(st.integers(1, 90), st.integers(1, 90), st.booleans(), st.data())
def test_any_box_in_any_picture_gives_a_part_of_it_or_a_refusal(width, height, with_depth, draws):
    image = scenes.textured(width)[:height, :width]
    x, y = draws.draw(st.integers(0, width - 1)), draws.draw(st.integers(0, height - 1))
    roi = draws.draw(st.sampled_from(["auto", (x, y, width, height), (0, 0, x + 1, y + 1)]))
    try:
        found = region(image, roi, np.uint16(image[..., 0]) * 8 if with_depth else None)
    except NothingToLearn:
        return
    x, y, w, h = (0, 0, width, height) if roi == "auto" else roi
    assert 0 < found[y : y + h, x : x + w].sum() == found.sum()


def test_a_point_picks_one_of_two_objects():
    (first, first_mask), (second, second_mask) = scenes.textureless(1), scenes.textureless(2)
    left, right = scenes.similarity(first, (160, 240)), scenes.similarity(second, (470, 240))
    scene = scenes.paste(scenes.paste(scenes.backdrop(), first, left, first_mask), second, right, second_mask)
    example = make_example(scenes.photograph(scene), point=(180, 250))
    assert example.outline()[:, 0].max() < 320
    assert np.count_nonzero(example.mask) == pytest.approx(np.count_nonzero(first_mask), rel=0.05)
    assert example.certainty > 0.8


def camouflaged(centre, pan=0):
    """A piece of clutter before other clutter, seen by a camera that has panned by some pixels."""
    thing, mask = scenes.clutter(6, (240, 200)), scenes.textureless(2)[1]
    thing = cv2.addWeighted(thing, 0.7, scenes.textured(6, (240, 200)), 0.3, 0)
    room = cv2.addWeighted(scenes.clutter(5), 0.7, scenes.textured(7, scenes.VGA), 0.3, 0)
    homography = scenes.similarity(thing, centre)
    scene = scenes.photograph(scenes.paste(np.roll(room, pan, axis=1), thing, homography, mask), sum(centre))
    return scene, scenes.footprint(thing, homography, mask) > 0.5


@pytest.mark.parametrize("pan", [0, 6], ids=["at rest", "panning"])
def test_motion_cuts_out_a_camouflaged_object(roi_for, pan):
    scene, truth = camouflaged((320, 240))
    recent = [camouflaged((308, 246), pan)[0], camouflaged((329, 229), -pan)[0]]
    assert overlap(region(scene, loosely(truth)), truth) < 0.85
    assert overlap(region(scene, roi_for(truth), recent=recent), truth) > 0.9


def test_a_passer_by_behind_a_still_object_is_not_taken_for_it():
    def passing(x):
        walker = scenes.textured(9, (120, 300))
        behind = scenes.paste(scenes.backdrop(), walker, scenes.similarity(walker, (x, 240)))
        return placed(behind, scenes.textured(2))

    (scene, truth), (before, _) = passing(500), passing(485)
    assert overlap(region(scene, loosely(truth), recent=[before]), truth) > 0.95


def test_recent_frames_of_another_size_are_refused():
    with pytest.raises(BadInput, match="same camera"):
        make_example(scenes.backdrop(), roi="auto", recent=[scenes.backdrop((320, 240))])


def test_a_cut_keeps_a_quarter_of_its_size_of_surroundings(roi_for):
    scene, truth = placed(scenes.backdrop(), *scenes.textureless(1))
    example = make_example(scene, roi=roi_for(truth))
    (x, y, w, h), (height, width) = cv2.boundingRect(example.mask), example.mask.shape
    assert min(x / w, y / h, (width - x - w) / w, (height - y - h) / h) >= 0.25


def test_a_stray_pixel_of_a_mask_goes_and_a_second_part_stays():
    mask = np.zeros((480, 640), np.uint8)
    mask[200:300, 200:300], mask[200:215, 340:355] = 1, 2
    mask[250, 302] = 1  # too near to be a stray
    wanted = mask > 0
    mask[20, 600] = 1
    assert np.array_equal(region(scenes.clutter(1), None, mask=mask), wanted)


@pytest.mark.parametrize(
    "given",
    [{"width": 1e-300}, {"width": 1e300}, {"pose": scenes.pose((0, 0, 1e300)), "camera": scenes.CAMERA}],
)
def test_a_length_that_no_object_has_is_refused(given):
    with pytest.raises(BadInput, match="metres"):
        make_example(scenes.clutter(1), **given)
