"""A tf2 buffer that outlives a jump back in time, as when a bag loops or a simulator is reset."""

from __future__ import annotations

import threading
import time
from collections import deque
from typing import Any

from geometry_msgs.msg import Transform, TransformStamped
from rclpy.time import Time

from objrec_ros.errors import BadInput
from objrec_ros.frames.synchronizer import seconds

_JUMP = 0.5  # seconds by which a frame's stamps must run back: less may be two publishers out of step


class History:
    """Takes a buffer's place for a TransformListener, and starts a new buffer when stamps run back.

    The old one would refuse the new transforms as outdated. Clearing it is no cure: newer releases of tf2
    then drop the static transforms too, and those are sent only once.
    """

    def __init__(self, tf2_ros: Any) -> None:
        self._tf2_ros, self._buffer = tf2_ros, tf2_ros.Buffer()
        self._changed = threading.Condition()
        self._static: dict[str, TransformStamped] = {}  # by child frame
        self._newest: dict[str, float] = {}  # each moving frame's stamp
        self._latest: deque[TransformStamped] = deque(maxlen=200)  # one frame may jump later than others

    def set_transform_static(self, transform: TransformStamped, authority: str) -> None:
        with self._changed:
            self._static[transform.child_frame_id] = transform
            self._buffer.set_transform_static(transform, authority)
            self._changed.notify_all()

    def set_transform(self, transform: TransformStamped, authority: str) -> None:
        stamp, child = seconds(transform), transform.child_frame_id
        with self._changed:
            if 0 < stamp < self._newest.get(child, 0) - _JUMP:  # a stamp of 0 was merely left out
                self._start_afresh(stamp, authority)
            self._newest[child] = max(stamp, self._newest.get(child, 0))
            self._latest.append(transform)
            self._buffer.set_transform(transform, authority)
            self._changed.notify_all()

    def look_up(self, target: str, source: str, stamp: Time, deadline: float) -> Transform:
        """Wait for target-from-source until a monotonic time. tf2's own wait polls, 20 ms at a time."""
        with self._changed:
            while True:
                try:
                    return self._buffer.lookup_transform(target, source, stamp).transform
                except self._tf2_ros.TransformException as error:
                    if (left := deadline - time.monotonic()) <= 0:
                        raise BadInput(
                            f"TF has no transform from {source!r} to {target!r}: {error}"
                        ) from error
                self._changed.wait(left)

    def _start_afresh(self, stamp: float, authority: str) -> None:
        self._buffer, self._newest = self._tf2_ros.Buffer(), {}
        for transform in self._static.values():
            self._buffer.set_transform_static(transform, authority)
        for transform in self._latest:
            if abs(seconds(transform) - stamp) < _JUMP:
                self._buffer.set_transform(transform, authority)
