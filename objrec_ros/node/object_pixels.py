"""What a grasp planner wants of the detections: their pixels and their points.

Both are labelled by the place in the detection array, from 1.
"""

from __future__ import annotations

import array
from collections.abc import Sequence

import numpy as np
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from objrec_ros.arrays import Array
from objrec_ros.detection import Detection
from objrec_ros.frames.decoding import CameraFrame
from objrec_ros.geometry.transforms import apply
from objrec_ros.node import messages
from objrec_ros.node.per_object import PerObject
from objrec_ros.recognizer import Recognizer

_MOST_POINTS = 5000  # of one object: about 3 mm apart on a mug
# PCL's PointXYZRGBL. Its `rgb` is declared a float, but holds the bytes blue, green, red and alpha.
_POINT = np.dtype([("xyz", "<f4", 3), ("bgr", "u1", 3), ("alpha", "u1"), ("label", "<u4")])
_FIELDS = [
    PointField(name=name, offset=4 * place, datatype=PointField.FLOAT32, count=1)
    for place, name in enumerate(["x", "y", "z", "rgb"])
] + [PointField(name="label", offset=16, datatype=PointField.UINT32, count=1)]


def label_image(detections: Sequence[Detection], frame: CameraFrame) -> Image:
    """Return where each is seen, and 0 elsewhere. A pixel that two claim goes to the more probable."""
    labels = np.zeros(frame.image.shape[:2], np.uint16)
    for label, detection in reversed(list(enumerate(detections, 1))):
        np.copyto(labels, label, where=detection.mask, casting="unsafe")
    return messages.image(labels, frame.header)


def model_points(recognizer: Recognizer, name: str) -> Array:
    """Return an object's model as the records of a cloud, thinned so that ten fit into a frame's time."""
    model = recognizer.model(name)
    chosen = np.random.default_rng(0).permutation(len(model.points))[:_MOST_POINTS]
    points = np.zeros(len(chosen), _POINT)
    points["xyz"], points["bgr"], points["alpha"] = model.points[chosen], model.colours[chosen], 255
    return points


def model_cloud(detections: Sequence[Detection], header: Header, models: PerObject[Array]) -> PointCloud2:
    """Return each object's known surface, hidden sides too, if its orientation is known."""
    data = array.array("B")
    for label, detection in enumerate(detections, 1):
        if detection.pose is None or not detection.has_orientation:
            continue
        if (model := models.get(detection.name)) is not None:
            points = model.view(np.uint8).copy().view(_POINT)  # NumPy copies records field by field
            points["xyz"], points["label"] = apply(detection.pose, model["xyz"]), label
            data.frombytes(points.view(np.uint8).data)
    return PointCloud2(
        header=header,
        height=1,
        width=len(data) // _POINT.itemsize,
        fields=_FIELDS,
        point_step=_POINT.itemsize,
        row_step=len(data),
        data=data,
        is_dense=True,
    )
