"""Pair the image's keypoints with the views', and let the pairs vote in a geometric hash table."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros import fitted
from objrec_ros.arrays import Array, f4, u8
from objrec_ros.features.descriptors import Features
from objrec_ros.kernel import kernel
from objrec_ros.model.keys import FIXED_POINT
from objrec_ros.search.propose.index import NEIGHBOURS, Index
from objrec_ros.search.records import PAIR, Record

_LOWEST_RATING = 0.0
_TRUST = 0.22  # of a rating's odds, in a vote: or many poor pairs would outvote a few good ones
_SMALLEST, _LARGEST = 11.0, 2000.0  # pixels per unit
_ROTATION_BINS, _SCALE_BIN, _PLACE_BIN = 8, math.log(1.8), 0.9  # the last in units
_SCALE_BINS = 16
_PLACES_PER_PIXEL = np.exp(-np.arange(_SCALE_BINS) * _SCALE_BIN) / _PLACE_BIN
_TABLE_BITS = 18


def find_pairs(features: Features, index: Index, alive: Array) -> Array:
    """PAIR records of each feature with its nearest neighbours. No ratio test: all that look alike stay."""
    fit = fitted.numbers("densities")["keypoints"]
    rows, distances = index.nearest(features.descriptors, alive, fit["farthest"])
    # The last neighbour tells how crowded the background is there.
    ratings = fit["distance"] * distances + (fit["background"] * distances[:, -1:] + fit["constant"])
    pairs = np.empty(rows.size, PAIR)
    return pairs[: _make_pairs(features, rows, ratings, index.entries, pairs)]


def believe(pairs: Array, image_area: int) -> Array:
    """The pairs, each with its belief, sorted by view and falling belief."""
    # Views vote by their rank among those present: which cells collide must not depend on slots
    # that have been forgotten.
    ranks = np.cumsum(np.bincount(pairs["slot"], minlength=1) > 0)
    totals, cells = np.zeros((ranks[-1] + 1, _SCALE_BINS), np.float32), np.empty((len(pairs), 16), np.int32)
    _vote(pairs, ranks, float(image_area), totals, cells, np.zeros(1 << _TABLE_BITS, np.float32))
    return pairs.take(np.argsort(pairs["slot"] * 1e6 - pairs["belief"], kind="stable"))


@kernel
def _make_pairs(features: Features, rows: Array, ratings: Array, entries: Array, pairs: Array) -> int:
    frames, count = features.frames, 0
    for n in range(len(frames)):
        first = count
        for k in range(NEIGHBOURS):
            if rows[n, k] < 0 or ratings[n, k] < _LOWEST_RATING:
                break
            pair, entry = pairs[count], entries[rows[n, k]]
            pair.slot, pair.rating = entry.slot, ratings[n, k]
            for i in range(4):
                pair.seen[i] = frames[n, i]
            for i in range(6):
                pair.taught[i] = entry.frame[i] / FIXED_POINT
            new = _SMALLEST < _imply_homography(pair) < _LARGEST
            for earlier in pairs[first:count]:  # one place, described at two tilts, votes once
                new &= earlier.slot != pair.slot or not same_taught_place(earlier, pair)
            count += new
    return count


@kernel
def same_taught_place(a: Record, b: Record) -> bool:
    """Whether two pairs' keypoints of the view lie within the size of the first."""
    gap = (a.taught[0] - b.taught[0]) ** 2 + (a.taught[1] - b.taught[1]) ** 2
    return gap < a.taught[2] ** 2 + a.taught[4] ** 2


@kernel
def _imply_homography(pair: Record) -> float:
    """Set the affine map that takes the taught feature onto the seen one; return its scale."""
    x, y, a, b, c, d = pair.taught
    u, v, determinant, m = pair.seen[2], pair.seen[3], a * d - b * c, pair.homography
    m[0], m[1] = (u * d + v * c) / determinant, -(u * b + v * a) / determinant
    m[3], m[4] = (v * d - u * c) / determinant, (u * a - v * b) / determinant
    m[2], m[5] = pair.seen[0] - m[0] * x - m[1] * y, pair.seen[1] - m[3] * x - m[4] * y
    return np.sqrt((u * u + v * v) / determinant)


@kernel
def _scale_bin(pair: Record) -> int:
    m = pair.homography
    return int(math.log(m[0] * m[4] - m[1] * m[3]) / (2 * _SCALE_BIN))


@kernel
def _vote(pairs: Array, ranks: Array, image_area: float, totals: Array, cells: Array, table: Array) -> None:
    """Each pair votes in the two nearest bins of rotation, scale, x and y. Cells that collide share a sum.

    A vote is worth less where chance fills the cells: for large homographies, and for a view that is
    like everything.
    """
    for pair in pairs:
        totals[ranks[pair.slot], _scale_bin(pair)] += 1
    for n in range(len(pairs)):
        pair, m, scale = pairs[n], pairs[n].homography, _scale_bin(pairs[n])
        rotation = int(math.atan2(m[3] - m[1], m[0] + m[4]) / math.tau * _ROTATION_BINS + _ROTATION_BINS)
        area = min(4 * _PLACE_BIN**2 * (m[0] * m[4] - m[1] * m[3]) / image_area + 0.05, 1.0)
        by_chance = (totals[ranks[pair.slot], scale] + 3) * area * 4 / _ROTATION_BINS
        vote = f4(math.log(1 + _TRUST * math.exp(pair.rating) / by_chance))
        for i in range(2):
            per_pixel = _PLACES_PER_PIXEL[scale + i]
            x, y = math.floor(m[2] * per_pixel), math.floor(m[5] * per_pixel)
            for j in range(8):
                key = (ranks[pair.slot] * _SCALE_BINS + scale + i) * _ROTATION_BINS + (
                    rotation + (j & 1)
                ) % _ROTATION_BINS
                key = (key * 1024 + x + (j >> 1 & 1)) * 1024 + y + (j >> 2)
                cell = u8(key) * u8(0x9E3779B97F4A7C15) >> u8(64 - _TABLE_BITS)
                cells[n, 8 * i + j] = cell
                table[cell] += vote
        pair.belief = vote
    for n in range(len(pairs)):
        best = f4(0)
        for cell in cells[n]:
            best = max(best, table[cell])
        pairs[n].belief = 0.5 * pairs[n].belief + best
