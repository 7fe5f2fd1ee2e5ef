"""A fixed two-level vocabulary that cuts descriptor space into cells, so that the index is never trained."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from objrec_ros import fitted
from objrec_ros.arrays import Array
from objrec_ros.features.descriptors import LENGTH
from objrec_ros.kernel import kernel

BLOCK = 512  # distances held at a time
FAR = 2**31 - 1
_BRANCHES_OPENED = 4


class Vocabulary(NamedTuple):
    branches: Array  # (B, LENGTH) int8
    leaves: Array  # (B, L, LENGTH) int8; leaf l of branch b is cell b * L + l

    def cells_of(self, descriptors: Array) -> Array:
        """The (N,) uint16 cell of each descriptor."""
        cells = np.empty(len(descriptors), np.uint16)
        _assign(self, descriptors, np.empty((2, BLOCK), np.int32), cells)
        return cells


def vocabulary(kind: str) -> Vocabulary:
    """The vocabulary of "keypoints" or of "groupings"."""
    return Vocabulary(fitted.tables(kind)["branches"], fitted.tables(kind)["leaves"])


@kernel
def squared_distances(query: Array, rows: Array, out: Array) -> None:
    """Squared distances. The casts keep Numba from widening to 64 bits, which vectorises badly."""
    for n in range(len(rows)):
        total = np.int32(0)
        for i in range(LENGTH):
            difference = np.int16(query[i] - rows[n, i])
            total = np.int32(total + np.int32(difference) * np.int32(difference))
        out[n] = total


@kernel
def _number(distances: Array) -> None:
    """Put each one's place in its low bits, so that a plain minimum finds it."""
    for i in range(len(distances)):
        distances[i] = distances[i] * BLOCK + i


@kernel
def _pop_nearest(numbered: Array) -> int:
    least = np.int32(FAR)
    for i in range(len(numbered)):
        least = min(least, numbered[i])
    numbered[least % BLOCK] = FAR
    return np.int64(least % BLOCK)


@kernel
def open_branches(vocabulary: Vocabulary, query: Array, work: Array) -> None:
    """Put the nearest branches in work[0], and the numbered distances to their leaves in work[1]."""
    branches, leaves = vocabulary.leaves.shape[:2]
    to_branches = work[0, _BRANCHES_OPENED : _BRANCHES_OPENED + branches]
    squared_distances(query, vocabulary.branches, to_branches)
    _number(to_branches)
    for i in range(_BRANCHES_OPENED):
        work[0, i] = _pop_nearest(to_branches)
        squared_distances(query, vocabulary.leaves[work[0, i]], work[1, i * leaves :])
    _number(work[1, : _BRANCHES_OPENED * leaves])


@kernel
def next_cell(vocabulary: Vocabulary, work: Array) -> int:
    """After `open_branches`, each call gives the next nearest cell."""
    leaves = vocabulary.leaves.shape[1]
    leaf = _pop_nearest(work[1, : _BRANCHES_OPENED * leaves])
    return work[0, leaf // leaves] * leaves + leaf % leaves


@kernel
def _assign(vocabulary: Vocabulary, descriptors: Array, work: Array, cells: Array) -> None:
    for n in range(len(descriptors)):
        open_branches(vocabulary, descriptors[n], work)
        cells[n] = next_cell(vocabulary, work)
