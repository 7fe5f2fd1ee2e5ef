"""A fixed vocabulary that cuts descriptor space into cells, so that the index is never trained.

The centre of a cell is a branch plus a leaf, and all branches share their leaves. So a few hundred
distances rank tens of thousands of cells.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from objrec_ros import fitted
from objrec_ros.arrays import Array, i4, i8
from objrec_ros.features.distance import FAR, squared_distances
from objrec_ros.kernel import kernel

_MOST_WORDS = 256  # branches, or leaves: a rank is a squared distance with the word's number in its low byte
_BRANCHES_OPENED = 8


class Vocabulary(NamedTuple):
    """Leaf l of branch b is cell b * L + l."""

    branches: Array  # (B, LENGTH) int8
    leaves: Array  # (L, LENGTH) int8
    overlaps: Array  # (B, L) int32: what the two add to a rank together, beyond their own distances

    @staticmethod
    def of(branches: Array, leaves: Array) -> Vocabulary:
        overlaps = 2 * branches.astype(np.int32) @ leaves.T.astype(np.int32)
        return Vocabulary(branches, leaves, overlaps * np.int32(_MOST_WORDS))

    def nearest_cells(self, descriptors: Array, count: int) -> Array:
        """(N, count) uint16, nearest first."""
        cells = np.empty((len(descriptors), count), np.uint16)
        _nearest_cells(self, descriptors, np.empty((4, _MOST_WORDS), np.int32), cells)
        return cells


@cache
def vocabulary() -> Vocabulary:
    """The fitted vocabulary of keypoints."""
    return Vocabulary.of(fitted.tables("keypoints")["branches"], fitted.tables("keypoints")["leaves"])


@kernel
def _rank(query: Array, words: Array, ranks: Array) -> None:
    squared_distances(query, words, ranks)
    for i in range(len(words)):
        ranks[i] = ranks[i] * _MOST_WORDS + i


@kernel
def _least_above(floor: int, ranks: Array) -> int:
    least = i4(FAR)
    for i in range(len(ranks)):
        least = min(least, ranks[i] if ranks[i] > i4(floor) else i4(FAR))
    return i8(least)


@kernel
def _next_leaf(floor: int, branch: int, leaves: Array, overlaps: Array) -> int:
    """The least rank above `floor` among the cells of the branch that has the rank `branch`."""
    least, row, base = i4(FAR), overlaps[branch % _MOST_WORDS], i4(branch - branch % _MOST_WORDS)
    for i in range(len(row)):
        rank = i4(base + leaves[i] + row[i])
        least = min(least, rank if rank > i4(floor) else i4(FAR))
    return i8(least)


@kernel
def _nearest_cells(words: Vocabulary, descriptors: Array, work: Array, cells: Array) -> None:
    """Merge the nearest branches' leaves. |q - b - l|² is |q - b|² + |q - l|² + 2 b·l, less |q|²."""
    branches, leaves = work[0, : len(words.branches)], work[1]
    opened, heads = work[2, :_BRANCHES_OPENED], work[3, :_BRANCHES_OPENED]
    for n in range(len(descriptors)):
        _rank(descriptors[n], words.branches, branches)
        _rank(descriptors[n], words.leaves, leaves)
        for b in range(_BRANCHES_OPENED):
            opened[b] = _least_above(i8(opened[b - 1] if b else -1), branches)
            heads[b] = _next_leaf(i8(-1), i8(opened[b]), leaves, words.overlaps)
        for k in range(cells.shape[1]):
            best = 0
            for b in range(_BRANCHES_OPENED):
                best = b if heads[b] < heads[best] else best
            cells[n, k] = opened[best] % _MOST_WORDS * len(words.leaves) + heads[best] % _MOST_WORDS
            heads[best] = _next_leaf(i8(heads[best]), i8(opened[best]), leaves, words.overlaps)
