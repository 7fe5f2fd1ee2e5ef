"""Resample part of a picture on a square grid of rays: no lens distortion, and a size of one's choosing."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.geometry.camera import Camera


@dataclass(frozen=True, eq=False)
class Grid:
    """The image of an ideal pinhole camera."""

    from_rays: Floats  # (3, 3) from a ray to a column and a row
    size: tuple[int, int]  # columns, rows

    @classmethod
    def round(cls, rays: Floats, density: float, border: int, at_most: int) -> Grid:
        """Cover (N, 2) rays with `density` cells a unit, but `at_most` so many a side, and add a border."""
        low, span = rays.min(0), np.ptp(rays, axis=0)
        density = min(density, at_most / max(span.max(), 1e-9))
        (x, y), (columns, rows) = border - density * low, np.ceil(density * span) + 2 * border + 1
        return cls(np.array([[density, 0, x], [0, density, y], [0, 0, 1]]), (int(columns), int(rows)))

    def pixels(self, camera: Camera) -> Floats:
        """Return the (rows, columns, 2) pixel of `camera` at each cell."""
        lens = cv2.fisheye if camera.model == "equidistant" else cv2
        eye = np.eye(3)
        bent = lens.initUndistortRectifyMap(
            eye, camera.distortion, eye, self.from_rays, self.size, cv2.CV_32FC1
        )
        return cv2.transform(cv2.merge(bent), camera.k[:2])

    def grey(self, image: Bytes, camera: Camera, offset: tuple[int, int] = (0, 0)) -> Bytes:
        """Resample a BGR or grey image that starts at `offset` in the camera's, without aliasing."""
        places = self.pixels(camera)
        last = np.array(image.shape[1::-1]) - 1
        ring = np.concatenate([places[0], places[-1], places[:, 0], places[:, -1]]) - offset
        ring = np.clip(np.nan_to_num(ring), 0, last)  # far outside the image, a lens model means nothing
        (left, top), (right, bottom) = np.maximum([ring.min(0) - 2, ring.max(0) + 2], 0).astype(int)
        part = image[top : bottom + 1, left : right + 1]
        part = part if part.ndim == 2 else cv2.cvtColor(part, cv2.COLOR_BGR2GRAY)
        step = (np.ptp(ring, axis=0) / self.size).max()  # pixels a cell
        if step > 1.2:
            sigma = 0.3 * math.sqrt(step**2 - 1)
            part = cv2.GaussianBlur(part, (0, 0), sigma) if step < 3 else cv2.blur(part, (int(step) | 1,) * 2)
        places = cv2.subtract(places, (float(left + offset[0]), float(top + offset[1]), 0, 0))
        return cv2.remap(part, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
