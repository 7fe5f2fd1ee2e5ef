"""Upright boxes in whole pixels, and the few things done with masks everywhere here."""

from __future__ import annotations

import math

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes
from objrec_ros.limits import Box

_SPECK = 0.01  # of a mask's area


def window(box: Box) -> tuple[slice, slice]:
    """Return the index that cuts `box` out of an image."""
    x, y, w, h = box
    return slice(y, y + h), slice(x, x + w)


def padded(image: Array, box: Box) -> Array:
    """Return the part of `image` in a `box` that overlaps it. Beyond the image, its border is repeated."""
    x, y, w, h = box
    beyond = -y, y + h - image.shape[0], -x, x + w - image.shape[1]
    part = image[max(y, 0) : y + h, max(x, 0) : x + w]
    return cv2.copyMakeBorder(part, *(max(each, 0) for each in beyond), cv2.BORDER_REPLICATE)


def resampled(image: Array, size: tuple[int, ...]) -> Array:
    """Return `image` at another width and height: averaged along an axis that shrinks, else interpolated."""
    smaller = min(size[0], image.shape[1]), min(size[1], image.shape[0])
    return cv2.resize(cv2.resize(image, smaller, interpolation=cv2.INTER_AREA), size)


def around(box: Box, share: float, at_least: int = 0) -> Box:
    """Return `box` with a `share` of its sides added all round."""
    x, y, w, h = box
    dx, dy = max(math.ceil(share * w), at_least), max(math.ceil(share * h), at_least)
    return x - dx, y - dy, w + 2 * dx, h + 2 * dy


def common(a: Box, b: Box) -> Box:
    """Return the intersection of two boxes that overlap."""
    x, y = max(a[0], b[0]), max(a[1], b[1])
    return x, y, min(a[0] + a[2], b[0] + b[2]) - x, min(a[1] + a[3], b[1] + b[3]) - y


def grown(box: Box, share: float, shape: tuple[int, ...], at_least: int = 0) -> Box:
    """Return `box` with a `share` of its sides added all round, within an image of `shape`."""
    return common(around(box, share, at_least), (0, 0, shape[1], shape[0]))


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


def without_specks(mask: Array, gap: int) -> Array:
    """Drop tiny parts `gap` pixels or more from the rest. They would stretch the outline and the width."""
    _, parts = cv2.connectedComponents(cv2.dilate(mask.view(np.uint8), np.ones((gap, gap), np.uint8)))
    areas = np.bincount(parts[mask], minlength=parts.max() + 1)
    return mask & (areas >= min(_SPECK * areas.sum(), areas.max()))[parts]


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
