"""Link thin edges into contours."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, f4
from objrec_ros.kernel import kernel

_MAX_KINK = 28  # 256ths of a turn between neighbouring edge pixels


class Contours(NamedTuple):
    points: Array  # (N, 4) float32: x, y, the gradient's direction in radians, its strength
    starts: Array  # contour c is points[starts[c] : starts[c + 1]]


def link_contours(edgels: Array, min_length: int) -> Contours:
    """Contours of at least `min_length` pixels in what `find_edges` gave."""
    free = edgels["strength"].copy()
    room = np.count_nonzero(free)
    points, starts = np.empty((room, 4), np.float32), np.zeros(room // min_length + 1, np.int64)
    count = _link(edgels, free, min_length, points, starts)
    return Contours(points[: starts[count]], starts[: count + 1])


_COSINES, _SINES = (f4(f(np.arange(256) * math.tau / 256)) for f in (np.cos, np.sin))


@kernel
def _link(edgels: Array, free: Array, min_length: int, points: Array, starts: Array) -> int:
    count = 0
    for y in range(free.shape[0]):
        for x in range(free.shape[1]):
            if not free[y, x]:
                continue
            first = starts[count]
            middle = _follow(edgels, free, x, y, -1.0, points, first)
            for i in range((middle - first) // 2):  # reversed, so that the other half goes on from it
                for k in range(4):
                    points[first + i, k], points[middle - 1 - i, k] = (
                        points[middle - 1 - i, k],
                        points[first + i, k],
                    )
            end = _follow(edgels, free, x, y, 1.0, points, middle - 1)
            if end - first >= min_length:
                count += 1
                starts[count] = end
    return count


@kernel
def _follow(edgels: Array, free: Array, x: int, y: int, sense: float, points: Array, end: int) -> int:
    """Walk along an edge from (x, y), using up its pixels. Edges keep two pixels from the border."""
    while True:
        edgel = edgels[y, x]
        nx, ny, free[y, x] = _COSINES[edgel.direction], _SINES[edgel.direction], 0
        points[end, 0], points[end, 1] = x + nx * edgel.offset / 128, y + ny * edgel.offset / 128
        points[end, 2], points[end, 3] = edgel.direction * math.tau / 256, edgel.strength
        end += 1
        best, step = 0.0, (0, 0)
        for reach in (1, 2):  # a gap of one pixel is bridged
            for j in range(-reach, reach + 1):
                for i in range(-reach, reach + 1):
                    if free[y + j, x + i]:
                        ahead = sense * (j * nx - i * ny) / math.sqrt(i * i + j * j)
                        kink = abs(np.int8(2 * (edgels[y + j, x + i].direction - edgel.direction))) / 2
                        merit = (2 + ahead - kink / 64) / (abs(i) + abs(j))
                        if ahead > 0.45 * reach - 0.1 and kink <= _MAX_KINK and merit > best:
                            best, step = merit, (i, j)
            if best > 0:
                break
        if best == 0:
            return end
        x, y = x + step[0], y + step[1]
        if np.int8(edgels[y, x].direction - edgel.direction + 64) < 0:  # the contrast flips; the way does not
            sense = -sense
