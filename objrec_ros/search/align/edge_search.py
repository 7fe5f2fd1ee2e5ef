"""Find where a view's edges fit best near a rough seed, by trying a grid of shifts, sizes and rotations.

Pulling each point to its nearest edge gets stuck on whatever hides the object. Here every edge along each
point's normal is noted once, and each trial then costs one look-up for each point.
"""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f4, f8, i4, u8
from objrec_ros.features.pyramid import Pyramid, level_for
from objrec_ros.kernel import kernel
from objrec_ros.search.align.edge_points import MAX_REACH, edge_at, read_profile
from objrec_ros.search.align.filter import Filter, predict, size_of
from objrec_ros.search.records import Record

_RESOLUTION = 23.0  # steps along a normal to a unit
_POINTS = 56  # that are tried, at most
_BINS, _BINS_PER_STEP = 128, 3  # of offsets along a normal
_TOLERANCE = 1.2  # steps at which an edge no longer counts
_PITCH = 1.25  # steps between trials, for a point that is one unit from the origin
_SHIFTS = f4(_PITCH * _BINS_PER_STEP * (np.indices((7, 7)).reshape(2, -1) - 3))  # bins across and down
_CHANGES = _PITCH / _RESOLUTION * np.arange(-2.0, 3.0)  # of size, and of rotation in radians
_PRICE = 0.004  # the share of the points that each trial pays for each squared pitch from the seed

# Room for one search. `moves` is each point's offset in bins for a unit change of size and of rotation.
EDGE_SEARCH = np.dtype(
    [
        ("evidence", "f4", (_POINTS, _BINS)),
        ("shifted", "i4", (_POINTS, _SHIFTS.shape[1])),  # the bin that each shift puts each point in
        ("moves", "f4", (_POINTS, 2)),
        ("sums", "f4", _SHIFTS.shape[1]),
    ]
)


@kernel
def search_edges(f: Filter, points: Array, pyramid: Pyramid, profile: Record, work: Record) -> None:
    """Move the filter's estimate to the best trial."""
    size, count = size_of(f), min(len(points), _POINTS)
    profile.step = max(size / _RESOLUTION, 0.7)
    profile.level = level_for(pyramid.levels, profile.step)
    for n in range(count):
        _note_edges(f, points[n * len(points) // count], pyramid, profile, work, n)
    best, choice = 0.0, (0.0, 0.0, 0)
    for growth in _CHANGES:
        for rotation in _CHANGES:
            _try_shifts(work, count, growth, rotation)
            far = (growth**2 + rotation**2) * (_RESOLUTION / _PITCH) ** 2
            for i in range(_SHIFTS.shape[1]):
                pitches = far + (_SHIFTS[0, i] ** 2 + _SHIFTS[1, i] ** 2) / (_PITCH * _BINS_PER_STEP) ** 2
                merit = work.sums[i] - _PRICE * count * pitches
                if merit > best:
                    best, choice = merit, (growth, rotation, i)
    if best > 0:
        _move(
            f,
            choice[0],
            choice[1],
            (_SHIFTS[0, choice[2]], _SHIFTS[1, choice[2]]),
            profile.step / _BINS_PER_STEP,
        )


@kernel
def _note_edges(f: Filter, point: Record, pyramid: Pyramid, profile: Record, work: Record, n: int) -> None:
    evidence = work.evidence[n]
    evidence[:] = 0
    x, y, nx, ny, inside = read_profile(f, point, pyramid, MAX_REACH, profile)
    for k in range(2, 2 * MAX_REACH + 3 if inside else 0):
        offset, clarity = edge_at(point, profile, k, MAX_REACH)
        middle, width = _BINS / 2 + offset * _BINS_PER_STEP, _TOLERANCE * _BINS_PER_STEP
        for i in range(int(middle - width) + 1, int(middle + width) + 1 if clarity > 0 else 0):
            evidence[i] = max(evidence[i], point.presence * clarity * (1 - ((i - middle) / width) ** 2))
    centre, bins = predict(f, 0.0, 0.0), _BINS_PER_STEP / profile.step
    u, v = ((x - centre[0]) * bins, (y - centre[1]) * bins) if inside else (0.0, 0.0)
    work.moves[n, 0], work.moves[n, 1] = (
        nx * u + ny * v if inside else 0.0,
        ny * u - nx * v if inside else 0.0,
    )
    for i in range(_SHIFTS.shape[1]):
        work.shifted[n, i] = i4(
            _BINS / 2 + 0.5 + (nx * _SHIFTS[0, i] + ny * _SHIFTS[1, i] if inside else 0.0)
        )


@kernel
def _try_shifts(work: Record, count: int, growth: float, rotation: float) -> None:
    sums = work.sums
    sums[:] = 0
    for n in range(count):
        moved = math.floor(growth * work.moves[n, 0] + rotation * work.moves[n, 1] + 0.5)
        if abs(moved) < _BINS // 4:  # shifts stay within another quarter
            evidence, shifted = work.evidence[n], work.shifted[n]
            for i in range(_SHIFTS.shape[1]):
                sums[i] += evidence[u8(shifted[i] + moved)]


@kernel
def _move(f: Filter, growth: float, rotation: float, shift: tuple[float, float], pixels: float) -> None:
    """Scale and rotate the estimate about the view's origin in the image, then shift it."""
    (x, y, _), t, cos, sin = predict(f, 0.0, 0.0), f.terms, 1 + growth, rotation
    for column in range(2):
        a, b = t[column] - t[2] * t[6 + column], t[3 + column] - t[5] * t[6 + column]
        t[column], t[3 + column] = cos * a - sin * b, sin * a + cos * b
    t[2] = t[5] = 0.0
    f.origin[0], f.origin[1] = x + f8(shift[0]) * pixels, y + f8(shift[1]) * pixels
