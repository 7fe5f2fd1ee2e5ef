"""The camera's CameraInfo, however its driver sends it."""

from __future__ import annotations

import math
import time
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo

from objrec_ros.node.subscription import LATCHED, is_remapped


class CalibrationListener:
    """Keeps the newest CameraInfo, whatever its stamp and however it is sent."""

    def __init__(self, node: Node, image_topic: str) -> None:
        self._node = node
        self.topic = node.resolve_topic_name("camera_info")
        if not is_remapped(node, "camera_info"):
            self.topic = image_topic.rpartition("/")[0] + "/camera_info"
        self.info: CameraInfo | None = None
        self.heard_at = -math.inf
        any_publisher = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        node.create_subscription(CameraInfo, self.topic, self._keep, any_publisher)
        self._latched: Any = None

    def follow(self) -> None:
        """Also fetch what a publisher has latched. Asking sooner would make DDS warn of a QoS mismatch."""
        if self._latched is None and any(
            publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
            for publisher in self._node.get_publishers_info_by_topic(self.topic)
        ):
            self._latched = self._node.create_subscription(CameraInfo, self.topic, self._keep, LATCHED)

    def _keep(self, info: CameraInfo) -> None:
        self.info, self.heard_at = info, time.monotonic()
