"""The outline of an object's whole model under a pose."""

from __future__ import annotations

import math

import cv2
import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.transforms import apply, unit
from objrec_ros.model.keyframe import Keyframe
from objrec_ros.model.shape import Shape

_KEYFRAMES = 4  # the nearest surround the viewing direction, and so show all that is seen from it
_SPILL = 0.04  # radii, by which errors of depth may move a further keyframe's outline
_SIDE = 128  # cells, on which the outlines are joined
_FRACTION = 4  # bits of a cell, in a polygon's corners


def silhouette(shape: Shape, keyframe: Keyframe, pose: Floats, camera: Camera) -> Floats | None:
    """Return (N, 2) pixels round the surfaces of a keyframe's component, if they lie before the camera."""
    direction = unit(apply(pose, keyframe.centre)) @ pose[:3, :3]
    polygons: list[Floats] = []
    for each in shape.nearest(keyframe.component, direction, _KEYFRAMES):
        (points, errors), cosine = each.contour, float(each.viewing_direction @ direction)
        sure = errors * math.sqrt(max(1 - cosine**2, 0)) < _SPILL * each.radius
        if not polygons or sure.mean() > 0.5:
            polygons.append(points[sure] if polygons else points)
    ahead = apply(pose, np.concatenate(polygons))
    if not ahead[:, 2].min() > 0:
        return None
    pixels = camera.project(ahead)
    low, cell = pixels.min(0), np.ptp(pixels, axis=0).max() / (_SIDE - 1)
    if not 0 < cell < math.inf:
        return None
    cover, corners = np.zeros((_SIDE, _SIDE), np.uint8), np.int32((pixels - low) * (2**_FRACTION / cell))
    for polygon in np.split(corners, np.cumsum([len(each) for each in polygons[:-1]], dtype=int)):
        cv2.fillPoly(cover, [polygon], 1, shift=_FRACTION)
    whole = max(cv2.findContours(cover, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    outline = cv2.approxPolyDP(whole, 1.0, closed=True)[:, 0]
    return low + cell * outline if len(outline) > 2 else None
