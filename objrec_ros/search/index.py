"""An inverted file from descriptors to the model features that are most like them.

The entries of each cell of the vocabulary lie together, with spare room behind them, so an
addition overwrites nothing that an older snapshot reads.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, i8
from objrec_ros.features.descriptors import LENGTH
from objrec_ros.features.vocabulary import BLOCK, FAR, Vocabulary, next_cell, open_branches, squared_distances
from objrec_ros.kernel import kernel

NEIGHBOURS = 8
_MAX_CELLS = 16  # read per query
_ENOUGH = 320  # entries read per query, after which no further cell is opened

# A view's slot in the catalogue, and the `frame` of one of its keys.
ENTRY = np.dtype([("slot", "i4"), ("frame", "i2", 6)])


class Index(NamedTuple):
    """An immutable snapshot. Cell c is rows `start[c]` to `start[c] + filled[c]`."""

    vocabulary: Vocabulary
    start: Array  # (cells,) int64, as are the next three
    filled: Array  # removed entries too, until the cell next moves
    living: Array  # without them: a search must not depend on what was once in the library
    room: Array
    descriptors: Array  # (M, LENGTH) int8
    entries: Array  # (M,) ENTRY

    @staticmethod
    def empty(vocabulary: Vocabulary) -> Index:
        zeros = np.zeros(vocabulary.leaves.shape[0] * vocabulary.leaves.shape[1], np.int64)
        return Index(
            vocabulary, zeros, zeros, zeros, zeros, np.empty((0, LENGTH), np.int8), np.empty(0, ENTRY)
        )

    def added(self, keys: Array, slots: Array, alive: Array) -> Index:
        """A snapshot with more keys. Only the newest snapshot may be added to."""
        more = np.bincount(keys["cell"], minlength=len(self.filled))
        living, full = self.living + more, self.filled + more > self.room
        roomy = living + living // 4 + 4
        end = (self.start + self.room).max()
        stored, listed = self.descriptors, self.entries
        if end + roomy[full].sum() > len(listed):  # repack; ever more rarely, as room is a share of size
            full[:], end, size = True, 0, int(roomy.sum()) * 3 // 2
            stored, listed = np.empty((size, LENGTH), np.int8), np.empty(size, ENTRY)
        start, room = self.start.copy(), np.where(full, roomy, self.room)
        start[full] = end + np.cumsum(roomy[full]) - roomy[full]
        grown = Index(self.vocabulary, start, self.filled.copy(), living, room, stored, listed)
        _move_and_add(self, grown, full, alive, keys, slots)
        return grown

    def removed(self, cells: Array) -> Index:
        """A snapshot without the entries in `cells`, whose slots are no longer alive."""
        return self._replace(living=self.living - np.bincount(cells, minlength=len(self.living)))

    def nearest(self, queries: Array, alive: Array) -> tuple[Array, Array]:
        """(N, NEIGHBOURS) rows and squared distances, nearest first; row -1 where there are too few."""
        rows = np.full((len(queries), NEIGHBOURS), -1, np.int64)
        distances = np.full(rows.shape, FAR, np.int32)
        _nearest(self, queries, alive, np.empty((3, BLOCK), np.int32), rows, distances)
        return rows, distances


@kernel
def _nearest(index: Index, queries: Array, alive: Array, work: Array, rows: Array, distances: Array) -> None:
    for n in range(len(queries)):
        open_branches(index.vocabulary, queries[n], work)
        best, best_rows, read = distances[n], rows[n], 0
        for _ in range(_MAX_CELLS):
            cell = next_cell(index.vocabulary, work)
            end = index.start[cell] + index.filled[cell]
            for first in range(index.start[cell], end, BLOCK):
                block = work[2, : min(BLOCK, end - first)]
                squared_distances(queries[n], index.descriptors[first : first + len(block)], block)
                for i in range(len(block)):
                    if block[i] < best[NEIGHBOURS - 1] and alive[index.entries[first + i].slot]:
                        k = NEIGHBOURS - 1
                        while k > 0 and best[k - 1] > block[i]:
                            best[k], best_rows[k] = best[k - 1], best_rows[k - 1]
                            k -= 1
                        best[k], best_rows[k] = block[i], first + i
            read += index.living[cell]
            if read >= _ENOUGH:
                break


@kernel
def _append(index: Index, cell: int, slot: int, frame: Array, descriptor: Array) -> None:
    row = index.start[cell] + index.filled[cell]
    index.filled[cell] += 1
    index.entries[row].slot = slot
    for i in range(6):
        index.entries[row].frame[i] = frame[i]
    for i in range(LENGTH):
        index.descriptors[row, i] = descriptor[i]


@kernel
def _move_and_add(old: Index, new: Index, moved: Array, alive: Array, keys: Array, slots: Array) -> None:
    for cell in range(len(moved)):
        if moved[cell]:
            new.filled[cell] = 0
            for row in range(old.start[cell], old.start[cell] + old.filled[cell]):
                entry = old.entries[row]
                if alive[entry.slot]:
                    _append(new, cell, i8(entry.slot), entry.frame[:], old.descriptors[row])
    for i in range(len(keys)):
        _append(new, i8(keys[i].cell), slots[i], keys[i].frame[:], keys[i].descriptor[:])
