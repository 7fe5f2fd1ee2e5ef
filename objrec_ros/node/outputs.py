"""The node's publishers. What nobody listens to is not made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.detection import Detection
from objrec_ros.drawing.detections import draw_detections, draw_taught
from objrec_ros.errors import ObjrecError
from objrec_ros.frames.decoding import CameraFrame
from objrec_ros.msg import DetectionArray
from objrec_ros.node import standard_messages
from objrec_ros.node.health import Health
from objrec_ros.node.marker_shapes import MarkerShapes
from objrec_ros.node.subscription import LATCHED


class Outputs:
    """All are reliable and keep only their last messages, so a stalled subscriber holds nothing up."""

    def __init__(self, node: Node, health: Health, shapes: MarkerShapes) -> None:
        self._health, self._shapes = health, shapes
        self._detections = node.create_publisher(DetectionArray, "~/detections", 10)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._detections_2d = node.create_publisher(Detection2DArray, "~/detections_2d", 10)
        self._detections_3d = node.create_publisher(Detection3DArray, "~/detections_3d", 10)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 10)
        self._debug_image = node.create_publisher(Image, "~/debug_image", 1)
        self._taught_image = node.create_publisher(Image, "~/taught_image", LATCHED)
        self._painter = ThreadPoolExecutor(1, "painter")
        self._painting: Future[None] | None = None

    def publish(self, array: DetectionArray, frame: CameraFrame, in_camera: Sequence[Detection]) -> None:
        """Send one frame's result in every form. `in_camera` has the poses before any target_frame."""
        self._detections.publish(array)
        if (tf := standard_messages.tf_message(array)).transforms:
            self._tf.publish(tf)
        if self._detections_2d.get_subscription_count():
            self._detections_2d.publish(standard_messages.detections_2d(array, frame.size))
        if self._detections_3d.get_subscription_count():
            self._detections_3d.publish(standard_messages.detections_3d(array))
        if self._markers.get_subscription_count():
            self._markers.publish(standard_messages.markers(array, self._shapes.triangles))
        if self._debug_image.get_subscription_count() and (self._painting is None or self._painting.done()):
            draw = partial(draw_detections, frame.image, in_camera, frame.camera)
            self._painting = self._painter.submit(self._paint, self._debug_image, draw, frame.header)

    def show_taught(self, frame: CameraFrame, outline: Floats, name: str) -> None:
        draw = partial(draw_taught, frame.image, outline, name)
        self._painter.submit(self._paint, self._taught_image, draw, frame.header)

    def close(self) -> None:
        self._painter.shutdown()

    def _paint(self, publisher: Publisher, draw: Callable[[], Bytes], header: Header) -> None:
        try:
            message = _image_message(draw())
            message.header = header
            publisher.publish(message)
        except Exception as error:
            self._health.fault("pictures", error)


def _image_message(picture: Bytes) -> Image:
    try:
        from cv_bridge import CvBridge  # late, since NumPy 2 breaks it and all else can do without
    except (ImportError, AttributeError) as error:
        raise ObjrecError(f"debug_image and taught_image need a working cv_bridge: {error}") from error
    return CvBridge().cv2_to_imgmsg(picture, "bgr8")
