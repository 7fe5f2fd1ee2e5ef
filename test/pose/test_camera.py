import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scenes
from objrec_ros.errors import BadInput
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import to_metres
from objrec_ros.geometry.transforms import (
    apply,
    difference,
    inverse,
    lever,
    moved,
    rigid,
    rotation_between,
    unit,
)
from objrec_ros.geometry.volume import Volume
from scenes import CAMERA, VGA

PLUMB_BOB = Camera(CAMERA.k, VGA, [-0.3, 0.1, 0, 0, 0])
RATIONAL = Camera(CAMERA.k, VGA, [0.5, 0, 0, 0, 0, 0.8, 0, 0], "rational_polynomial")
FISHEYE = Camera([[300, 0, 320], [0, 300, 240], [0, 0, 1]], VGA, [0, 0, 0, 0], "fisheye")
cameras = st.sampled_from([CAMERA, PLUMB_BOB, RATIONAL, FISHEYE])
pixels = st.tuples(st.floats(0, 639), st.floats(0, 479))
triples = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array)


@pytest.mark.parametrize(
    "camera, point, pixel",
    [
        (CAMERA, (0.4, 0.3, 1), (520, 390)),
        (PLUMB_BOB, (0.4, 0.3, 1), (506.25, 379.69)),
        (RATIONAL, (0.4, 0.3, 1), (507.5, 380.63)),
        (Camera(CAMERA.k, VGA, RATIONAL.distortion, "plumb_bob"), (0.4, 0.3, 1), (507.5, 380.63)),
        (Camera(CAMERA.k, VGA, [0] * 8 + [0.1, 0, 0, 0]), (0.4, 0.3, 1), (532.5, 390)),  # a thin prism
        (FISHEYE, (1, 0, 1), (555.62, 240)),
    ],
)
def test_each_lens_projects_as_ros_does(camera, point, pixel):
    assert camera.project(point)[0] == pytest.approx(pixel, abs=0.01)


@given(cameras, pixels)
def test_a_ray_projects_to_its_pixel(camera, pixel):
    assert camera.project(2 * camera.rays(pixel))[0] == pytest.approx(pixel, abs=1e-3)


@given(cameras, pixels)
def test_a_halved_image_shows_the_same_rays(camera, pixel):
    halved = camera.for_image((240, 320, 3))
    assert halved.rays((np.array(pixel) - 0.5) / 2) == pytest.approx(camera.rays(pixel), abs=1e-6)


@pytest.mark.parametrize(
    ("distortion", "model"), [([-0.05, 0.06, -0.1, 0.01], "equidistant"), ([-0.4, 0.05], "plumb_bob")]
)
def test_a_lens_model_does_not_cover_what_lies_beyond_its_fold(distortion, model):
    camera = Camera(FISHEYE.k, VGA, distortion, model)
    assert camera.covers(np.array([[320.0, 240], [420, 300]]))
    assert not camera.covers(np.array([[320.0, 240], [5, 5]]))


@given(cameras, triples, triples)
def test_the_extent_of_a_box_holds_every_pixel_that_shows_a_point_in_it(camera, degrees, shift):
    camera_from_box = scenes.pose(0.5 * shift + [0, 0, 0.4], 180 * degrees)  # the camera may be inside it
    volume = Volume(np.full(3, -0.2), np.array([0.3, 0.2, 0.1]), inverse(camera_from_box))
    points = apply(
        camera_from_box, np.random.default_rng(0).uniform(volume.low + 0.02, volume.high - 0.02, (200, 3))
    )
    assert all(map(volume.contains, points)) and not volume.contains(points[0] + [0, 0, 1])
    ahead = points[points[:, 2] > np.hypot(*points[:, :2].T)]  # where every one of these lenses holds
    pixels = camera.project(ahead)
    extent = volume.extent(camera)
    for pixel in pixels[((pixels >= 0) & (pixels <= VGA)).all(axis=1)]:
        assert (extent[:2] <= pixel).all() and (pixel <= extent[2:]).all()


def test_the_extent_of_a_box_is_tight_and_one_behind_the_camera_has_none():
    low, high = np.array([0, 0, 1.0]), np.array([0.2, 0.1, 2])
    assert Volume(low, high, np.eye(4)).extent(CAMERA) == pytest.approx([320, 240, 420, 290], abs=11)
    assert Volume(-high, -low, np.eye(4)).extent(CAMERA) is None


@given(cameras)
def test_a_camera_survives_json(camera):
    assert Camera.from_dict(json.loads(json.dumps(camera.to_dict()))) == camera


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda: Camera(np.zeros(9), VGA), "uncalibrated"),
        (lambda: Camera(CAMERA.k * [np.nan, 1, 1], VGA), "uncalibrated"),
        (lambda: Camera(CAMERA.k.T, VGA), "transposed"),
        (lambda: Camera([500, 500], VGA), "3x3"),
        (lambda: Camera(CAMERA.k, VGA, [0.1], "double_sphere"), "double_sphere"),
        (lambda: Camera(CAMERA.k, VGA, [0.1] * 15), "14 finite"),
        (lambda: Camera(CAMERA.k, VGA, [0.1] * 5, "equidistant"), "4 finite"),
        (lambda: Camera([0.82, 0, 0.5, 0, 1.1, 0.5, 0, 0, 1], VGA).for_image((480, 640)), "0.82.*in pixels"),
        (lambda: Camera([16, 0, 320, 0, 16, 240, 0, 0, 1], VGA).for_image((480, 640)), "millimetres"),
        (lambda: Camera.from_fov(180, VGA), "field of view"),
        (lambda: CAMERA.for_image((720, 1280)), "1280x720"),
        (lambda: to_metres(np.full((4, 4), 750.0), (4, 4)), "millimetres"),
        (lambda: to_metres(np.ones((4, 4), np.uint8), (4, 4)), "uint16"),
        (lambda: to_metres(np.ones((4, 4)), (4, 5)), "registered"),
    ],
)
def test_bad_calibration_and_depth_are_refused_by_cause(make, cause):
    with pytest.raises(BadInput, match=cause):
        make()


@pytest.mark.parametrize("depth", [np.uint16([[750, 0]]), np.array([[750, 0]], ">u2"), [[0.75, -np.inf]]])
def test_depth_comes_in_millimetres_or_metres(depth):
    np.testing.assert_allclose(to_metres(depth, (1, 2, 3)), [[0.75, np.nan]], rtol=1e-6)


@given(triples, triples, triples)
def test_a_change_of_pose_is_recovered(degrees, shift, turn):
    start, change = scenes.pose(degrees=180 * degrees), np.r_[shift, turn]
    assert difference(moved(start, change), start) == pytest.approx(change, abs=1e-9)
    assert inverse(start) @ start == pytest.approx(np.eye(4), abs=1e-12)


@given(triples, triples)
def test_a_lever_carries_a_small_turn_to_another_point(arm, turn):
    start, offset, change = np.eye(4), rigid(np.eye(3), arm), np.r_[0, 0, 0, 1e-4 * turn]
    assert difference(moved(start, change) @ offset, offset) == pytest.approx(lever(arm) @ change, abs=1e-7)


@given(triples, triples)
def test_the_turn_between_two_directions_is_a_rotation(a, b):
    start, end = unit(a + np.array([0, 0, 2])), unit(b + np.array([2, 0, 0]))
    turn = rotation_between(start, end)
    assert turn @ start == pytest.approx(end) and turn @ turn.T == pytest.approx(np.eye(3), abs=1e-9)
