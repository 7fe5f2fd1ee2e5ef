"""An inverted file from descriptors to the model features that are most like them.

The entries of each cell of the vocabulary lie together, with spare room behind them, so an
addition overwrites nothing that an older snapshot reads.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, i8
from objrec_ros.features.descriptors import LENGTH
from objrec_ros.features.distance import prefetch, squared_distance
from objrec_ros.features.vocabulary import Vocabulary
from objrec_ros.kernel import kernel

NEIGHBOURS = 8
_ENOUGH = 1000  # entries read per query, after which no further cell is opened
_LEAD = 192  # entries between the one that is read and the one that is fetched meanwhile

# A view's slot in the view database, and the `frame` of one of its keys.
ENTRY = np.dtype([("slot", "i4"), ("frame", "i2", 6)])
_SPAN = np.dtype([("query", "i8"), ("first", "i8"), ("end", "i8"), ("all_alive", "i8")])  # rows to read


class Index(NamedTuple):
    """An immutable snapshot. Cell c is rows `start[c]` to `start[c] + filled[c]`."""

    vocabulary: Vocabulary
    reach: int  # cells read per query, at most
    start: Array  # (cells,) int64, as are the next three
    filled: Array  # removed entries too, until the cell next moves
    living: Array  # without them: a search must not depend on what was once in the library
    room: Array
    descriptors: Array  # (M, LENGTH) int8
    entries: Array  # (M,) ENTRY

    @staticmethod
    def empty(vocabulary: Vocabulary, reach: int) -> Index:
        zeros = np.zeros(vocabulary.overlaps.size, np.int64)
        return Index(
            vocabulary, reach, zeros, zeros, zeros, zeros, np.empty((0, LENGTH), np.int8), np.empty(0, ENTRY)
        )

    def added(self, batches: Sequence[tuple[Array, Array]], alive: Array) -> Index:
        """A snapshot with more keys, each batch with their slots. Only the newest may be added to."""
        if not any(len(keys) for keys, _ in batches):
            return self
        more = np.sum([np.bincount(keys["cell"], minlength=len(self.filled)) for keys, _ in batches], axis=0)
        living, full = self.living + more, self.filled + more > self.room
        roomy = living + living // 4 + 2 * (living > 0)
        end = (self.start + self.room).max()
        stored, listed = self.descriptors, self.entries
        if end + roomy[full].sum() > len(listed):  # repack; ever more rarely, as room is a share of size
            full[:], end, size = True, 0, int(roomy.sum()) * 3 // 2
            stored, listed = np.empty((size, LENGTH), np.int8), np.empty(size, ENTRY)
        start, room = self.start.copy(), np.where(full, roomy, self.room)
        start[full] = end + np.cumsum(roomy[full]) - roomy[full]
        grown = Index(self.vocabulary, self.reach, start, self.filled.copy(), living, room, stored, listed)
        _move(self, grown, full, alive)
        for keys, slots in batches:
            _add(grown, keys, slots)
        return grown

    def removed(self, cells: Array) -> Index:
        """A snapshot without the entries in `cells`, whose slots are no longer alive."""
        return self._replace(living=self.living - np.bincount(cells, minlength=len(self.living)))

    def nearest(self, queries: Array, alive: Array, within: float) -> tuple[Array, Array]:
        """(N, NEIGHBOURS) rows and distances, nearest first; -1 and `within` where too few are that near."""
        rows = np.full((len(queries), NEIGHBOURS), -1, np.int64)
        squared = np.full(rows.shape, within**2, np.int32)
        spans = np.empty(len(queries) * self.reach, _SPAN)
        count = _list_spans(self, self.vocabulary.nearest_cells(queries, self.reach), spans)
        if count:
            _nearest(self, queries, alive, spans[:count], rows, squared)
        return rows, np.sqrt(squared, dtype=np.float32)


@kernel
def _list_spans(index: Index, cells: Array, spans: Array) -> int:
    count = 0
    for n in range(len(cells)):
        read = 0
        for cell in cells[n]:
            span, living = spans[count], index.living[cell]
            span.query, span.first, span.end = n, index.start[cell], index.start[cell] + index.filled[cell]
            span.all_alive = living == index.filled[cell]
            count += (living > 0) & (read < _ENOUGH)
            read += living
    return count


@kernel
def _nearest(index: Index, queries: Array, alive: Array, spans: Array, rows: Array, squared: Array) -> None:
    """Waiting for memory is most of the work, so a second cursor runs ahead and has it fetched."""
    later, ahead, lead = 0, spans[0].first, 0
    for span in spans:
        query, best, best_rows = queries[span.query], squared[span.query], rows[span.query]
        for row in range(span.first, span.end):
            while lead < _LEAD and later < len(spans) - 1:
                prefetch(index.descriptors, ahead)
                ahead, lead = ahead + 1, lead + 1
                if ahead == spans[later].end:
                    later, ahead = later + 1, spans[later + 1].first
            distance, lead = squared_distance(query, index.descriptors, row), lead - 1
            if distance < best[NEIGHBOURS - 1] and (span.all_alive or alive[index.entries[row].slot]):
                k = NEIGHBOURS - 1
                while k > 0 and best[k - 1] > distance:
                    best[k], best_rows[k] = best[k - 1], best_rows[k - 1]
                    k -= 1
                best[k], best_rows[k] = distance, row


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
def _move(old: Index, new: Index, moved: Array, alive: Array) -> None:
    for cell in range(len(moved)):
        if moved[cell]:
            new.filled[cell] = 0
            for row in range(old.start[cell], old.start[cell] + old.filled[cell]):
                entry = old.entries[row]
                if alive[entry.slot]:
                    _append(new, cell, i8(entry.slot), entry.frame[:], old.descriptors[row])


@kernel
def _add(index: Index, keys: Array, slots: Array) -> None:
    for i in range(len(keys)):
        _append(index, i8(keys[i].cell), slots[i], keys[i].frame[:], keys[i].descriptor[:])
