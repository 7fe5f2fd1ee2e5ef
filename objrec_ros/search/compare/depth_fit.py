"""Depth as evidence: is the thing there as large as the object, and of its shape?"""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.frame import Frame
from objrec_ros.geometry.depth import read_at
from objrec_ros.model.overlay import HIDDEN
from objrec_ros.model.portrait import CELL_CENTRES, CELLS

_FEWEST = 4.0  # cells with a depth in both pictures
_NOISE = 0.004  # metres of a sensor's error at one metre; it grows with the square of the distance
_PARALLAX = 0.04  # of the square's side: the change in depth that a slightly other view or place gives
_TILT = 0.2  # the usual slope of one view's depths against another's, across the square
_PLANE = np.c_[CELL_CENTRES / 2, np.ones(CELLS**2)]

# `known` is 1 where both the example and the frame have enough depth, and else all is 0. `size` is the
# logarithm of the seen over the taught size. `shape` is the mean misfit of the cells, from 0 to 1, after a
# tilt.
DEPTH_FIT = np.dtype([(name, "f8") for name in ("known", "size", "shape")])


def depth_misfits(frame: Frame, squares: Array, portraits: Array, states: Array) -> Array:
    """A DEPTH_FIT record for each portrait, laid on the frame by `squares`."""
    fits = np.zeros(len(squares), DEPTH_FIT)
    if frame.depth is None or not frame.focal_length or not portraits["metres"].any():
        return fits
    points = np.c_[CELL_CENTRES, np.ones(CELLS**2)] @ (frame.to_image @ squares).transpose(0, 2, 1)
    seen = read_at(frame.depth, (points[..., :2] / points[..., 2:]).reshape(-1, 2)).reshape(len(squares), -1)
    gaps = seen - portraits["depth"]
    weights = np.isfinite(gaps) * (1 - states[..., HIDDEN])
    known = (weights.sum(1) >= _FEWEST) & (portraits["metres"] > 0)
    gaps, weights, metres = np.nan_to_num(gaps[known]), weights[known], portraits["metres"][known]
    distances = _weighted_medians(seen[known], weights)
    sides = 2 * np.sqrt(abs(np.linalg.det(squares[known]) / squares[known, 2, 2] ** 3))
    fits["known"], fits["size"][known] = known, np.log(sides * distances / frame.focal_length / metres)
    errors = np.hypot(_NOISE * distances**2, _PARALLAX * metres)[:, None]
    gaps = (gaps - _weighted_medians(gaps, weights)[:, None]) / errors
    stiffness = (errors[:, 0] / (_TILT * metres))[:, None, None] ** 2 * np.diag([1, 1, 0]) + 1e-6 * np.eye(3)
    weighted = _PLANE.T * (weights / (1 + gaps**2 / 9) / 8)[:, None]  # eight neighbours count as one
    residuals = (
        gaps - (_PLANE @ np.linalg.solve(weighted @ _PLANE + stiffness, weighted @ gaps[..., None]))[..., 0]
    )
    fits["shape"][known] = (weights * residuals**2 / (2 + residuals**2)).sum(1) / weights.sum(1)
    return fits


def _weighted_medians(values: Array, weights: Array) -> Array:
    """Of each row."""
    rows, order = np.arange(len(values)), np.argsort(values, axis=1)
    below = np.cumsum(weights[rows[:, None], order], axis=1)
    medians: Array = values[rows, order[rows, np.argmax(below >= below[:, -1:] / 2, axis=1)]]
    return medians
