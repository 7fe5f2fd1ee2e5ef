"""What `learn` accepts, and what it keeps of it."""

import numpy as np
import pytest

import scenes
from objrec_ros.errors import BadInput, NothingToLearn
from objrec_ros.learning.arguments import make_example

SCENE = scenes.clutter(1)
MASK = np.zeros((480, 640), np.uint8)
MASK[100:200, 300:500] = 255


def test_the_region_is_kept_with_a_margin_and_its_depth():
    example = make_example(SCENE, mask=MASK, depth=np.full((480, 640), 750, np.uint16), width=0.1)
    assert (example.offset, example.image_size, example.region) == ((250, 75), (640, 480), "mask")
    assert np.array_equal(example.pixels, SCENE[75:225, 250:550])
    assert np.array_equal(example.mask, MASK[75:225, 250:550])
    assert example.depth == pytest.approx(np.full((150, 300), 0.75))


def test_without_a_region_the_picture_is_the_object_and_is_copied():
    example = make_example(SCENE)
    assert example.region == "whole"
    assert example.mask.all()
    assert np.array_equal(example.pixels, SCENE)
    assert not np.shares_memory(example.pixels, SCENE)


@pytest.mark.parametrize(
    "mask",
    [MASK > 0, MASK / 255, MASK // 255, np.dstack([0 * MASK, 0 * MASK, MASK, np.full_like(MASK, 255)])],
    ids=["bool", "float", "ones", "red and opaque"],
)
def test_any_kind_of_mask_means_the_same(mask):
    assert np.array_equal(make_example(SCENE, mask=mask).mask, make_example(SCENE, mask=MASK).mask)


def test_a_roi_is_clipped_to_the_image_and_limits_a_mask():
    example = make_example(SCENE, mask=MASK, roi=(400, -20, 900, 900))
    assert example.roi == (400, 0, 240, 480)
    assert np.count_nonzero(example.mask) == 100 * 100


def test_a_rounded_pose_is_made_rigid_and_the_camera_follows_the_picture():
    pose = scenes.pose(degrees=(10, 20, 30))
    example = make_example(SCENE[::2, ::2], camera=scenes.CAMERA, pose=pose.round(3))
    assert example.pose[:3, :3] @ example.pose[:3, :3].T == pytest.approx(np.eye(3), abs=1e-12)
    assert example.pose == pytest.approx(pose, abs=1e-3)
    assert example.camera.size == (320, 240)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"mask": MASK[::2]}, "does not fit"),
        ({"mask": "mask.png"}, "does not fit"),
        ({"mask": 0 * MASK}, "zero everywhere"),
        ({"mask": np.where(MASK, 1, np.nan)}, "NaN"),
        ({"roi": (700, 0, 50, 50)}, "outside"),
        ({"roi": (10, 10, -50, 50)}, "at least a pixel"),
        ({"roi": (10, 10, 50)}, "x, y, width, height"),
        ({"roi": (10, 10, 50, np.nan)}, "x, y, width, height"),
        ({"roi": "middle"}, "auto"),
        ({"width": 0}, "positive"),
        ({"width": np.nan}, "positive"),
        ({"width": "12 cm"}, "metres"),
        ({"camera": np.eye(3)}, "Camera"),
        ({"pose": np.eye(4)}, "camera"),
        ({"pose": np.diag([1, 1, -1, 1]), "camera": scenes.CAMERA}, "rotation"),
        ({"pose": scenes.pose().T, "camera": scenes.CAMERA}, "last row"),
        ({"depth": np.ones((240, 320))}, "registered"),
    ],
)
def test_bad_arguments_are_refused_by_their_cause(arguments, cause):
    with pytest.raises(BadInput, match=cause):
        make_example(SCENE, **arguments)


@pytest.mark.parametrize(
    ("image", "roi", "cause"),
    [
        (np.full((200, 200), 128, np.uint8), None, "blank"),
        (scenes.photograph(np.full((200, 200, 3), 128)), (80, 80, 40, 40), "blank"),
        (SCENE[:1, :1], None, "too small"),
        (SCENE, (80, 80, 1, 1), "too small"),
    ],
)
def test_a_region_with_nothing_to_recognise_is_refused(image, roi, cause):
    with pytest.raises(NothingToLearn, match=cause):
        make_example(image, roi=roi)
