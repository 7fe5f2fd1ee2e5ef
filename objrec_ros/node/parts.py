"""What the stream, the services and the action all work with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from rclpy.node import Node

from objrec_ros.node.feed import Feed
from objrec_ros.node.health import Health
from objrec_ros.node.outputs import Outputs
from objrec_ros.node.parameters import Settings
from objrec_ros.node.tf_lookup import Transforms
from objrec_ros.recognizer import Recognizer


@dataclass(frozen=True)
class Parts:
    node: Node
    settings: Callable[[], Settings]
    recognizer: Recognizer
    feed: Feed
    transforms: Transforms
    outputs: Outputs
    health: Health
