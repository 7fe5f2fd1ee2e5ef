"""Pair a solid's surface with the image afresh, under a pose.

The search aligns a view by a homography, so it misses just those points whose parallax tells how a solid
is turned. Here the image is warped onto the example through its relief, where only a small shift is left.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats, Ints, f4, i8
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.grid import Grid
from objrec_ros.geometry.homography import affine, resizing
from objrec_ros.geometry.peaks import fit_peak
from objrec_ros.geometry.transforms import apply, rigid
from objrec_ros.kernel import allocating_kernel, kernel
from objrec_ros.model.keyframe import Relief, Surface
from objrec_ros.pose.refiner import Evidence, refine

_HALF, _REACH = 3, 3  # cells: half a patch, and how far it is sought
_MARGIN = _HALF + _REACH
_STRIDE = 16  # of a window's rows, which lie end to end so that the inner loop is long
_COARSEST = 44  # cells across an example
_PATCHES = 160
_NOISE = 1.5**2  # squared grey levels
_PULL = 0.005  # correlation lost per squared cell of shift: along a straight edge, the nearest place wins
_PRECISION = 12.0  # scales a peak's curvature to the inverse variance of its place
_ALIKE = 0.6  # the correlation of a patch that counts as found


@dataclass(frozen=True, eq=False)
class Look:
    """The patches that were found, in the terms of the refiner's `Evidence`."""

    points: Floats
    doubt: Floats
    seen: Floats
    whitening: Floats
    likeness: float  # the mean correlation above that which counts, over all patches


@dataclass(frozen=True, eq=False)
class _Level:
    """An example's picture at one resolution, with a margin."""

    from_grid: Floats  # (3, 3) from a column and a row to a ray
    grey: Floats  # (H, W)
    weights: Floats  # (H, W): 1 on the object and on the cells that complete its outline
    cells: Floats  # (H, W, 3) column, row and inverse depth
    places: Ints  # (N, 2) the patches' middles


def look_again(surface: Surface, pose: Floats, image: Bytes, camera: Camera, fineness: float) -> Look:
    """Seek patches of the surface round where `pose` puts them, at a `fineness` from 0 to 1."""
    anchor, relief = surface.anchor, surface.relief
    assert relief is not None
    motion = pose @ anchor.to_object
    # The finest is the example's resolution or the image's, whichever is lower; in steps, for the cache.
    zoom = camera.k[0, 0] / relief.from_rays[0, 0] * anchor.middle[2] / abs(apply(motion, anchor.middle)[2])
    finest = max(relief.grey.shape) * 2 ** min(round(2 * math.log2(zoom)) / 2, 0)
    side = round(max(finest, _COARSEST) ** fineness * _COARSEST ** (1 - fineness))
    level = _level(relief, side)
    to_rays = np.column_stack([motion[:3, :3] @ level.from_grid, motion[:3, 3] / anchor.middle[2]])
    places = level.cells[level.places[:, 1], level.places[:, 0]].astype(float)
    ahead = places @ to_rays[:, [0, 1, 3]].T + to_rays[:, 2]
    rays, typical = ahead[:, :2] / ahead[:, 2:], ahead.mean(0)
    per_cell = (to_rays[:2, :2] - np.outer(typical[:2] / typical[2], to_rays[2, :2])) / typical[2]

    grid = Grid.round(rays, 1 / float(np.linalg.norm(per_cell, 2)), 2 * _MARGIN, at_most=3 * side)
    scene = grid.grey(image, camera).astype(np.float32)
    sources = cv2.perspectiveTransform(level.cells, grid.from_rays @ to_rays[:, [0, 1, 3, 2]])
    warped = cv2.remap(scene, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    peaks = _seek(level.grey, level.weights, warped, level.places)

    found = (peaks[:, 0] > _ALIKE) & (ahead[:, 2] > 0)
    peaks = peaks[found]
    points, doubt = surface.along(np.c_[level.places[found], np.ones(len(peaks))] @ level.from_grid.T)
    ahead = apply(pose, points)
    seen = ahead[:, :2] / ahead[:, 2:] + peaks[:, 1:3] @ per_cell.T
    whitening = peaks[:, 3:].reshape(-1, 2, 2) @ np.linalg.inv(per_cell)
    return Look(points, doubt, seen, whitening, float((peaks[:, 0] - _ALIKE).sum()) / len(found))


def exercise() -> None:
    """Run the kernels of this module and of the refiner, for `warm_up`."""
    blank, nothing = np.zeros((1, 1), np.float32), np.zeros((0, 3))
    _seek(blank, blank, blank, np.zeros((0, 2), int))
    paired = nothing, nothing, np.zeros((0, 2)), np.zeros((0, 2, 2))
    refine(Evidence(*paired, nothing, np.zeros(0), np.ones(3), 1.0), rigid(np.eye(3), np.ones(3)))


@lru_cache(maxsize=128)
def _level(relief: Relief, side: int) -> _Level:
    shape = relief.grey.shape
    rows, columns = (max(round(length * side / max(shape)), 1) for length in shape)

    def shrunk(image: Array, border: int = cv2.BORDER_REPLICATE) -> Floats:
        small = cv2.resize(image.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
        return cv2.copyMakeBorder(small, *[_MARGIN] * 4, border)

    grey, cover = shrunk(relief.grey), shrunk(relief.mask, cv2.BORDER_CONSTANT)
    inside = np.uint8(cover > cover.max() / 2)
    to_grid = affine(1.0, _MARGIN, _MARGIN) @ resizing(shape, (rows, columns)) @ relief.from_rays
    cells = cv2.merge([*np.indices(grey.shape, np.float32)[::-1], 1 / shrunk(relief.depth)])

    # In each tile, the cell with the most contrast round it.
    contrast = cv2.blur(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3))), (3, 3))
    y, x = np.nonzero(inside)
    tile = max(math.sqrt(len(x) / _PATCHES), 2)
    order = np.argsort(-contrast[y, x], kind="stable")
    chosen = order[np.unique((y // tile * grey.shape[1] + x // tile)[order], return_index=True)[1]]
    weights = cv2.dilate(inside, np.ones((3, 3))).astype(np.float32)
    return _Level(np.linalg.inv(to_grid), grey, weights, cells, np.column_stack([x[chosen], y[chosen]]))


@allocating_kernel
def _seek(taught: Array, weights: Array, warped: Array, places: Array) -> Array:
    """Return for each patch its best weighted correlation, its shift, and that shift's 2x2 whitening."""
    span, shifts = 2 * _MARGIN + 1, (2 * _REACH + 1) * _STRIDE
    peaks = np.zeros((len(places), 7))
    window = np.zeros((span + 1) * _STRIDE, f4)
    sums, squares, scores = np.zeros(shifts, f4), np.zeros(shifts, f4), np.zeros(shifts, f4)
    for n in range(len(places)):
        column, row = places[n, 0], places[n, 1]
        for y in range(span):  # less the middle, so that single precision suffices
            for x in range(span):
                window[y * _STRIDE + x] = (
                    warped[row - _MARGIN + y, column - _MARGIN + x] - warped[row, column]
                )
        for i in range(shifts):
            sums[i] = squares[i] = scores[i] = 0
        count = total = energy = f4(0)
        for y in range(2 * _HALF + 1):
            for x in range(2 * _HALF + 1):
                if weights[row - _HALF + y, column - _HALF + x]:
                    tap = taught[row - _HALF + y, column - _HALF + x] - taught[row, column]
                    count, total, energy = count + f4(1), total + tap, energy + tap * tap
                    samples = window[y * _STRIDE + x :]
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
