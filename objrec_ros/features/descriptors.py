"""Orient blobs and describe them: RootSIFT from a sampled patch, projected to 48 bytes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from objrec_ros import fitted
from objrec_ros.arrays import Array, f4, f8, i8, u1
from objrec_ros.features.scale_space import ScaleSpace, sample_grid
from objrec_ros.kernel import kernel

LENGTH = 48  # bytes in a descriptor
NORM = 100.0  # of every descriptor
HISTOGRAM = 128  # 4 × 4 cells of 8 directions
_SIDE, _STRIDE = 14, 16  # gradients across the patch; its samples have a rim of one more
_GRADIENTS = _SIDE * _STRIDE
_SPACING = 0.85  # between samples, in sigmas
_ROTATION_SIDE, _ROTATION_BINS = 9, 24
_SECOND_ROTATION = 0.8  # a peak this near the highest gives a second keypoint

_WORK = np.dtype(
    [
        ("samples", "f4", _STRIDE * _STRIDE + 2),
        ("strength", "f4", _GRADIENTS),
        ("angle", "f4", _GRADIENTS),  # turns, 0 to 1
        ("turns", "f4", (2, _ROTATION_BINS)),
        ("columns", "f4", (4 * 9, _STRIDE)),
    ]
)


def _window(side: int, sigma: float) -> Array:
    offsets = np.arange(_STRIDE) - (side - 1) / 2
    weights = np.exp(-0.5 * (offsets / sigma) ** 2) * (np.arange(_STRIDE) < side)
    return weights.astype(np.float32)


_ROTATION_WINDOW = _window(_ROTATION_SIDE, 1.9)
# (4, _STRIDE): the share of each column, or row, in each of the four cells
_CELL_WINDOWS = _window(_SIDE, 6.0) * f4(
    np.clip(1 - abs((np.arange(_STRIDE) + 0.5) * 4 / _SIDE - 0.5 - np.arange(4)[:, None]), 0, 1)
)


class Features(NamedTuple):
    """N keypoints."""

    frames: Array  # (N, 4) float32 xyuv: a place, and a vector that gives rotation and size
    descriptors: Array  # (N, LENGTH) int8


def orient_and_pool(space: ScaleSpace, blobs: Array) -> tuple[Array, Array]:
    """One or two xyuv frames for each blob, and their (N, HISTOGRAM) RootSIFT vectors."""
    frames = np.empty((2 * len(blobs), 4), np.float32)
    histograms = np.empty((2 * len(blobs), HISTOGRAM), np.float32)
    count = _orient_and_pool(space, blobs, np.zeros(1, _WORK), frames, histograms)
    return frames[:count], histograms[:count]


def describe(space: ScaleSpace, blobs: Array) -> Features:
    """Keypoints for rows of x, y, sigma and contrast."""
    frames, histograms = orient_and_pool(space, blobs)
    return Features(frames, project(histograms, fitted.tables("keypoints")))


def project(measures: Array, fit: Mapping[str, Array]) -> Array:
    """Descriptors, all of one length: or those near the mean, which say little, would be near to all."""
    values: Array = measures @ fit["projection"] - fit["centre"]
    return to_bytes(values * (NORM / np.sqrt(np.einsum("ij,ij->i", values, values) + 1e-6))[:, None])


def to_bytes(values: Array) -> Array:
    """Round descriptors to what the index stores."""
    return np.rint(values).clip(-127, 127).astype(np.int8)


@kernel
def _orient_and_pool(space: ScaleSpace, blobs: Array, works: Array, frames: Array, histograms: Array) -> int:
    work, count = works[0], 0
    for n in range(len(blobs)):
        x, y, sigma = f8(blobs[n, 0]), f8(blobs[n, 1]), f8(blobs[n, 2])
        _gradients(space, x, y, sigma, sigma, 0.0, i8(_ROTATION_SIDE), work)
        for rotation in _dominant_rotations(work):
            if rotation >= 0:
                u, v = sigma * math.cos(rotation), sigma * math.sin(rotation)
                _gradients(space, x, y, sigma, _SPACING * u, _SPACING * v, i8(_SIDE), work)
                _pool(work, histograms[count])
                frames[count, 0], frames[count, 1], frames[count, 2], frames[count, 3] = x, y, u, v
                count += 1
    return count


@kernel
def direction_in_turns(x: float, y: float) -> float:
    """atan2(y, x) / 2π in [0, 1], to a quarter of a degree. Unlike atan2, it vectorises."""
    wide, tall = abs(x), abs(y)
    ratio = (wide if wide < tall else tall) / ((tall if wide < tall else wide) + f4(1e-12))
    turns = ratio * (f4(0.125) + f4(0.04345) * (f4(1) - ratio))
    turns = f4(0.25) - turns if wide < tall else turns
    turns = f4(0.5) - turns if x < 0 else turns
    return f4(1) - turns if y < 0 else turns


@kernel
def _gradients(
    space: ScaleSpace, x: float, y: float, sigma: float, u: float, v: float, side: int, work: Any
) -> None:
    """Gradients on a grid whose rows advance by (u, v)."""
    samples = work.samples
    sample_grid(space, 0.75 * sigma, (x, y), (u, -v, v, u), side + 2, samples, i8(_STRIDE))
    for i in range(side * _STRIDE):
        dx, dy = (
            samples[i + _STRIDE + 2] - samples[i + _STRIDE],
            samples[i + 2 * _STRIDE + 1] - samples[i + 1],
        )
        work.strength[i] = np.sqrt(dx * dx + dy * dy)
        work.angle[i] = direction_in_turns(dx, dy)


@kernel
def _dominant_rotations(work: Any) -> tuple[float, float]:
    """The two highest peaks of gradient direction, in radians; -1 for one that is missing or weak."""
    votes, smooth, bins = work.turns[0], work.turns[1], _ROTATION_BINS
    votes[:] = 0
    for j in range(_ROTATION_SIDE):
        for i in range(_ROTATION_SIDE):
            weight = work.strength[j * _STRIDE + i] * _ROTATION_WINDOW[i] * _ROTATION_WINDOW[j]
            place = work.angle[j * _STRIDE + i] * f4(bins - 1e-3)
            low = np.uint32(place)
            votes[low] += weight * (f4(low + 1) - place)
            votes[low + 1 if low + 1 < bins else 0] += weight * (place - f4(low))
    for b in range(bins):
        smooth[b] = votes[b - 1] + 1.5 * votes[b] + votes[b + 1 - bins]
    first = second = (0.0, -1.0)  # height, radians
    for b in range(bins):
        before, height, after = smooth[b - 1], f8(smooth[b]), smooth[b + 1 - bins]
        if height > before and height >= after and height > second[0]:
            second = (
                height,
                (bins + b + (before - after) / (2 * (before + after - 2 * height))) * math.tau / bins,
            )
            if height > first[0]:
                first, second = second, first
    return first[1], second[1] if second[0] > _SECOND_ROTATION * first[0] else -1.0


@kernel
def _pool(work: Any, histogram: Array) -> None:
    """Share gradients among cells and directions: first down each column, then across."""
    columns = work.columns  # row 9 * cell + direction; direction 8 is direction 0
    columns[:] = 0
    for j in range(_SIDE):
        cell = min(max(int((j + 0.5) * 4 / _SIDE - 0.5), 0), 2)
        near, far = _CELL_WINDOWS[cell, j], _CELL_WINDOWS[cell + 1, j]
        for i in range(_SIDE):
            place, strength = work.angle[j * _STRIDE + i] * f4(7.999), work.strength[j * _STRIDE + i]
            low = i8(u1(place))
            upper = strength * (place - f4(low))
            row = u1(9 * cell + low)
            columns[row, i] += near * (strength - upper)
            columns[row + 1, i] += near * upper
            columns[row + 9, i] += far * (strength - upper)
            columns[row + 10, i] += far * upper
    total = f4(1e-6)
    for cell in range(4):
        for i in range(_STRIDE):
            columns[9 * cell, i] += columns[9 * cell + 8, i]
        for direction in range(8):
            for across in range(4):
                value = f4(0)
                for i in range(_STRIDE):
                    value += columns[9 * cell + direction, i] * _CELL_WINDOWS[across, i]
                histogram[32 * cell + 4 * direction + across] = value
                total += value
    for i in range(HISTOGRAM):
        histogram[i] = np.sqrt(histogram[i] / total)
