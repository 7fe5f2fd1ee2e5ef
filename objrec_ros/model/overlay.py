"""A portrait as it lies on an image, with the comparer's finding for each part of it."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.geometry.homography import affine, transform
from objrec_ros.model.portrait import PORTRAIT_SIDE

STATES = ("agrees", "hidden", "contradicted", "unknown")
AGREES, HIDDEN, CONTRADICTED, UNKNOWN = range(len(STATES))
_CORNERS = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])


@dataclass(frozen=True, eq=False)
class Overlay:
    portrait: Bytes  # (S, S, 4) BGR and the mask
    states: Floats  # (CELLS, CELLS, 4) the probability of each of STATES
    to_image: Floats  # (3, 3) from the square between -1 and 1
    image_size: tuple[int, int]  # width, height

    def shares(self) -> Floats:
        """(S, S, 4): how much of each of the portrait's pixels is object, and in each state."""
        shares: Floats = cv2.resize(self.states, (PORTRAIT_SIDE,) * 2) * (
            self.portrait[..., 3:] / np.float32(255)
        )
        return shares

    def visible_fraction(self) -> float:
        """The share of the object that is neither hidden nor outside the image."""
        totals = self.shares().sum((0, 1))
        return float((totals[AGREES] + totals[CONTRADICTED]) / max(totals.sum(), 1e-9))

    def painted(self, values: Array) -> tuple[tuple[slice, slice], Array]:
        """The part of the image under the square, and (S, S) or (S, S, channels) `values` warped onto it."""
        corners = transform(self.to_image, _CORNERS)
        (left, top), (right, bottom) = np.clip(
            [corners.min(0), corners.max(0) + 2], 0, self.image_size
        ).astype(int)
        if left >= right or top >= bottom:
            return np.s_[:0, :0], values[:0, :0]
        warp = (
            affine(1.0, -left, -top) @ self.to_image @ affine(2 / PORTRAIT_SIDE, *[1 / PORTRAIT_SIDE - 1] * 2)
        )
        return np.s_[top:bottom, left:right], cv2.warpPerspective(
            values, warp, (int(right - left), int(bottom - top))
        )

    def mask(self) -> Array:
        """(H, W) bool: where the object is seen."""
        mask, shares = np.zeros(self.image_size[::-1], bool), self.shares()
        window, seen = self.painted(shares[..., AGREES] + shares[..., CONTRADICTED] / 2)
        mask[window] = seen > 0.5
        return mask
