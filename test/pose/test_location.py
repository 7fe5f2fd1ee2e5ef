"""Poses from planted pairings: geometry and covariance, apart from the search."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import scenes
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import to_metres
from objrec_ros.geometry.transforms import apply, difference, rigid
from objrec_ros.learning.arguments import make_example
from objrec_ros.model.match import Match, Pairings
from objrec_ros.model.shape import Shape
from objrec_ros.pose.covariance import locate
from objrec_ros.pose.second_look import Capture
from objrec_ros.shape.components import with_origin
from objrec_ros.shape.keyframes import make_keyframe
from scenes import CAMERA, VGA

PICTURE = scenes.textured(1, (200, 200))
CORNERS = np.array([[-0.5, -0.5], [199.5, -0.5], [199.5, 199.5], [-0.5, 199.5]])


def square(width):
    return {1: make_keyframe(make_example(PICTURE, width=width))}


def planted(truth, width, camera=CAMERA, *, noise=0.0, seed=0, taught=None, edges=False, outliers=0):
    """Return the match of PICTURE, `width` metres wide, at the pose `truth`."""
    rng = np.random.default_rng(seed)
    taught = rng.uniform(0, 199, (80, 2)) if taught is None else taught
    exact = camera.project(
        apply(truth, np.c_[(taught - 99.5) * [1, -1] * width / 200, np.zeros(len(taught))])
    )
    seen = exact + rng.normal(0, noise, exact.shape)
    homography = cv2.findHomography(taught, seen)[0]
    seen[:outliers] += rng.uniform(-8, 8, (outliers, 2))
    whitening = np.tile(np.eye(2) / max(noise, 0.05), (len(seen), 1, 1))
    if edges:
        angles = rng.uniform(0, np.pi, len(seen))
        whitening[:, 0], whitening[:, 1] = np.c_[np.cos(angles), np.sin(angles)] / max(noise, 0.05), 0
        seen += np.c_[-np.sin(angles), np.cos(angles)] * rng.normal(0, 5, (len(seen), 1))
    pairings = Pairings(np.ones(len(seen), int), taught, seen, whitening)
    return Match("square", 0, homography, 1, homography, seen, 20.0, 1.0, pairings, {})


def located(match, keyframes, camera=CAMERA, depth=None):
    metres = None if depth is None else to_metres(depth, depth.shape)
    return locate(match, Shape(keyframes), Capture(PICTURE, camera, metres))


def squared_distance(location, truth):
    error = difference(truth, location.candidates[0].pose)
    return error @ np.linalg.solve(location.covariance, error)


@pytest.mark.parametrize(
    "camera",
    [
        CAMERA,
        Camera(CAMERA.k, VGA, [-0.3, 0.1, 0.002, -0.001, 0]),
        Camera(CAMERA.k, VGA, [0.5, 0, 0, 0, 0, 0.8, 0, 0], "rational_polynomial"),
        Camera([[300, 0, 320], [0, 300, 240], [0, 0, 1]], VGA, [0.05, -0.01, 0, 0], "equidistant"),
    ],
    ids=["pinhole", "plumb_bob", "rational_polynomial", "equidistant"],
)
def test_a_flat_object_is_located_through_each_lens(camera):
    truth = scenes.pose((0.2, 0.12, 0.5), (25, -30, 70))
    location = located(planted(truth, 0.2, camera), square(0.2), camera)
    metres, degrees = scenes.pose_error(location.candidates[0].pose, truth)
    assert metres < 1e-4 and degrees < 0.02 and location.has_orientation


def test_an_object_that_spans_80_pixels_at_focal_length_400_is_one_metre_away():
    rectified = Camera([[400, 0, 320], [0, 400, 240], [0, 0, 1]], VGA)
    match = planted(scenes.pose((0, 0, 1)), 0.2, rectified, taught=CORNERS)
    assert np.ptp(match.pairings.seen[:, 0]) == pytest.approx(80)
    assert located(match, square(0.2), rectified).candidates[0].pose[2, 3] == pytest.approx(1, abs=1e-3)
    assert located(match, square(0.2), CAMERA).candidates[0].pose[2, 3] == pytest.approx(1.25, abs=1e-3)


@pytest.mark.parametrize("spoilt", [{"edges": True}, {"outliers": 20}])
def test_edge_points_alone_and_wrong_pairings_give_the_pose(spoilt):
    truth = scenes.pose((0.05, 0, 0.5), (35, 10, 20))
    location = located(planted(truth, 0.2, noise=0.2, **spoilt), square(0.2))
    metres, degrees = scenes.pose_error(location.candidates[0].pose, truth)
    assert metres < 0.001 and degrees < 0.4


def test_the_covariance_covers_the_errors_without_being_vague():
    rng, keyframes, distances = np.random.default_rng(0), square(0.15), []
    for seed in range(150):
        truth = scenes.pose(
            rng.uniform([-0.2, -0.2, 0.4], [0.2, 0.2, 1.2]), rng.uniform(-1, 1, 3) * [40, 40, 180]
        )
        location = located(planted(truth, 0.15, noise=0.3, seed=seed), keyframes)
        assert np.array_equal(location.covariance, location.covariance.T)
        assert np.linalg.eigvalsh(location.covariance).min() > 0
        distances.append(squared_distance(location, truth))
    assert np.mean(np.less(distances, 12.6)) >= 0.93
    assert np.median(distances) > 0.5  # planted errors are independent, unlike real ones


def test_a_flip_that_is_open_is_spanned_by_the_covariance():
    truth, keyframes = scenes.pose((0, 0, 2), (0, 20, 0)), square(0.1)
    locations = [
        located(planted(truth, 0.1, noise=0.5, seed=seed, taught=CORNERS), keyframes) for seed in range(60)
    ]
    flipped = [each for each in locations if scenes.pose_error(each.candidates[0].pose, truth)[1] > 30]
    assert len(flipped) >= 10
    assert np.mean([squared_distance(each, truth) < 12.6 for each in locations]) >= 0.9
    assert not any(each.has_orientation for each in flipped)


@pytest.mark.parametrize("distance, sensed", [(0.4, False), (2.0, True)])
def test_a_short_distance_or_depth_settles_the_flip(distance, sensed):
    truth, keyframes = scenes.pose((0, 0, distance), (0, 20, 0)), square(0.1)
    depth = (
        scenes.plane_depth(truth) + np.random.default_rng(0).normal(0, 0.003, VGA[::-1]) if sensed else None
    )
    for seed in range(20):
        location = located(planted(truth, 0.1, noise=0.5, seed=seed, taught=CORNERS), keyframes, depth=depth)
        assert scenes.pose_error(location.candidates[0].pose, truth)[1] < 6 and location.has_orientation


def test_poses_stay_valid_across_the_image_and_through_a_full_turn():
    keyframes = square(0.2)
    for x, degrees in zip(np.linspace(-0.3, 0.3, 25), np.linspace(0, 360, 25)):
        truth = scenes.pose((x, 0, 1), (0, 0, degrees))
        pose = located(planted(truth, 0.2), keyframes).candidates[0].pose
        assert np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-9) and np.linalg.det(pose) > 0
        assert np.allclose(pose, truth, atol=0.002)


def test_the_covariance_is_about_the_cameras_axes():
    """Pairings along the object's own x leave the turn about that axis open, wherever it points."""
    strip = np.c_[np.linspace(0, 199, 40), np.tile([97, 102], 20)]
    for degrees, wide, narrow in [(0, 21, 28), (90, 28, 21)]:
        match = planted(scenes.pose((0, 0, 0.4), (0, 0, degrees)), 0.2, noise=0.1, taught=strip)
        covariance = located(match, square(0.2)).covariance.ravel()
        assert covariance[wide] > 100 * covariance[narrow]


def test_a_distant_origin_inherits_the_error_of_the_orientation():
    truth, origin = (
        scenes.pose((0, 0, 0.8), (20, 10, 0)),
        rigid(Rotation.from_rotvec([1, 2, 0]).as_matrix(), [0.5, 0, 0]),
    )
    match = planted(truth, 0.15, noise=0.3)
    near, far = located(match, square(0.15)), located(match, with_origin(square(0.15), origin))
    assert np.allclose(far.candidates[0].pose, near.candidates[0].pose @ origin, atol=1e-6)
    assert squared_distance(far, truth @ origin) == pytest.approx(squared_distance(near, truth), rel=0.3)


def test_a_guessed_lens_widens_the_covariance_to_match():
    truth = scenes.pose((0.15, 0.05, 0.6), (20, 25, 0))
    guess = Camera.from_fov(60, VGA)  # the true one sees 65 degrees
    location = located(planted(truth, 0.2, noise=0.1), square(0.2), guess)
    assert scenes.pose_error(location.candidates[0].pose, truth)[0] > 0.04
    assert squared_distance(location, truth) < 12.6


@pytest.mark.parametrize("missing", [0, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("width", [0.2, None])
def test_holes_and_a_wall_do_not_bias_the_distance(missing, width):
    truth, chance = scenes.pose((0, 0, 0.8)), np.random.default_rng(0).random(VGA[::-1])
    depth = np.select([chance < 0.3, chance < 0.4], [missing, 2.0], 0.8)
    depth[230:251, 310:331] = missing
    location = located(planted(truth, 0.2, noise=0.3), square(width), depth=depth)
    assert location.candidates[0].pose[2, 3] == pytest.approx(0.8, abs=0.001)
    assert location.size_log_odds == np.inf


def test_without_valid_depth_only_a_known_size_gives_a_pose():
    match, nothing = planted(scenes.pose((0, 0, 0.8)), 0.2), np.zeros(VGA[::-1], np.uint16)
    assert located(match, square(0.2), depth=nothing).candidates[0].pose[2, 3] == pytest.approx(0.8, abs=1e-3)
    assert located(match, square(None), depth=nothing) is None
    assert located(match, square(None)) is None


def test_depth_overrules_a_width_that_is_a_little_wrong():
    truth, corner = scenes.pose((0.1, 0, 0.8), (10, 20, 0)), np.random.default_rng(0).uniform(0, 80, (60, 2))
    location = located(
        planted(truth, 0.2, noise=0.1, taught=corner), square(0.22), depth=scenes.plane_depth(truth)
    )
    assert scenes.pose_error(location.candidates[0].pose, truth)[0] < 0.002 and location.size_log_odds > 3


def test_too_few_pairings_give_no_pose():
    match = planted(scenes.pose(), 0.2)
    few = Pairings(*(column[:3] for column in vars(match.pairings).values()))
    assert located(replace(match, pairings=few), square(0.2)) is None
