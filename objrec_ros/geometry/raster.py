"""Which triangle a pinhole camera sees at each pixel: a z-buffer on the CPU."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Floats, Ints
from objrec_ros.geometry.camera import Camera
from objrec_ros.kernel import kernel

_SEAM = 1e-9  # of a triangle: a pixel exactly on a shared edge must not fall between its two sides


class Raster(NamedTuple):
    """What is nearest along the ray through the centre of each pixel."""

    face: Ints  # (H, W) the triangle's index; -1 where there is none
    depth: Floats  # (H, W) z; infinite where there is none
    weights: Floats  # (H, W, 3) of the triangle's corners, corrected for perspective


def rasterize(points: Floats, faces: Ints, camera: Camera) -> Raster:
    """Draw (M, 3) triangles over (N, 3) points in the camera's frame, ignoring the lens's distortion.

    Both sides of a triangle are drawn, so open and flipped surfaces look right. One that reaches
    behind the camera is left out.
    """
    shape = camera.size[::-1]
    raster = Raster(
        np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32), np.zeros((*shape, 3), np.float32)
    )
    projected = np.ascontiguousarray(points @ camera.k.T, float)
    _draw_triangles(projected, np.ascontiguousarray(faces, np.int32), *raster)
    return raster


@kernel
def _draw_triangles(projected: Floats, faces: Ints, seen: Ints, depth: Floats, weights: Floats) -> None:
    """`projected` holds homogeneous pixels (x z, y z, z), and is overwritten with (x, y, 1 / z)."""
    for i in range(len(projected)):
        inverse = 1 / projected[i, 2] if projected[i, 2] > 0 else 0.0
        projected[i, 0] *= inverse
        projected[i, 1] *= inverse
        projected[i, 2] = inverse
    rows, columns = seen.shape
    for face in range(len(faces)):
        ax, ay, a_inverse = _corner(projected, faces[face, 0])
        bx, by, b_inverse = _corner(projected, faces[face, 1])
        cx, cy, c_inverse = _corner(projected, faces[face, 2])
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area == 0 or min(a_inverse, b_inverse, c_inverse) == 0:
            continue
        left, right = _pixels_between(min(ax, bx, cx), max(ax, bx, cx), columns)
        top, bottom = _pixels_between(min(ay, by, cy), max(ay, by, cy), rows)
        for y in range(top, bottom):
            for x in range(left, right):
                a = ((bx - x) * (cy - y) - (cx - x) * (by - y)) / area
                b = ((cx - x) * (ay - y) - (ax - x) * (cy - y)) / area
                c = 1 - a - b
                if min(a, b, c) < -_SEAM:
                    continue
                z = 1 / (a * a_inverse + b * b_inverse + c * c_inverse)
                if z < depth[y, x]:
                    seen[y, x], depth[y, x] = face, z
                    weights[y, x, 0] = a * a_inverse * z
                    weights[y, x, 1] = b * b_inverse * z
                    weights[y, x, 2] = c * c_inverse * z


@kernel
def _corner(projected: Floats, vertex: int) -> tuple[float, float, float]:
    return projected[vertex, 0], projected[vertex, 1], projected[vertex, 2]


@kernel
def _pixels_between(low: float, high: float, count: int) -> tuple[int, int]:
    """The first pixel centre in the interval, and the one after the last, within an image's `count`."""
    return math.ceil(min(max(low, 0.0), count)), math.floor(max(min(high, count - 1.0), -1.0)) + 1
