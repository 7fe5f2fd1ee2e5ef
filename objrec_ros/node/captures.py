"""The picture that a request brings with it."""

from __future__ import annotations

from typing import Any

from objrec_ros.errors import BadInput
from objrec_ros.frames.decoding import CameraFrame, CameraOptions, camera_from_info, registered_depth
from objrec_ros.frames.encodings import decode_image
from objrec_ros.msg import Capture


def supplied_frame(capture: Capture, options: CameraOptions) -> CameraFrame:
    """Decode the picture in a request. Whatever it holds must be usable."""
    if not is_given(capture.image):
        raise BadInput("The capture has no image. Add one, or leave all of it empty for the live camera.")
    image, camera, depth = decode_image(capture.image), None, None
    if _has_calibration(capture):
        size = image.shape[1], image.shape[0]
        camera = camera_from_info(capture.camera_info, options.rectified, size).for_image(image.shape)
    if is_given(capture.depth):
        depth = registered_depth(capture.depth, capture.image.header, image, options)
    return CameraFrame(capture.image.header, image, camera, depth)


def is_given(image: Any) -> bool:
    """Tell whether an Image field of a request was filled in at all."""
    return bool(image.width or image.height or image.encoding or len(image.data))


def is_supplied(capture: Capture) -> bool:
    """Tell whether a request brings its own picture."""
    return is_given(capture.image) or is_given(capture.depth) or _has_calibration(capture)


def _has_calibration(capture: Capture) -> bool:
    return any(capture.camera_info.k) or any(capture.camera_info.p)
