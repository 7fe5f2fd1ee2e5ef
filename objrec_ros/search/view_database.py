"""An immutable snapshot of all views, as the search needs them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from itertools import islice

import numpy as np

from objrec_ros.arrays import Array, concatenate
from objrec_ros.features.vocabulary import vocabulary
from objrec_ros.model.template import TEMPLATE
from objrec_ros.model.view import View, ViewKeys, ViewProbes
from objrec_ros.search.propose.index import Index
from objrec_ros.search.view_cache import ViewCache

_CELLS_READ = {"keypoints": 24, "groupings": 8}  # per query; the vocabulary of groupings is coarser
_VIEWS_KEPT = 512  # whole views held in memory; also the rows of removed ones that the view cache may hold
_BATCH = 1000  # views whose keys are joined at a time: thousands of small arrays would leave holes in memory
_SLOT = np.dtype([("key", "i8"), ("object", "i8"), ("textureless", "?")])


class ViewDatabase:
    """Views are known outside by a key, and here by a slot: their place in the order of addition.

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
        self.indexes = tuple(Index.empty(vocabulary(kind), reach) for kind, reach in _CELLS_READ.items())
        self.templates = np.empty(0, TEMPLATE)  # of the textureless slots, in order
        self.numbers: dict[str, int] = {}  # of every object that there has been
        self.names: list[str] = []
        self.object_count = self.textureless_count = 0  # objects, and textureless views
        self._cells: dict[int, tuple[Array, ...]] = {}  # of each view's keys in each index
        self._view_cache = [ViewCache()]  # shared by all snapshots

    def __contains__(self, key: int) -> bool:
        return key in self._cells

    def view(self, key: int) -> View:
        if (view := self._loaded.get(key)) is None:
            if len(self._loaded) >= _VIEWS_KEPT:
                self._loaded.clear()
            view = self._loaded[key] = self._load(key)
        return view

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
        if self._view_cache[0].full or len(self._view_cache[0].outlines) > len(self._cells) + _VIEWS_KEPT:
            self._view_cache[0] = ViewCache()
        return self._view_cache[0]

    def changed(
        self, add: Iterable[tuple[int, str, ViewKeys]] = (), remove: Iterable[int] = ()
    ) -> ViewDatabase:
        """A snapshot with other views. Call it on the newest snapshot only."""
        new = copy.copy(self)
        new.alive, new._cells = self.alive.copy(), self._cells.copy()
        new.numbers, new.names = self.numbers.copy(), self.names.copy()
        new._loaded = self._loaded.copy()
        for key in remove:
            new._loaded.pop(key, None)  # each example taught makes a new edition of its view
            new.alive[self.slot_of(key)] = False
            new.indexes = tuple(map(Index.removed, new.indexes, new._cells.pop(key)))
        views, batches = iter(add), []
        while batch := list(islice(views, _BATCH)):
            batches.append(new._enter(batch))
        new.indexes = tuple(
            index.added([batch[kind] for batch in batches], new.alive)
            for kind, index in enumerate(new.indexes)
        )
        new.object_count = np.count_nonzero(np.bincount(new.slots["object"][new.alive]))
        new.textureless_count = np.count_nonzero(new.slots["textureless"] & new.alive)
        return new

    def _enter(self, views: list[tuple[int, str, ViewKeys]]) -> list[tuple[Array, Array]]:
        """Give these views their slots. Return for each index their keys, and the slot of each key."""
        slots, listed, templates = [], [], [self.templates]
        for key, name, keys in views:
            if name not in self.numbers:
                self.numbers[name] = len(self.names)
                self.names.append(name)
            slots.append((key, self.numbers[name], keys.textureless))
            templates.append(keys.template)
            listed.append((keys.keypoints, keys.groupings))
            self._cells[key] = tuple(kind["cell"].copy() for kind in listed[-1])
        first, self.templates = len(self.slots), concatenate(templates)
        self.slots = np.concatenate([self.slots, np.array(slots, _SLOT)])
        self.alive = np.concatenate([self.alive, np.ones(len(slots), bool)])
        numbers = np.arange(first, len(self.slots))
        return [(concatenate(kind), np.repeat(numbers, list(map(len, kind)))) for kind in zip(*listed)]
