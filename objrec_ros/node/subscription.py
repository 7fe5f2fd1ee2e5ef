"""A subscription that can be moved, switched off, and matched to its publishers while the node runs."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

_RELIABLE, _BEST_EFFORT = ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT
_LARGE_FRAMES = (
    "Large frames are often lost on best effort: make the camera reliable, "
    "and the parameter reliability auto or reliable."
)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def is_remapped(node: Node, topic: str) -> bool:
    """Tell whether the user named this topic. A rule that changes nothing shows only on the command line."""
    resolved = node.resolve_topic_name(topic)
    return resolved != node.resolve_topic_name(topic, only_expand=True) or f"{topic}:={resolved}" in sys.argv


class ImageSubscription:
    """Hears one image topic. Use it on the executor's thread only."""

    def __init__(self, node: Node, name: str, transport_parameter: str, callback: Callable[[Any], None]):
        self._node, self._callback, self._transport_parameter = node, callback, transport_parameter
        self._named = node.resolve_topic_name(name)
        self.base = self._named.removesuffix("/compressed").removesuffix("/compressedDepth")
        self.topic, self.remapped = self.base, is_remapped(node, name)
        self._kind = Image
        self.offered: set[ReliabilityPolicy] = set()  # by the topic's publishers; empty if it has none
        self._reliability = _BEST_EFFORT
        self._subscription: Any = None

    def follow(self, wanted: bool, transport: str, reliability: str) -> None:
        """Subscribe anew if the parameters or the publishers have changed."""
        topic, kind, publishers = self._source(transport)
        self.offered = {publisher.qos_profile.reliability for publisher in publishers}
        # Best effort hears every publisher, but loses a whole frame with any one fragment.
        reliable = reliability == "reliable" or (reliability == "auto" and self.offered == {_RELIABLE})
        policy = _RELIABLE if reliable else _BEST_EFFORT
        if reliability == "auto" and not self.offered:
            policy = self._reliability  # a camera that restarts loses no frames to subscribing anew
        changed = (topic, kind, policy) != (self.topic, self._kind, self._reliability)
        self.topic, self._kind, self._reliability = topic, kind, policy
        if self._subscription is not None and (changed or not wanted):
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
        if self._subscription is None and wanted:
            qos = QoSProfile(depth=1, reliability=policy)
            self._subscription = self._node.create_subscription(kind, topic, self._callback, qos)

    def _source(self, transport: str) -> tuple[str, Any, list[Any]]:
        """Return the topic to hear, its type and its publishers. A compressed one may have any name."""
        publishers = self._node.get_publishers_info_by_topic(self._named)
        if any(publisher.topic_type == "sensor_msgs/msg/CompressedImage" for publisher in publishers):
            return self._named, CompressedImage, publishers
        topic, kind = (
            (self.base, Image) if transport == "raw" else (f"{self.base}/{transport}", CompressedImage)
        )
        return topic, kind, self._node.get_publishers_info_by_topic(topic)

    def why_silent(self, driver_is_alive: bool) -> str:
        """Name the likeliest reason for hearing nothing, and its cure."""
        if self._reliability == _RELIABLE and self.offered == {_BEST_EFFORT}:
            return "Its QoS is best effort, but the parameter reliability is reliable. Set that to auto."
        if self.offered and self._reliability == _BEST_EFFORT:
            return f"It has a publisher. {_LARGE_FRAMES}"
        if self.offered:
            return "It has a publisher, which sends nothing. Check the camera's driver."
        for transport, topic in [("raw", self.base), ("compressed", f"{self.base}/compressed")]:
            if self._node.count_publishers(topic):
                return (
                    f"But {topic} is published: set the parameter {self._transport_parameter} to {transport}."
                )
        cure = "Nothing publishes it: start the camera, or name its topic with image:=/your/image_raw."
        return f"{cure} CameraInfo does arrive. {_LARGE_FRAMES}" if driver_is_alive else cure
