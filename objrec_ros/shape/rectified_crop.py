"""An example's region, resampled so that its lens and its resolution no longer matter."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.grid import Grid
from objrec_ros.geometry.homography import transform
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Relief

_GRID = 144  # cells along the region's longer side, at most
_BORDER = 4  # cells round the region
_SPECK = 0.01  # of the largest part's area: what thresholding leaves round a mask


@dataclass(frozen=True, eq=False)
class Chart:
    """An example's region, resampled on a grid of rays."""

    from_rays: Floats  # (3, 3) from a ray to a column and a row
    grey: Bytes
    mask: Bytes
    depth: Floats | None

    @classmethod
    def of(cls, example: Example, camera: Camera, at_most: int = _GRID) -> Chart:
        """Chart the example's region."""
        hull = region_hull(example)
        rays, pixels = camera.rays(hull)[:, :2], np.ptp(hull, axis=0).max()
        grid = Grid.round(rays, pixels / np.ptp(rays, axis=0).max(), _BORDER, at_most)
        places = grid.pixels(camera) - np.array(example.offset, np.float32)
        mask, depth = cv2.remap(example.mask, places, None, cv2.INTER_NEAREST), example.depth
        if depth is not None:
            depth = cv2.remap(depth, places, None, cv2.INTER_NEAREST, borderValue=np.nan)
        return cls(grid.from_rays, grid.grey(example.pixels, camera, example.offset), mask, depth)

    def halved(self) -> Chart:
        """Return this picture at half the resolution."""
        mask = cv2.dilate(self.mask, np.ones((2, 2)))[::2, ::2]
        return Chart(np.diag([0.5, 0.5, 1]) @ self.from_rays, cv2.pyrDown(self.grey), mask, None)

    def warped(self, homography: Floats) -> Chart:
        """Return this picture as a camera has it whose rays are `homography` of this one's."""
        to_rays = homography @ np.linalg.inv(self.from_rays)
        rays = transform(to_rays, cv2.findNonZero(self.mask).reshape(-1, 2))
        grid = Grid.round(rays, np.inf, _BORDER, max(self.mask.shape) - 2 * _BORDER)
        grey = cv2.warpPerspective(self.grey, grid.from_rays @ to_rays, grid.size)
        mask = cv2.warpPerspective(self.mask, grid.from_rays @ to_rays, grid.size, flags=cv2.INTER_NEAREST)
        return Chart(grid.from_rays, grey, mask, None)

    def relief(self, depth: Floats, error: Floats) -> Relief:
        """Return this picture with a depth and its standard deviation at each cell."""
        return Relief.of(self.from_rays, self.grey, self.mask, depth, error)

    def contrast(self) -> Floats:
        """The pattern inside the region, less its local mean, in grey levels; zero outside."""
        inside = (self.mask > 0).astype(np.float32)
        return (self.grey - local_mean(self.grey, inside)) * inside

    def pattern(self) -> Bytes:
        """Contrast at 16 levels a local standard deviation, which light leaves alone; noise stays faint."""
        contrast = self.contrast()
        spread = np.sqrt(local_mean(contrast**2, (self.mask > 0).astype(np.float32)) + 3.0**2)
        return np.clip(64.5 + 16 * contrast / spread, 0, 128).astype(np.uint8)


def region_hull(example: Example) -> Floats:
    """Return the (K, 2) corners of the region's convex hull, in example pixels."""
    contours = cv2.findContours(example.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    least = _SPECK * max(map(cv2.contourArea, contours))
    parts = [contour for contour in contours if cv2.contourArea(contour) >= least]
    return cv2.convexHull(np.concatenate(parts))[:, 0].astype(float) + example.offset


def local_mean(values: Array, weights: Floats) -> Floats:
    """Return the weighted mean over a few cells round each."""
    return cv2.GaussianBlur(values * weights, (0, 0), 2.5) / (cv2.GaussianBlur(weights, (0, 0), 2.5) + 1e-6)
