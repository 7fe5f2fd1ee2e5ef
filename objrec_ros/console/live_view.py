"""The camera's newest picture and the newest detections, for viewers who ask for them.

The picture comes straight from the camera's topic, so the recognising node draws and sends nothing for us.
Each viewer asks for its next picture when it has shown the last: a slow one gets fewer, and nothing queues.
"""

from __future__ import annotations

import asyncio
import math
import time
from dataclasses import dataclass
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage, Image

from objrec_ros.console import replies
from objrec_ros.console.plain_words import NodeHealth
from objrec_ros.msg import DetectionArray

_RELIABLE, _BEST_EFFORT = ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT
_FOLLOW = 0.25  # seconds between looks at who publishes and who watches
_UNWATCHED = 3.0  # seconds after the last viewer's request until the subscriptions end
_PERIOD = 1 / 15  # seconds: the least between two pictures, which is smooth enough to aim by
_PATIENCE = 1.0  # seconds for which a request waits for a new picture
_OUTDATED = 2.0  # seconds after which a message no longer tells what is in view


@dataclass(frozen=True)
class _Heard:
    """A message as it came. Most are never shown, so they are not even deserialised."""

    kind: Any = None
    data: bytes = b""
    at: float = -math.inf

    @property
    def is_recent(self) -> bool:
        return time.monotonic() - self.at < _OUTDATED

    def message(self) -> Any:
        return deserialize_message(self.data, self.kind)


class _Newest:
    """The newest message of a subscription that can be moved or ended."""

    def __init__(self, node: Node) -> None:
        self._node, self.heard = node, _Heard()
        self._source: tuple[Any, str, ReliabilityPolicy] | None = None
        self._subscription: Any = None

    def follow(self, source: tuple[Any, str, ReliabilityPolicy] | None) -> None:
        """Listen to a message type on a topic, or to nothing. Runs on the ROS thread."""
        if source == self._source:
            return
        if self._source is not None:
            self._node.destroy_subscription(self._subscription)
        self._source = source
        if source is not None:
            kind, topic, reliability = source

            def hear(data: bytes) -> None:
                self.heard = _Heard(kind, data, time.monotonic())

            qos = QoSProfile(depth=1, reliability=reliability)
            self._subscription = self._node.create_subscription(kind, topic, hear, qos, raw=True)


class LiveView:
    """Subscribes only while someone watches."""

    def __init__(self, node: Node, health: NodeHealth) -> None:
        self._node, self._health = node, health
        self._images, self._detections = _Newest(node), _Newest(node)
        self._asked_at = self._encoded_at = -math.inf
        self._encoding = asyncio.Lock()
        self._picture: dict[str, Any] = {"number": 0}
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # /clock may stand still
        node.create_timer(_FOLLOW, self._follow, clock=steady)

    async def next(self, after: int) -> dict[str, Any] | None:
        """Return a picture other than the one numbered `after`, with detections. None if none comes."""
        self._asked_at = asked_at = time.monotonic()
        while time.monotonic() < asked_at + _PATIENCE:
            if self._images.heard.is_recent:
                picture = await self._encoded()
                if picture["number"] != after:
                    return {**picture, "detections": self._found(picture["frame"])}
            await asyncio.sleep(_PERIOD / 4)
        return None

    async def _encoded(self) -> dict[str, Any]:
        """One JPEG serves all viewers."""
        async with self._encoding:
            heard, now = self._images.heard, time.monotonic()
            number = round(heard.at * 1000)  # also differs from those of an earlier run of the console
            if number != self._picture["number"] and now > self._encoded_at + _PERIOD:
                self._encoded_at = now
                picture = await asyncio.to_thread(lambda: replies.live_picture(heard.message()))
                self._picture = {"number": number, **picture}
            return self._picture

    def _found(self, camera_frame: str) -> list[dict[str, Any]]:
        heard = self._detections.heard
        array = heard.message() if heard.is_recent else DetectionArray()
        return [replies.detection(each, array.header.frame_id == camera_frame) for each in array.detections]

    def _follow(self) -> None:
        watched = time.monotonic() - self._asked_at < _UNWATCHED
        self._images.follow(self._camera() if watched else None)
        # Best effort, so that the node never waits for us or sends anything twice.
        topic = f"{self._health.name}/detections"
        self._detections.follow((DetectionArray, topic, _BEST_EFFORT) if watched else None)

    def _camera(self) -> tuple[Any, str, ReliabilityPolicy] | None:
        """Choose the transport that the node uses, so that the driver need not make a second one."""
        if (base := self._health.camera_topic) is None:
            return None
        for topic in sorted([base, f"{base}/compressed"], key=lambda topic: not self._is_used(topic)):
            if publishers := self._node.get_publishers_info_by_topic(topic):
                kind = CompressedImage if publishers[0].topic_type.endswith("CompressedImage") else Image
                offered = {publisher.qos_profile.reliability for publisher in publishers}
                # Best effort hears every publisher, but loses a whole picture with any one fragment.
                return kind, topic, _RELIABLE if offered == {_RELIABLE} else _BEST_EFFORT
        return None

    def _is_used(self, topic: str) -> bool:
        listeners = self._node.get_subscriptions_info_by_topic(topic)
        return any(f"{s.node_namespace.rstrip('/')}/{s.node_name}" == self._health.name for s in listeners)
