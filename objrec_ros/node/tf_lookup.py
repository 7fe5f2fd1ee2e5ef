"""Look-ups in the robot's TF tree. tf2_ros is needed, and /tf listened to, only once one is asked for."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from objrec_ros.arrays import Floats
from objrec_ros.detection import Detection
from objrec_ros.errors import BadInput
from objrec_ros.node.messages import pose_matrix, rigid_matrix

_WAIT = Duration(seconds=0.1)  # for a transform that is published a little later than the image


class Transforms:
    """Moves poses between the camera's frame and others, at an image's stamp."""

    def __init__(self, node: Node) -> None:
        self._node, self._lock = node, threading.Lock()
        self._listener: Any = None

    def listen(self) -> bool:
        """Start filling the buffer. Returns whether this call started it."""
        with self._lock:
            if self._listener is not None:
                return False
            try:
                import tf2_ros
            except ImportError as error:
                raise BadInput(f"A frame other than the camera's needs tf2_ros: {error}.") from error
            self._buffer, self._failure = tf2_ros.Buffer(), tf2_ros.TransformException
            self._listener = tf2_ros.TransformListener(self._buffer, self._node)
            return True

    def restart(self) -> None:
        """Forget the future after time has jumped back, which Humble's buffer does not do by itself."""
        if self._listener is not None:
            self._buffer.clear()

    def in_camera(self, pose: PoseStamped, image: Header) -> Floats | None:
        """Return camera-from-object for a taught pose; None if it was left empty."""
        matrix = pose_matrix(pose.pose)
        if pose.header.frame_id:
            return self._look_up(image.frame_id, pose.header.frame_id, image) @ matrix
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
            if not same_frame(target, image.frame_id):
                self.listen()  # also while nothing is seen, so that the first sighting finds a full buffer
            if not any(detection.has_position for detection in detections):
                return list(detections), header, None
            motion = self._look_up(target, image.frame_id, image)
        except BadInput as error:
            return [_unplaced(detection) for detection in detections], header, f"No poses. {error}"
        return [_moved(detection, motion) for detection in detections], header, None

    def _look_up(self, target: str, source: str, image: Header) -> Floats:
        if same_frame(target, source):
            return np.eye(4)
        if not image.frame_id:
            raise BadInput("The image has an empty frame_id, so it has no place in the TF tree. Set one.")
        self.listen()
        try:
            stamp = Time.from_msg(image.stamp)
            found = self._buffer.lookup_transform(target.lstrip("/"), source.lstrip("/"), stamp, _WAIT)
        except self._failure as error:
            raise BadInput(f"TF has no transform from {source!r} to {target!r}: {error}") from error
        return rigid_matrix(found.transform.translation, found.transform.rotation)


def same_frame(one: str, other: str) -> bool:
    """tf2 ignores a leading slash."""
    return one.lstrip("/") == other.lstrip("/")


def _moved(detection: Detection, motion: Floats) -> Detection:
    if detection.pose is None or detection.covariance is None:
        return detection
    turn = np.kron(np.eye(2), motion[:3, :3])  # both halves of a covariance use the header frame's axes
    return dataclasses.replace(
        detection, pose=motion @ detection.pose, covariance=turn @ detection.covariance @ turn.T
    )


def _unplaced(detection: Detection) -> Detection:
    return dataclasses.replace(
        detection, has_position=False, has_orientation=False, pose=None, covariance=None
    )
