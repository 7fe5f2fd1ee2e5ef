"""What the stream, the services and the actions all work with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from rclpy.node import Node

from objrec_ros.frames.decoding import CameraFrame
from objrec_ros.msg import Capture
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

    def frame(self, capture: Capture, *tf_frames: str) -> CameraFrame:
        """Return a request's picture, taken late enough for TF to know where these frames were."""
        frame = self.feed.frame(capture)
        while self.transforms.is_too_early(tf_frames, frame.header):
            frame = self.feed.frame(capture)
        return frame
