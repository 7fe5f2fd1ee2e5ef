"""A camera's calibration file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput
from objrec_ros.geometry.camera import Camera

_NEEDED = ("image_width", "image_height", "camera_matrix", "distortion_coefficients")


def read_camera(path: Path, rectified: bool = False) -> Camera:
    """Read the YAML that ROS's camera_calibration writes. Rectified images go with its projection matrix."""
    try:
        # OpenCV begins with a directive that is not valid YAML. BaseLoader leaves every value as
        # text, where the others take 1e-05 for text and 010 for octal.
        fields = yaml.load(re.sub(rb"^%YAML:.*", b"", path.read_bytes()), yaml.BaseLoader)
        needed = (*_NEEDED, "projection_matrix") if rectified else _NEEDED
        if missing := [key for key in needed if not isinstance(fields, dict) or key not in fields]:
            raise BadInput(f"it has no {missing[0]}. Give the YAML file that camera_calibration writes.")
        size = int(fields["image_width"]), int(fields["image_height"])
        if rectified:
            return Camera(_matrix(fields, "projection_matrix")[:, :3], size)
        model = fields.get("distortion_model", "plumb_bob")
        return Camera(
            _matrix(fields, "camera_matrix"), size, _matrix(fields, "distortion_coefficients"), model
        )
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise BadInput(f"{path} is not a usable calibration: {error}") from error


def _matrix(fields: dict[str, Any], key: str) -> Floats:
    try:
        return np.array(fields[key]["data"], float).reshape(
            int(fields[key]["rows"]), int(fields[key]["cols"])
        )
    except (KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{key} needs rows, cols, and that many numbers as data ({error}).") from error
