"""The service ~/get_picture, and the dry runs that are kept for it and for ~/learn."""

from __future__ import annotations

import math
import random
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from sensor_msgs.msg import RegionOfInterest

from objrec_ros.arrays import Bytes
from objrec_ros.errors import UnknownObject
from objrec_ros.frames.decoding import CameraFrame
from objrec_ros.model.example import Example
from objrec_ros.node import messages
from objrec_ros.recognizer import Recognizer
from objrec_ros.srv import GetPicture

_KEPT = 8  # dry runs: a few tries each, for a few people at once


@dataclass(frozen=True)
class Preview:
    """What a call of ~/learn saw, and what it cut out."""

    frame: CameraFrame
    recent: Sequence[Bytes]  # the images before it, which show what moves
    example: Example


class Pictures:
    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._previews: dict[int, Preview] = {}
        self._last_id = random.randrange(2**31)  # so that an id from before a restart finds nothing
        self._lock = threading.Lock()

    def keep(self, preview: Preview) -> int:
        """Return the id under which a dry run can be had, until newer ones push it out."""
        with self._lock:
            self._last_id += 1
            self._previews[self._last_id] = preview
            self._previews.pop(self._last_id - _KEPT, None)
            return self._last_id

    def preview(self, preview_id: int) -> Preview:
        if (preview := self._previews.get(preview_id)) is None:
            raise UnknownObject(f"That preview is gone: the node keeps its last {_KEPT}. Take a new picture.")
        return preview

    def get(self, request: GetPicture.Request, reply: GetPicture.Response) -> None:
        if request.preview_id:
            preview = self.preview(request.preview_id)
            pixels, mask, (x, y) = preview.frame.image, _whole_mask(preview.example), (0, 0)
        else:
            example = self._recognizer.example(request.name, request.example_id or None)
            pixels, mask, (x, y) = example.pixels, example.mask, example.offset
        height, width = mask.shape
        reply.roi = RegionOfInterest(x_offset=int(x), y_offset=int(y), width=width, height=height)
        if 0 < request.max_size < max(width, height):
            size = [math.ceil(side * request.max_size / max(width, height)) for side in (width, height)]
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
            mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST)
        reply.image, reply.mask = messages.image(pixels), messages.image(mask)


def _whole_mask(example: Example) -> Bytes:
    (x, y), (height, width) = example.offset, example.mask.shape
    mask = np.zeros(example.image_size[::-1], np.uint8)
    mask[y : y + height, x : x + width] = example.mask
    return mask
