"""From a camera's messages to one image with its calibration and depth, as the core takes them.

The messages are read by their fields alone, so they may come from rclpy or from a bag.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.errors import BadInput
from objrec_ros.frames.encodings import BitDepth, decode_depth, decode_image
from objrec_ros.frames.synchronizer import Pair
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import to_metres


@dataclass(frozen=True)
class CameraOptions:
    """What the user must say of a camera, since its messages do not."""

    rectified: bool = False  # the images are rectified: use P, not K and D
    horizontal_fov: float = 0.0  # degrees, for use while there is no calibration; 0 for none
    depth_scale: float = 0.0  # metres per unit of depth; 0 takes it from the encoding
    depth_registered: bool = False  # depth is registered to the image, even if its frame_id is another


@dataclass(frozen=True, eq=False)
class CameraFrame:
    """A decoded image, and what could be used of its calibration and depth."""

    header: Any  # the image's std_msgs/Header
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


def decode_frame(
    pair: Pair, info: Any, info_topic: str, options: CameraOptions, bits: BitDepth | None = None
) -> CameraFrame:
    """Decode a frame of a stream. A faulty calibration or depth is left out, and described.

    `info` is the newest CameraInfo on `info_topic`, or None. The frames of one stream share their `bits`.
    """
    image, depth, depth_problem = decode_image(pair.image, bits), None, None
    try:
        if pair.depth is not None:
            depth = registered_depth(pair.depth, pair.image.header, image, options)
        elif pair.depth_offset is not None:
            depth_problem = (
                f"Depth is not used: the nearest is stamped {pair.depth_offset:+.3f} s from the image. "
                "Have the driver synchronise the two."
            )
    except BadInput as error:
        depth_problem = f"Depth is not used. {error}"
    camera, calibration_problem = _usable_camera(info, info_topic, image, options)
    return CameraFrame(pair.image.header, image, camera, depth, calibration_problem, depth_problem)


def camera_from_info(info: Any, rectified: bool, image_size: tuple[int, int]) -> Camera:
    """Return the camera of a CameraInfo, after its cropping and binning. Raises if uncalibrated."""
    k = np.array(info.p).reshape(3, 4)[:, :3] if rectified else np.array(info.k).reshape(3, 3)
    binning = np.maximum([info.binning_x, info.binning_y], 1)
    k[:2, 2] -= info.roi.x_offset, info.roi.y_offset
    k[:2] /= binning[:, None]
    width, height = np.array([info.roi.width or info.width, info.roi.height or info.height]) // binning
    size = (width, height) if width and height else image_size
    return Camera(k, size) if rectified else Camera(k, size, info.d, info.distortion_model)


def registered_depth(message: Any, image_header: Any, image: Bytes, options: CameraOptions) -> Floats:
    """Return the metres of a depth message. Raises unless its pixels are those of the image."""
    own, wanted = message.header.frame_id.lstrip("/"), image_header.frame_id.lstrip("/")
    if own and wanted and own != wanted and not options.depth_registered:
        raise BadInput(
            f"Depth is in the frame {own!r} and the image in {wanted!r}. "
            "Give depth that is registered (aligned) to the image. If it is already, set depth_registered."
        )
    return to_metres(decode_depth(message, options.depth_scale), image.shape)


def _usable_camera(
    info: Any, topic: str, image: Bytes, options: CameraOptions
) -> tuple[Camera | None, str | None]:
    size = image.shape[1], image.shape[0]
    try:
        if info is None:
            raise BadInput("No CameraInfo has come. Calibrate the camera, or remap camera_info.")
        calibrated = camera_from_info(info, options.rectified, size)
        camera = calibrated.for_image(image.shape)
    except BadInput as error:
        if options.horizontal_fov:
            return Camera.from_fov(options.horizontal_fov, size), None
        return None, f"No poses, since {topic} is of no use. {error} Or set horizontal_fov for a rough pose."
    if calibrated.size == size:
        return camera, None
    sizes = "{}x{}, but the images are {}x{}".format(*calibrated.size, *size)
    return camera, f"{topic} is for {sizes}. It is rescaled, which is wrong if they are cropped."
