"""An example redrawn in a view's coordinates, at a standard size."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.geometry.homography import affine, local_scale, resizing, transform
from objrec_ros.model.example import Example

MAX_RESOLUTION = 144.0  # pixels per unit; an object is about two units across
_MAX_ENLARGEMENT = 2.0
_MAX_EXTENT = 900  # pixels; only a long, thin object comes near it
_MARGIN = 0.15  # units


@dataclass(frozen=True, eq=False)
class Canvas:
    picture: Bytes  # BGR or grey
    mask: Bytes
    to_view: Floats  # (3, 3) from the canvas's pixels: a scale and a shift
    taught_resolution: float  # pixels per unit in the example: there is no finer detail

    @property
    def resolution(self) -> float:
        """Pixels per unit."""
        return float(1 / self.to_view[0, 0])

    def resized(self, resolution: float) -> Canvas:
        """The same at another number of pixels per unit."""
        zoom = resolution / self.resolution
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        picture, mask = (
            cv2.resize(a, None, fx=zoom, fy=zoom, interpolation=method) for a in (self.picture, self.mask)
        )
        to_view = self.to_view @ affine(1 / zoom, (1 / zoom - 1) / 2, (1 / zoom - 1) / 2)
        return Canvas(picture, _binary(mask), to_view, self.taught_resolution)


def _binary(mask: Bytes) -> Bytes:
    return cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]


def hull_of(example: Example) -> Floats:
    """(N, 2) example pixels: the convex hull of the region."""
    contours, _ = cv2.findContours(example.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(np.concatenate(contours))
    corners = cv2.approxPolyDP(hull, cv2.arcLength(hull, True) / 1000, True)
    return corners.reshape(-1, 2) + np.array(example.offset, float)


def own_coordinates(example: Example) -> Floats:
    """From example pixels to a view that it founds: origin at the centroid, about two units across."""
    moments = cv2.moments(example.mask, binaryImage=True)
    area = moments["m00"]
    diameter = np.sqrt(8 * (moments["mu20"] + moments["mu02"]) / area + 1)
    unit = np.sqrt(diameter * np.sqrt(area)) / 2  # a thin object counts as shorter than it is
    x, y = moments["m10"] / area + example.offset[0], moments["m01"] / area + example.offset[1]
    return affine(1 / unit, -x / unit, -y / unit)


def draw_canvas(example: Example, to_view: Floats, finest: float = MAX_RESOLUTION) -> Canvas:
    """Warp `example` into view coordinates by `to_view`, with at most `finest` pixels to a unit."""
    outline = transform(to_view, hull_of(example))
    low, high = outline.min(0) - _MARGIN, outline.max(0) + _MARGIN
    taught = local_scale(np.linalg.inv(to_view))
    resolution = min(finest, _MAX_ENLARGEMENT * taught, _MAX_EXTENT / (high - low).max())
    canvas_to_view = affine(1 / resolution, *low)
    size = tuple(np.ceil((high - low) * resolution).astype(int).tolist())
    warp = np.linalg.inv(canvas_to_view) @ to_view @ affine(1.0, *example.offset)

    def redraw(source: Bytes, border: int) -> Bytes:
        shape = source.shape
        if resolution < 0.8 * taught:  # a warp alone would alias
            small = [max(round(side * resolution / taught), 1) for side in shape[1::-1]]
            source = cv2.resize(source, small, interpolation=cv2.INTER_AREA)
        whole = warp @ resizing(source.shape, shape)
        return cv2.warpPerspective(source, whole, size, flags=cv2.INTER_CUBIC, borderMode=border)

    mask = _binary(redraw(example.mask, cv2.BORDER_CONSTANT))
    return Canvas(redraw(example.pixels, cv2.BORDER_REPLICATE), mask, canvas_to_view, taught)
