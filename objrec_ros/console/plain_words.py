"""What /diagnostics says of the recognising node, under headings that need no knowledge of ROS."""

from __future__ import annotations

import math
import time
from typing import TypedDict

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

_GONE = 5.0  # seconds without diagnostics, which come once a second

# A part of the node, words in its message, and a heading. The first row that fits counts.
_HEADINGS = [
    ("camera", "enabled is false", "Recognition is paused"),
    ("camera", "frozen", "The picture is frozen"),
    ("camera", "", "No camera"),
    ("images", "", "Unreadable pictures"),
    ("calibration", "No poses", "No calibration: objects are found, but not how far away they are"),
    ("calibration", "", "The calibration may not fit this camera"),
    ("depth", "", "There is trouble with the depth camera"),
    ("library", "Nothing is taught", ""),  # the page's empty list says so already
    ("library", "", "There is trouble with the taught objects"),
    ("recognition", "", "Recognition failed on a picture"),
    ("poses", "No metric size", ""),  # likewise
    ("poses", "", "Some positions are missing"),
]


class Problem(TypedDict):
    part: str  # as the diagnostics name it, or "node"
    heading: str
    detail: str  # the cause and the cure


class NodeHealth:
    """Listens to the diagnostics of the node with the full name `name`."""

    def __init__(self, node: Node, name: str) -> None:
        self.name = name
        self._statuses: dict[str, DiagnosticStatus] = {}  # by part
        self._heard_at = -math.inf
        node.create_subscription(DiagnosticArray, "/diagnostics", self._hear, 50)

    @property
    def alive(self) -> bool:
        """DDS itself takes far longer to notice that a node was killed."""
        return time.monotonic() - self._heard_at < _GONE

    @property
    def camera_topic(self) -> str | None:
        """Without a transport's suffix."""
        return self._statuses["camera"].hardware_id if "camera" in self._statuses else None

    def problems(self) -> list[Problem]:
        """Return what is wrong, the gravest first."""
        if not self.alive:
            return [self.absence()]
        unwell = (item for item in self._statuses.items() if item[1].level != DiagnosticStatus.OK)
        problems = (
            Problem(part=part, heading=_heading(part, s.message), detail=s.message) for part, s in unwell
        )
        return [problem for problem in problems if problem["heading"]]

    def absence(self) -> Problem:
        if self._statuses:
            detail = f"{self.name} has stopped answering. Start it again, and this page will carry on."
            return Problem(part="node", heading="The recogniser is gone", detail=detail)
        detail = f"{self.name} has not answered yet. Its first start takes about a minute."
        return Problem(part="node", heading="Waiting for the recogniser", detail=detail)

    def _hear(self, array: DiagnosticArray) -> None:
        prefix = f"{self.name.lstrip('/')}: "
        if ours := {s.name.removeprefix(prefix): s for s in array.status if s.name.startswith(prefix)}:
            self._statuses, self._heard_at = ours, time.monotonic()


def _heading(part: str, message: str) -> str:
    fitting = (heading for each, words, heading in _HEADINGS if each == part and words in message)
    return next(fitting, f"There is trouble with the {part}")
