"""An example's region, resampled so that its lens and its resolution no longer matter."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.grid import Grid
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe_surface import DepthMap

_GRID = 144  # cells along the region's longer side, at most
_BORDER = 4  # cells round the region
_SPECK = 0.01  # of the largest part's area: what thresholding leaves round a mask
_LOCAL = 2.5  # cells: the standard deviation of the window of a local mean
_FAINT = 3.0  # grey levels: contrast below this is noise, and is not amplified


@dataclass(frozen=True, eq=False)
class RectifiedCrop:
    """An example's region, resampled on a grid of rays."""

    from_rays: Floats  # (3, 3) from a ray to a column and a row
    grey: Bytes
    mask: Bytes
    depth: Floats | None

    @classmethod
    def of(cls, example: Example, camera: Camera, at_most: int = _GRID, zoom: float = 1) -> RectifiedCrop:
        """Resample the region with `zoom` cells a pixel, but `at_most` so many a side."""
        hull = region_hull(example)
        rays, pixels = camera.rays(hull)[:, :2], np.ptp(hull, axis=0).max()
        grid = Grid.round(rays, zoom * pixels / np.ptp(rays, axis=0).max(), _BORDER, at_most)
        places = grid.pixels(camera) - np.array(example.offset, np.float32)
        mask, depth = cv2.remap(example.mask, places, None, cv2.INTER_NEAREST), example.depth
        if depth is not None:
            depth = cv2.remap(depth, places, None, cv2.INTER_NEAREST, borderValue=np.nan)
        return cls(grid.from_rays, grid.grey(example.pixels, camera, example.offset), mask, depth)

    def halved(self) -> RectifiedCrop:
        """Return this picture at half the resolution."""
        mask = cv2.dilate(self.mask, np.ones((2, 2)))[::2, ::2]
        return RectifiedCrop(np.diag([0.5, 0.5, 1]) @ self.from_rays, cv2.pyrDown(self.grey), mask, None)

    def rays(self, cells: Array) -> Floats:
        """Return the (N, 3) rays of (N, 2) columns and rows."""
        return np.column_stack([cells, np.ones(len(cells))]) @ np.linalg.inv(self.from_rays).T

    def depth_map(self, depth: Floats, error: Floats) -> DepthMap:
        """Return this picture with a depth and its standard deviation at each cell."""
        return DepthMap.of(self.from_rays, self.grey, self.mask, depth, error)

    def contrast(self) -> Floats:
        """The pattern inside the region, less its local mean, in grey levels; zero outside."""
        inside = (self.mask > 0).astype(np.float32)
        return (self.grey - local_mean(self.grey, inside)) * inside

    def pattern(self) -> Bytes:
        """Contrast from 0 to 128, at 16 levels a local standard deviation, which light leaves alone."""
        contrast = self.contrast()
        spread = np.sqrt(local_mean(contrast**2, (self.mask > 0).astype(np.float32)) + _FAINT**2)
        return np.clip(64.5 + 16 * contrast / spread, 0, 128).astype(np.uint8)


def region_parts(example: Example) -> list[Array]:
    """Return the (K, 1, 2) outline of each part of the region, largest first, in pixels of its mask."""
    contours = cv2.findContours(example.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    parts = sorted(contours, key=cv2.contourArea, reverse=True)
    return [part for part in parts if cv2.contourArea(part) >= _SPECK * cv2.contourArea(parts[0])]


def region_hull(example: Example) -> Floats:
    """Return the (K, 2) corners of the region's convex hull, in example pixels."""
    return cv2.convexHull(np.concatenate(region_parts(example)))[:, 0].astype(float) + example.offset


def local_mean(values: Array, weights: Floats) -> Floats:
    """Return the weighted mean over a few cells round each."""
    total, weight = (cv2.GaussianBlur(each, (0, 0), _LOCAL) for each in (values * weights, weights))
    return total / (weight + 1e-6)
