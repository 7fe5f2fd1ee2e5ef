"""Where a picture is busy and where it is bare."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes
from objrec_ros.segmentation.boxes import bounds, hull_of, widened

PLAIN = 0.1  # the largest share of a textureless surface that lies on edges


class Edges:
    """Which pixels of a picture lie on or beside an edge."""

    def __init__(self, picture: Bytes) -> None:
        spread = cv2.morphologyEx(cv2.GaussianBlur(picture, (0, 0), 1), cv2.MORPH_GRADIENT, np.ones((3, 3)))
        self._on = np.maximum.reduce(cv2.split(spread)) > 20

    def share(self, mask: Array) -> float:
        """Return the share of such pixels in `mask`."""
        return float(self._on[mask].mean()) if mask.any() else 0.0

    def crowd(self, mask: Array, near: int = 4, far: int = 12) -> bool:
        """Return whether there is clutter from `near` to `far` pixels outside `mask`."""
        distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)
        return self.share((distance > near) & (distance <= far)) > PLAIN

    def scattered_print(self, allowed: Array, found: Array) -> Array | None:
        """Return the hull of a print that `found` is only a piece of, as with white on a white table."""
        if not (self._on & allowed).any():
            return None
        hull = hull_of(self._on & allowed)
        lost = hull & ~widened(found, 3)
        _, _, width, height = bounds(hull)
        alone = min(width / hull.shape[1], height / hull.shape[0]) < 0.85 and self.share(~hull) < 0.02
        return hull if alone and lost.sum() > 0.15 * hull.sum() and self.share(lost) > 0.2 else None
