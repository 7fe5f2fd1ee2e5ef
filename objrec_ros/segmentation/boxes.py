"""Upright boxes in whole pixels, and the few things done with masks everywhere here."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes

Box = tuple[int, int, int, int]  # x, y, width, height


def window(box: Box) -> tuple[slice, slice]:
    """Return the index that cuts `box` out of an image."""
    x, y, w, h = box
    return slice(y, y + h), slice(x, x + w)


def grown(box: Box, share: float, shape: tuple[int, ...], at_least: int = 0) -> Box:
    """Return `box` with a `share` of its sides added all round, within an image of `shape`."""
    x, y, w, h = box
    dx, dy = max(round(share * w), at_least), max(round(share * h), at_least)
    left, top = max(x - dx, 0), max(y - dy, 0)
    return left, top, min(x + w + dx, shape[1]) - left, min(y + h + dy, shape[0]) - top


def middle(shape: tuple[int, ...], share: float) -> Box:
    """Return the central box that spans a `share` of each side of an image of `shape`."""
    height, width = shape[:2]
    x, y = round(width * (1 - share) / 2), round(height * (1 - share) / 2)
    return x, y, width - 2 * x, height - 2 * y


def bounds(mask: Array) -> Box:
    """Return the box round the non-zero pixels of a mask of bytes or booleans."""
    x, y, w, h = cv2.boundingRect(mask.view(np.uint8))
    return x, y, w, h


def filled(box: Box, shape: tuple[int, ...]) -> Array:
    """Return the boolean mask of `box` in an image of `shape`."""
    mask = np.zeros(shape[:2], bool)
    mask[window(box)] = True
    return mask


def overlap(a: Array, b: Array) -> float:
    """Return the intersection over union of two boolean masks."""
    return int(np.count_nonzero(a & b)) / max(int(np.count_nonzero(a | b)), 1)


def widened(mask: Array, pixels: int) -> Array:
    """Return a boolean mask grown by `pixels`, or shrunk if that is negative."""
    operation = cv2.MORPH_DILATE if pixels > 0 else cv2.MORPH_ERODE
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * abs(pixels) + 1,) * 2)
    return cv2.morphologyEx(mask.view(np.uint8), operation, disc) > 0


def hull_of(mask: Array) -> Array:
    """Return the convex hull of a boolean mask that is not empty."""
    corners = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, (1,)) > 0


def shrunk(image: Bytes, side: float) -> Bytes:
    """Return `image` with no more pixels than a square of `side`."""
    height, width = image.shape[:2]
    scale = side / np.sqrt(width * height)
    if scale >= 1:
        return image
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def resized(mask: Array, shape: tuple[int, ...]) -> Array:
    """Return a boolean mask at another size, with a smooth outline."""
    return cv2.resize(mask * np.uint8(255), shape[1::-1]) > 127
