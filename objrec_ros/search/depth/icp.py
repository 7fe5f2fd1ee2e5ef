"""Fit an object's surface to a scene's points: iterative closest points, with the closest looked up."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from objrec_ros.arrays import Floats, Ints, f8
from objrec_ros.kernel import allocating_kernel, kernel

_DAMPING = 1e-3  # of the points' weight: a motion that they leave free stays where it is
_GRAZING = 0.3  # cosine between a normal and the viewing ray, within which a surface is seen edge-on


class Field(NamedTuple):
    """The closest point of a surface, for each cell of a grid round it."""

    closest: Ints  # (X, Y, Z) rows of `surface`
    surface: Floats  # (N, 6) float32: a point, and its outward normal
    corner: Floats  # (3,) the low corner of cell (0, 0, 0)
    cell: float  # metres

    @classmethod
    def about_centre(
        cls, points: Floats, normals: Floats, cell: float, margin: float
    ) -> tuple[Field, Floats]:
        """Return the field, in coordinates from the surface's centre, and that centre.

        Each cell keeps the last of the (N, 3) points in it. The grid reaches `margin` past them.
        """
        corner = points.min(0) - margin
        owner = np.full(np.ceil((np.ptp(points, axis=0) + 2 * margin) / cell).astype(int), -1, np.int32)
        owner[tuple(((points - corner) / cell).astype(int).T)] = np.arange(len(points))
        filled = owner >= 0
        centre = points[owner[filled]].mean(0)
        surface = np.c_[points[owner[filled]] - centre, normals[owner[filled]]].astype(np.float32)
        owner[filled] = np.arange(len(surface))
        nearest = ndimage.distance_transform_edt(~filled, return_distances=False, return_indices=True)
        return cls(owner[tuple(nearest)], surface, corner - centre, cell), centre

    def distances(self, points: Floats) -> Floats:
        """Return how far (..., 3) points are outside the surface, to about a cell; negative inside it."""
        distances = np.empty(points.shape[:-1])
        _measure(self, np.ascontiguousarray(points, float).reshape(-1, 3), distances.reshape(-1))
        return distances


def fitted(field: Field, poses: Floats, points: Floats, gates: Floats, most: int) -> tuple[Floats, Floats]:
    """Return (P, 4, 4) camera-from-object poses, fitted to (N, 4) points, and how many lie on each.

    A point's fourth number is 1 if it may pull the object sideways when it overhangs it, and else 0.
    There is one iteration for each of `gates`: the metres from the surface at which a point stops counting.
    Of the points near each pose, about the `most` are used.
    """
    to_object = np.linalg.inv(poses)
    inliers = _fit(field, to_object, np.ascontiguousarray(points), gates, most)
    return np.linalg.inv(to_object), inliers


@kernel
def moved_point(pose: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )


@kernel
def _closest(field: Field, x: float, y: float, z: float) -> int:
    """A row of the field's surface, or -1 outside its grid."""
    i, j = (x - field.corner[0]) / field.cell, (y - field.corner[1]) / field.cell
    k, shape = (z - field.corner[2]) / field.cell, field.closest.shape
    inside = 0 <= i < shape[0] and 0 <= j < shape[1] and 0 <= k < shape[2]
    return field.closest[int(i), int(j), int(k)] if inside else -1


@kernel
def _measure(field: Field, points: Floats, distances: Floats) -> None:
    for i in range(len(points)):
        row = _closest(field, points[i, 0], points[i, 1], points[i, 2])
        squared, height = math.inf if row < 0 else 0.0, 0.0
        for axis in range(3 if row >= 0 else 0):
            offset = points[i, axis] - field.surface[row, axis]
            squared, height = squared + offset**2, height + offset * field.surface[row, 3 + axis]
        distances[i] = math.copysign(math.sqrt(squared), height)


@allocating_kernel
def _fit(field: Field, to_object: Floats, points: Floats, gates: Floats, most: int) -> Floats:
    system, near, inliers = np.empty((6, 7)), np.empty_like(points), np.zeros(len(to_object))
    for number, pose in enumerate(to_object):
        count = 0
        for i in range(len(points)):
            if _closest(field, *moved_point(pose, points[i, 0], points[i, 1], points[i, 2])) >= 0:
                for column in range(4):
                    near[count, column] = points[i, column]
                count += 1
        used = min(count, most)
        for i in range(used):
            for column in range(4):
                near[i, column] = near[i * count // used, column]
        for gate in gates:
            system[:] = 0
            inliers[number] = _accumulate(field, pose, near[:used], gate, system)
            _solve(system, field.cell * max(field.closest.shape) / 2)
            _move(pose, system[:, 6])
    return inliers


@kernel
def _accumulate(field: Field, pose: Floats, points: Floats, gate: float, system: Floats) -> float:
    """Add the points' pulls to the normal equations of a shift and a rotation. Return their summed weight."""
    surface, total = field.surface, 0.0
    for i in range(len(points)):
        x, y, z = moved_point(pose, points[i, 0], points[i, 1], points[i, 2])
        row = _closest(field, x, y, z)
        if row < 0:
            continue
        dx, dy, dz = x - surface[row, 0], y - surface[row, 1], z - surface[row, 2]
        nx, ny, nz = surface[row, 3], surface[row, 4], surface[row, 5]
        height = dx * nx + dy * ny + dz * nz
        dx, dy, dz = dx - height * nx, dy - height * ny, dz - height * nz
        aside = math.sqrt(dx * dx + dy * dy + dz * dz)
        overhang = max(aside - field.cell, 0.0)  # less is only the gap between the surface's points
        weight = 1 - (height**2 + overhang**2) / gate**2
        if weight <= 0:
            continue
        away = ((x - pose[0, 3]) * nx + (y - pose[1, 3]) * ny + (z - pose[2, 3]) * nz) / points[i, 2]
        # A wall that is seen edge-on only keeps points from lying outside it; those inside are on its top.
        if away < -_GRAZING or (away < 2 * _GRAZING and height > 0):
            total += weight**2
            if away < -_GRAZING or points[i, 3] > 0:
                _add_pull(system, (x, y, z), (nx, ny, nz), height, weight**2)
        if overhang > 0 and points[i, 3] > 0:  # this is what holds a flat face in its plane
            _add_pull(system, (x, y, z), (dx / aside, dy / aside, dz / aside), overhang, weight**2)
    return total


@kernel
def _add_pull(
    system: Floats, at: tuple[float, ...], along: tuple[float, ...], residual: float, weight: float
) -> None:
    (x, y, z), (a, b, c) = at, along
    row = (f8(a), f8(b), f8(c), y * c - z * b, z * a - x * c, x * b - y * a)
    for i in range(6):
        weighted = weight * row[i]
        system[i, 0] += weighted * row[0]
        system[i, 1] += weighted * row[1]
        system[i, 2] += weighted * row[2]
        system[i, 3] += weighted * row[3]
        system[i, 4] += weighted * row[4]
        system[i, 5] += weighted * row[5]
        system[i, 6] -= weighted * residual


@kernel
def _solve(system: Floats, radius: float) -> None:
    """Damp the (6, 7) equations, and eliminate until the last column is their solution."""
    damping = _DAMPING * (system[0, 0] + system[1, 1] + system[2, 2] + 1)
    for i in range(6):
        system[i, i] += damping if i < 3 else damping * radius**2
    for i in range(6):
        for j in range(6, i - 1, -1):
            system[i, j] /= system[i, i]
        for other in range(6):
            if other != i:
                for j in range(6, i - 1, -1):
                    system[other, j] -= system[other, i] * system[i, j]


@kernel
def _move(pose: Floats, change: Floats) -> None:
    """Apply a shift and a small rotation vector, as rotations about one axis after another."""
    for axis in range(3):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        cos, sin = math.cos(change[3 + axis]), math.sin(change[3 + axis])
        for k in range(4):
            pose[i, k], pose[j, k] = cos * pose[i, k] - sin * pose[j, k], sin * pose[i, k] + cos * pose[j, k]
    for axis in range(3):
        pose[axis, 3] += change[axis]
