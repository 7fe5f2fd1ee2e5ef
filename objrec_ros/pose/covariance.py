"""From a match's pairings to a metric pose, with a covariance that covers what is not known."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import SENSOR_BIAS
from objrec_ros.geometry.transforms import apply, difference, lever, moved, rigid, unit
from objrec_ros.model.keyframe import UNKNOWN_DEPTH, Keyframe
from objrec_ros.model.keyframe_pose import SizeFrom
from objrec_ros.model.match import Match
from objrec_ros.model.shape import Shape
from objrec_ros.pose.estimate import DepthFit, Solution, solve
from objrec_ros.pose.refiner import Fit
from objrec_ros.pose.second_look import Capture
from objrec_ros.pose.silhouette import silhouette
from objrec_ros.pose.symmetry import symmetry_covariance

_PIXEL_BIAS = 0.1  # pixels by which blur and resampling shift all pairings alike
_OUTLINE_BIAS = 0.5  # pixels by which a rendering's outline lies inside or outside a photograph's
_PERSPECTIVE = 0.3  # radians of tilt that a relative error of one in the focal length makes
_SIZE_SLACK = 0.03  # relative: regions are not drawn alike, and objects are not as flat as taken
_PICTURE_ODDS = 0.003  # of meeting a picture or a model of the object, per unit of its log size
_LOST = math.radians(30)  # an orientation that may be so far off is of no use,
_UNLIKELY = 0.05  # unless that is less probable than this
_ANY_ROTATION = (math.pi**2 / 3 + 2) / 3  # the variance about each axis of a rotation that could be any


class Candidate(NamedTuple):
    """One of the poses that fit."""

    weight: float
    pose: Floats  # (4, 4) camera-from-object
    covariance: Floats  # (6, 6)


@dataclass(frozen=True, eq=False)
class Location:
    """Where a matched object is."""

    candidates: tuple[Candidate, ...]  # best first; the weights sum to one
    covariance: Floats  # (6, 6) about the best, spanning the others
    has_orientation: bool
    scale: float  # metres per unit of the object's keyframes: 1 unless the scene's depth gave the size
    size_log_odds: float  # that this is the object and not a model of another size; may be infinite
    outline: Floats | None  # (N, 2) pixels round the whole model, if it has depth maps


def locate(match: Match, shape: Shape, capture: Capture, fitted: DepthFit | None = None) -> Location | None:
    """Return the match's place in space, or None if nothing gives it a size. `fitted` is as for `solve`."""
    has_size = bool(shape.keyframes[match.example_id].size_from)
    solutions = solve(match, shape, capture, fitted) if has_size or capture.depth is not None else []
    if not solutions or not (has_size or solutions[0].has_depth):
        return None

    best, keyframe = solutions[0], solutions[0].keyframe
    scale = 1.0 if has_size else math.exp(best.fit.log_scale)
    candidates = []
    for solution in solutions:
        pose, covariance = _metric(solution, capture.camera)
        covariance += _beyond_the_fit(shape, keyframe, pose, scale)
        candidates.append(Candidate(solution.weight, pose, (covariance + covariance.T) / 2))

    covariance, lost = candidates[0].covariance, 0.0
    for weight, pose, _ in candidates[1:]:
        offset = difference(pose, candidates[0].pose)
        covariance = covariance + weight * np.outer(offset, offset)
        lost += weight * (math.hypot(*offset[3:]) > _LOST)
    has_orientation = bool(lost < _UNLIKELY) and _is_oriented(best.fit, keyframe)
    size_log_odds = _size_log_odds(best.fit, keyframe) if has_size and best.has_depth else math.inf
    is_solid = keyframe.surface.depth_map is not None
    outline = silhouette(shape, keyframe, best.pose, capture.camera) if is_solid else None
    return Location(tuple(candidates), covariance, has_orientation, scale, size_log_odds, outline)


def _size_error(keyframe: Keyframe) -> float:
    """The relative standard deviation of the taught distance."""
    if keyframe.is_shape_known:
        return keyframe.size_error
    # A width is that of the ends, and the middle may lie nearer.
    return math.hypot(keyframe.size_error, UNKNOWN_DEPTH * keyframe.surface.ray_radius / 2)


def _metric(solution: Solution, camera: Camera) -> tuple[Floats, Floats]:
    """Return the pose in metres and its covariance, weighing the taught size against the sensed distance."""
    fit, keyframe = solution.fit, solution.keyframe
    (x, y, z), state = fit.pose[:3, 3], fit.covariance.copy()  # the pose's six numbers, and the log scale
    sensed_variance = state[2, 2] / z**2 + 2 * state[2, 6] / z + state[6, 6]  # of log z, in metres
    state[:2, :2] += (_PIXEL_BIAS * z / camera.k[0, 0]) ** 2 * np.eye(2)
    if keyframe.surface.is_rendering:
        growth = _OUTLINE_BIAS * z / camera.k[0, 0] / keyframe.radius
        state[:3, :3] += growth**2 * np.outer(fit.pose[:3, 3], fit.pose[:3, 3])
    if camera.focal_error:
        # A longer lens puts the object further along z, which turns the line of sight and alters the tilt.
        change = camera.focal_error * np.array([0, 0, z, y / z, -x / z, 0, 0])
        perspective = (
            _PERSPECTIVE * camera.focal_error * np.array([keyframe.radius**2 / z] * 3 + [1] * 3 + [0])
        )
        state += np.outer(change, change) + np.diag(perspective**2)

    log_scale = 0.0 if keyframe.size_from else fit.log_scale
    surprise, pose = fit.log_scale - log_scale, fit.pose
    # Where the two disagree, the sensor is the likelier to be right.
    state[6] = state[:, 6] = 0
    state[6, 6] = max(_size_error(keyframe), abs(surprise) / 2) ** 2 if keyframe.size_from else 1.0
    if solution.has_depth:  # one step of a Kalman filter
        shared = state[2] / z + state[6]
        gain = shared / (shared[2] / z + shared[6] + sensed_variance + SENSOR_BIAS**2)
        state -= np.outer(gain, shared)
        pose, log_scale = moved(pose, surprise * gain[:6]), log_scale + surprise * gain[6]

    # What lies a known number of metres from the origin: the camera whose pose was given, the middle of
    # an object that has a size, or else only the origin itself.
    scale, rotation = math.exp(log_scale), pose[:3, :3]
    is_camera_fixed = keyframe.fixture is not None and not keyframe.surface.is_rendering
    fixed = keyframe.to_object[:3, 3] if is_camera_fixed else keyframe.centre * bool(keyframe.size_from)
    held = scale * apply(pose, fixed - solution.pivot)
    origin = held - rotation @ fixed
    jacobian = np.zeros((6, 7))
    jacobian[:, :6], jacobian[:3, 6] = lever(origin - scale * pose[:3, 3]), held
    jacobian[:3, :3] *= scale
    return rigid(rotation, origin), jacobian @ state @ jacobian.T


def _is_oriented(fit: Fit, keyframe: Keyframe) -> bool:
    """Whether two standard deviations, about the worst axis, stay short of useless."""
    covariance = fit.covariance[3:6, 3:6]
    if keyframe.surface.spin:  # of a symmetric thing, only the tilt counts
        direction = fit.pose[:3, :3] @ keyframe.viewing_direction
        across = np.eye(3) - np.outer(direction, direction)
        covariance = across @ covariance @ across
    variance = np.linalg.eigvalsh(covariance)[-1] + keyframe.rotation_error**2
    return not keyframe.component and 2 * math.sqrt(variance) < _LOST


def _beyond_the_fit(shape: Shape, keyframe: Keyframe, pose: Floats, scale: float) -> Floats:
    """Return the 6x6 covariance of what no fit can show: errors of registration, and symmetries."""
    variances = np.repeat([scale * keyframe.shift_error, keyframe.rotation_error], 3) ** 2
    if keyframe.fixture is not None and not keyframe.surface.is_rendering:
        variances += shape.given_pose_error**2
    if keyframe.component:
        variances += [(scale * keyframe.radius) ** 2 / 3] * 3 + [_ANY_ROTATION] * 3
    covariance, is_solid = np.diag(variances), keyframe.surface.depth_map is not None
    if keyframe.surface.spin and not is_solid:
        direction = pose[:3, :3] @ keyframe.viewing_direction
        covariance[3:, 3:] += keyframe.surface.spin**2 * np.outer(direction, direction)
    if keyframe.size_from == SizeFrom.WIDTH and not keyframe.flat:
        # The origin was set at the distance that the width gave the first picture, and errs with that.
        first = next(each for each in shape.keyframes.values() if each.component == keyframe.component)
        now = unit(apply(pose, keyframe.centre))
        aside = (pose[:3, :3] @ first.viewing_direction - now) * first.middle[2] * _size_error(first)
        covariance[:3, :3] += np.outer(aside, aside)
    to_origin = lever(-scale * pose[:3, :3] @ keyframe.centre)
    covariance = to_origin @ covariance @ to_origin.T
    symmetric = symmetry_covariance(shape, keyframe, pose) if is_solid else None
    return covariance if symmetric is None else covariance + symmetric


def _size_log_odds(fit: Fit, keyframe: Keyframe) -> float:
    """Compare the sensed size with the taught one, under Student's t with four degrees of freedom."""
    spread = math.sqrt(_size_error(keyframe) ** 2 + _SIZE_SLACK**2 + fit.covariance[6, 6])
    deviations = fit.log_scale / spread
    if abs(deviations) < 3:
        return math.inf
    return math.log(0.375 / spread / _PICTURE_ODDS) - 2.5 * math.log1p(deviations**2 / 4)
