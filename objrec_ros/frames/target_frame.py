"""Detections in another frame than the camera's."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.detection import Detection


def in_target_frame(detection: Detection, motion: Floats | None) -> Detection:
    """Move a detection by (4, 4) target-from-camera. Where that is not known, it loses its pose."""
    if motion is None or detection.pose is None or detection.covariance is None:
        return replace(detection, has_position=False, has_orientation=False, pose=None, covariance=None)
    rotation = np.kron(np.eye(2), motion[:3, :3])  # both halves of a covariance use the header frame's axes
    return replace(
        detection, pose=motion @ detection.pose, covariance=rotation @ detection.covariance @ rotation.T
    )
