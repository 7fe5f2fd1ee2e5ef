"""Depth images: their units, and reading them where holes and mixed pixels abound."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Floats
from objrec_ros.errors import BadInput

SENSOR_BIAS = 0.005  # of a distance: the error that no averaging removes
_SENSED = (5e-4, 1e5)  # metres: any other value stands for no reading
_FARTHEST = 100.0  # metres: a float image that is typically beyond this holds millimetres


def to_metres(depth: Array, shape: tuple[int, ...]) -> Floats:
    """Check depth against its image's `shape`; return it as float32 metres, NaN where missing."""
    depth = np.asarray(depth)
    if depth.ndim == 3 and depth.shape[2] == 1:
        depth = depth[..., 0]
    if depth.shape != tuple(shape[:2]):
        raise BadInput(
            f"Depth has shape {depth.shape} and the image {tuple(shape[:2])}. "
            "Give one channel of depth that is registered to the image."
        )
    if depth.dtype.kind == "u" and depth.dtype.itemsize == 2:
        metres = np.multiply(depth, 0.001, dtype=np.float32)
    elif depth.dtype.kind == "f":
        with np.errstate(over="ignore"):  # what becomes infinite counts as missing
            metres = depth.astype(np.float32)
    else:
        raise BadInput(f"Depth must be uint16 millimetres or float metres, not {depth.dtype}.")
    np.copyto(metres, np.nan, where=~((metres > _SENSED[0]) & (metres < _SENSED[1])))
    sample = metres[::8, ::8]
    if np.count_nonzero(sample > _FARTHEST) > np.count_nonzero(sample <= _FARTHEST):
        raise BadInput(
            f"Float depth is in metres, but most of this is about {np.nanmedian(sample):.0f}. "
            "If those are millimetres, scale them by 0.001: the node's parameter is depth_scale."
        )
    return metres


def read_at(depth: Floats, pixels: Floats) -> Floats:
    """Return the depth at (N, 2) pixels, NaN outside. Not blended: that would mix across edges."""
    places = pixels.astype(np.float32)[None]
    return cv2.remap(depth, places, None, cv2.INTER_NEAREST, borderValue=np.nan)[0].astype(float)
