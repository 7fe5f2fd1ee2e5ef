"""The node's publishers. What nobody listens to is not made."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.drawing.detections import draw_detections, draw_taught
from objrec_ros.errors import ObjrecError
from objrec_ros.frames.decoding import CameraFrame
from objrec_ros.msg import DetectionArray
from objrec_ros.node import standard_messages
from objrec_ros.node.findings import Findings
from objrec_ros.node.health import Health
from objrec_ros.node.marker_shapes import triangles_of
from objrec_ros.node.messages import detection_array
from objrec_ros.node.object_pixels import label_image, model_cloud, model_points
from objrec_ros.node.per_object import PerObject
from objrec_ros.node.subscription import LATCHED
from objrec_ros.recognizer import Recognizer


class Outputs:
    """All are reliable and keep only their last messages, so a stalled subscriber holds nothing up."""

    def __init__(self, node: Node, health: Health, recognizer: Recognizer) -> None:
        self._health, self._recognizer = health, recognizer
        self._triangles, self.models = (
            PerObject(recognizer, triangles_of),
            PerObject(recognizer, model_points),
        )
        self._detections = node.create_publisher(DetectionArray, "~/detections", 10)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._detections_2d = node.create_publisher(Detection2DArray, "~/detections_2d", 10)
        self._detections_3d = node.create_publisher(Detection3DArray, "~/detections_3d", 10)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 10)
        self._labels = node.create_publisher(Image, "~/labels", 1)
        self._points = node.create_publisher(PointCloud2, "~/points", 1)
        self._debug_image = node.create_publisher(Image, "~/debug_image", 1)
        self._taught_image = node.create_publisher(Image, "~/taught_image", LATCHED)
        self._painter = ThreadPoolExecutor(1, "painter")
        self._painting: dict[Publisher, Future[None]] = {}

    def publish(self, findings: Findings) -> None:
        """Send one frame's result in every form."""
        frame, in_camera, objects = findings.frame, findings.in_camera, self._recognizer.objects
        array = detection_array(findings.placed, findings.header, objects)
        self._detections.publish(array)
        if (tf := standard_messages.tf_message(array, objects)).transforms:
            self._tf.publish(tf)
        if self._detections_2d.get_subscription_count():  # pixels mean something only in the image's frame
            flat = array if array.header == frame.header else detection_array(in_camera, frame.header, {})
            self._detections_2d.publish(standard_messages.detections_2d(flat, frame.size))
        if self._detections_3d.get_subscription_count():
            self._detections_3d.publish(standard_messages.detections_3d(array))
        if self._markers.get_subscription_count():
            self._markers.publish(standard_messages.markers(array, self._triangles.get))
        self._offer(self._labels, lambda: label_image(in_camera, frame))
        self._offer(self._points, lambda: model_cloud(findings.placed, findings.header, self.models))
        self._offer(
            self._debug_image,
            lambda: _picture(draw_detections(frame.image, in_camera, frame.camera), frame.header),
        )

    def show_taught(self, frame: CameraFrame, outline: Floats, name: str) -> None:
        self._painter.submit(
            self._paint,
            self._taught_image,
            lambda: _picture(draw_taught(frame.image, outline, name), frame.header),
        )

    def close(self) -> None:
        self._painter.shutdown()

    def _offer(self, publisher: Publisher, make: Callable[[], Any]) -> None:
        """Make a large message on another thread, unless the last is still under way."""
        last = self._painting.get(publisher)
        if publisher.get_subscription_count() and (last is None or last.done()):
            self._painting[publisher] = self._painter.submit(self._paint, publisher, make)

    def _paint(self, publisher: Publisher, make: Callable[[], Any]) -> None:
        try:
            publisher.publish(make())
        except Exception as error:
            self._health.fault("pictures", error)


def _picture(pixels: Bytes, header: Header) -> Image:
    try:
        from cv_bridge import CvBridge  # late, since NumPy 2 breaks it and all else can do without
    except (ImportError, AttributeError) as error:
        raise ObjrecError(f"debug_image and taught_image need a working cv_bridge: {error}") from error
    message = CvBridge().cv2_to_imgmsg(pixels, "bgr8")
    message.header = header
    return message
