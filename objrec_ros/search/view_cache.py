"""The probed features of the views in use, end to end, so that one kernel call can align many views."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.model.view import PROBED_TYPES, ViewProbes

_MAX_BYTES = 350e6  # about 7,000 views
_RANGES = "layers", "edge_points", "portraits"  # the fields of a header that point into the other arrays


class ViewCache:
    """Views are put in when first needed, and rows are only ever added. A full cache is replaced."""

    def __init__(self) -> None:
        self.views = ViewProbes(*(np.empty(0, kind) for kind in PROBED_TYPES))
        self._used = [0] * len(PROBED_TYPES)
        self._rows: dict[int, int] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._used[0]

    @property
    def full(self) -> bool:
        return sum(used * kind.itemsize for used, kind in zip(self._used, PROBED_TYPES)) > _MAX_BYTES

    def rows(self, keys: Sequence[int], load: Callable[[list[int]], Mapping[int, ViewProbes]]) -> Array:
        """Each view's row in `views.headers`; -1 for one that has left the library meanwhile."""
        if missing := sorted(set(keys).difference(self._rows)):
            self._put(load(missing))
        return np.array([self._rows.get(key, -1) for key in keys], np.int64)

    def _put(self, views: Mapping[int, ViewProbes]) -> None:
        if not views:
            return
        columns = list(zip(*views.values()))
        with self._lock:
            row = len(self)
            grown = ViewProbes(*map(_appended, self.views, self._used, columns))
            starts = [used + np.cumsum([0, *map(len, parts)]) for used, parts in zip(self._used, columns)]
            for field, firsts in zip(_RANGES, starts[1:]):
                grown.headers[field][row : row + len(views)] += firsts[:-1, None]
            self.views, self._used = grown, [int(each[-1]) for each in starts]
            self._rows |= zip(views, range(row, row + len(views)))


def _appended(array: Array, used: int, parts: Sequence[Array]) -> Array:
    """`array` with `parts` from row `used` on; a larger copy if they do not fit."""
    end = used + sum(map(len, parts))
    if end > len(array):
        array, parts, used = np.empty(4 * end, array.dtype), [array[:used], *parts], 0
    np.concatenate([part.view(np.uint8) for part in parts], out=array[used:end].view(np.uint8))
    return array
