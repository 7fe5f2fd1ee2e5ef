"""An immutable snapshot of all views, as the search needs them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from objrec_ros.arrays import Array, concatenate
from objrec_ros.features.vocabulary import vocabulary
from objrec_ros.model.keys import WINDOW_KEY
from objrec_ros.model.view import View, ViewKeys, ViewProbes
from objrec_ros.search.propose.index import Index
from objrec_ros.search.propose.window_matches import WindowIndex
from objrec_ros.search.view_cache import ViewCache

_CELLS_READ = 24  # of the vocabulary, for each keypoint
_VIEWS_KEPT = 512
_BATCH = 1000  # views whose keys are joined at a time: thousands of small arrays would leave holes in memory
_SLOT = np.dtype([("key", "i8"), ("object", "i8")])


class ViewDatabase:
    """A view is known by its key in the library. A search uses its slot: its place in the order of addition.

    Views are loaded when first needed. `load(key)` raises KeyError for one that is gone, and
    `load_probes(keys)`, which may be given as a quicker way to that part of many, leaves it out.
    """

    def __init__(
        self,
        load: Callable[[int], View],
        load_probes: Callable[[list[int]], Mapping[int, ViewProbes]] | None = None,
    ) -> None:
        self._load = load
        self._loaded: dict[int, View] = {}
        self.load_probes = load_probes or (lambda keys: {key: load(key).probes for key in keys})
        self.slots = np.empty(0, _SLOT)
        self.alive = np.empty(0, bool)
        self.index = Index.empty(vocabulary(), _CELLS_READ)
        self.numbers: dict[str, int] = {}  # of every object that there has been
        self.names: list[str] = []
        self._cells: dict[int, Array] = {}  # by key: where each view's keypoints are in the index
        self._window_keys: dict[int, Array] = {}  # by slot: those of the textureless views
        self._view_cache = [ViewCache()]  # shared by all snapshots

    @staticmethod
    def of(views: Sequence[View], names: Sequence[str]) -> ViewDatabase:
        """A database of just these views, whose keys are their places in the list."""
        return ViewDatabase(views.__getitem__).changed(zip(range(len(views)), names, (v.keys for v in views)))

    def __contains__(self, key: int) -> bool:
        return key in self._cells

    @cached_property
    def object_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.slots["object"][self.alive])))

    @cached_property
    def window_index(self) -> WindowIndex:
        keys = list(self._window_keys.values())
        slots = np.repeat(np.array(list(self._window_keys), np.int64), [len(each) for each in keys])
        portraits = np.arange(len(slots)) - np.searchsorted(slots, slots)
        return WindowIndex.of(
            concatenate([np.empty(0, WINDOW_KEY), *keys]), slots, portraits, self.slots["object"][slots]
        )

    def view(self, key: int) -> View:
        if (view := self._loaded.get(key)) is None:
            if len(self._loaded) >= _VIEWS_KEPT:
                self._loaded.clear()
            view = self._loaded[key] = self._load(key)
        return view

    def wanted(self, names: Collection[str] | None) -> Array:
        """Which slots hold a view of these objects; of any, for None."""
        if names is None:
            return self.alive
        return self.alive & np.isin(self.slots["object"], [self.numbers.get(name, -1) for name in names])

    def keys_of(self, name: str) -> list[int]:
        keys: list[int] = self.slots["key"][
            self.alive & (self.slots["object"] == self.numbers.get(name))
        ].tolist()
        return keys

    def slot_of(self, key: int) -> int:
        return int(np.flatnonzero(self.slots["key"] == key)[-1])

    def name_of(self, slot: int) -> str:
        return self.names[self.slots["object"][slot]]

    def view_cache(self) -> ViewCache:
        """The view cache for one search to use throughout."""
        if self._view_cache[0].full or len(self._view_cache[0]) > len(self._cells) + _VIEWS_KEPT:
            self._view_cache[0] = ViewCache()
        return self._view_cache[0]

    def changed(
        self, add: Iterable[tuple[int, str, ViewKeys]] = (), remove: Iterable[int] = ()
    ) -> ViewDatabase:
        """A snapshot with other views. Call it on the newest snapshot only."""
        new = copy.copy(self)
        for derived in ("object_count", "window_index"):
            vars(new).pop(derived, None)
        new.alive, new._cells, new._window_keys = (
            self.alive.copy(),
            self._cells.copy(),
            self._window_keys.copy(),
        )
        new.numbers, new.names, new._loaded = self.numbers.copy(), self.names.copy(), self._loaded.copy()
        for key in remove:
            slot = self.slot_of(key)
            new._loaded.pop(key, None)  # each example taught makes a new edition of its view
            new._window_keys.pop(slot, None)
            new.alive[slot], new.index = False, new.index.removed(new._cells.pop(key))
        views, batches = iter(add), []
        while batch := list(islice(views, _BATCH)):
            batches.append(new._enter(batch))
        new.index = new.index.added(batches, new.alive)
        return new

    def _enter(self, views: list[tuple[int, str, ViewKeys]]) -> tuple[Array, Array]:
        """Give these views their slots. Return their keypoints, and the slot of each."""
        slots, keypoints, first = [], [], len(self.slots)
        for slot, (key, name, keys) in enumerate(views, first):
            if name not in self.numbers:
                self.numbers[name] = len(self.names)
                self.names.append(name)
            slots.append((key, self.numbers[name]))
            keypoints.append(keys.keypoints)
            self._cells[key] = keys.keypoints["cell"].copy()
            if keys.textureless:
                self._window_keys[slot] = keys.windows.copy()  # not a slice of all its bytes
        self.slots = np.concatenate([self.slots, np.array(slots, _SLOT)])
        self.alive = np.concatenate([self.alive, np.ones(len(slots), bool)])
        return concatenate(keypoints), np.repeat(np.arange(first, len(self.slots)), list(map(len, keypoints)))
