"""Look-ups in the robot's TF tree. tf2_ros is needed, and /tf listened to, only once one is asked for."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from objrec_ros.arrays import Floats
from objrec_ros.detection import Detection
from objrec_ros.errors import BadInput
from objrec_ros.frames.target_frame import in_target_frame
from objrec_ros.node.messages import pose_matrix, rigid_matrix
from objrec_ros.node.tf_history import History

_START = 5.0  # seconds that a new listener may need to find the publishers and hear them
_WAIT = 0.1  # seconds for a transform that is published a little later than the image


class Transforms:
    """Moves poses between the camera's frame and others, at an image's stamp."""

    def __init__(self, node: Node) -> None:
        self._node, self._lock = node, threading.Lock()
        self._history: History | None = None
        self._new_until = 0.0  # by the monotonic clock

    def expect(self, *frames: str) -> None:
        """Listen from now on if any frame is named: tf2 knows nothing of the time before its first sample."""
        if any(frames):
            with suppress(BadInput):  # a look-up will say so
                self._listen()

    def is_too_early(self, frames: Sequence[str], image: Header) -> bool:
        """Tell whether a frame has no place at an image's stamp, and the listener is too new to know."""
        try:
            for frame in filter(None, frames):
                self.look_up(frame, image.frame_id, image)
        except BadInput:
            return bool(image.frame_id) and time.monotonic() < self._new_until
        return False

    def in_camera(self, pose: PoseStamped, image: Header) -> Floats | None:
        """Return camera-from-object for a taught pose; None if it was left empty."""
        matrix = pose_matrix(pose.pose)
        if pose.header.frame_id:
            return self.look_up(image.frame_id, pose.header.frame_id, image) @ matrix
        if not np.array_equal(matrix, np.eye(4)):
            raise BadInput("The pose has no frame. Set pose.header.frame_id, for instance to the camera's.")
        return None

    def in_target(
        self, detections: Sequence[Detection], image: Header, target: str
    ) -> tuple[list[Detection], Header, str | None]:
        """Return the detections in the frame `target`, their header, and why they lost their poses, if so."""
        if not target:
            return list(detections), image, None
        header = Header(stamp=image.stamp, frame_id=target.lstrip("/"))
        try:
            if not any(detection.has_position for detection in detections):
                return list(detections), header, None
            motion = self.look_up(target, image.frame_id, image)
        except BadInput as error:
            return (
                [in_target_frame(detection, None) for detection in detections],
                header,
                f"No poses. {error}",
            )
        return [in_target_frame(detection, motion) for detection in detections], header, None

    def look_up(self, target: str, source: str, image: Header | None = None) -> Floats:
        """Return target-from-source when an image was taken, or else as it was last heard."""
        if same_frame(target, source):
            return np.eye(4)
        if not (target and source):
            raise BadInput("The image has an empty frame_id, so it has no place in the TF tree. Set one.")
        history, deadline = self._listen(), time.monotonic() + _WAIT
        if image is None:
            stamp, deadline = Time(), max(deadline, self._new_until)
        else:
            stamp = Time.from_msg(image.stamp)
        found = history.look_up(target.lstrip("/"), source.lstrip("/"), stamp, deadline)
        return rigid_matrix(found.translation, found.rotation)

    def _listen(self) -> History:
        with self._lock:
            if self._history is None:
                try:
                    import tf2_ros
                except ImportError as error:
                    raise BadInput(f"A frame other than the camera's needs tf2_ros: {error}.") from error
                self._history, self._new_until = History(tf2_ros), time.monotonic() + _START
                self._listener = tf2_ros.TransformListener(self._history, self._node)
            return self._history


def same_frame(one: str, other: str) -> bool:
    """tf2 ignores a leading slash."""
    return one.lstrip("/") == other.lstrip("/")
