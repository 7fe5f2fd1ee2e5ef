"""Cut one object out of frame after frame, taking in the sides that turn into view."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.segmentation.boxes import bounds, grown
from objrec_ros.segmentation.cues import STRONGEST, Picture, as_bgr
from objrec_ros.segmentation.cut import LOOSENESS, cut_in_box
from objrec_ros.segmentation.motion import carried_by_flow, evidence_of_motion

_SAME_PLACE = 0.5  # share of a match inside the last cut, under which that says nothing of this frame
_SURE_INSIDE = 0.15  # of the object's size: this far inside a match, its errors do not reach
_PLAIN_TO_SEE = 0.8  # the certainty of a cut that needs no more evidence
_LEAST_KEPT = 0.6  # share of the recognised side that a cut must hold


class Follower:
    """Starts from a first frame and the object's mask in it."""

    def __init__(self, image: Bytes, mask: Array) -> None:
        self._last_image, self._last_mask = as_bgr(image).copy(), mask

    def carried(self, image: Bytes) -> Array | None:
        """Return where optical flow takes the last mask, or None if it cannot be followed."""
        return carried_by_flow(self._last_mask, self._last_image, image)

    def cut(self, image: Bytes, matched: Array, depth: Floats | None) -> Array | None:
        """Return the object's mask, given that of the side that was recognised; None if it is unclear."""
        if not matched.any():
            return None
        image, is_comparable = as_bgr(image), self._last_mask.shape == matched.shape
        stayed = is_comparable and self._last_mask[matched].mean() > _SAME_PLACE
        box = grown(bounds(matched | self._last_mask if stayed else matched), 2 * LOOSENESS, image.shape)
        # The match and its motion are those of one side. They would cut off another that turns into
        # view, and keep one that has turned away, so they are asked only where the picture is unclear.
        alone = cut_in_box(Picture(image, depth), box)
        found = alone.mask
        if alone.certainty < _PLAIN_TO_SEE or found[matched].mean() <= _LEAST_KEPT:
            inward = cv2.distanceTransform(matched.view(np.uint8), cv2.DIST_L2, 3) / np.sqrt(matched.sum())
            evidence = np.float32(STRONGEST) * np.minimum(inward / _SURE_INSIDE, 1).astype(np.float32)
            moved = evidence_of_motion(image, matched, [self._last_image]) if is_comparable else None
            found = cut_in_box(
                Picture(image, depth, evidence if moved is None else evidence + moved), box
            ).mask
        clear = found[matched].mean() > _LEAST_KEPT
        self._last_image, self._last_mask = image.copy(), found if clear else matched
        return found if clear else None
