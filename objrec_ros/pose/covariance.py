"""From a match's pairings to a metric pose, with a covariance that covers what is not known."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import SENSOR_BIAS
from objrec_ros.geometry.transforms import apply, difference, lever, moved, rigid, unit
from objrec_ros.model.keyframe import Shape, Surface
from objrec_ros.model.keyframe_pose import Anchor
from objrec_ros.model.match import Match
from objrec_ros.pose.estimate import Capture, Solution, solve
from objrec_ros.pose.refiner import Fit

_PIXEL_BIAS = 0.1  # pixels by which blur and resampling shift all pairings alike
_SIZE_SLACK = 0.03  # relative: regions are not drawn alike, and objects are not as flat as taken
_PICTURE_ODDS = 0.003  # of meeting a picture or a model of the object, per unit of its log size
_LOOK_ALIKE = math.radians(60)  # one view cannot span so much, unless two sides look the same
_GUESSED = math.radians(3)  # the least error of an orientation that rests on a guessed relief
_LOST = math.radians(30)  # an orientation that may be so far off is of no use
_ANY_TURN = math.pi**2 / 3  # the variance of an angle that could be anything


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
    scale: float  # metres per unit of the object's surfaces: 1 unless the scene's depth gave the size
    size_log_odds: float  # that this is the object and not a likeness of another size; may be infinite


def locate(match: Match, shape: Shape, members: Collection[int], capture: Capture) -> Location | None:
    """Return the match's place in space, or None if nothing gives it a size.

    `members` are the ids of the examples in the matched view.
    """
    surface = shape.surfaces[match.example_id]
    anchor = surface.anchor
    solutions = solve(match, shape.surfaces, capture) if anchor.size_from or capture.depth is not None else []
    if not solutions or not (anchor.size_from or solutions[0].has_depth):
        return None

    best, kin = solutions[0], [shape.surfaces[member] for member in members]
    scale = 1.0 if anchor.size_from else math.exp(best.fit.log_scale)
    candidates = []
    for solution in solutions:
        pose, covariance = _metric(solution, surface, capture.camera)
        unknown = _unknown(surface, kin, solution.fit.pose, scale)
        if anchor.fixture is not None:
            unknown += np.diag(shape.discord**2)
        to_origin = lever(-scale * pose[:3, :3] @ surface.middle)
        covariance += to_origin @ unknown @ to_origin.T
        candidates.append(Candidate(solution.weight, pose, (covariance + covariance.T) / 2))

    covariance, lost = candidates[0].covariance, 0.0
    for weight, pose, _ in candidates[1:]:
        offset = difference(pose, candidates[0].pose)
        covariance = covariance + weight * np.outer(offset, offset)
        lost += weight * (math.hypot(*offset[3:]) > _LOST)
    has_orientation = bool(lost < 0.05) and _is_oriented(best.fit, surface)
    size_log_odds = _size_log_odds(best.fit, anchor) if anchor.size_from and best.has_depth else math.inf
    return Location(tuple(candidates), covariance, has_orientation, scale, size_log_odds)


def _metric(solution: Solution, surface: Surface, camera: Camera) -> tuple[Floats, Floats]:
    """Return the pose in metres and its covariance, weighing the taught size against the sensed distance."""
    fit, anchor = solution.fit, surface.anchor
    (x, y, z), state = fit.pose[:3, 3], fit.covariance.copy()  # the pose's six numbers, and the log scale
    sensed_variance = state[2, 2] / z**2 + 2 * state[2, 6] / z + state[6, 6]  # of log z, in metres
    state[:2, :2] += (_PIXEL_BIAS * z / camera.k[0, 0]) ** 2 * np.eye(2)
    if camera.focal_error:
        # A longer lens puts the object further along z, which turns the line of sight and alters the tilt.
        change = camera.focal_error * np.array([0, 0, z, y / z, -x / z, 0, 0])
        perspective = 0.3 * camera.focal_error * np.array([anchor.radius**2 / z] * 3 + [1] * 3 + [0])
        state += np.outer(change, change) + np.diag(perspective**2)

    log_scale = 0.0 if anchor.size_from else fit.log_scale
    surprise, pose = fit.log_scale - log_scale, fit.pose
    # Where the two disagree, the sensor is the likelier to be right.
    state[6] = state[:, 6] = 0
    state[6, 6] = max(anchor.size_error, abs(surprise) / 2) ** 2 if anchor.size_from else 1.0
    if solution.has_depth:  # one step of a Kalman filter
        shared = state[2] / z + state[6]
        gain = shared / (shared[2] / z + shared[6] + sensed_variance + SENSOR_BIAS**2)
        state -= np.outer(gain, shared)
        pose, log_scale = moved(pose, surprise * gain[:6]), log_scale + surprise * gain[6]

    # What lies a known number of metres from the origin: the camera whose pose was given, the middle of
    # an object that has a size, or else only the origin itself.
    scale, rotation = math.exp(log_scale), pose[:3, :3]
    fixed = anchor.to_object[:3, 3] if anchor.fixture is not None else surface.middle * bool(anchor.size_from)
    held = scale * apply(pose, fixed - solution.pivot)
    origin = held - rotation @ fixed
    jacobian = np.zeros((6, 7))
    jacobian[:, :6], jacobian[:3, 6] = lever(origin - scale * pose[:3, 3]), held
    jacobian[:3, :3] *= scale
    return rigid(rotation, origin), jacobian @ state @ jacobian.T


def _is_oriented(fit: Fit, surface: Surface) -> bool:
    anchor, turn = surface.anchor, fit.covariance[3:6, 3:6]
    sight = fit.pose[:3, :3] @ anchor.sight
    variance = turn.trace() - bool(surface.spin) * (sight @ turn @ sight)  # of a symmetric thing, the tilt's
    return not anchor.island and 2 * math.sqrt(variance + anchor.turn_error**2) < _LOST


def _unknown(surface: Surface, kin: list[Surface], pose: Floats, scale: float) -> Floats:
    """Return the 6x6 covariance, about the example's middle, of what no fit can show: ties and symmetries."""
    anchor, covariance = surface.anchor, np.zeros((6, 6))
    radius, rotation = scale * anchor.radius, pose[:3, :3]
    shift, turn = (scale * anchor.shift_error) ** 2, anchor.turn_error**2
    if anchor.drift:
        guess = anchor.drift**2 * 2 * (1 - float(unit(pose[:3, 3]) @ rotation @ anchor.sight)) + _GUESSED**2
        shift, turn = shift + guess * radius**2, turn + guess
    if anchor.island:
        shift, turn = shift + radius**2, turn + _ANY_TURN
    if surface.spin:
        sight = rotation @ anchor.sight
        covariance[3:, 3:] += surface.spin**2 * np.outer(sight, sight)
    for other in kin:
        if (cosine := float(other.anchor.sight @ anchor.sight)) < math.cos(_LOOK_ALIKE):
            angle = math.acos(max(cosine, -1))
            # Any axis leads to the opposite side.
            axis = rotation @ unit(np.cross(anchor.sight, other.anchor.sight) + 1e-9)
            across = math.sin(angle) ** 2 if cosine < 0 else 1.0
            covariance[3:, 3:] += (
                angle**2 / len(kin) * (across * np.outer(axis, axis) + (1 - across) * np.eye(3))
            )
            shift += radius**2 * (1 - cosine) / 2 / len(kin)
    return covariance + np.diag([shift] * 3 + [turn] * 3)


def _size_log_odds(fit: Fit, anchor: Anchor) -> float:
    """Compare the sensed size with the taught one, under Student's t with four degrees of freedom."""
    spread = math.sqrt(anchor.size_error**2 + _SIZE_SLACK**2 + fit.covariance[6, 6])
    deviations = fit.log_scale / spread
    if abs(deviations) < 3:
        return math.inf
    return math.log(0.375 / spread / _PICTURE_ODDS) - 2.5 * math.log1p(deviations**2 / 4)
