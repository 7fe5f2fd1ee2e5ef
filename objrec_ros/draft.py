"""An object while it is being changed. Teaching, dropping, importing and rebuilding all pass through here."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import Any

from objrec_ros.errors import BadInput, NothingToLearn
from objrec_ros.learning.clustering import Placement, place_example
from objrec_ros.limits import MAX_EXAMPLES
from objrec_ros.model.example import Example
from objrec_ros.model.view import CACHE_VERSION, View
from objrec_ros.store.tables import Store, Update
from objrec_ros.workers import Workers

_log = logging.getLogger("objrec_ros")


class Draft:
    """A working copy of one object, which may be new. Nothing reaches the store before `save`."""

    def __init__(self, store: Store, name: str, load_view: Callable[[int], View], workers: Workers) -> None:
        self._store, self._stored_name, self._load_view, self._workers = store, name, load_view, workers
        entry = store.entry(name)
        self.name = name
        self.example_ids = list(entry.example_ids) if entry else []  # oldest first
        self.frame: Any = store.frame(name)  # durable; a JSON value
        self.summary: dict[str, Any] = (entry and entry.summary) or {}  # cached, and read at start
        self.shapes: dict[int, bytes | None] = {}  # changes to the cache; see `Update`
        self._views: list[int | View] = list(entry.view_keys) if entry else []  # a key, until it changes
        self._unsaved: dict[int, Example] = {}

    @property
    def views(self) -> list[View]:
        """In order of founding."""
        return [self._load_view(view) if isinstance(view, int) else view for view in self._views]

    def example(self, example_id: int) -> Example:
        return self._unsaved.get(example_id) or self._store.example(example_id)

    def add(self, example: Example) -> Placement:
        """Learn one more example, whose id is final."""
        if len(self.example_ids) >= MAX_EXAMPLES:
            raise BadInput(
                f"{self.name!r} has {MAX_EXAMPLES} examples, the limit. Forget some, or replace them."
            )
        placement = self._place(example)
        self.example_ids.append(example.id)
        self._unsaved[example.id] = example
        return placement

    def restore(self, examples: Iterable[Example], frame: Any) -> None:
        """Become the object that another library holds."""
        self._unsaved = {example.id: example for example in examples}
        self.frame = frame
        self.relearn(self._unsaved)

    def relearn(self, example_ids: Iterable[int]) -> None:
        """Keep only these examples, and learn them again in order."""
        self.example_ids, self._views, self.summary = list(example_ids), [], {}
        for example_id in self.example_ids:
            try:
                self._place(self.example(example_id))
            except NothingToLearn as error:  # another release accepted it, and a later one may
                _log.warning("Example %d of %r is kept but not used. %s", example_id, self.name, error)

    def rename(self, name: str) -> None:
        self.name = name
        self._views = list(self.views)  # a catalogue ties each key to a name, so they need new keys

    def save(self) -> None:
        """Write the object, within the store's `reserved`. One without examples is deleted."""
        if not self.example_ids:
            self._store.delete(self._stored_name)
            return
        examples = [self._unsaved[each] for each in self.example_ids if each in self._unsaved]
        views = [v if isinstance(v, int) else (v.keys.to_bytes(), v.to_bytes()) for v in self._views]
        update = Update(
            self.name, self.frame, self.example_ids, examples, CACHE_VERSION, self.summary, views, self.shapes
        )
        self._store.save(update, self._stored_name)

    def _place(self, example: Example) -> Placement:
        placement = place_example(example, self.views, self._workers)
        if placement.joined is None:
            self._views.append(placement.view)
        else:
            self._views[placement.joined] = placement.view
        return placement
