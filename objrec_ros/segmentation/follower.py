"""Cut one object out of frame after frame, taking in the sides that turn into view."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.segmentation.boxes import bounds, filled, grown, middle, overlap, resized, widened
from objrec_ros.segmentation.choice import working_copy
from objrec_ros.segmentation.colour_models import hue_of
from objrec_ros.segmentation.cut import cut_out, sharpen
from objrec_ros.segmentation.salience import arm_of, trial_cut
from objrec_ros.segmentation.standing_out import find_relief

_SAME = 12  # grey levels of noise, flicker and compression
_STILL = 0.6  # share of the backdrop that must be unchanged for the camera to have stood still
_BINS, _HUE_STEP = (4, 32, 32), 0.09  # of brightness, blueness and redness


class Follower:
    """Starts from a first frame and the object's mask in it.

    Each cut builds on the last, so its errors would grow. They are held back by the colours that lay round
    the object at first, by those of the arm that moves with it, and by what a camera at rest saw behind it.
    """

    def __init__(self, image: Bytes, mask: Array) -> None:
        picture, _ = working_copy(image, None)
        self._last = resized(mask, picture.shape)
        self._backdrop: Floats = np.empty(0, np.float32)  # NaN where the object has always been
        self._remember(_smoothed(picture), still=False)
        around = filled(grown(bounds(self._last), 0.5, picture.shape), picture.shape) & ~widened(
            self._last, 3
        )
        bins = _colour_bins(picture)
        self._own, self._around = _histogram(bins[self._last]), _histogram(bins[around])
        thing = trial_cut(picture, middle(picture.shape, 1), np.zeros(picture.shape[:2], np.float32)).mask
        self._holder = _histogram(bins[arm_of(picture, thing) & ~self._last])

    def cut(self, image: Bytes, matched: Array, depth: Floats | None) -> Array | None:
        """Return the object's mask, given that of the side that was recognised; None if it is unclear."""
        picture, metres = working_copy(image, depth)
        known, smooth = resized(matched, picture.shape), _smoothed(picture)
        if not known.any():
            return None
        if self._last.shape != known.shape or overlap(self._last, known) < 0.1:
            self._last = known
        changed, same = self._compared(smooth)
        bins, rim = _colour_bins(picture), ~filled(middle(known.shape, 0.96), known.shape)
        far = ~filled(grown(bounds(known | self._last), 0.4, known.shape), known.shape)
        if (changed & far & rim).any():  # an arm reaches in
            self._holder = np.maximum(self._holder, _histogram(bins[changed & far]))
        holding = self._rather(self._holder, bins, rare=0.001)
        behind = 0.6 * self._rather(self._around, bins, rare=0.003) * ~changed
        moving = _touching(changed & ~far & (holding < 0.7), known)

        likely = known | moving | (self._last & ~same)
        size = np.sqrt(likely.sum())
        inward = cv2.distanceTransform(known.view(np.uint8), cv2.DIST_L2, 3) / size
        outward = cv2.distanceTransform((~likely).view(np.uint8), cv2.DIST_L2, 3) / size
        # In nats: sure deep inside the match, open just outside what is likely, and less so further out.
        evidence = np.minimum(25 * inward, 8) + likely - 10 * np.maximum(outward - 0.06, 0)
        evidence += 4 * (moving & changed) - 4 * same - 2.5 * np.maximum(holding, behind)
        box = grown(bounds(likely), 0, known.shape, at_least=round(0.2 * size))
        if relief := None if metres is None else find_relief(metres, box):
            evidence += relief.evidence

        found = sharpen(picture, cut_out(picture, box, evidence.astype(np.float32)).mask)
        clear = found[known].mean() > 0.6 and not (found & rim & ~widened(known, 12)).any()
        self._last = found if clear else known
        self._remember(smooth, still=bool(same.any()))
        return resized(found, image.shape) if clear else None

    def _rather(self, other: Floats, bins: Array, rare: float) -> Floats:
        """Return, per pixel, the nats by which its colour is more that of `other` than the object's.

        A colour whose share is below `rare` counts as unseen.
        """
        return cv2.GaussianBlur(np.log((other + rare) / (self._own + rare)).clip(0, 3)[bins], (0, 0), 2)

    def _compared(self, smooth: Floats) -> tuple[Array, Array]:
        """Return what differs from the backdrop, and what does not. If the camera has moved, neither."""
        if self._backdrop.shape == smooth.shape:
            difference = np.maximum.reduce(cv2.split(np.abs(smooth - self._backdrop)))
            # Bare surfaces stay the same when the camera moves, so edges count for more.
            telling = (
                1 + cv2.morphologyEx(smooth[..., 1], cv2.MORPH_GRADIENT, np.ones((5, 5)))
            ) * ~self._last
            if telling[(same := difference < _SAME)].sum() > _STILL * telling[np.isfinite(difference)].sum():
                return difference > 2 * _SAME, same
        return np.zeros(smooth.shape[:2], bool), np.zeros(smooth.shape[:2], bool)

    def _remember(self, smooth: Floats, still: bool) -> None:
        if not still:
            self._backdrop = np.full_like(smooth, np.nan)
        # What differs beside the object may be a side of it that was missed, so what is known stays.
        fresh = np.isnan(self._backdrop[..., 0]) & ~widened(self._last, 4)
        self._backdrop[fresh] = smooth[fresh]


def _smoothed(picture: Bytes) -> Floats:
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1.2)


def _colour_bins(picture: Bytes) -> Array:
    hue = np.rint(hue_of(picture) / _HUE_STEP).astype(int) + _BINS[1] // 2
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) // (256 // _BINS[0])
    return np.ravel_multi_index([grey, hue[..., 0], hue[..., 2]], _BINS, mode="clip")


def _histogram(bins: Array) -> Floats:
    """Return each colour's share of these pixels. Those of a few pixels count for less."""
    counts = np.bincount(bins, minlength=np.prod(_BINS)).reshape(_BINS).astype(np.float32)
    return gaussian_filter(counts, (0.8, 0.6, 0.6)).ravel() / max(len(bins), 2000)


def _touching(mask: Array, seed: Array) -> Array:
    """Return `seed` with the solid parts of `mask` that are joined to it."""
    solid = cv2.GaussianBlur((mask | seed).astype(np.float32), (0, 0), 3) > 0.5
    _, labels = cv2.connectedComponents((solid | seed).view(np.uint8))
    return np.isin(labels, np.unique(labels[seed]))
