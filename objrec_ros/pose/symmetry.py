"""Rotations of an object that no picture can tell, found from its model.

Likely axes are read from the surface's normals, and rotations about them are tried on the shape. One that
leaves the shape alone counts for a keyframe if the pattern there comes out the same too.
"""

from __future__ import annotations

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Floats
from objrec_ros.geometry.transforms import lever, rotation_between, unit
from objrec_ros.model.keyframe import Keyframe
from objrec_ros.model.shape import Shape
from objrec_ros.pose.occupancy import SLACK, Occupancy, SensedSpace, VisualHull
from objrec_ros.pose.second_look import level_of

_WITNESSES = 10  # keyframes, from all round, that stand for the model
_ANGLES = np.radians(sorted({*range(30, 360, 30), *range(45, 360, 45), *range(72, 360, 72)}))
_LEAST_POINTS = 8
_TRIED_NORMALS = 40
_SAME_FACE = math.cos(math.radians(15))  # between normals
_SAME_AXIS = math.cos(math.radians(3))
_AXIS_ERROR = math.radians(2)
_BOX_STEPS = np.radians([8, 8, 4, 4, 2, 2, 1, 0.5])
_COMPARED = 8  # rotations whose pattern is compared, for a keyframe
_SAME_PATTERN = 0.2  # of the two patterns' energy, that may differ
_GRAZING = 0.3  # the least area, in the other picture, of a cell whose pattern is compared
_LEAST_SHARED = 0.25  # of a keyframe, that the other must show
_CREASE = 0.25  # the change in slope from one cell to the next
_SHADING = 0.04  # of the brightness: the contrast that light alone makes or takes
_BAND = 0.8, 3.0  # cells: a pattern is what lies between these two blurs


class Symmetry(NamedTuple):
    """A rotation about a line, in the object's frame."""

    axis: Floats  # (3,) of length one
    point: Floats  # (3,) on the line
    angle: float

    @property
    def motion(self) -> Floats:
        """(4, 4)."""
        return _motions(self.axis, self.point, np.array([self.angle]))[0]


def symmetry_covariance(shape: Shape, keyframe: Keyframe, pose: Floats) -> Floats | None:
    """Return the 6x6 covariance of `pose` over the symmetries that hold for a keyframe with a depth map."""
    found = _FOUND.setdefault(shape, {})
    if keyframe not in found:
        found[keyframe] = _same_pattern(shape, keyframe, symmetries_of(shape, keyframe.component))
    return spread_over(found[keyframe], pose, keyframe.radius) if found[keyframe] else None


def symmetries_of(shape: Shape, component: int) -> list[Symmetry]:
    """Return some rotations about each axis of symmetry of a component's surface, whatever its pattern."""
    found = _FOUND.setdefault(shape, {})
    if component not in found:
        found[component] = _find(shape, component)
    return found[component]


# By component the symmetries of the shape, and by keyframe those of its pattern. Found when first needed.
_FOUND: WeakKeyDictionary[Shape, dict[int | Keyframe, list[Symmetry]]] = WeakKeyDictionary()


def spread_over(symmetries: list[Symmetry], pose: Floats, radius: float) -> Floats:
    """Return the 6x6 covariance of a pose that may as well be rotated by any of the symmetries."""
    covariance, rotation = np.zeros((6, 6)), pose[:3, :3]
    for axis, point, angle in symmetries:
        axis, aside = rotation @ axis, rotation @ (point - (point @ axis) * axis)
        # The origin goes round the axis on a circle, of which a covariance knows only the tangent.
        tangent, angle = lever(-aside)[:, 3:] @ axis, math.remainder(angle, math.tau)
        off_tangent = abs(complex(math.cos(angle) - 1, math.sin(angle) - angle))
        covariance += angle**2 * np.outer(tangent, tangent)
        covariance[:3, :3] += off_tangent**2 * (aside @ aside) * (np.eye(3) - np.outer(axis, axis))
        covariance += np.diag(
            [(SLACK * radius) ** 2 + _AXIS_ERROR**2 * (point @ point)] * 3 + [_AXIS_ERROR**2] * 3
        )
    return covariance / (len(symmetries) + 1)


def half_turns(shape: Shape, component: int) -> list[Symmetry]:
    """Return the half turns about the axes of a component's box, whether they are symmetries or not."""
    return [Symmetry(axis, point, math.pi) for axis, point in _likely_axes(shape, component)[0][:3]]


def _find(shape: Shape, component: int) -> list[Symmetry]:
    lines, space = _likely_axes(shape, component)
    return [
        Symmetry(axis, point, angle)
        for axis, point in (lines if len(space.points) >= _LEAST_POINTS else ())
        for angle in _ANGLES[space.keeps(_motions(axis, point, _ANGLES))].tolist()
    ]


def _likely_axes(shape: Shape, component: int) -> tuple[list[tuple[Floats, Floats]], Occupancy]:
    """Return lines, as a direction and a point, and the shape to try them on."""
    solids = shape.nearest(component, np.zeros(3), len(shape.keyframes))
    sensed = [each for each in solids if each.surface.distance is not None]
    sure = [each for each in solids if not each.side_unsure]
    witnesses = _from_all_round(sensed or (sure if len(sure) > _WITNESSES / 2 else solids))
    space: Occupancy = SensedSpace(witnesses) if sensed else VisualHull(witnesses)
    points, normals = map(np.concatenate, zip(*(each.probes for each in witnesses)))
    faces, extent = _face_normals(normals), space.points if len(space.points) >= _LEAST_POINTS else points
    if not sensed:
        return [(axis, _middle_across(axis, extent)) for axis in _of_tightest_box(faces, extent)], space
    met, point = _met_by_normals(points, normals)
    others = [axis for axis in met if np.abs(faces @ axis).max() < _SAME_AXIS]
    return [*((axis, _middle_across(axis, extent)) for axis in (*faces, *others)), (met[0], point)], space


def _from_all_round(keyframes: list[Keyframe]) -> list[Keyframe]:
    directions = np.array([each.viewing_direction for each in keyframes])
    rows = [0]
    while len(rows) < min(_WITNESSES, len(keyframes)):
        rows.append(int((directions @ directions[rows].T).max(1).argmin()))
    return [keyframes[row] for row in rows]


def _met_by_normals(points: Floats, normals: Floats) -> tuple[Floats, Floats]:
    """Return (3, 3) directions of lines that the normals nearly meet, best first, and a point on the best.

    All normals of a surface of revolution meet its axis, a linear condition on Plücker's coordinates.
    """
    centre = points.mean(0)
    moments = np.cross(points - centre, normals)
    to_moment = np.linalg.lstsq(normals, -moments, rcond=SLACK)[0]
    left = moments + normals @ to_moment
    directions = np.linalg.eigh(left.T @ left)[1].T
    return directions, centre + np.cross(directions[0], to_moment @ directions[0])


def _face_normals(normals: Floats) -> Floats:
    """Return (3, 3) axes at right angles: the normal of the largest face, then of the largest across."""
    first = _commonest(normals)
    across = normals[np.abs(normals @ first) < 0.5]
    third = unit(np.cross(first, _commonest(across) if len(across) else np.eye(3)[np.abs(first).argmin()]))
    return np.array([first, np.cross(third, first), third])


def _of_tightest_box(axes: Floats, points: Floats) -> Floats:
    """Rotate (3, 3) axes until the box along them round the points is smallest."""
    for angle in _BOX_STEPS:
        tried = Rotation.from_rotvec(angle * (np.indices((3, 3, 3)).reshape(3, -1).T - 1)).as_matrix() @ axes
        axes = tried[np.ptp(tried @ points.T, axis=2).prod(1).argmin()]
    return axes


def _commonest(normals: Floats) -> Floats:
    """Return the direction, of either sign, that most normals have."""
    near = np.abs(normals[:: len(normals) // _TRIED_NORMALS + 1] @ normals.T) > _SAME_FACE
    face = normals[near[near.sum(1).argmax()]]
    return np.linalg.eigh(face.T @ face)[1][:, -1]


def _middle_across(axis: Floats, points: Floats) -> Floats:
    """Return a point on the axis of the narrowest cylinder along `axis` that holds the points."""
    plane = rotation_between(np.array([0, 0, math.copysign(1, axis[2])]), axis)[:, :2]
    centre, size = points.mean(0), np.ptp(points, axis=0).max() / 1000  # OpenCV's tolerances are for pixels
    return centre + plane @ cv2.minEnclosingCircle(np.float32((points - centre) @ plane / size))[0] * size


def _motions(axis: Floats, point: Floats, angles: Floats) -> Floats:
    motions = np.tile(np.eye(4), (len(angles), 1, 1))
    motions[:, :3, :3] = Rotation.from_rotvec(np.outer(angles, axis)).as_matrix()
    motions[:, :3, 3] = point - motions[:, :3, :3] @ point
    return motions


def _same_pattern(shape: Shape, keyframe: Keyframe, symmetries: list[Symmetry]) -> list[Symmetry]:
    """Return the symmetries of the shape that the keyframe's picture does not give away."""
    if keyframe.surface.colours == "none" or keyframe.side_unsure:
        return symmetries
    tried = symmetries[:: len(symmetries) // _COMPARED + 1]
    motions = [each.motion for each in tried]
    others = [
        shape.nearest(keyframe.component, each[:3, :3] @ keyframe.viewing_direction)[0] for each in motions
    ]
    return [
        each
        for each, motion, other in zip(tried, motions, others)
        if not pattern_differs(keyframe, motion, other)
    ]


def pattern_differs(keyframe: Keyframe, motion: Floats, other: Keyframe) -> bool:
    """Whether a keyframe's surface, once moved, lands on another pattern in the other's picture."""
    own, theirs = level_of(keyframe), level_of(other)
    to_other = other.projection @ motion @ keyframe.to_object
    to_rays = np.column_stack(
        [to_other[:, :3] @ keyframe.warp @ own.from_grid, to_other[:, 3] / keyframe.middle[2]]
    )
    places = cv2.perspectiveTransform(own.cells, np.linalg.solve(theirs.from_grid, to_rays[:, [0, 1, 3, 2]]))
    warped, weights = (
        cv2.remap(each, places, None, cv2.INTER_LINEAR) for each in (theirs.grey, theirs.weights)
    )
    down, across = np.gradient(cv2.GaussianBlur(places, (0, 0), 1.0), axis=(0, 1))
    is_facing = across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0] > _GRAZING
    whole, shared = (
        cv2.erode(np.float32(each), np.ones((5, 5)))
        for each in (own.weights, (own.weights * weights > 0.99) & is_facing)
    )
    if shared.sum() < _LEAST_SHARED * whole.sum():  # a side that was never seen is taken to be blank
        shared, warped = whole, np.ones_like(warped)
    if keyframe.surface.distance is not None:  # how a crease is shaded depends on the light alone
        bend = (
            np.abs(cv2.Laplacian(cv2.GaussianBlur(own.cells[..., 2], (0, 0), 1.0), -1)) / own.from_grid[0, 0]
        )
        shared *= 1 - cv2.dilate(np.float32(bend > _CREASE), np.ones((3, 3)))
    if not shared.any():
        return False
    a, b = (_pattern(each, shared) for each in (own.grey, warped))
    return bool(np.mean((a - b) ** 2) > _SAME_PATTERN * np.mean(a**2 + b**2) + _SHADING**2)


def _pattern(grey: Array, inside: Floats) -> Floats:
    """Return the relative contrast at the cells inside."""
    fine, coarse = (
        cv2.GaussianBlur(grey * inside, (0, 0), blur)[inside > 0]
        / cv2.GaussianBlur(inside, (0, 0), blur)[inside > 0]
        for blur in _BAND
    )
    return (fine - coarse) / (coarse.mean() + 1)
