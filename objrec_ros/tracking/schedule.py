"""Spread the search for new objects over frames. It goes by stamps, so a recording gives the same results."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection, Mapping

from objrec_ros.library import KnownObject

_ROUND = 0.2  # seconds within which every object is looked for


class Schedule:
    """The objects that are wanted, in the order in which their turn comes."""

    def __init__(self) -> None:
        self.wanted: Mapping[str, KnownObject] = {}
        self._chosen_from: tuple[Mapping[str, KnownObject], Collection[str] | None] = {}, None
        self._queue: deque[str] = deque()

    def due(
        self, objects: Mapping[str, KnownObject], only: frozenset[str] | None, elapsed: float
    ) -> set[str]:
        """Return the objects to look for in a frame that comes `elapsed` seconds after the last."""
        fresh: set[str] = set()
        if objects is not self._chosen_from[0] or only != self._chosen_from[1]:
            wanted = {name: known for name, known in objects.items() if only is None or name in only}
            fresh = {name for name, known in wanted.items() if known is not self.wanted.get(name)}
            self._queue = deque(name for name in self._queue if name in wanted)
            self._queue.extend(name for name in wanted if name not in self.wanted)
            self.wanted, self._chosen_from = wanted, (objects, only)
        if not 0 < elapsed < _ROUND:  # equal stamps say nothing of the rate
            return set(self.wanted)
        turn = [self._queue.popleft() for _ in range(math.ceil(len(self._queue) * elapsed / _ROUND))]
        self._queue.extend(turn)
        return fresh.union(turn)
