"""Between the core's records and this package's messages.

Every number is cast: rclpy aborts the process on a NumPy scalar or an int in a float field.
"""

from __future__ import annotations

import array
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Point32, Polygon, Pose, Quaternion, Vector3
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image, RegionOfInterest
from std_msgs.msg import Header

from objrec_ros import msg
from objrec_ros.arrays import Array, Floats
from objrec_ros.detection import Detection
from objrec_ros.errors import BadInput
from objrec_ros.geometry.transforms import rigid
from objrec_ros.library.library import KnownObject
from objrec_ros.node.frame_names import frame_of

_NUMBERS = ("probability", "visible_fraction", "center_x", "center_y", "angle", "scale")
_QUATERNION_SLACK = 0.02  # passes one that was typed with two decimals
_ENCODINGS = {("uint8", 3): "bgr8", ("uint8", 2): "mono8", ("uint16", 2): "mono16"}  # by type and dimensions


def detection_array(
    detections: Sequence[Detection], header: Header, objects: Mapping[str, KnownObject]
) -> msg.DetectionArray:
    """`objects` have the named frames."""
    return msg.DetectionArray(
        header=header, detections=[_detection(each, objects.get(each.name)) for each in detections]
    )


def known_object(name: str, known: KnownObject | None) -> msg.KnownObject:
    if known is None:
        return msg.KnownObject(name=name)
    return msg.KnownObject(
        name=name,
        example_ids=[int(each) for each in known.example_ids],
        views=int(known.views),
        ignored=bool(known.ignored),
        box_size=xyz(Vector3, known.box_size),
        coverage=float(known.coverage),
        unregistered=[int(each) for each in known.unregistered],
        frames=[msg.NamedFrame(name=name, pose=pose_message(pose)) for name, pose in known.frames.items()],
    )


def image(pixels: Array, header: Header | None = None) -> Image:
    """Wrap BGR, grey or 16-bit pixels."""
    return Image(
        header=header or Header(),
        height=pixels.shape[0],
        width=pixels.shape[1],
        step=pixels[0].nbytes,
        encoding=_ENCODINGS[pixels.dtype.name, pixels.ndim],
        data=array.array("B", pixels.tobytes()),
    )


def polygon(outline: Floats) -> Polygon:
    return Polygon(points=[Point32(x=x, y=y) for x, y in np.asarray(outline, np.float32).tolist()])


def xyz(kind: Any, values: Any) -> Any:
    """Return a Point or a Vector3."""
    x, y, z = map(float, values)
    return kind(x=x, y=y, z=z)


def pose_message(matrix: Floats) -> Pose:
    x, y, z, w = Rotation.from_matrix(np.array(matrix[:3, :3])).as_quat().tolist()
    return Pose(position=xyz(Point, matrix[:3, 3]), orientation=Quaternion(x=x, y=y, z=z, w=w))


def pose_matrix(pose: Pose) -> Floats:
    return rigid_matrix(pose.position, pose.orientation)


def rigid_matrix(position: Point | Vector3, orientation: Quaternion) -> Floats:
    """Return a 4x4 transform. An all-zero quaternion, which some clients send for none, is no rotation."""
    quaternion = np.array([orientation.x, orientation.y, orientation.z, orientation.w])
    if not quaternion.any():
        quaternion[3] = 1
    if not abs(np.linalg.norm(quaternion) - 1) < _QUATERNION_SLACK:
        raise BadInput(
            f"The quaternion (x, y, z, w) = {quaternion.tolist()} must have length 1. Give all four."
        )
    return rigid(Rotation.from_quat(quaternion).as_matrix(), np.array([position.x, position.y, position.z]))


def box(roi: RegionOfInterest) -> tuple[int, int, int, int] | None:
    """Return x, y, width and height; None if the field was left empty."""
    numbers = roi.x_offset, roi.y_offset, roi.width, roi.height
    return numbers if any(numbers) else None


def _detection(detection: Detection, known: KnownObject | None) -> msg.Detection:
    message = msg.Detection(
        name=detection.name,
        id=int(detection.id),
        outline=polygon(detection.outline),
        example_id=int(detection.example_id),
        homography=np.array(detection.homography, float).ravel(),
        has_position=bool(detection.has_position),
        has_orientation=bool(detection.has_orientation),
        box_center=xyz(Point, detection.box_center),
        box_size=xyz(Vector3, detection.box_size),
        child_frame_id=detection.child_frame_id,
        **{name: float(getattr(detection, name)) for name in _NUMBERS},
    )
    if detection.pose is not None:
        message.pose.pose = pose_message(detection.pose)
        message.pose.covariance = np.array(detection.covariance, float).ravel()
        if known is not None and detection.has_orientation:  # else a grasp could lie on any side
            parent = detection.child_frame_id
            message.frames = [
                _named_frame(name, detection.pose @ pose, parent) for name, pose in known.frames.items()
            ]
    return message


def _named_frame(name: str, pose: Floats, parent: str) -> msg.NamedFrame:
    child = parent and frame_of(name, f"{parent}/", ())
    return msg.NamedFrame(name=name, pose=pose_message(pose), child_frame_id=child)
