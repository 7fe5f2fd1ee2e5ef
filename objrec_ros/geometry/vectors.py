"""Three-vectors as tuples, for kernels, which then need no arrays of their own."""

from __future__ import annotations

from objrec_ros.arrays import Array
from objrec_ros.kernel import kernel

Vector = tuple[float, float, float]


@kernel
def dot(p: Vector, q: Vector) -> float:
    return p[0] * q[0] + p[1] * q[1] + p[2] * q[2]


@kernel
def cross(p: Vector, q: Vector) -> Vector:
    return p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]


@kernel
def rotated(pose: Array, p: Vector) -> Vector:
    return (
        pose[0, 0] * p[0] + pose[0, 1] * p[1] + pose[0, 2] * p[2],
        pose[1, 0] * p[0] + pose[1, 1] * p[1] + pose[1, 2] * p[2],
        pose[2, 0] * p[0] + pose[2, 1] * p[1] + pose[2, 2] * p[2],
    )


@kernel
def unrotated(pose: Array, p: Vector) -> Vector:
    return (
        pose[0, 0] * p[0] + pose[1, 0] * p[1] + pose[2, 0] * p[2],
        pose[0, 1] * p[0] + pose[1, 1] * p[1] + pose[2, 1] * p[2],
        pose[0, 2] * p[0] + pose[1, 2] * p[1] + pose[2, 2] * p[2],
    )
