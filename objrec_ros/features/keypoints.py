"""Keypoints: extrema of the difference of Gaussians (DoG), in place and scale."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, f4
from objrec_ros.features.scale_space import FIRST_BLUR, INTERVALS, OCTAVE_LEVELS, ScaleSpace
from objrec_ros.kernel import kernel
from objrec_ros.workers import Workers

MIN_CONTRAST = 1.0  # grey levels of DoG
MAX_ELONGATION = 12.0  # ratio of curvatures; beyond it a blob slides along an edge
_BAND_COST = 2.0  # each octave of size keeps this many times fewer blobs than the one before
_PIXELS_PER_BLOB = 16  # room for extrema: more than noise gives


def find_blobs(space: ScaleSpace, workers: Workers) -> Array:
    """(N, 4) float32: x, y and sigma in pixels, and contrast in grey levels."""

    def in_level(level: int) -> Array:
        below, lower, upper, above = (space.picture(level + i) for i in range(-1, 3))
        blobs = np.empty((lower.size // _PIXELS_PER_BLOB, 4), np.float32)
        rows, peaks = np.zeros((3, lower.shape[1]), np.float32), np.zeros(lower.shape[1], np.uint8)
        _, _, _, step, blur = space.levels[level].item()
        return blobs[: _find_extrema((below, lower, upper, above), step, blur, rows, peaks, blobs)]

    octaves = range(1, len(space.levels), OCTAVE_LEVELS)
    found = workers.map(in_level, [first + 1 + i for first in octaves for i in range(INTERVALS)])
    return np.concatenate([np.empty((0, 4), np.float32), *found])


def strongest(blobs: Array, count: int, tile: float) -> Array:
    """The `count` most useful blobs, favouring squares of `tile` pixels that have few."""
    if len(blobs) <= count:
        return blobs
    tiles = (blobs[:, 1] / tile).astype(np.int32) * 256 + (blobs[:, 0] / tile).astype(np.int32)
    strength = blobs[:, 3] / (np.bincount(tiles, blobs[:, 3]) ** 0.3)[tiles]
    # A far object has only small blobs and a near one needs large ones, so sizes do not compete by
    # contrast: each has its share.
    bands = np.log2(blobs[:, 2] / FIRST_BLUR).astype(np.int32)
    order = np.argsort(bands - strength / (1.001 * strength.max()))
    ranks = np.arange(len(order)) - np.searchsorted(bands[order], bands[order])
    return blobs[np.sort(order[np.argpartition((ranks + 1) * _BAND_COST ** bands[order], count)[:count]])]


@kernel
def _find_extrema(
    blurred: tuple[Array, ...], step: float, blur: float, rows: Array, peaks: Array, blobs: Array
) -> int:
    """Write the extrema of the middle of three DoG layers to `blobs`, and count them."""
    height, width = blurred[1].shape
    count = 0
    for y in range(height):
        newest, lower, upper = rows[y % 3], blurred[1][y], blurred[2][y]
        for x in range(width):
            newest[x] = upper[x] - lower[x]
        if y < 2:
            continue
        _mark_peaks(rows[(y - 2) % 3], rows[(y - 1) % 3], newest, peaks)
        for x in range(width - 2):
            if peaks[x] and count < len(blobs) and _refine(blurred, x + 1, y - 1, blobs[count]):
                blobs[count, 0] *= step
                blobs[count, 1] *= step
                blobs[count, 2] = blur * 2 ** ((blobs[count, 2] + 0.5) / INTERVALS)
                count += 1
    return count


@kernel
def _mark_peaks(up: Array, row: Array, down: Array, peaks: Array) -> None:
    """peaks[x]: row[x + 1] stands out from its eight neighbours. Branch-free, so that it vectorises."""
    floor = f4(MIN_CONTRAST)
    for x in range(len(row) - 2):
        around = (up[x], up[x + 1], up[x + 2], row[x], row[x + 2], down[x], down[x + 1], down[x + 2])
        value = row[x + 1]
        highest, lowest = value > floor, value < -floor
        for other in around:
            highest &= value > other
            lowest &= value < other
        peaks[x] = highest | lowest


@kernel
def _refine(blurred: tuple[Array, ...], x: int, y: int, blob: Array) -> bool:
    """Fit parabolas round a peak; write x, y, offset in levels and contrast if it is a true blob."""
    lower, upper = blurred[1], blurred[2]
    value = upper[y, x] - lower[y, x]
    # Only the same pixel of the two neighbouring layers must be weaker: more blobs repeat that way.
    finer, coarser = lower[y, x] - blurred[0][y, x], blurred[3][y, x] - upper[y, x]
    if (value - finer) * value <= 0 or (value - coarser) * value <= 0:
        return False
    left, right = upper[y, x - 1] - lower[y, x - 1], upper[y, x + 1] - lower[y, x + 1]
    up, down = upper[y - 1, x] - lower[y - 1, x], upper[y + 1, x] - lower[y + 1, x]
    xx, yy, xy = left + right - 2 * value, up + down - 2 * value, 0.0
    for j in (-1, 1):
        for i in (-1, 1):
            xy += i * j * (upper[y + j, x + i] - lower[y + j, x + i]) / 4
    determinant = xx * yy - xy * xy
    if determinant * (MAX_ELONGATION + 1) ** 2 <= MAX_ELONGATION * (xx + yy) ** 2:
        return False
    dx, dy = (right - left) / 2, (down - up) / 2
    blob[0] = x + min(max((xy * dy - yy * dx) / determinant, -1.0), 1.0)
    blob[1] = y + min(max((xy * dx - xx * dy) / determinant, -1.0), 1.0)
    blob[2] = (finer - coarser) / (2 * (finer + coarser - 2 * value))
    blob[3] = np.sqrt(abs(value) * np.sqrt(determinant))  # round blobs stay put better than long ones
    return True
