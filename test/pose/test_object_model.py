"""A solid as one model: registration in any order, what one picture leaves open, symmetry, and walks."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import solids

import scenes
from objrec_ros import Recognizer, SequenceLearner
from objrec_ros.geometry.transforms import apply, difference, inverse, moved
from objrec_ros.learning.arguments import make_example
from objrec_ros.pose.estimate import look_closer
from objrec_ros.pose.second_look import Capture
from objrec_ros.pose.symmetry import symmetry_covariance
from objrec_ros.shape.growth import with_example
from objrec_ros.shape.keyframes import make_keyframe
from objrec_ros.workers import CALLER
from scenes import CAMERA

INSIDE = 12.6  # the squared Mahalanobis distance that holds 95 %
CORNERS = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * solids.SIZE + solids.CENTRE


def errors(recognizer, image, truth, **given):
    """Return millimetres, degrees and the squared Mahalanobis distance of the one detection."""
    (detection,) = recognizer.recognize(image, CAMERA, **given)
    metres, degrees = scenes.pose_error(detection.pose, truth)
    error = difference(truth, detection.pose)
    return 1000 * metres, degrees, error @ np.linalg.solve(detection.covariance, error)


def box_errors(recognizer, poses, frame=None):
    frame = np.eye(4) if frame is None else frame
    return np.array([errors(recognizer, solids.render(pose, seed=1)[0], pose @ frame) for pose in poses])


def frame_of(recognizer, pose):
    """The object's own frame in the box's, by what is reported at `pose`."""
    return inverse(pose) @ recognizer.recognize(solids.render(pose)[0], CAMERA)[0].pose


def from_above(bearing):
    return solids.turned(bearing, 25)


def test_a_flat_object_taught_askew_gets_a_covariance_that_covers_its_errors():
    rng, face, recognizer = np.random.default_rng(0), scenes.textured(3), Recognizer()

    def shown(pose):
        homography = scenes.projection(face, 0.16, pose)
        return scenes.photograph(scenes.paste(scenes.backdrop(), face, homography)), homography

    image, homography = shown(scenes.pose((0, 0, 0.35), (10, 0, 0)))
    recognizer.learn("face", image, scenes.footprint(face, homography) > 0.5, width=0.16, camera=CAMERA)
    places, angles = (
        rng.uniform([-0.08, -0.04, 0.35], [0.08, 0.04, 0.6], (8, 3)),
        rng.uniform(-30, 30, (8, 3)),
    )
    found = np.array([errors(recognizer, shown(pose)[0], pose) for pose in map(scenes.pose, places, angles)])
    assert (found[:, 2] < INSIDE).all() and np.median(found[:, 2]) > 0.5


def test_one_picture_of_a_solid_is_vaguer_the_further_round_until_depth_measures_it():
    recognizer, first = Recognizer(), from_above(0)
    recognizer.learn("box", *solids.render(first)[:2], width=solids.SIZE[0], camera=CAMERA)
    frame = frame_of(recognizer, first)
    assert (box_errors(recognizer, map(from_above, (-25, -6, 6, 15, 25)), frame)[:, 2] < INSIDE).all()

    (near, _, _), (far, _, depth) = solids.render(from_above(2)), solids.render(from_above(25))
    found = [recognizer.recognize(*each)[0] for each in [(near, CAMERA), (far, CAMERA), (far, CAMERA, depth)]]
    near, far, sensed = (np.sqrt(each.covariance[3:, 3:].trace()) for each in found)
    assert far > 1.3 * near and sensed < near / 2
    assert scenes.pose_error(found[2].pose, from_above(25) @ frame)[1] < 3


def test_a_second_picture_finds_a_flat_object_flat():
    face, recognizer = scenes.textured(3), Recognizer()
    for degrees, width in [((12, 0, 0), 0.2), ((-10, 25, 30), None), ((20, -25, 0), None)]:
        homography = scenes.projection(face, 0.2, scenes.pose((0, 0, 0.4), degrees))
        image = scenes.photograph(scenes.paste(scenes.backdrop(), face, homography))
        report = recognizer.learn(
            "face", image, scenes.footprint(face, homography) > 0.5, width=width, camera=CAMERA
        )
    points = recognizer.model("face").points
    assert np.linalg.svd(points - points.mean(0), compute_uv=False)[2] / len(points) ** 0.5 < 0.0005
    assert not any("not known yet" in line for line in report.advice)


def test_examples_in_any_order_make_one_model_from_two_poses():
    recognizer = Recognizer()
    for number, bearing in enumerate((0, 20, 130, 110, 45, 90, 65)):
        pose = from_above(bearing)
        recognizer.learn("box", *solids.render(pose)[:2], camera=CAMERA, pose=pose if number < 2 else None)
        if bearing == 110:
            assert recognizer.objects["box"].unregistered == [3, 4]
    model = recognizer.model("box")
    assert model.unregistered == [] and len(model.directions) == 7 and 0.1 < model.coverage < 0.3
    off_surface = np.abs((np.abs(model.points - solids.CENTRE) - solids.SIZE / 2).max(1))
    assert np.median(off_surface) < 0.002 and model.colours.shape == model.points.shape
    found = box_errors(recognizer, map(from_above, (10, 75, 120)))
    assert (found[:, 0] < 6).all() and (found[:, 1] < 1.5).all() and (found[:, 2] < INSIDE).all()


def test_the_outline_is_that_of_the_whole_model():
    recognizer, truth = Recognizer(), solids.turned(25, 15)
    for pose in (solids.turned(0), solids.turned(70), solids.turned(0, 60)):
        image, mask, depth = solids.render(pose)
        recognizer.learn("box", image, mask, depth=depth, camera=CAMERA, pose=pose)
    (detection,) = recognizer.recognize(solids.render(truth)[0], CAMERA)
    true = cv2.convexHull(np.float32(CAMERA.project(apply(truth, CORNERS))))
    assert cv2.contourArea(np.float32(detection.outline)) == pytest.approx(cv2.contourArea(true), rel=0.05)


def test_a_textureless_box_is_posed_by_depth_and_admits_its_half_turn():
    recognizer = Recognizer()
    for pose in map(from_above, range(30, 390, 45)):
        image, mask, depth = solids.render(pose, printed=False)
        recognizer.learn("box", image, mask, depth=depth, camera=CAMERA, pose=pose)
    shape, truth = recognizer.library.snapshot().shapes["box"](), solids.turned(38, 30)
    image, _, depth = solids.render(truth, printed=False)
    start = moved(truth, [0.004, -0.003, 0.01, 0.06, -0.08, 0.03])
    fit = look_closer([start], shape, 0, np.zeros(3), Capture(image, CAMERA, depth)).fit
    metres, degrees = scenes.pose_error(fit.pose, truth)
    assert metres < 0.002 and degrees < 1

    covariance = symmetry_covariance(shape, shape.keyframes[1], truth)
    error = difference(solids.turned(218, 30), truth)
    assert error @ np.linalg.solve(covariance, error) < INSIDE


def test_a_can_may_be_turned_about_its_axis_unless_it_is_printed():
    rays = CAMERA.rays(np.indices((480, 640))[::-1].reshape(2, -1).T).reshape(480, 640, 3)
    # An upright cylinder of radius 0.04 m, at 0.4 m: the nearer root along each ray.
    across = 1 + rays[..., 0] ** 2
    root = 0.4**2 - across * (0.4**2 - 0.04**2)
    depth = (0.4 - np.sqrt(root.clip(0))) / across
    mask = (root > 0) & (np.abs(rays[..., 1] * depth) < 0.06)
    for picture in (np.full((480, 640, 3), 70, np.uint8), scenes.textured(4, scenes.VGA)):
        recognizer, image = (
            Recognizer(),
            scenes.photograph(np.where(mask[..., None], picture, scenes.backdrop())),
        )
        recognizer.learn("can", image, mask, depth=np.where(mask, depth, 1.5), camera=CAMERA)
        (detection,) = recognizer.recognize(image, CAMERA, np.where(mask, depth, 1.5))
        about_axis = np.degrees(np.sqrt(detection.covariance[4, 4]))
        assert about_axis < 3 if picture.std() else about_axis > 25


def test_a_photograph_registers_to_renderings_by_its_outline_and_edges():
    def example(key, pose, **given):
        image, mask, depth = solids.render(pose, printed=False)
        known = {"depth": depth, "pose": pose} if given else {}
        return replace(make_example(image, mask=mask, camera=CAMERA, **known), id=key, **given)

    truth = moved(solids.turned(36, 22, 0, (0.02, -0.01, 0.6)), [0, 0, 0, 0, 0, 0.9])
    examples = {key: example(key, from_above(30 * key), colours="none") for key in (1, 2, 3)}
    renderings = {key: make_keyframe(each) for key, each in examples.items()}
    examples[4] = example(4, truth)
    keyframes, _ = with_example(renderings, examples[4], [], examples.get, CALLER)
    metres, degrees = scenes.pose_error(keyframes[4].pose, truth)
    assert keyframes[4].component == 0 and metres < 0.003 and degrees < 1.5


@pytest.mark.parametrize(
    "step, given, millimetres, degrees",
    [(40, ("depth", "pose"), 5, 2), (20, ("pose",), 8, 2), (12, (), 25, 4)],
    ids=["arm in large steps", "arm without depth", "hand-held camera"],
)
def test_one_walk_round_a_box_gives_its_pose_from_every_side(step, given, millimetres, degrees):
    recognizer = Recognizer()
    learner = SequenceLearner(recognizer, "box", width=None if given else solids.SIZE[0])
    for pose in map(from_above, range(0, 360, step)):
        image, _, depth = solids.render(pose)
        assert learner.add(
            image, camera=CAMERA, **{name: {"depth": depth, "pose": pose}[name] for name in given}
        )
    assert not any("lost" in line or " yet" in line for line in learner.advice)
    frame = None if given else frame_of(recognizer, from_above(0))
    found = box_errors(recognizer, map(from_above, range(15, 360, 55)), frame)
    assert (found[:, 0] < millimetres).all() and (found[:, 1] < degrees).all()
    assert (found[:, 2] < INSIDE).sum() >= len(found) - 1


def test_a_sequence_that_loses_its_object_names_the_frames():
    learner = SequenceLearner(Recognizer(), "box")
    box, wall = solids.render(from_above(0))[0], scenes.photograph(scenes.backdrop())
    assert [learner.add(frame) for frame in [box, box, *[wall] * 6, box]] == [True] * 2 + [False] * 6 + [True]
    assert any("lost in frames 3 to 8" in line for line in learner.advice)
