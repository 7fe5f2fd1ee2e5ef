"""Where objects are sought: a region of the image, a box in some TF frame, or what both have in common."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.detection import Detection
from objrec_ros.errors import BadInput
from objrec_ros.frames.decoding import CameraFrame
from objrec_ros.geometry.transforms import apply
from objrec_ros.geometry.volume import Volume
from objrec_ros.limits import Box
from objrec_ros.node.parameters import Settings
from objrec_ros.node.tf_lookup import Transforms


class Workspace:
    """The workspace as one frame shows it. Raises if it cannot be placed: guessing might send an arm outside.

    Attributes:
        region: The pixels to search; None for all of them.
        in_view: False if the camera looks elsewhere.
    """

    def __init__(self, settings: Settings, frame: CameraFrame, transforms: Transforms) -> None:
        self._camera, self._volume = frame.camera, None
        self.region: Box | None = None
        self.in_view = True
        if settings.region:
            x, y, width, height = settings.region
            self._limit_to(frame, x, y, x + width, y + height)
            if not self.in_view:
                raise BadInput(
                    "The roi or workspace_region lies outside the {}x{} image.".format(*frame.size)
                )
        if settings.box:
            if frame.camera is None:
                raise BadInput(f"The workspace_box needs a calibrated camera. {frame.calibration_problem}")
            own = frame.header.frame_id
            try:
                from_camera = transforms.look_up(settings.box_frame or own, own, frame.header)
            except BadInput as error:
                raise BadInput(f"Nothing is sought, since the workspace_box has no place. {error}") from error
            self._volume = Volume(np.array(settings.box[:3]), np.array(settings.box[3:]), from_camera)
            extent = self._volume.extent(frame.camera)
            self._limit_to(frame, *([0.0] * 4 if extent is None else extent.tolist()))

    def holds(self, detection: Detection) -> bool:
        """Tell whether an object's middle is in the box. Without a position, its line of sight must do."""
        if self._volume is None or self._camera is None:
            return True
        if detection.pose is None:
            return bool(
                self._volume.is_hit_by(self._camera.rays([detection.center_x, detection.center_y]))[0]
            )
        return self._volume.contains(apply(detection.pose, np.array(detection.box_center)))

    def _limit_to(self, frame: CameraFrame, left: float, top: float, right: float, bottom: float) -> None:
        x, y, width, height = self.region or (0, 0, *frame.size)
        left, top = math.floor(max(left, x)), math.floor(max(top, y))
        right, bottom = math.ceil(min(right, x + width)), math.ceil(min(bottom, y + height))
        self.region, self.in_view = (left, top, right - left, bottom - top), left < right and top < bottom
