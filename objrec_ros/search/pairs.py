"""Pair the image's detected features with the views', and let the pairs vote in a geometric hash table."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros import fitted
from objrec_ros.arrays import Array
from objrec_ros.features.descriptors import Features
from objrec_ros.kernel import kernel
from objrec_ros.model.keys import FIXED_POINT
from objrec_ros.search.index import NEIGHBOURS, Index
from objrec_ros.search.records import KINDS, PAIR, Record

_FARTHEST = 130.0  # descriptor distance that stands for "no further neighbour"
_LOWEST_RATING = -1.0
_SMALLEST, _LARGEST = 11.0, 2000.0  # pixels per unit
_TURN_BINS, _SCALE_BIN, _PLACE_BIN = 8, math.log(1.8), 0.9  # the last in units
_TABLE_BITS = 18


def find_pairs(features: Features, kind: int, index: Index, alive: Array, first_feature: int) -> Array:
    """PAIR records of each feature with its nearest neighbours. No ratio test: all that look alike stay."""
    rows, squared = index.nearest(features.descriptors, alive)
    fit = fitted.numbers("densities")[KINDS[kind]]
    distances = np.minimum(np.sqrt(squared, dtype=np.float32), _FARTHEST)
    # The last neighbour's distance tells how crowded the background is here.
    ratings = fit["distance"] * distances + (fit["background"] * distances[:, -1:] + fit["constant"])
    pairs = np.empty(rows.size, PAIR)
    return pairs[: _make_pairs(features.frames, rows, ratings, index.entries, kind, first_feature, pairs)]


def believe(pairs: Array) -> Array:
    """The pairs sorted by view and falling belief."""
    cells = np.empty((len(pairs), 16), np.int32)
    _vote(pairs, cells, np.zeros(1 << _TABLE_BITS, np.float32))
    return pairs.take(np.argsort(pairs["slot"] * 1e6 - pairs["belief"], kind="stable"))


@kernel
def _make_pairs(
    frames: Array, rows: Array, ratings: Array, entries: Array, kind: int, first_feature: int, pairs: Array
) -> int:
    count = 0
    for n in range(len(frames)):
        first = count
        for k in range(NEIGHBOURS):
            if rows[n, k] < 0 or ratings[n, k] < _LOWEST_RATING:
                break
            pair, entry = pairs[count], entries[rows[n, k]]
            pair.slot, pair.kind, pair.feature, pair.rating = (
                entry.slot,
                kind,
                first_feature + n,
                ratings[n, k],
            )
            for i in range(4):
                pair.seen[i] = frames[n, i]
            for i in range(6):
                pair.taught[i] = entry.frame[i] / FIXED_POINT
            new = _SMALLEST < _imply_placement(pair) < _LARGEST
            for earlier in pairs[first:count]:  # one place, described at two tilts, votes once
                new &= earlier.slot != pair.slot or not same_taught_place(earlier, pair)
            count += new
    return count


@kernel
def same_taught_place(a: Record, b: Record) -> bool:
    gap = (a.taught[0] - b.taught[0]) ** 2 + (a.taught[1] - b.taught[1]) ** 2
    return gap < a.taught[2] ** 2 + a.taught[4] ** 2


@kernel
def _imply_placement(pair: Record) -> float:
    """Set the affine map that takes the taught feature onto the seen one; return its scale."""
    x, y, a, b, c, d = pair.taught
    u, v, determinant, m = pair.seen[2], pair.seen[3], a * d - b * c, pair.placement
    m[0], m[1] = (u * d + v * c) / determinant, -(u * b + v * a) / determinant
    m[3], m[4] = (v * d - u * c) / determinant, (u * a - v * b) / determinant
    m[2], m[5] = pair.seen[0] - m[0] * x - m[1] * y, pair.seen[1] - m[3] * x - m[4] * y
    return np.sqrt((u * u + v * v) / determinant)


@kernel
def _vote(pairs: Array, cells: Array, table: Array) -> None:
    """Each pair votes in the two nearest bins of turn, scale, x and y. Cells that collide share a sum."""
    for n in range(len(pairs)):
        pair, m = pairs[n], pairs[n].placement
        turn = int(math.atan2(m[3] - m[1], m[0] + m[4]) / math.tau * _TURN_BINS + _TURN_BINS)
        scale = int(math.log(m[0] * m[4] - m[1] * m[3]) / (2 * _SCALE_BIN))
        for i in range(2):
            per_pixel = math.exp(-(scale + i) * _SCALE_BIN) / _PLACE_BIN
            x, y = math.floor(m[2] * per_pixel), math.floor(m[5] * per_pixel)
            for j in range(8):
                key = pair.slot * 64 + scale + i
                key = (
                    ((key * 8 + (turn + (j & 1)) % _TURN_BINS) * 1024 + x + (j >> 1 & 1)) * 1024
                    + y
                    + (j >> 2)
                )
                cells[n, 8 * i + j] = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(
                    64 - _TABLE_BITS
                )
                table[cells[n, 8 * i + j]] += pair.rating - _LOWEST_RATING
    for n in range(len(pairs)):
        best = np.float32(0)
        for cell in cells[n]:
            best = max(best, table[cell])
        pairs[n].belief = best + pairs[n].rating
