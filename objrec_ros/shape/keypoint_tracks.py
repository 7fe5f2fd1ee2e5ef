"""Find which keypoints of an example the others show too, knowing nothing of their poses."""

from __future__ import annotations

import math
from collections.abc import Iterable

import cv2
import numpy as np

from objrec_ros.arrays import Array, Floats, Ints
from objrec_ros.geometry.camera import Camera
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Keyframes
from objrec_ros.model.keyframe_surface import Features, Tracks
from objrec_ros.shape.rectified_crop import RectifiedCrop

LEAST_MATCHES = 8  # fewer agree by chance

_CELLS, _SIDE, _ZOOM = 55_000, 400, 1.5  # the most cells over a region, along it, and along a pixel
_KEYPOINTS = 500
_CONTRAST = 0.015  # SIFT's threshold; its default finds little on shaded sides
_PLACE_ERROR, _SIZE_SHARE = 0.3, 0.04  # a keypoint's error: so many cells, and this share of its size
_LENGTH = 512  # of a descriptor, whose elements then fit a byte
_RATIO = 0.85  # the most that the nearest descriptor's distance may be of the next one's
_GLANCE = 96, 256  # how many of the strongest keypoints, one's own and each other's, choose the partners
PARTNERS = 6  # examples that a new one is matched with,
_BRIDGES = 4  # and so many more, each of a component that those leave out
_PARALLAX = 0.08  # of a region's size: how far a true match may lie from an affine map
# Matches must span this share of the keypoints of one of the pictures. Packets repeat their logo on several
# sides, and such matches lie close together.
_SPANNED, _STRAY = 0.25, 0.05
_LANDMARKS = 100  # of an example; but each partner keeps its
_OWN_SHARE = 40


def features_of(example: Example, camera: Camera) -> Features:
    """Describe the keypoints that lie clear of the region's outline."""
    _, _, width, height = cv2.boundingRect(example.mask)
    crop = RectifiedCrop.of(example, camera, _SIDE, min(_ZOOM, math.sqrt(_CELLS / (width * height))))
    # What lies behind the object changes from picture to picture, so it must not enter a descriptor.
    grey = np.where(crop.mask > 0, crop.grey, np.uint8(cv2.mean(crop.grey, crop.mask)[0]))
    clear = cv2.erode(crop.mask, np.ones((7, 7), np.uint8))
    keypoints, descriptors = cv2.SIFT_create(contrastThreshold=_CONTRAST).detectAndCompute(grey, clear)
    if not keypoints:
        return Features(np.empty((0, 3)), np.empty(0), np.empty((0, 128), np.uint8))
    facts = np.array([(*each.pt, each.size, each.angle, -each.response) for each in keypoints])
    order = np.lexsort(facts.T)[:_KEYPOINTS]  # ties too, since OpenCV's threads give any order
    facts, descriptors = facts[order], descriptors[order]
    rooted = _LENGTH * np.sqrt(descriptors / np.maximum(descriptors.sum(1, keepdims=True), 1))
    errors = (_PLACE_ERROR + _SIZE_SHARE * facts[:, 2]) / crop.from_rays[0, 0]
    # OpenCV doubles the picture first, which moves every keypoint by a quarter of a cell.
    return Features(crop.rays(facts[:, :2] - 0.25), errors, np.minimum(rooted, 255).astype(np.uint8))


def likely_partners(own: Features, keyframes: Keyframes) -> list[int]:
    """Return the ids of the keyframes that a few of the strongest keypoints match best."""
    strongest, counts = own.descriptors[: _GLANCE[0]].astype(np.float32), {}
    for key, keyframe in reversed(keyframes.items()):  # among equals, the latest is the likeliest
        if (other := keyframe.surface.features) is not None:
            counts[key] = len(_nearest(strongest, other.descriptors[: _GLANCE[1]])[0])
    ranked = sorted(counts, key=lambda key: -counts[key])
    best_of_component: dict[int, int] = {}
    for key in ranked:
        best_of_component.setdefault(keyframes[key].component, key)
    bridges = [key for key in best_of_component.values() if key not in ranked[:PARTNERS]]
    return ranked[:PARTNERS] + bridges[:_BRIDGES]


def find_tracks(own: Features, partners: Iterable[tuple[int, Features | None]]) -> Tracks:
    """Match keypoints with each partner, given by id. Those that most partners show become landmarks."""
    tracks, descriptors = Tracks.none(), own.descriptors.astype(np.float32)
    for key, other in partners:
        if other is not None:
            rows, columns = _consistent(own, other, *_nearest(descriptors, other.descriptors))
            ids, errors = np.full(len(rows), key), other.errors[columns]
            tracks += Tracks(rows, own.rays[rows], ids, other.rays[columns], errors)
    by_support = np.argsort(-np.bincount(tracks.landmark), kind="stable")
    kept = [by_support[:_LANDMARKS]]
    for key in np.unique(tracks.other):
        kept.append(by_support[np.isin(by_support, tracks.landmark[tracks.other == key])][:_OWN_SHARE])
    return tracks[np.isin(tracks.landmark, np.concatenate(kept))]


def _nearest(own: Floats, other: Array) -> tuple[Ints, Ints]:
    """Return the rows of the descriptors that are each other's nearest, and clearly so."""
    if min(len(own), len(other)) < LEAST_MATCHES:
        return np.empty(0, int), np.empty(0, int)
    theirs = other.astype(np.float32)
    squares = (own**2).sum(1)[:, None] + (theirs**2).sum(1) - 2 * own @ theirs.T
    rows, columns = np.arange(len(own)), squares.argmin(1)
    mutual, least = squares.argmin(0)[columns] == rows, squares[rows, columns]
    squares[rows, columns] = np.inf
    clear = mutual & (least < _RATIO**2 * squares.min(1))
    return rows[clear], columns[clear]


def _consistent(own: Features, other: Features, rows: Ints, columns: Ints) -> tuple[Ints, Ints]:
    """Keep the matches that roughly follow one affine map, if enough do. Adjustment weeds out the rest."""
    # A keypoint with two dominant directions is listed twice.
    once = np.unique(own.rays[rows] @ [1, 1j, 0], return_index=True)[1]
    rows, columns = rows[once], columns[once]
    if len(rows) >= LEAST_MATCHES:
        size = np.ptp(other.rays, axis=0).max()
        here, there = own.rays[rows, :2] / size, other.rays[columns, :2] / size
        affine, agrees = cv2.estimateAffine2D(here, there, ransacReprojThreshold=_PARALLAX, maxIters=500)
        if affine is not None and np.linalg.det(affine[:, :2]) > 0 and agrees.sum() >= LEAST_MATCHES:
            rows, columns = rows[agrees[:, 0] > 0], columns[agrees[:, 0] > 0]
            if max(_share_spanned(own, rows), _share_spanned(other, columns)) >= _SPANNED:
                return rows, columns
    return rows[:0], columns[:0]


def _share_spanned(features: Features, rows: Ints) -> float:
    """Return the share of the keypoints that lie among those of `rows`, a few stray ones aside."""
    places = features.rays[:, :2] - np.median(features.rays[rows, :2], axis=0)
    along = places @ np.linalg.eigh(places[rows].T @ places[rows])[1]
    low, high = np.quantile(along[rows], [_STRAY, 1 - _STRAY], axis=0)
    return float(((along >= low) & (along <= high)).all(1).mean())
