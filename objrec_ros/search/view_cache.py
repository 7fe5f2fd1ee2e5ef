"""The probed features of the views in use, end to end, so that one kernel call can align many views."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.model.view import FEATURE, HEADER, PATCH_SIDE, ViewProbes

_MAX_FEATURES = 3_000_000  # about 350 MB, and 7,000 views


class CachedViews(NamedTuple):
    """What kernels read. Rows are only ever added."""

    views: Array  # HEADER
    features: Array  # FEATURE
    patches: Array  # (P, PATCH_SIDE²) int8


class ViewCache:
    """Views are put on it when first needed. A full cache is not tidied but replaced."""

    def __init__(self) -> None:
        self.cached = CachedViews(
            np.empty(0, HEADER), np.empty(0, FEATURE), np.empty((0, PATCH_SIDE**2), np.int8)
        )
        self.outlines: list[Array] = []  # of each row: (N, 2) view coordinates
        self._used = [0, 0, 0]
        self._rows: dict[int, int] = {}
        self._lock = threading.Lock()

    @property
    def full(self) -> bool:
        return self._used[1] > _MAX_FEATURES

    def rows(self, keys: Sequence[int], load: Callable[[list[int]], Mapping[int, ViewProbes]]) -> Array:
        """Each view's row in `cached.views`; -1 for one that has left the library meanwhile."""
        if missing := sorted(set(keys).difference(self._rows)):
            self._put(load(missing))
        return np.array([self._rows.get(key, -1) for key in keys], np.int64)

    def _put(self, views: Mapping[int, ViewProbes]) -> None:
        if not views:
            return
        columns = list(zip(*((view.header, view.features, view.patches) for view in views.values())))
        with self._lock:
            row = self._used[0]
            cached = CachedViews(*map(_appended, self.cached, self._used, columns))
            ends = [used + np.cumsum([0, *map(len, parts)]) for used, parts in zip(self._used, columns)]
            headers = cached.views[row : row + len(views)]
            headers["starts"] += ends[1][:-1, None]
            headers["patches"] = ends[2][:-1]
            self.cached, self._used = cached, [int(each[-1]) for each in ends]
            self.outlines += [view.outline.copy() for view in views.values()]  # not slices of all its bytes
            self._rows |= zip(views, range(row, row + len(views)))


def _appended(array: Array, used: int, parts: Sequence[Array]) -> Array:
    """`array` with `parts` from row `used` on; a larger copy if they do not fit."""
    end = used + sum(map(len, parts))
    if end > len(array):
        array, parts, used = np.empty((4 * end, *array.shape[1:]), array.dtype), [array[:used], *parts], 0
    np.concatenate([part.view(np.uint8) for part in parts], out=array[used:end].view(np.uint8))
    return array
