"""Cut an object out of a picture, given a box round it or a point on it.

As in GrabCut, colour histograms and a mask are fitted in turn. In place of a minimum cut, one small network
weighs colour against edges, depth, the user's hints and the evidence of other pictures.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Array, Floats
from objrec_ros.limits import Box
from objrec_ros.segmentation.boxes import (
    around,
    bounds,
    common,
    filled,
    grown,
    overlap,
    padded,
    resampled,
    widened,
    window,
    without_specks,
)
from objrec_ros.segmentation.cues import SURROUNDINGS, Picture, Point, Window, colour_cue
from objrec_ros.segmentation.outline import refined
from objrec_ros.segmentation.u_net import weigh

LOOSENESS = 0.12  # of an object's size, on each side: the kind of box that the network knows best

# Each round sees the window mirrored another way, so that their errors differ.
_MIRRORS = (np.s_[:, :], np.s_[:, ::-1], np.s_[::-1, :], np.s_[::-1, ::-1])
_FILLS = 0.85  # of a box: an object that covers this much is all of it, as a crop of a poster is
_GAP = 2  # cells: parts this far from each other are still one object


@dataclass(frozen=True, eq=False)
class Cut:
    """What was taken to be the object."""

    mask: Array  # (H, W) booleans; all False if there is nothing
    certainty: float  # 0 to 1: the overlap with a whole object that is to be expected


def cut_in_box(picture: Picture, box: Box, point: Point | None = None) -> Cut:
    """Return the object in `box`, which may be all of it. The mask is never empty."""
    glance = _look(picture, around(box, SURROUNDINGS), box, point, rounds=1).cut()
    whole = filled(box, glance.mask.shape)
    if overlap(glance.mask, whole) > _FILLS:
        return Cut(whole, glance.certainty)
    cut = Cut(whole, 0.0)
    for sharp in (False, True):
        found = _look(picture, around(box, SURROUNDINGS), box, point, len(_MIRRORS)).cut(sharp)
        cut = found if found.mask.any() else cut
        # A closer box shows the object larger, and more of the backdrop beside it.
        box = common(box, around(bounds(cut.mask), LOOSENESS, at_least=_GAP))
    return cut


def cut_near(picture: Picture, point: Point, reach: int) -> tuple[Cut, float]:
    """Return a rough cut of what lies at `point`, and the certainty that it ends within `reach` pixels."""
    first = _look(picture, around((*point, 1, 1), 0, reach), None, point).cut()
    if not first.mask.any():
        return first, 0.0
    box = grown(bounds(first.mask), LOOSENESS, first.mask.shape)
    on_it = point if first.mask[point[::-1]] else None
    return _look(picture, around(box, SURROUNDINGS), box, on_it).cut(), first.certainty


@dataclass(frozen=True, eq=False)
class _Look:
    """What the network made of a window."""

    picture: Picture
    area: Box
    allowed: Box  # the part of `area` in which the object may lie
    log_odds: Floats  # (SIDE, SIDE)
    certainty: float

    def cut(self, sharp: bool = False) -> Cut:
        x, y, w, h = self.area
        log_odds = refined(padded(self.picture.image, self.area), self.log_odds) if sharp else self.log_odds
        inside = resampled(log_odds, (w, h)) > 0
        mask = np.zeros(self.picture.image.shape[:2], bool)
        left, top, width, height = self.allowed
        mask[window(self.allowed)] = inside[window((left - x, top - y, width, height))]
        return Cut(without_specks(mask, gap=1) if sharp and mask.any() else mask, self.certainty)


def _look(picture: Picture, area: Box, box: Box | None, point: Point | None, rounds: int = 2) -> _Look:
    view, verdicts = Window(picture, area, box, point), []
    guess = view.guess
    for mirror in _MIRRORS[:rounds]:
        log_odds, certainty = weigh(np.dstack([view.maps, colour_cue(view.bins, guess)])[mirror])
        verdicts.append((log_odds[mirror], certainty))
        # The first round had only the user's hint to take colours from, so later ones replace it.
        log_odds = np.mean([each for each, _ in verdicts[1:] or verdicts], axis=0)
        guess = expit(log_odds)
    allowed = grown(box or area, 0, picture.image.shape)
    log_odds = _one_piece(log_odds, view.guess)
    return _Look(picture, area, allowed, log_odds, float(np.mean([each for _, each in verdicts])))


def _one_piece(log_odds: Floats, weight: Floats) -> Floats:
    """Rule out all but the connected part that has the most `weight`."""
    inside = log_odds > 0
    _, labels = cv2.connectedComponents(widened(inside, _GAP).view(np.uint8))
    best = np.bincount(labels.ravel(), (inside * weight).ravel()).argmax()
    return np.where(inside & (labels != best), -log_odds, log_odds)
