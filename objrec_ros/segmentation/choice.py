"""Find the object that the user means, whether they gave a box, a point or nothing."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from objrec_ros.arrays import Array, Bytes
from objrec_ros.errors import NothingToLearn
from objrec_ros.limits import Box
from objrec_ros.segmentation.boxes import bounds, grown, overlap, resized, shrunk, widened
from objrec_ros.segmentation.cues import Picture, Point
from objrec_ros.segmentation.cut import LOOSENESS, Cut, cut_in_box, cut_near
from objrec_ros.segmentation.motion import evidence_of_motion

_SEARCHED_SIDE = 560  # pixels: the side of a square with as many as are searched for the object's box
_REACHES = 1 / 1.5 ** np.arange(8)  # of the picture's longer side: how far round a point to look
_STRICTNESS = 3  # the power of two cuts' overlap by which one votes for the other: half a vote at 0.8
_SIZE_POWER = 1 / 8  # of its share of the picture: rooms are full of small things, and shown ones are large
_OFF_CENTRE = 0.25  # of the picture's sides: how far from the middle people show things
_GLANCE = 185  # pixels: the side of a square with as many as are looked at for patterns
_RING = (3, 14)  # such pixels from a thing: where its surroundings begin and end
_NOISE = 3.0  # grey levels across three such pixels
_BOLD_POWER = 0.4  # of how much more pattern it has than they: windows and cupboards have little
# About one ordinary room in fifteen has a thing this prominent in its middle, and an object on a table
# reaches 2 to 6. `benchmarks/regions.py empty` counts the rooms that pass.
_LEAST_PROMINENCE = 1.8
_EDGE = 10  # grey levels across three pixels: more than noise and shading make
_STRAY_EDGES = 0.01  # the share of a plain backdrop that may have edges
_MOST_SHOWN = 0.6  # of the picture: what is larger leaves too little backdrop to call it plain
_BY_EDGES = 0.9  # the certainty of a cut along edges alone, which takes in a sharp shadow


class Candidate(NamedTuple):
    """A rough cut of a thing at a point."""

    mask: Array  # (H, W) booleans
    votes: float  # about the number of window sizes that found it, times its certainty


def find_object(picture: Picture, box: Box | None, point: Point | None, recent: Sequence[Bytes] = ()) -> Cut:
    """Return the object in `box`, or at `point`, or else in the middle. `recent` are neighbouring frames."""
    if box is not None:
        cut = cut_in_box(picture, box, point)
        if moving := _with_motion(picture, cut.mask, recent):
            cut = cut_in_box(moving, box, point)
        return cut
    rough = _rough(picture, point)
    if rough and (moving := _with_motion(picture, rough.mask, recent)):
        picture, rough = moving, _rough(moving, point)
    if point is None and (rough is None or rough.votes < _LEAST_PROMINENCE):
        return _alone_in_the_middle(picture.image)
    if rough is None:
        raise NothingToLearn(f"No object ends round the point {point}. Give a roi round the object.")
    return cut_in_box(picture, grown(bounds(rough.mask), LOOSENESS, rough.mask.shape), point)


def _alone_in_the_middle(image: Bytes) -> Cut:
    """Return all that stands out of a plain backdrop. Windows disagree on it if it looks like many things."""
    small = shrunk(image, _SEARCHED_SIDE)
    edges = cv2.morphologyEx(cv2.blur(small, (3, 3)), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    things = ndimage.binary_fill_holes(ndimage.binary_closing(edges.max(axis=2) > _EDGE, iterations=3))
    labels = ndimage.label(ndimage.binary_erosion(things, iterations=2))[0]  # the edges' own width
    middle = labels[len(labels) // 2, labels.shape[1] // 2]
    thing = labels == middle
    if not middle or thing.mean() > _MOST_SHOWN or things[~widened(thing, 3)].mean() > _STRAY_EDGES:
        raise NothingToLearn(
            "Nothing stands out in the middle of the picture. Give a point on the object or a roi round it, "
            "or show it in the middle against a plain, contrasting backdrop."
        )
    return Cut(resized(thing, image.shape), _BY_EDGES)


def in_the_middle(picture: Picture) -> Candidate | None:
    """Return the most prominent thing at or near the middle, with its votes weighted by `_prior`."""
    height, width = picture.image.shape[:2]
    middle = width // 2, height // 2

    def weighted(point: Point) -> list[Candidate]:
        return [
            Candidate(mask, votes * _prior(picture.image, mask))
            for mask, votes in _candidates(picture, point)
        ]

    found = weighted(middle)
    # The middle may lie just beside the object. Then few windows find it, so they look again from on it.
    if beside := _best([each for each in found if not each.mask[middle[::-1]]]):
        *_, innermost = cv2.minMaxLoc(cv2.distanceTransform(beside.mask.view(np.uint8), cv2.DIST_L1, 3))
        found += weighted(innermost)
    return _best(found)


def _prior(image: Bytes, mask: Array) -> float:
    """Return how much a thing's size, place and pattern look as if it were being shown."""
    off_centre = np.linalg.norm(np.argwhere(mask).mean(axis=0) / mask.shape - 0.5)
    glance = shrunk(image, _GLANCE)
    pattern = cv2.morphologyEx(glance, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2)
    thing = resized(mask, glance.shape)
    ring = widened(thing, _RING[1]) & ~widened(thing, _RING[0])
    own, beside = (cv2.mean(pattern, part.view(np.uint8))[0] + _NOISE for part in (thing, ring))
    boldness = max(own / beside, 1) if ring.any() else 1
    return float(
        mask.mean() ** _SIZE_POWER * np.exp(-((off_centre / _OFF_CENTRE) ** 2)) * boldness**_BOLD_POWER
    )


def _best(candidates: list[Candidate]) -> Candidate | None:
    return max(candidates, key=lambda each: each.votes, default=None)


def _candidates(picture: Picture, point: Point) -> list[Candidate]:
    """Cut from windows of many sizes. They agree on an object; a patch of clutter grows with the window."""
    side = max(picture.image.shape[:2])
    looks = [cut_near(picture, point, math.ceil(reach * side)) for reach in _REACHES]
    # The root, because a window that held only a part of a thing may still have led to all of it.
    return [
        Candidate(
            cut.mask,
            cut.certainty
            * sum(sure**0.5 * overlap(cut.mask, other.mask) ** _STRICTNESS for other, sure in looks),
        )
        for cut, _ in looks
        if cut.mask.any()
    ]


def _with_motion(picture: Picture, mask: Array, recent: Sequence[Bytes]) -> Picture | None:
    """Return the picture with the evidence of motion, if the thing in `mask` moves."""
    evidence = evidence_of_motion(picture.image, mask, recent)
    return None if evidence is None else dataclasses.replace(picture, evidence=evidence)


def _rough(picture: Picture, point: Point | None) -> Candidate | None:
    """Return the best thing at `point`, or else in the middle, as found in a copy of bounded size."""
    image = shrunk(picture.image, _SEARCHED_SIDE)
    size = image.shape[1::-1]
    maps = (
        m if m is None else cv2.resize(m, size, interpolation=cv2.INTER_NEAREST)
        for m in (picture.depth, picture.evidence)
    )
    small = Picture(image, *maps)
    if point is None:
        best = in_the_middle(small)
    else:
        x, y = (at * new // old for at, new, old in zip(point, size, picture.image.shape[1::-1]))
        found = _candidates(small, (x, y))  # a click is on the table too, but means the smaller thing
        best = _best([Candidate(mask, votes / mask.mean() ** _SIZE_POWER) for mask, votes in found])
    return best and best._replace(mask=resized(best.mask, picture.image.shape))
