"""Spread the search for new objects over frames. It goes by stamps, so a recording gives the same results."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection, Mapping

from objrec_ros.library.library import KnownObject

_ROUND = 0.25  # seconds within which every object is looked for
_PAUSE = 0.09  # seconds between searches: finding a frame's features costs the same for one object as for all
_FEW = 10  # objects that are not worth splitting


class Schedule:
    """The objects that are wanted, in the order in which their turn comes."""

    def __init__(self) -> None:
        self.wanted: Mapping[str, KnownObject] = {}
        self._chosen_from: tuple[Mapping[str, KnownObject], Collection[str] | None] = {}, None
        self._queue: deque[str] = deque()
        self._waited, self._period = 0.0, _ROUND  # seconds since the last search, and between frames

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
        self._period = min(elapsed or _ROUND, _ROUND)  # equal stamps say nothing of the rate
        self._waited += self._period
        return fresh.union(self._turn())

    def due_next(self) -> set[str]:
        """Take the next frame's turn now. There is none if frames come so slowly that each has its own."""
        if self._period >= _PAUSE:
            return set()
        self._waited += self._period
        turn = set(self._turn())
        self._waited -= self._period
        return turn

    def _turn(self) -> list[str]:
        if self._waited < _PAUSE:
            return []
        searches, self._waited = max(_ROUND // self._waited, 1), 0.0  # that fit into a round, at this rate
        count = min(max(math.ceil(len(self._queue) / searches), _FEW), len(self._queue))
        turn = [self._queue.popleft() for _ in range(count)]
        self._queue.extend(turn)
        return turn
