"""Plane-to-plane maps between pixel grids. Pixel (0, 0) is the centre of the top-left pixel."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, Floats


def transform(homography: Floats, points: Array) -> Floats:
    """Map (N, 2) points."""
    mapped: Floats = points @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def affine(linear: Floats | float, x: float = 0.0, y: float = 0.0) -> Floats:
    """Apply a (2, 2) matrix or a scale, then shift."""
    matrix = np.array([[0.0, 0.0, x], [0.0, 0.0, y], [0.0, 0.0, 1.0]])
    matrix[:2, :2] = np.dot(np.eye(2), linear)
    return matrix


def resizing(old: tuple[int, ...], new: tuple[int, ...]) -> Floats:
    """What `cv2.resize` does to pixel coordinates, between two array shapes."""
    x, y = new[1] / old[1], new[0] / old[0]
    return np.array([[x, 0.0, (x - 1) / 2], [0.0, y, (y - 1) / 2], [0.0, 0.0, 1.0]])


def local_scale(homography: Floats, x: float = 0.0, y: float = 0.0) -> float:
    """How much lengths grow round a point: the root of the change in area."""
    depth = homography[2, 0] * x + homography[2, 1] * y + homography[2, 2]
    return float(np.sqrt(abs(np.linalg.det(homography) / depth**3)))
