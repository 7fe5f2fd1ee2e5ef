"""Find by appearance alone where the object is that somebody is showing to the camera."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.segmentation.boxes import Box, bounds, filled, grown, middle, overlap, widened
from objrec_ros.segmentation.busyness import Edges
from objrec_ros.segmentation.colour_models import hue_of
from objrec_ros.segmentation.cut import Cut, cut_out

# Shown objects reach 1 to 3. Clutter offers many patches, so the best of them must do better.
_LEAST_MERIT, _LEAST_IN_CLUTTER = 0.65, 1.0


def trial_cut(picture: Bytes, box: Box, evidence: Floats) -> Cut:
    """Cut coarsely, and so quickly."""
    return cut_out(picture, box, evidence, side=72)


def arm_of(picture: Bytes, thing: Array) -> Array:
    """Return the bare arm and hand in `thing`: what has the hue of skin in which it enters the picture."""
    arm, entering = np.zeros_like(thing), thing & ~filled(middle(thing.shape, 0.9), thing.shape)
    if entering.sum() > 0.02 * thing.sum():
        hue = hue_of(picture[thing])
        blue, green, red = skin = np.median(hue[entering[thing]], axis=0)
        arm[thing] = (np.linalg.norm(hue - skin, axis=1) < 0.2) & (red > max(blue, green) + 0.1)
    arm &= widened(widened(arm, -6), 16)  # not the specks of that hue in a print
    return arm & (arm.sum() < 0.8 * thing.sum())  # else it is the object itself that the frame crops


def standing_out(picture: Bytes, evidence: Floats, edges: Edges) -> Box | None:
    """Return a loose box round the best of the things that boxes of several sizes close in on."""
    starts = [middle(picture.shape, share) for share in (0.25, 0.4, 0.55, 0.7, 0.85, 1.0)]
    merit, box = max(_closed_in(picture, start, evidence) for start in starts)
    cluttered = edges.crowd(filled(box, picture.shape), 0, 60)
    return box if merit > (_LEAST_IN_CLUTTER if cluttered else _LEAST_MERIT) else None


def _closed_in(picture: Bytes, box: Box, evidence: Floats) -> tuple[float, Box]:
    """Cut, and fit the box to the cut, until that changes nothing. Return the cut's merit and the box."""
    last = np.zeros(picture.shape[:2], bool)
    for _ in range(4):
        cut = trial_cut(picture, box, evidence)
        if not cut.mask.any():
            break
        box = grown(bounds(cut.mask), 0.2, picture.shape, at_least=8)
        # An object's outline stays when the box moves. That of a patch of clutter follows the box.
        if overlap(cut.mask, last) > 0.85:
            return _merit(cut), box
        last = cut.mask
    return 0.0, box


def _merit(cut: Cut) -> float:
    """How much a cut is like an object that is being shown: distinct, outlined, central, whole, no speck."""
    height, width = cut.mask.shape
    rows, columns = np.nonzero(cut.mask)
    off_centre = np.hypot(columns / width - 0.5, rows / height - 0.5).min()
    x, y, w, h = grown(bounds(cut.mask), 0.03, cut.mask.shape)
    cropped_sides = (x == 0) + (y == 0) + (x + w == width) + (y + h == height)
    size = min(cut.mask.mean(), 0.25) ** 0.25
    return (
        cut.distinctness
        * cut.closure**3
        * size
        * np.exp(-((off_centre / (0.4 * size)) ** 2))
        * 0.7**cropped_sides
    )
