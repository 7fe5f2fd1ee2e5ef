"""A camera's calibration file."""

from __future__ import annotations

import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import yaml

from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput
from objrec_ros.frames.decoding import camera_from_info
from objrec_ros.geometry.camera import Camera

_NEEDED = ("image_width", "image_height", "camera_matrix", "distortion_coefficients")


def read_camera(path: Path, rectified: bool = False) -> Camera:
    """Read the YAML of ROS's camera_calibration, of OpenCV, or of `ros2 topic echo` on a CameraInfo.

    Rectified images go with its projection matrix.
    """
    try:
        # OpenCV begins with a directive that is not valid YAML. BaseLoader leaves every value as
        # text, where the others take 1e-05 for text and 010 for octal.
        documents = yaml.load_all(re.sub(rb"^%YAML:.*", b"", path.read_bytes()), yaml.BaseLoader)
        fields = next((each for each in documents if isinstance(each, dict)), {})
        camera = _from_message(fields, rectified) if "k" in fields else _from_calibration(fields, rectified)
        return camera.for_image(camera.size[::-1])  # which refuses what no lens can be
    except KeyError as error:
        raise BadInput(f"{path} is cut short: its CameraInfo has no {error}.") from error
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise BadInput(f"{path} is not a usable calibration: {error}") from error


def _from_calibration(fields: dict[str, Any], rectified: bool) -> Camera:
    needed = (*_NEEDED, "projection_matrix") if rectified else _NEEDED
    if missing := [key for key in needed if key not in fields]:
        raise BadInput(f"it has no {missing[0]}. Give the YAML file that camera_calibration writes.")
    size = int(fields["image_width"]), int(fields["image_height"])
    if rectified:
        return Camera(_matrix(fields, "projection_matrix")[:, :3], size)
    is_fisheye = fields.get("fisheye_model") in ("1", "true")  # as OpenCV's calibration sample says it
    model = "equidistant" if is_fisheye else fields.get("distortion_model", "plumb_bob")
    return Camera(_matrix(fields, "camera_matrix"), size, _matrix(fields, "distortion_coefficients"), model)


def _from_message(fields: dict[str, Any], rectified: bool) -> Camera:
    roi = {key: int(fields["roi"][key]) for key in ("x_offset", "y_offset", "width", "height")}
    info = SimpleNamespace(
        distortion_model=fields["distortion_model"],
        roi=SimpleNamespace(**roi),
        **{key: np.array(fields[key], float) for key in "kdp"},
        **{key: int(fields[key]) for key in ("width", "height", "binning_x", "binning_y")},
    )
    return camera_from_info(info, rectified, (info.width, info.height))


def _matrix(fields: dict[str, Any], key: str) -> Floats:
    try:
        return np.array(fields[key]["data"], float).reshape(
            int(fields[key]["rows"]), int(fields[key]["cols"])
        )
    except (KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{key} needs rows, cols, and that many numbers as data ({error}).") from error
