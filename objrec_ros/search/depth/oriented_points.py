"""A depth image as evenly spaced points: on surfaces with their normals, on occluding edges with tangents."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Array, Floats, Ints, f4
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.transforms import unit
from objrec_ros.kernel import kernel

# Lengths are in spacings: the distance between neighbouring points, which follows the object's size.
_PITCH = 0.25  # between the pixels that are read
_STEP = 0.55  # the least drop in depth at an occluding edge
NOISE_STEP = 5.0  # and in deviations of the noise
_NOISE_LAG = 3  # pixels between those by which noise is measured: nearer ones share theirs
_FIT_REACH = 2  # pitches to each side, over which a plane is fitted
_WIDEST_SHADOW = 15  # pixels without depth beside an edge, which the sensor's second eye cannot see
_RIM_REACH = 5.0  # how far a point of an object may be from its occluding edges
_FEWEST_RIM_POINTS = 4  # near a point of an object; fewer are noise
_MOST_RIM_POINTS = 5000  # of a scene that are consulted, which bounds the work where all is noise
_FINEST = 2  # pixels to a spacing; farther off, the object is too small in the image


class DepthImage(NamedTuple):
    """Depth through a pinhole."""

    metres: Floats  # (H, W) float32; NaN where missing
    lens: tuple[float, float, float, float]  # fx, fy, cx, cy
    noise: float = 0.0  # metres at a depth of 1 m: a standard deviation, which grows with depth squared

    @classmethod
    def of(cls, metres: Floats, camera: Camera, offset: tuple[int, int] = (0, 0)) -> DepthImage:
        """Undo the lens's distortion. `offset` is the first pixel of a crop, whose camera has none."""
        metres = np.ascontiguousarray(metres, np.float32)
        if not camera.is_pinhole:
            metres = cv2.remap(metres, _distorted(camera), None, cv2.INTER_NEAREST, borderValue=math.nan)
        (fx, _, cx), (_, fy, cy) = camera.k[:2].tolist()
        return cls(metres, (fx, fy, cx - offset[0], cy - offset[1]))

    def lifted(self, rows: Ints, columns: Ints) -> Floats:
        """Return the (N, 3) points that these pixels show."""
        fx, fy, cx, cy = self.lens
        z = self.metres[rows, columns].astype(float)
        return np.column_stack([(columns - cx) / fx * z, (rows - cy) / fy * z, z])


class OrientedPoints(NamedTuple):
    places: Floats  # (N, 3)
    directions: Floats  # (N, 3) unit: a surface's normal, towards the camera, or an edge's tangent
    on_edge: Array  # (N,) bool

    def chosen(self, which: Array) -> OrientedPoints:
        return OrientedPoints(*(column[which] for column in self))


@lru_cache(4)
def _distorted(camera: Camera) -> Floats:
    """(H, W, 2): where each pixel of the ideal pinhole lies in the camera's own picture."""
    pixels = np.indices(camera.size).T.reshape(-1, 2)
    places = camera.project(Camera(camera.k, camera.size).rays(pixels))
    return places.reshape(*camera.size[::-1], 2).astype(np.float32)


def denoised(image: DepthImage) -> tuple[DepthImage, Floats]:
    """Return the image median-filtered, with its remaining noise, and the same without holes."""
    behind = _behind_holes(image.metres)
    sparse = behind[:: 2 * _NOISE_LAG, ::_NOISE_LAG]
    known = sparse[:, 1:-1] > 0
    bends = np.abs(np.diff(sparse, 2))[known] / sparse[:, 1:-1][known] ** 2
    # A second difference has six times the variance, and 0.8 of a Gaussian lies within 1.28 deviations.
    noise = float(np.quantile(bends, 0.8)) / 1.28 / math.sqrt(6) if len(bends) else 0.0
    return DepthImage(np.where(image.metres > 0, behind, np.float32("nan")), image.lens, noise), behind


def _behind_holes(metres: Floats) -> Floats:
    """Fill each hole with the farthest depth near it: a hole beside an edge belongs to the background."""
    filled = np.where(metres > 0, metres, np.float32(0))
    for side in (3, _WIDEST_SHADOW):
        np.copyto(filled, cv2.dilate(filled, np.ones((side, side), np.uint8)), where=filled == 0)
    return cv2.medianBlur(filled, 3)


def oriented_points(image: DepthImage, behind: Floats, spacing: float) -> OrientedPoints:
    """Return about one surface point and one edge point for each cube of `spacing` metres that has any."""
    found = np.empty((image.metres.size // 4, 4), np.int32)
    found = found[: _pick_pixels(image, behind, spacing, np.zeros(2**20, bool), found)]
    places, normals = image.lifted(found[:, 0], found[:, 1]), normals_at(image, found, spacing)
    # An edge lies in its surface, and in the plane through the camera and the edge's image.
    on_edge = found[:, 2:].any(1)
    rays, outwards = unit(places[on_edge]), np.c_[found[on_edge, 2:], np.zeros(on_edge.sum())]
    across = np.cross(rays, np.cross(outwards, rays))
    normals[on_edge] = unit(np.cross(across, normals[on_edge]))
    return OrientedPoints(places, normals, on_edge).chosen(np.isfinite(normals[:, 0]))


def normals_at(image: DepthImage, pixels: Ints, spacing: float) -> Floats:
    """Return (N, 3) unit normals at pixels whose first two columns are row and column; NaN if unknown."""
    normals = np.empty((len(pixels), 3))
    _fit_normals(image, np.ascontiguousarray(pixels[:, :2], np.int32), spacing, normals)
    return normals


def foreground(points: OrientedPoints, spacing: float) -> OrientedPoints:
    """Drop tables and walls. An object's surface falls away at edges near by; a table only has them above."""
    kept, edges = points.on_edge.copy(), points.places[points.on_edge]
    edges = np.ascontiguousarray(edges[:: len(edges) // _MOST_RIM_POINTS + 1].T, np.float32)
    _mark_rimmed(points.places, points.directions, edges, spacing, kept)
    return points.chosen(kept)


@kernel
def _pitch(image: DepthImage, z: float, spacing: float) -> int:
    """In pixels, at a depth of `z`."""
    return max(1, int(_PITCH * spacing * image.lens[0] / z + 0.5))


@kernel
def _step(image: DepthImage, z: float, spacing: float) -> float:
    """The least drop in metres that makes an edge, at a depth of `z`."""
    return max(_STEP * spacing, NOISE_STEP * image.noise * z * z)


@kernel
def _pick_pixels(image: DepthImage, behind: Floats, spacing: float, taken: Array, found: Ints) -> int:
    """Write rows of (row, column, x and y of the way out over an edge), and return their number.

    `taken` is a hash set of the cubes that have a point. A collision only loses one point.
    """
    fx, fy, cx, cy = image.lens
    rows, columns = image.metres.shape
    count = 0
    for y in range(rows):
        x = 0
        while x < columns and count < len(found):
            z = image.metres[y, x]
            if not 0 < z < spacing * fx / _FINEST:
                x += 1
                continue
            pitch = _pitch(image, z, spacing)
            if y % pitch == 0 and pitch <= y < rows - pitch and pitch <= x < columns - pitch:
                out_x, out_y = _way_out(behind, y, x, pitch, _step(image, z, spacing))
                i, j = math.floor((x - cx) / fx * z / spacing), math.floor((y - cy) / fy * z / spacing)
                cube = (i * 73856093 ^ j * 19349663 ^ int(z / spacing) * 83492791) * 2
                slot = (cube + (out_x != 0 or out_y != 0)) & (len(taken) - 1)
                if not taken[slot]:
                    taken[slot] = True
                    found[count, 0], found[count, 1], found[count, 2], found[count, 3] = y, x, out_x, out_y
                    count += 1
            x += pitch
    return count


@kernel
def _way_out(behind: Floats, y: int, x: int, pitch: int, step: float) -> tuple[int, int]:
    """The sum of the directions in which depth drops by `step` more than the slope before it predicts."""
    out_x = out_y = 0
    z = behind[y, x]
    for j in range(-1, 2):
        for i in range(-1, 2):
            slope = min(max(z - behind[y - j * pitch, x - i * pitch], 0), 2 * step)
            if behind[y + j * pitch, x + i * pitch] - z > slope + step:
                out_x, out_y = out_x + i, out_y + j
    return out_x, out_y


@kernel
def _fit_normals(image: DepthImage, pixels: Ints, spacing: float, normals: Floats) -> None:
    """Fit depth as a plane over the pixels round each, but for those across a step."""
    fx, fy, cx, cy = image.lens
    rows, columns = image.metres.shape
    for number in range(len(pixels)):
        y, x = pixels[number, 0], pixels[number, 1]
        z = image.metres[y, x]
        pitch = _pitch(image, z, spacing)
        n = su = sv = sd = uu = uv = vv = ud = vd = 0.0
        for j in range(-_FIT_REACH, _FIT_REACH + 1):
            for i in range(-_FIT_REACH, _FIT_REACH + 1):
                u, v = i * pitch, j * pitch
                if 0 <= y + v < rows and 0 <= x + u < columns:
                    d = image.metres[y + v, x + u] - z
                    if abs(d) < _step(image, z, spacing) * math.sqrt(max(abs(i), abs(j), 1)):
                        n, su, sv, sd = n + 1, su + u, sv + v, sd + d
                        uu, uv, vv, ud, vd = uu + u * u, uv + u * v, vv + v * v, ud + u * d, vd + v * d
        uu, uv, vv = uu - su * su / n, uv - su * sv / n, vv - sv * sv / n
        ud, vd = ud - su * sd / n, vd - sv * sd / n
        determinant = uu * vv - uv * uv if uu * vv - uv * uv > 1 else math.nan
        per_x, per_y = (vv * ud - uv * vd) / determinant, (uu * vd - uv * ud) / determinant
        a, b, c = fx * per_x, fy * per_y, -(z + (x - cx) * per_x + (y - cy) * per_y)
        length = math.sqrt(a * a + b * b + c * c)
        normals[number, 0], normals[number, 1], normals[number, 2] = a / length, b / length, c / length


@kernel
def _mark_rimmed(places: Floats, normals: Floats, edges: Floats, spacing: float, kept: Array) -> None:
    """`edges` is (3, E), so that the inner loop vectorises."""
    squared_reach, level = f4((_RIM_REACH * spacing) ** 2), f4(_STEP * spacing / 2)
    for i in range(len(places)):
        x, y, z = f4(places[i, 0]), f4(places[i, 1]), f4(places[i, 2])
        nx, ny, nz = f4(normals[i, 0]), f4(normals[i, 1]), f4(normals[i, 2])
        count = 0
        for j in range(edges.shape[1]):
            a, b, c = edges[0, j] - x, edges[1, j] - y, edges[2, j] - z
            count += (a * a + b * b + c * c < squared_reach) & (a * nx + b * ny + c * nz < level)
        kept[i] |= count >= _FEWEST_RIM_POINTS
