"""Find the object that the user means, from a loose box or from nothing."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.errors import NothingToLearn

Box = tuple[int, int, int, int]  # x, y, width, height


def window(box: Box) -> tuple[slice, slice]:
    """Return the index that cuts `box` out of an image."""
    x, y, w, h = box
    return slice(y, y + h), slice(x, x + w)


def grown(box: Box, share: float, size: tuple[int, int], at_least: int = 0) -> Box:
    """Return `box` with a `share` of its sides added all round, within an image of `size`."""
    x, y, w, h = box
    dx, dy = max(round(share * w), at_least), max(round(share * h), at_least)
    left, top = max(x - dx, 0), max(y - dy, 0)
    return left, top, min(x + w + dx, size[0]) - left, min(y + h + dy, size[1]) - top


def object_in_box(image: Bytes, box: Box, depth: Floats | None) -> Bytes:
    """Return the mask of the object in `box`."""
    mask = np.zeros(image.shape[:2], np.uint8)
    mask[window(box)] = 255
    return mask


def central_object(image: Bytes, depth: Floats | None) -> Bytes:
    """Return the mask of the object in the middle of `image`."""
    small = cv2.resize(image if image.ndim == 3 else cv2.merge([image] * 3), (160, 120))
    labels = np.zeros(small.shape[:2], np.uint8)
    cv2.setRNGSeed(0)
    cv2.grabCut(small, labels, (24, 12, 112, 96), np.zeros((1, 65)), np.zeros((1, 65)), 3, cv2.GC_INIT_WITH_RECT)
    if not (labels & 1).any():
        raise NothingToLearn("Nothing stands out in the middle of the picture. Give a roi round the object.")
    return cv2.resize((labels & 1) * np.uint8(255), image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
