"""The newest image, together with the depth that was taken with it. Messages stay undecoded here."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

_HISTORY = 10  # depth images kept for an image that comes later than they do
_LAG = 0.25  # seconds that an image is kept for depth that comes later than it does
_APART = (0.02, 0.05)  # seconds: the limits on how far apart a pair's stamps may be


class Pair(NamedTuple):
    """An image message and its depth message."""

    number: int  # counts the images received, from 1
    arrived: float  # by the monotonic clock
    image: Any
    depth: Any = None
    depth_offset: float | None = None  # seconds from the image to the nearest depth, if there is any


def seconds(message: Any) -> float:
    """Return the stamp of anything with a header."""
    return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9


def paired(pair: Pair, depths: Sequence[Any]) -> Pair:
    """Give an image the one of these depth messages, oldest first, that was taken with it, if any was."""
    if not depths:
        return pair
    stamp = seconds(pair.image)
    offsets = [seconds(depth) - stamp for depth in reversed(depths)]  # of equals, the newest wins
    nearest = min(range(len(offsets)), key=lambda i: abs(offsets[i]))
    # Sensors that are not triggered together are up to half a period apart.
    period = offsets[0] - offsets[1] if len(offsets) > 1 else 0
    together = abs(offsets[nearest]) <= min(max(period / 2, _APART[0]), _APART[1])
    return pair._replace(depth=depths[-1 - nearest] if together else None, depth_offset=offsets[nearest])


class Pairing:
    """The executor adds messages, and other threads wait for them."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._images: deque[Pair] = deque()
        self._depths: deque[Any] = deque(maxlen=_HISTORY)
        self._has_depth = False  # whether anything publishes it
        self._in_step = True  # False from a vain wait for depth until some pairs again
        self.received = 0
        self.closed = False

    def add_image(self, message: Any) -> None:
        now = time.monotonic()
        with self._changed:
            if self._images and seconds(message) < seconds(self._images[-1].image):  # a bag has looped
                self._images.clear()
                self._keep_depths([d for d in self._depths if abs(seconds(d) - seconds(message)) < _LAG])
            while self._images and (not self._has_depth or now - self._images[0].arrived > 2 * _LAG):
                self._images.popleft()
            self.received += 1
            self._images.append(Pair(self.received, now, message))
            self._on_arrival()

    def add_depth(self, message: Any) -> None:
        with self._changed:
            self._depths.append(message)
            self._has_depth = True
            self._on_arrival()

    def expect_depth(self, expected: bool) -> None:
        """Say whether depth is being subscribed to and published."""
        with self._changed:
            self._has_depth = expected
            if not expected:
                self._in_step = True
                self._keep_depths([])

    def close(self) -> None:
        """End every wait, now and later."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def take(self, after: int, timeout: float, patience: float | None = None) -> Pair | None:
        """Wait for an image numbered above `after`, and return the newest that has its depth.

        If depth fails to come, images go without it, and without waiting, until the two streams are in
        step again. Given `patience`, this call waits that many seconds for depth in any case.
        """
        deadline, give_up = time.monotonic() + timeout, math.inf
        with self._changed:
            while not self.closed:
                now = time.monotonic()
                pairs = [paired(pair, self._depths) for pair in self._images if pair.number > after]
                if whole := [pair for pair in pairs if pair.depth is not None]:
                    return whole[-1]
                if pairs:
                    give_up = min(give_up, now + (_LAG if patience is None else patience))
                    worth_waiting = self._has_depth and (self._in_step or patience is not None)
                    if not worth_waiting or now >= give_up:
                        self._in_step = not self._has_depth
                        return pairs[-1]
                elif now >= deadline:
                    break
                self._changed.wait((give_up if pairs else deadline) - now)
        return None

    def _on_arrival(self) -> None:
        self._in_step = self._in_step or any(
            paired(pair, self._depths).depth is not None for pair in self._images
        )
        self._changed.notify_all()

    def _keep_depths(self, depths: list[Any]) -> None:
        self._depths = deque(depths, _HISTORY)
