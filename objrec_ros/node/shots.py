"""One image with its camera and depth, as the core takes them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.errors import BadInput
from objrec_ros.frames.encodings import decode_depth, decode_image
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import to_metres
from objrec_ros.msg import Capture
from objrec_ros.node.camera_info import camera_from_info
from objrec_ros.node.parameters import Settings
from objrec_ros.node.synchronizer import Pair


@dataclass(frozen=True, eq=False)
class Shot:
    """A decoded image, and what could be used of its calibration and depth."""

    header: Header
    image: Bytes
    camera: Camera | None
    depth: Floats | None  # metres
    calibration_problem: str | None = None
    depth_problem: str | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    @property
    def problems(self) -> list[str]:
        return [problem for problem in (self.calibration_problem, self.depth_problem) if problem]


def live_shot(pair: Pair, info: CameraInfo | None, info_topic: str, settings: Settings) -> Shot:
    """Decode a frame of the live camera. A faulty calibration or depth is left out, and described."""
    image, depth, depth_problem = decode_image(pair.image), None, None
    try:
        if pair.depth is not None:
            depth = _registered_depth(pair.depth, pair.image.header, image, settings)
        elif pair.depth_offset is not None:
            depth_problem = (
                f"Depth is not used: the nearest is stamped {pair.depth_offset:+.3f} s from the image. "
                "Have the driver synchronise the two."
            )
    except BadInput as error:
        depth_problem = f"Depth is not used. {error}"
    camera, calibration_problem = _live_camera(info, info_topic, image, settings)
    return Shot(pair.image.header, image, camera, depth, calibration_problem, depth_problem)


def supplied_shot(capture: Capture, settings: Settings) -> Shot:
    """Decode the picture in a request. Whatever it holds must be usable."""
    if not is_given(capture.image):
        raise BadInput("The capture has no image. Add one, or leave all of it empty for the live camera.")
    image, camera, depth = decode_image(capture.image), None, None
    if _has_calibration(capture):
        size = image.shape[1], image.shape[0]
        camera = camera_from_info(capture.camera_info, settings.rectified, size).for_image(image.shape)
    if is_given(capture.depth):
        depth = _registered_depth(capture.depth, capture.image.header, image, settings)
    return Shot(capture.image.header, image, camera, depth)


def is_given(image: Any) -> bool:
    """Tell whether an Image field of a request was filled in at all."""
    return bool(image.width or image.height or image.encoding or len(image.data))


def is_supplied(capture: Capture) -> bool:
    """Tell whether a request brings its own picture."""
    return is_given(capture.image) or is_given(capture.depth) or _has_calibration(capture)


def _has_calibration(capture: Capture) -> bool:
    return any(capture.camera_info.k) or any(capture.camera_info.p)


def _live_camera(
    info: CameraInfo | None, topic: str, image: Bytes, settings: Settings
) -> tuple[Camera | None, str | None]:
    size = image.shape[1], image.shape[0]
    try:
        if info is None:
            raise BadInput("No CameraInfo has come. Calibrate the camera, or remap camera_info.")
        calibrated = camera_from_info(info, settings.rectified, size)
        camera = calibrated.for_image(image.shape)
    except BadInput as error:
        if settings.horizontal_fov:
            return Camera.from_fov(settings.horizontal_fov, size), None
        return None, f"No poses, since {topic} is of no use. {error} Or set horizontal_fov for a rough pose."
    if calibrated.size == size:
        return camera, None
    sizes = "{}x{}, but the images are {}x{}".format(*calibrated.size, *size)
    return camera, f"{topic} is for {sizes}. It is rescaled, which is wrong if they are cropped."


def _registered_depth(message: Any, header: Header, image: Bytes, settings: Settings) -> Floats:
    own, wanted = message.header.frame_id.lstrip("/"), header.frame_id.lstrip("/")
    if own and wanted and own != wanted:
        raise BadInput(
            f"Depth is in the frame {own!r} and the image in {wanted!r}. "
            "Give depth that is registered (aligned) to the image."
        )
    return to_metres(decode_depth(message, settings.depth_scale), image.shape)
