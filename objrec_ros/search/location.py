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
from objrec_ros.geometry.transforms import difference, lever, rigid, unit
from objrec_ros.model.surface import Shape, Surface
from objrec_ros.search.fitting import Capture, Solution, solve
from objrec_ros.search.match import Match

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
    if not anchor.size_from and capture.depth is None:
        return None
    solutions = solve(match, shape.surfaces, capture)
    if not solutions or not (anchor.size_from or solutions[0].has_depth):
        return None

    best = solutions[0]
    scale = 1.0 if anchor.size_from else math.exp(best.fit.log_scale)
    kin = [shape.surfaces[member] for member in members]
    discord = shape.discord**2 if anchor.fixture is not None else np.zeros(6)
    candidates = tuple(
        _candidate(solution, surface, kin, discord, capture.camera, scale) for solution in solutions
    )
    covariance, lost = candidates[0].covariance, 0.0
    for weight, pose, _ in candidates[1:]:
        offset = difference(pose, candidates[0].pose)
        covariance = covariance + weight * np.outer(offset, offset)
        lost += weight * (np.linalg.norm(offset[3:]) > _LOST)

    turn = best.fit.covariance[3:6, 3:6]
    if surface.spin:  # only the tilt counts
        sight = best.fit.pose[:3, :3] @ anchor.sight
        turn = turn - np.outer(sight, sight) * (sight @ turn @ sight)
    sure = lost < 0.05 and 2 * math.sqrt(turn.trace() + anchor.turn_error**2) < _LOST
    size_log_odds = (
        _size_log_odds(best, anchor.size_error) if anchor.size_from and best.has_depth else math.inf
    )
    return Location(candidates, covariance, sure and not anchor.island, scale, size_log_odds)


def _candidate(
    solution: Solution, surface: Surface, kin: list[Surface], discord: Floats, camera: Camera, scale: float
) -> Candidate:
    anchor, fit, pivot = surface.anchor, solution.fit, solution.pivot
    rotation, position = fit.pose[:3, :3], scale * fit.pose[:3, 3]
    units = np.array([scale, scale, scale, 1, 1, 1, 1])
    covariance = fit.covariance * np.outer(units, units)
    covariance[:2, :2] += (_PIXEL_BIAS * position[2] / camera.k[0, 0]) ** 2 * np.eye(2)
    if camera.focal_error:
        # A longer lens puts the object further along z, which turns the line of sight and alters the tilt.
        x, y, z = position
        change = camera.focal_error * np.array([0, 0, z, y / z, -x / z, 0, 0])
        covariance += np.outer(change, change)
        perspective = [(scale * anchor.radius) ** 2 / z] * 3 + [1] * 3 + [0]
        covariance += np.diag(0.3 * camera.focal_error * np.array(perspective)) ** 2
    position, covariance = _sized(position, covariance, solution, surface, scale)

    # An object without a size grows about its origin, or about the camera whose pose the user gave.
    fixed = anchor.to_object[:3, 3] * (anchor.fixture is not None)
    arm = rotation @ (scale * (fixed - pivot) - fixed)
    to_origin = lever(arm)
    covariance = to_origin @ covariance @ to_origin.T
    unknown = _unknown(surface, kin, fit.pose, scale) + np.diag(discord)
    if unknown.any():
        to_origin = lever(arm + scale * rotation @ (pivot - surface.middle))
        covariance += to_origin @ unknown @ to_origin.T
    return Candidate(solution.weight, rigid(rotation, position + arm), (covariance + covariance.T) / 2)


def _sized(
    position: Floats, covariance: Floats, solution: Solution, surface: Surface, scale: float
) -> tuple[Floats, Floats]:
    """Weigh the taught size against the measured distance. Return the position and a 6x6 covariance."""
    anchor = surface.anchor
    mismatch = solution.fit.log_scale - math.log(scale)
    # Where the two disagree, the sensor is the likelier to be right.
    size_error = max(anchor.size_error, abs(mismatch) / 2) if anchor.size_from else 1.0
    outward = np.array([*position, 0, 0, 0])
    prior = covariance[:6, :6] + size_error**2 * np.outer(outward, outward)
    if not solution.has_depth:
        return position, prior
    # Depth measures log z as the fit's log z plus its log scale; the errors of those two mostly cancel.
    sensed = np.array([0, 0, 1 / position[2], 0, 0, 0, 1])
    noise = min(sensed @ covariance @ sensed, covariance[6, 6]) + SENSOR_BIAS**2
    shared = prior[2] / position[2]
    gain = shared / (shared[2] / position[2] + noise)
    return position * math.exp(gain[2] / position[2] * mismatch), prior - np.outer(gain, shared)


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


def _size_log_odds(solution: Solution, size_error: float) -> float:
    """Compare the sensed size with the taught one, under Student's t with four degrees of freedom."""
    spread = math.sqrt(size_error**2 + _SIZE_SLACK**2 + solution.fit.covariance[6, 6])
    deviations = solution.fit.log_scale / spread
    if abs(deviations) < 3:
        return math.inf
    return math.log(0.375 / spread / _PICTURE_ODDS) - 2.5 * math.log1p(deviations**2 / 4)
