"""Why the node is silent, if it is: in the log and on /diagnostics."""

from __future__ import annotations

import math
import threading
import time
import traceback
from collections import Counter
from typing import Literal, get_args

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from objrec_ros.errors import ObjrecError

Part = Literal["camera", "images", "calibration", "depth", "library", "recognition", "poses", "pictures"]

_LINGER = 5.0  # seconds for which a passing fault stays on /diagnostics
_QUIET = 5.0  # seconds between two log lines about one part
_REMIND = 120.0  # seconds until the same line is logged again


class Health:
    """The present problem of each part of the node. Any thread may report one."""

    def __init__(self, node: Node, camera_topic: str) -> None:
        self._node, self._camera_topic = node, camera_topic
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._lock = threading.Lock()
        self._problems: dict[Part, tuple[bytes, str, float]] = {}  # level, text, when it lapses
        self._logged: dict[Part, tuple[str, float]] = {}
        self._counts = Counter(dict.fromkeys(["received", "processed", "skipped", "failed"], 0))
        self._published: tuple[list[str], float] = ([], -math.inf)

    def state(self, part: Part, problem: str | None) -> None:
        """Say what is wrong with a part until further notice; None if nothing is."""
        with self._lock:
            if problem:
                self._problems[part] = (DiagnosticStatus.WARN, problem, math.inf)
            else:
                self._problems.pop(part, None)

    def fault(self, part: Part, error: Exception) -> None:
        """Report something that went wrong once."""
        expected = isinstance(error, ObjrecError)
        level = DiagnosticStatus.WARN if expected else DiagnosticStatus.ERROR
        with self._lock:
            traced = part in self._problems  # one traceback is enough for a fault in every frame
            text = explain(error, None if traced else self._node)
            self._problems[part] = (level, text, time.monotonic() + _LINGER)

    def count(self, frames: str, number: int = 1) -> None:
        """Add to the number of frames processed, skipped or failed."""
        with self._lock:
            self._counts[frames] += number

    def publish(self, received: int) -> None:
        """Log what is new. Send /diagnostics on a change, and once a second."""
        now = time.monotonic()
        with self._lock:
            self._counts["received"] = received
            self._problems = {part: problem for part, problem in self._problems.items() if problem[2] > now}
            statuses = [self._status(part, now) for part in get_args(Part)]
        messages = [status.message for status in statuses]
        if messages != self._published[0] or now - self._published[1] > 0.9:
            self._published = messages, now
            array = DiagnosticArray(status=statuses)
            array.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(array)

    def _status(self, part: Part, now: float) -> DiagnosticStatus:
        level, text, _ = self._problems.get(part, (DiagnosticStatus.OK, "OK", 0))
        said, when = self._logged.get(part, ("", -math.inf))
        if part in self._problems and now - when > (_REMIND if text == said else _QUIET):
            self._logged[part] = text, now
            self._node.get_logger().warning(text)
        counts = self._counts.items() if part == "images" else ()
        return DiagnosticStatus(
            level=level,
            name=f"{self._node.get_namespace()}/{self._node.get_name()}: {part}".lstrip("/"),
            message=text,
            hardware_id=self._camera_topic,
            values=[KeyValue(key=key, value=str(value)) for key, value in counts],
        )


def explain(error: Exception, node: Node | None) -> str:
    """Put an error into words. One that was not raised on purpose leaves its traceback in the node's log."""
    if isinstance(error, ObjrecError):
        return str(error)
    if node is not None:
        node.get_logger().error("".join(traceback.format_exception(error)))
    return f"Unexpected {type(error).__name__}: {error}. The node's log has the details."
