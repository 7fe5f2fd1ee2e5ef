"""Find patches and edges of a taught picture in another that has been warped onto it."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f4, i8
from objrec_ros.geometry.peaks import fit_peak
from objrec_ros.kernel import allocating_kernel, kernel

_HALF, _REACH = 3, 3  # cells: half a patch, and how far it is sought
MARGIN = _HALF + _REACH  # cells that must lie round each place
_STRIDE = 8  # of a row of scores: the shifts, rounded up so that a row fills a vector register
_NOISE = 1.5**2  # squared grey levels
_PULL = 0.005  # score lost per squared cell of shift: along a straight edge, the nearest place wins
_PRECISION = 12.0  # scales a peak's curvature to the inverse variance of its place
_FAINT_EDGE = 6.0  # grey levels across an edge that scores a half
_EDGE_PULL = 0.02  # as `_PULL`
_EDGE_ERROR = 0.5  # cells


@allocating_kernel
def seek_patches(taught: Array, weights: Array, warped: Array, places: Array) -> Array:
    """Return for each patch its best weighted correlation, its shift, and that shift's 2x2 whitening."""
    span, shifts = 2 * MARGIN + 1, (2 * _REACH + 1) * _STRIDE
    peaks = np.zeros((len(places), 7))
    # The window round a patch, once for each of the patch's columns, so that each tap's samples are adjacent.
    windows = np.zeros((2 * _HALF + 1, span * _STRIDE), f4)
    sums, squares, scores = np.zeros(shifts, f4), np.zeros(shifts, f4), np.zeros(shifts, f4)
    for n in range(len(places)):
        column, row = places[n, 0], places[n, 1]
        middle = warped[row, column]  # taken off, so that single precision suffices
        for y in range(span):
            line = warped[row - MARGIN + y, column - MARGIN :]
            for x in range(2 * _HALF + 1):
                for u in range(2 * _REACH + 1):
                    windows[x, y * _STRIDE + u] = line[x + u] - middle
        for i in range(shifts):
            sums[i] = squares[i] = scores[i] = 0
        count = total = energy = f4(0)
        for y in range(2 * _HALF + 1):
            for x in range(2 * _HALF + 1):
                if weights[row - _HALF + y, column - _HALF + x]:
                    tap = taught[row - _HALF + y, column - _HALF + x] - taught[row, column]
                    count, total, energy = count + f4(1), total + tap, energy + tap * tap
                    samples = windows[x, y * _STRIDE :]
                    for i in range(shifts):
                        sums[i] += samples[i]
                        squares[i] += samples[i] * samples[i]
                        scores[i] += samples[i] * tap
        floor = f4(_NOISE) * count
        energy += floor - total * total / count
        for i in range(shifts):
            spread = squares[i] - sums[i] * sums[i] / count + floor
            scores[i] = (scores[i] - sums[i] * total / count) / np.sqrt(energy * spread)
        _read_peak(scores, peaks[n])
    return peaks


@kernel
def _read_peak(scores: Array, peak: Array) -> None:
    best, u, v = -1.0, 0, 0
    for y in range(-_REACH, _REACH + 1):
        for x in range(-_REACH, _REACH + 1):
            score = scores[(y + _REACH) * _STRIDE + x + _REACH] - _PULL * (x * x + y * y)
            if score > best:
                best, u, v = score, x, y
    if max(abs(u), abs(v)) == _REACH:
        return
    at = (v + _REACH) * _STRIDE + u + _REACH
    rise, du, dv, (xx, xy, yy) = fit_peak(scores, at, i8(_STRIDE), 2 * _PULL)
    if not min(xx, yy) > 0:
        return
    peak[0], peak[1], peak[2] = min(best + rise, 0.99), u + du, v + dv
    # A sharp, high peak is a precise one: this is the Cholesky factor of its information.
    gain = math.sqrt(_PRECISION / (1.05 - peak[0]) / xx)
    peak[3], peak[4], peak[6] = gain * xx, gain * xy, gain * math.sqrt(xx * yy - xy * xy)


@allocating_kernel
def seek_edges(layers: Array, places: Array, normals: Array) -> Array:
    """Do what `seek_patches` does for edges of either sign, along their (N, 2) normals.

    `layers` is (C, H, W): an edge may show in any of them. NaN is no evidence.
    """
    peaks, steps = np.zeros((len(places), 7)), np.zeros(2 * _REACH + 1)
    for n in range(len(places)):
        nx, ny, best, at = normals[n, 0], normals[n, 1], 0.0, 0
        for k in range(-_REACH, _REACH + 1):
            x, y, square = places[n, 0] + k * nx, places[n, 1] + k * ny, 0.0
            for layer in range(len(layers)):
                step = _across(layers[layer], x + 0.7 * nx, y + 0.7 * ny, nx, ny)
                step -= _across(layers[layer], x - 0.7 * nx, y - 0.7 * ny, nx, ny)
                square += step * step if step == step else 0.0
            steps[k + _REACH] = math.sqrt(square)
        for k in range(1 - _REACH, _REACH):
            before, here, after = steps[k + _REACH - 1], steps[k + _REACH], steps[k + _REACH + 1]
            score = here / (here + _FAINT_EDGE) - _EDGE_PULL * k * k
            if here > before and here >= after and score > best:
                best, at = score, k
        if best > 0:
            before, here, after = steps[at + _REACH - 1], steps[at + _REACH], steps[at + _REACH + 1]
            shift = at + (after - before) / (2 * (2 * here - before - after))
            peaks[n, 0], peaks[n, 1], peaks[n, 2] = best, shift * nx, shift * ny
            peaks[n, 3], peaks[n, 4] = nx / _EDGE_ERROR, ny / _EDGE_ERROR
    return peaks


@kernel
def _across(layer: Array, x: float, y: float, nx: float, ny: float) -> float:
    """Return the mean of three blended samples, on a line through x, y at right angles to the normal."""
    total = 0.0
    for k in range(-1, 2):
        u, v = x - k * ny, y + k * nx
        column, row = int(u), int(v)
        upper = layer[row, column] + (u - column) * (layer[row, column + 1] - layer[row, column])
        lower = layer[row + 1, column] + (u - column) * (layer[row + 1, column + 1] - layer[row + 1, column])
        total += upper + (v - row) * (lower - upper)
    return total / 3
