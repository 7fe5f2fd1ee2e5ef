"""Examples of one object agree on it, and not on what lay behind it. That corrects their masks."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.homography import affine
from objrec_ros.model.example import Example
from objrec_ros.model.match import Match
from objrec_ros.segmentation.boxes import bounds, grown, widened
from objrec_ros.segmentation.cues import Picture, as_bgr
from objrec_ros.segmentation.cut import LOOSENESS, cut_in_box
from objrec_ros.segmentation.motion import evidence_of_example

_MOST_COMPARED = 2  # earlier examples
_SURE = 2.0  # log odds of a match: what a wrong one takes from a mask is lost
# Nats for the mean pixel that is kept, when about nine in ten agree. With less, the two show the object from
# different directions, and what differs may be a side that has turned into view.
_SAME_VIEW = 1.3
_AGAINST = -0.7  # nats for its mean pixel: a part must be twice as likely backdrop as object
_LEAST_PART = 0.03  # of the mask: a smaller part is not worth learning the object again
_MOST_DROPPED = 0.5  # of the mask: if more disagrees, it is the match that is wrong


def corrections(
    example: Example, matches: Sequence[Match], load: Callable[[int], Example]
) -> tuple[Example, list[Example]]:
    """Return a new example as its best `matches` correct it, and those of their examples that it corrects."""
    earlier = []
    for match in matches[:_MOST_COMPARED]:
        if match.log_odds > _SURE:
            other = load(match.example_id)
            example = _corrected(example, other, np.linalg.inv(match.homography)) or example
            earlier.append(_corrected(other, example, match.homography))
    return example, [each for each in earlier if each]


def _corrected(example: Example, other: Example, homography: Floats) -> Example | None:
    """Return `example` without the backdrop that `other` exposes in its cut, or None if there is none.

    `homography` takes the object from the picture of `example` to that of `other`. Masks only shrink,
    so an example keeps its margin, and one that the user gave stays as it is.
    """
    is_cropped = other.mask[[0, -1]].any() or other.mask[:, [0, -1]].any()  # so it may lack a true part
    if not example.is_cut or other.colours != "camera" or is_cropped:
        return None
    image, mask = as_bgr(example.pixels), example.mask > 0
    to_picture, to_other = affine(1.0, *example.offset), np.linalg.inv(affine(1.0, *other.offset))
    motions = to_other @ homography @ to_picture, to_other @ to_picture
    evidence = evidence_of_example(image, mask, as_bgr(other.pixels), *motions)
    if evidence[mask].mean() < _SAME_VIEW * (1 - _MOST_DROPPED):
        return None
    cut = cut_in_box(Picture(image, example.depth, evidence), grown(bounds(mask), LOOSENESS, mask.shape))

    # A second cut differs a little anyway, so only the solid parts go that the other example speaks against.
    lost = widened(widened(mask & ~cut.mask, -1), 1)
    _, parts = cv2.connectedComponents(lost.view(np.uint8))
    areas, nats = np.bincount(parts.ravel()), np.bincount(parts.ravel(), evidence.ravel())
    backdrop = lost & ((areas > _LEAST_PART * mask.sum()) & (nats < _AGAINST * areas))[parts]
    if not 0 < backdrop.sum() < _MOST_DROPPED * mask.sum():
        return None
    kept = mask & (cut.mask | ~widened(backdrop, 2))
    if evidence[kept].mean() < _SAME_VIEW:
        return None
    return dataclasses.replace(example, mask=kept * np.uint8(255), certainty=cut.certainty)
