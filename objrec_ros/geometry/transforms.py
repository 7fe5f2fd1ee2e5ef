"""Rigid motions as 4x4 matrices, and small changes to them as six numbers.

The six are those of a pose's covariance: a shift of the origin along the camera's x, y and z, then a
rotation vector about the camera's fixed axes.
"""

from __future__ import annotations

import math

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Floats


def rigid(rotation: Floats, translation: Floats) -> Floats:
    """Return the 4x4 matrix that rotates, then translates."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, translation
    return matrix


def inverse(pose: Floats) -> Floats:
    """Return the motion that undoes `pose`."""
    return rigid(pose[:3, :3].T, -pose[:3, 3] @ pose[:3, :3])


def apply(pose: Floats, points: Floats) -> Floats:
    """Move (..., 3) points."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def difference(pose: Floats, start: Floats) -> Floats:
    """Return the six numbers that lead from `start` to `pose`."""
    rotation = Rotation.from_matrix(pose[:3, :3] @ start[:3, :3].T).as_rotvec()
    return np.concatenate([pose[:3, 3] - start[:3, 3], rotation])


def moved(pose: Floats, change: Floats) -> Floats:
    """Return `pose` after a change of six numbers; undoes `difference`."""
    return rigid(cv2.Rodrigues(np.array(change[3:], float))[0] @ pose[:3, :3], pose[:3, 3] + change[:3])


def rotation_between(start: Floats, end: Floats) -> Floats:
    """Return the smallest rotation that takes one unit vector to another, which is not its opposite."""
    both = start + end
    return np.eye(3) - np.outer(both, both) / (1 + start @ end) + 2 * np.outer(end, start)


def lever(arm: Floats) -> Floats:
    """Return the 6x6 matrix that turns a change of pose into the change at a point `arm` away."""
    x, y, z = arm
    matrix = np.eye(6)
    matrix[:3, 3:] = [[0, z, -y], [-z, 0, x], [y, -x, 0]]
    return matrix


def unit(vectors: Floats) -> Floats:
    """Scale (..., 3) vectors to length one."""
    return vectors / np.sqrt((vectors * vectors).sum(-1, keepdims=True))


def spread_directions(count: int) -> Floats:
    """Return (count, 3) unit vectors spread evenly over the sphere, on a Fibonacci spiral."""
    z = 1 - (2 * np.arange(count) + 1) / count
    across = np.sqrt(1 - z * z) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(count))
    return np.column_stack([across.real, across.imag, z])


def angle_between(a: Floats, b: Floats) -> float:
    """Return the radians between two unit vectors."""
    return math.acos(min(max(float(a @ b), -1), 1))
