"""Our detections again, in the types that other packages take: TF, vision_msgs and RViz markers."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Transform, TransformStamped, Vector3
from std_msgs.msg import ColorRGBA, Header
from tf2_msgs.msg import TFMessage
from vision_msgs import msg as vision
from visualization_msgs.msg import Marker, MarkerArray

from objrec_ros.drawing.detections import colour_of, percent
from objrec_ros.library.library import KnownObject
from objrec_ros.msg import Detection, DetectionArray
from objrec_ros.node.messages import pose_matrix, pose_message, xyz

_THINNEST = 0.002  # metres: RViz complains of a flat box
_LETTERS = 0.03  # metres high
_SPACE = 0.01  # metres wide; RViz would make it a whole metre
_LIFETIME = Duration(sec=2)  # so that nothing is left standing when the camera stops


def tf_message(array: DetectionArray, objects: Mapping[str, KnownObject]) -> TFMessage:
    """Each instance's frame, and under it the object's named frames."""
    transforms = []
    for detection in array.detections:
        if detection.child_frame_id:
            transforms.append(_transform(array.header, detection.child_frame_id, detection.pose.pose))
            for frame in detection.frames:
                parent = Header(stamp=array.header.stamp, frame_id=detection.child_frame_id)
                on_object = pose_message(objects[detection.name].frames[frame.name])
                transforms.append(_transform(parent, frame.child_frame_id, on_object))
    return TFMessage(transforms=transforms)


def detections_2d(array: DetectionArray, image_size: tuple[int, int]) -> vision.Detection2DArray:
    """Each box is upright, and round the part of the outline that lies in the image."""
    result = vision.Detection2DArray(header=array.header)
    for detection in array.detections:
        outline = np.clip([(p.x, p.y) for p in detection.outline.points], 0, np.subtract(image_size, 1))
        low, high = outline.min(axis=0), outline.max(axis=0)
        box = vision.BoundingBox2D()
        box.center.position.x, box.center.position.y = ((low + high) / 2).tolist()
        box.size_x, box.size_y = (high - low).tolist()
        result.detections.append(_vision_detection(vision.Detection2D, array, detection, box))
    return result


def detections_3d(array: DetectionArray) -> vision.Detection3DArray:
    result = vision.Detection3DArray(header=array.header)
    for detection in array.detections:
        if detection.has_position:
            box = vision.BoundingBox3D(center=_box_pose(detection), size=detection.box_size)
            result.detections.append(_vision_detection(vision.Detection3D, array, detection, box))
    return result


def markers(array: DetectionArray, triangles_of: Callable[[str], list[Point] | None]) -> MarkerArray:
    """A mesh or box, and a label, for each object with a position; a ball if its orientation is unknown."""
    result = [Marker(header=array.header, action=Marker.DELETEALL)]
    for detection in array.detections:
        if not detection.has_position:
            continue
        size = np.maximum([detection.box_size.x, detection.box_size.y, detection.box_size.z], _THINNEST)
        blue, green, red = (channel / 255 for channel in colour_of(detection.name))
        shared = {"header": array.header, "id": detection.id % 2**31, "lifetime": _LIFETIME}
        body = Marker(ns="objects", type=Marker.CUBE, pose=_box_pose(detection), **shared)
        body.scale, body.color = xyz(Vector3, size), ColorRGBA(r=red, g=green, b=blue, a=0.5)
        if not detection.has_orientation:
            body.type, body.scale = Marker.SPHERE, xyz(Vector3, [size.max()] * 3)
        elif corners := triangles_of(detection.name):
            body.type, body.points = Marker.TRIANGLE_LIST, corners
            body.pose, body.scale = detection.pose.pose, xyz(Vector3, [1.0] * 3)
        label = Marker(ns="labels", type=Marker.TEXT_VIEW_FACING, pose=_box_pose(detection), **shared)
        label.text = f"{detection.name} {percent(detection.probability)}"
        label.scale, label.color = Vector3(x=_SPACE, z=_LETTERS), ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
        result += [body, label]
    return MarkerArray(markers=result)


def _transform(parent: Header, child: str, pose: Pose) -> TransformStamped:
    at = pose.position
    transform = Transform(translation=Vector3(x=at.x, y=at.y, z=at.z), rotation=pose.orientation)
    return TransformStamped(header=parent, child_frame_id=child, transform=transform)


def _vision_detection(kind: type, array: DetectionArray, detection: Detection, box: object) -> object:
    hypothesis = vision.ObjectHypothesis(class_id=detection.name, score=detection.probability)
    results = [vision.ObjectHypothesisWithPose(hypothesis=hypothesis, pose=detection.pose)]
    return kind(header=array.header, id=str(detection.id), results=results, bbox=box)


def _box_pose(detection: Detection) -> Pose:
    matrix, middle = pose_matrix(detection.pose.pose), detection.box_center
    matrix[:, 3] = matrix @ [middle.x, middle.y, middle.z, 1]
    return pose_message(matrix)
