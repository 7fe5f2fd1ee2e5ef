"""What a second picture says of the first: the object has moved one way, and its backdrop another.

The second picture is a neighbouring frame of a video, or another example of the object.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.features.frame import to_grey
from objrec_ros.geometry.homography import local_scale, resizing, transform
from objrec_ros.segmentation.boxes import bounds, filled, grown, resampled, resized, shrunk, widened

_TRACKED_SIDE = 400  # pixels: the side of a square with as many as are tracked and compared
_CORNERS = 200  # tracked on the object, and as many on the backdrop
_FOLLOWED = 0.25  # of an object's corners move as one of its sides does; on another object fewer agree
_FEWEST = 6  # corners that must agree on a motion
_SLACK = 1.5  # pixels by which a corner may miss its motion
_MOVING = 1 / 3  # share of the corners in a cut that must move together, or it is only a passer-by
_NOISE = 8.0  # grey levels of noise, flicker and compression
_CHANCE = 0.15  # how often unrelated pixels agree
_MOST_STEADY = 0.9  # share of a surface that looks the same again, at most: some is hidden, or glares


def evidence_of_motion(image: Bytes, mask: Array, frames: Sequence[Bytes]) -> Floats | None:
    """Return each pixel's nats for the object, or None if it moved against the backdrop in no frame.

    `mask` is a rough cut, and `frames` are BGR pictures of the same size, taken just before or after.
    """
    small = shrunk(image, _TRACKED_SIDE)
    rough, maps = resized(mask, small.shape), []
    for frame in frames:
        other = shrunk(frame, _TRACKED_SIDE)
        if motions := _two_motions(small, other, rough):
            of_object = _likelihood(small, other, motions[0], rough)
            of_backdrop = _likelihood(small, other, motions[1], _beside(rough))
            maps.append(np.nan_to_num(np.log(of_object / of_backdrop)))
    # Frames repeat each other's errors, so their evidence grows only as the root of their number.
    return resampled(np.sum(maps, axis=0) / len(maps) ** 0.5, image.shape[1::-1]) if maps else None


def evidence_of_example(image: Bytes, mask: Array, other: Bytes, matched: Floats, still: Floats) -> Floats:
    """Return each pixel's nats for the object, from another example's pixels.

    The homography `matched` takes the object there. The backdrop stayed where it was, which is the
    homography `still`, or is another one altogether. Nothing of the object lies beyond `other`.
    """
    small = shrunk(image, _TRACKED_SIDE / 2)  # two sides of a solid match only roughly
    enlarge, rough = resizing(small.shape, image.shape), resized(mask, small.shape)
    less = shrunk(other, np.sqrt(other[..., 0].size) / max(local_scale(matched @ enlarge), 1))
    own, backdrop = (resizing(other.shape, less.shape) @ each @ enlarge for each in (matched, still))
    of_object = _likelihood(small, less, own, rough)
    of_object[np.isnan(of_object)] = 1 - _MOST_STEADY
    of_backdrop = np.fmax(_likelihood(small, less, backdrop, _beside(rough)), 1)
    return resampled(np.log(of_object / of_backdrop), image.shape[1::-1])


def carried_by_flow(mask: Array, image: Bytes, later: Bytes) -> Array | None:
    """Return where a mask of `image` is in `later`, or None if too few of its corners can be followed."""
    if image.shape[:2] != later.shape[:2]:
        return None
    start, end = _tracks(to_grey(image), to_grey(later), mask)
    motion, agreeing = _motion(start, end)
    if agreeing <= _FOLLOWED * len(start):
        return None
    return cv2.warpAffine(mask.view(np.uint8), motion[:2], mask.shape[::-1]) > 0


def _beside(mask: Array) -> Array:
    """Return the backdrop within half the object's size."""
    return filled(grown(bounds(mask), 0.5, mask.shape), mask.shape) & ~mask


def _likelihood(image: Bytes, other: Bytes, motion: Floats, surface: Array) -> Floats:
    """Return how much likelier than by chance each pixel is if it has moved so; NaN beyond `other`.

    A `surface` that does not look the same again, such as another backdrop, predicts nothing: all is 1.
    """
    here, there = (cv2.GaussianBlur(each.astype(np.float32), (0, 0), 1) for each in (image, other))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    there = cv2.warpPerspective(there, motion, image.shape[1::-1], flags=flags, borderValue=(np.nan,) * 3)
    seen = surface & np.isfinite(there[..., 0])
    if not seen.any():
        return np.ones(surface.shape, np.float32)
    there *= np.median((here[seen] + 1) / (there[seen] + 1)).clip(0.5, 2)  # another exposure
    slope = cv2.morphologyEx(here, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) / 2
    agrees = np.exp(-0.5 * (((here - there) / (_NOISE + slope)) ** 2).sum(axis=2))  # within a pixel
    steady = float(np.clip((agrees[seen].mean() - _CHANCE) / (1 - _CHANCE), 0, _MOST_STEADY))
    return 1 - steady + steady * agrees / _CHANCE


def _two_motions(image: Bytes, other: Bytes, mask: Array) -> tuple[Floats, Floats] | None:
    """Return the homographies of the object and of the backdrop into `other`, if they differ."""
    grey, later = (cv2.cvtColor(each, cv2.COLOR_BGR2GRAY) for each in (image, other))
    near = widened(mask, 2)  # a textureless object has corners only on its outline
    backdrop, _ = _motion(*_tracks(grey, later, ~near))
    start, end = _tracks(grey, later, near)
    moved = np.linalg.norm(transform(backdrop, start) - end, axis=1) > _SLACK
    own, agreeing = _motion(start[moved], end[moved])
    return (own, backdrop) if agreeing > _MOVING * len(start) else None


def _tracks(grey: Bytes, other: Bytes, where: Array) -> tuple[Floats, Floats]:
    """Return (N, 2) corners, and their places in `other`, by Lucas and Kanade's method."""
    start = cv2.goodFeaturesToTrack(grey, _CORNERS, 0.02, 4, mask=where.view(np.uint8))
    if start is None:
        return np.empty((0, 2), np.float32), np.empty((0, 2), np.float32)
    end, found, _ = cv2.calcOpticalFlowPyrLK(grey, other, start, None, winSize=(13, 13), maxLevel=3)
    return start[found > 0], end[found > 0]


def _motion(start: Floats, end: Floats) -> tuple[Floats, int]:
    """Return the affine motion that most tracks agree on, and their number; or rest, and 0."""
    if len(start) >= _FEWEST:
        matrix, agree = cv2.estimateAffine2D(start, end, ransacReprojThreshold=_SLACK)
        if matrix is not None and agree.sum() >= _FEWEST:
            return np.vstack([matrix, [0, 0, 1]]), int(agree.sum())
    return np.eye(3), 0
