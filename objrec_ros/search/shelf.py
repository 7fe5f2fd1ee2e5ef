"""The probed features of the views in use, end to end, so that one kernel call can align many views."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.model.view import FEATURE, PATCH_SIDE, View
from objrec_ros.search.records import SHELVED

_MAX_FEATURES = 4_000_000  # about 400 MB, and 10,000 views


class Stock(NamedTuple):
    """What kernels read. Rows are only ever added."""

    views: Array  # SHELVED
    features: Array  # FEATURE
    patches: Array  # (P, PATCH_SIDE²) int8


class Shelf:
    """Views are put on it when first needed. A full shelf is not tidied but replaced."""

    def __init__(self) -> None:
        self.stock = Stock(np.empty(0, SHELVED), np.empty(0, FEATURE), np.empty((0, PATCH_SIDE**2), np.int8))
        self.outlines: list[Array] = []  # of each row: (N, 2) view coordinates
        self._used = [0, 0, 0]
        self._rows: dict[int, int] = {}
        self._lock = threading.Lock()

    @property
    def full(self) -> bool:
        return self._used[1] > _MAX_FEATURES

    def rows(self, keys: Iterable[int], load: Callable[[int], View]) -> Array:
        """Each view's row in `stock.views`; -1 for one that has left the library meanwhile."""
        known = self._rows
        return np.array([known[key] if key in known else self._fetch(key, load) for key in keys], np.int64)

    def put(self, key: int, view: View) -> int:
        with self._lock:
            row, features, patches = self._used
            header = np.array(
                [
                    (
                        view.starts + features,
                        patches,
                        view.resolutions,
                        view.reach,
                        view.features["seen"].max(),
                        view.ring,
                        view.keys.plain,
                        view.coloured,
                    )
                ],
                SHELVED,
            )
            additions = header, view.features, view.patches
            self.stock = Stock(*map(_appended, self.stock, self._used, additions))
            self._used = [used + len(rows) for used, rows in zip(self._used, additions)]
            self.outlines.append(view.members[0].view_outline)
            self._rows[key] = row
            return row

    def _fetch(self, key: int, load: Callable[[int], View]) -> int:
        try:
            return self.put(key, load(key))
        except KeyError:
            return -1


def _appended(array: Array, used: int, rows: Array) -> Array:
    """`array` with `rows` from row `used` on; a larger copy if they do not fit."""
    if used + len(rows) > len(array):
        array, old = np.empty((4 * (used + len(rows)), *array.shape[1:]), array.dtype), array
        array[:used].view(np.uint8)[:] = old[:used].view(np.uint8)
    array[used : used + len(rows)].view(np.uint8)[:] = rows.view(np.uint8)  # field by field is far slower
    return array
