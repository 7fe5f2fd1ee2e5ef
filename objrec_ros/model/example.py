"""One teaching picture: the durable fact from which every view can be rebuilt."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.geometry.camera import Camera

# Whose colours an example shows: a camera's, those of a scanned mesh, or none (a grey rendering of a shape).
Colours = Literal["camera", "scan", "none"]


@dataclass(frozen=True, eq=False)
class Example:
    """The pixels round a taught region, and all that the user said about them.

    "Example pixels" are those of the picture passed to `learn`: a place in `pixels` plus `offset`.
    """

    id: int  # unique in a library and never reused; 0 until stored
    pixels: Bytes  # (H, W, 3) BGR or (H, W) grey: the region with a margin
    offset: tuple[int, int]  # x, y of pixels[0, 0] in the picture
    image_size: tuple[int, int]  # width, height of the picture
    mask: Bytes  # (H, W), 255 on the object: what the region resolved to
    region: Literal["whole", "mask", "roi", "point", "auto"]  # how the user gave it
    roi: tuple[int, int, int, int] | None = None  # x, y, w, h as given
    depth: Floats | None = None  # (H, W) float32 metres, NaN where missing
    camera: Camera | None = None  # of the whole picture
    pose: Floats | None = None  # (4, 4) camera-from-object
    width: float | None = None  # metres, from the mask's left pixel edge to its right
    certainty: float = 1.0  # 0 to 1: how sure it is that `mask` is the object; 1 if the user gave it
    colours: Colours = "camera"  # any other marks a rendering: its depth and pose are exact, its light is not

    @property
    def is_cut(self) -> bool:
        """Whether the mask was found, and so may be wrong, rather than given."""
        return self.region in ("roi", "point", "auto")

    def outline(self) -> Floats:
        """Return (N, 2) example pixels round the region, or round all its parts."""
        contours = cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        whole = contours[0] if len(contours) == 1 else cv2.convexHull(np.concatenate(contours))
        return cv2.approxPolyDP(whole, 1.0, closed=True).reshape(-1, 2) + np.array(self.offset, float)
