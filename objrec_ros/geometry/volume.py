"""A box in space, and the part of a camera's image that looks into it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from objrec_ros.arrays import Array, Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.transforms import apply

_GRID = 64  # rays along each side of an image: a box that slips between them holds nothing recognisable


@dataclass(frozen=True, eq=False)
class Volume:
    """A box along the axes of its own frame, in metres."""

    low: Floats  # (3,)
    high: Floats  # (3,)
    from_camera: Floats  # (4, 4) from the camera's optical frame to the box's

    def contains(self, point: Floats) -> bool:
        """Tell whether a point in the camera's frame is inside."""
        inside = apply(self.from_camera, point)
        return bool(((self.low <= inside) & (inside <= self.high)).all())

    def is_hit_by(self, rays: Floats) -> Array:
        """Tell for each of (N, 3) rays from the camera whether it passes through the box."""
        origin, directions = self.from_camera[:3, 3:], self.from_camera[:3, :3] @ rays.T
        with np.errstate(all="ignore"):  # a ray along a face meets it at infinity
            low, high = (self.low[:, None] - origin) / directions, (self.high[:, None] - origin) / directions
        enters, leaves = np.fmin(low, high).max(axis=0), np.fmax(low, high).min(axis=0)
        return np.maximum(enters, 0) <= leaves

    def extent(self, camera: Camera) -> Floats | None:
        """Return left, top, right and bottom of the pixels that look into the box; None if none do.

        Projecting the corners would fail for those behind the camera, and for edges that a lens bends.
        """
        pixels, rays = _grid(camera)
        hit = pixels[:, self.is_hit_by(rays)]
        step = np.divide(camera.size, _GRID - 1)
        return np.concatenate([hit.min(axis=1) - step, hit.max(axis=1) + step]) if hit.size else None


@lru_cache(maxsize=2)
def _grid(camera: Camera) -> tuple[Floats, Floats]:
    """Return (2, N) pixels all over the image, and their (N, 3) rays."""
    pixels = np.reshape(np.meshgrid(*(np.linspace(0, side, _GRID) for side in camera.size)), (2, -1))
    return pixels, camera.rays(pixels.T)
