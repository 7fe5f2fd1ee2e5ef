"""Cut an object from its surroundings: fit colour models and a cheapest outline in turn, as GrabCut does.

OpenCV's GrabCut takes no evidence but colour, so it cannot be told of depth or of shadows, and its
fixed price of outline cuts off handles.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.segmentation.boxes import Box, bounds, grown, resized, shrunk, widened, window
from objrec_ros.segmentation.colour_models import Palette, to_lab

_SURROUNDINGS = 0.2  # of the box's size, on each side: where the backdrop's colours are sampled
_OUTLINE_PRICE = 12.0  # nats for a pixel of outline where the picture has no edge
_SUREST_COLOUR = 3.0  # nats for a pixel
_SOFT = 2.0  # change of colour per pixel: the edge of a cast shadow is no sharper
_TURNS = 4


@dataclass(frozen=True, eq=False)
class Cut:
    """The one connected thing that differs most from what lies round a box."""

    mask: Array  # booleans of the image's size; all False if there is nothing
    distinctness: float  # nats by which the colour of its mean pixel sets it apart
    closure: float  # share of its outline that lies on an edge


def cut_out(image: Bytes, box: Box, evidence: Floats, side: int = 170) -> Cut:
    """Cut the object in `box` out of a BGR `image`, working on about `side` x `side` pixels.

    `evidence` holds, for each pixel of the image, what else speaks for the object, in nats.
    """
    around = grown(box, _SURROUNDINGS, image.shape, at_least=4)
    lab = to_lab(shrunk(image[window(around)], side))
    height, width = lab.shape[:2]
    given = cv2.resize(evidence[window(around)], (width, height), interpolation=cv2.INTER_AREA)
    # The box spans -1 to 1 in x and y.
    x = 2 * ((np.arange(width) + 0.5) * around[2] / width + around[0] - box[0]) / box[2] - 1
    y = 2 * ((np.arange(height)[:, None] + 0.5) * around[3] / height + around[1] - box[1]) / box[3] - 1
    outside = (np.abs(x) > 1) | (np.abs(y) > 1)
    outside[:: max(height - 1, 1), :: max(width - 1, 1)] = True  # all there is, if the box is the image
    central = 1 - np.sqrt(x**4 + y**4)

    palette, steps = Palette(lab), _steps(lab)
    price = _OUTLINE_PRICE * (0.03 + 1 / (1 + (steps / max(1.5, 1.5 * steps.mean())) ** 2))
    outline = _CheapestOutline(price * np.sqrt(height * width) / side)  # a small picture has less to gain
    # In clutter, a colour of its own proves little.
    novelty = 4 * float(np.mean(steps[:, outside] > 5 * _SOFT))
    shade = palette.shade_of(outside)
    prior = given + np.clip(2.7 * central - 1.2, -3, None)
    inside, softness = np.maximum(central, 0) * (given >= 0), _SOFT
    for turn in range(_TURNS):
        shadow = shade * np.exp(-_barrier(steps, outside, softness) / (2 * _SOFT)) * (given <= 0)
        inside = inside * (1 - shadow)
        ratio = palette.log_ratio(inside, 1 - inside if turn else outside + shadow, novelty)
        gain = (1 - shadow) * (ratio.clip(-_SUREST_COLOUR, _SUREST_COLOUR) + prior) - 2 * shadow
        inside = outline.round(np.where(outside, -100, gain))
        # An edge is soft beside a far stronger one: the less a colour is the object's, the more it may step.
        own = np.tensordot(inside, lab) / (inside.sum() + 1e-6)
        unlike = cv2.erode(np.linalg.norm(lab - own, axis=2), np.ones((5, 5), np.uint8))
        softness = np.maximum(_SOFT, 0.1 * unlike)

    piece = _largest_piece(inside > 0.5, central.clip(min=0.05))
    mask = np.zeros(image.shape[:2], bool)
    mask[window(around)] = resized(piece, (around[3], around[2]))
    if not piece.any():
        return Cut(mask, 0.0, 0.0)
    return Cut(mask, float(palette.log_ratio(piece, ~piece)[piece].mean()), _closure(steps, piece))


def sharpen(image: Bytes, mask: Array) -> Array:
    """Move an outline by a pixel or two, to halfway between the colours on its two sides."""
    if not mask.any():
        return mask
    near = window(grown(bounds(mask), 0, mask.shape, at_least=12))
    colours, rough = image[near].astype(np.float32), mask[near].copy()

    def colour_of(part: Array) -> Floats:
        weight = widened(part, -2) + np.float32(0.03) * part + np.float32(1e-6)  # a handle has no core
        total, mass = (cv2.GaussianBlur(a, (0, 0), 3) for a in (colours * weight[..., None], weight))
        return total / mass[..., None]

    own, other = colour_of(rough), colour_of(~rough)
    lead = ((colours - other) ** 2 - (colours - own) ** 2).sum(axis=2)
    # Where the two sides look alike, the outline stays.
    vote = lead / (((own - other) ** 2).sum(axis=2) + 20**2) + 0.3 * (rough - 0.5)
    fine = widened(rough, -2) | (widened(rough, 2) & (cv2.GaussianBlur(vote, (0, 0), 0.7) > 0))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(fine.view(np.uint8))
    sharp = np.zeros_like(mask)
    sharp[near] = fine & (stats[:, cv2.CC_STAT_AREA] > 0.02 * fine.sum())[labels]  # no specks
    return sharp


class _CheapestOutline:
    """Maximises the gain inside an outline less its price: a minimum cut, by Chambolle and Pock's method.

    Each call goes on from the last, so a few steps suffice.
    """

    def __init__(self, price: Floats) -> None:
        self._shape = price.shape[1:]
        self._price = price.astype(np.float32)
        self._price[0, -1] = self._price[1, :, -1] = 0  # no neighbour lies beyond the last row or column
        self._price = self._price.reshape(2, -1)
        self._flow = np.zeros_like(self._price)
        self._inside = np.zeros_like(self._price[0])

    def round(self, gain: Floats) -> Floats:
        """Return how far each pixel is inside, from 0 to 1."""
        width, flow, inside = self._shape[1], self._flow, self._inside
        gain, ahead, least = gain.astype(np.float32).ravel(), inside, -self._price
        for _ in range(40):  # the two step sizes multiply to 1/8, the most that converges
            flow[0, :-width] += 0.625 * (ahead[width:] - ahead[:-width])
            flow[1, :-1] += 0.625 * (ahead[1:] - ahead[:-1])
            np.minimum(np.maximum(flow, least, out=flow), self._price, out=flow)
            push = gain + flow[0] + flow[1]
            push[width:] -= flow[0, :-width]
            push[1:] -= flow[1, :-1]
            moved = np.minimum(np.maximum(inside + 0.2 * push, 0), 1)
            inside, ahead = moved, 2 * moved - inside
        self._inside = inside
        return inside.reshape(self._shape)


def _steps(lab: Floats) -> Floats:
    """Return (2, H, W): the change of colour from each pixel to the next below, and to the right."""
    below, right = np.diff(lab, axis=0, append=lab[-1:]), np.diff(lab, axis=1, append=lab[:, -1:])
    return np.linalg.norm([below, right], axis=3)


def _closure(steps: Floats, mask: Array) -> float:
    """Return the share of the outline whose step stands out from those a little way outside."""
    strongest = steps.max(axis=0)
    beyond = strongest[widened(mask, 6) & ~widened(mask, 2)]
    least = max(1.5 * _SOFT, 2 * np.median(beyond) if len(beyond) else 0)
    across = [steps[0, :-1][mask[:-1] != mask[1:]], steps[1, :, :-1][mask[:, :-1] != mask[:, 1:]]]
    cropped = mask[[0, -1]].sum() + mask[:, [0, -1]].sum()
    return sum((each > least).sum() for each in across) / (sum(map(len, across)) + cropped)


def _barrier(steps: Floats, outside: Array, softness: Floats | float) -> Floats:
    """Return the least sum of steps, each less `softness`, on a way from `outside` with a few bends."""
    least = np.where(outside, np.float32(0), np.float32(1e4))
    for axis in (0, 1, 0, 1):
        cost = np.maximum(steps[axis] - softness, 0)
        total = cost.cumsum(axis) - cost
        least = np.minimum.accumulate(least - total, axis) + total
        least = np.flip(np.minimum.accumulate(np.flip(least + total, axis), axis), axis) - total
    return least.clip(min=0)  # the sums round


def _largest_piece(mask: Array, weight: Floats) -> Array:
    _, labels = cv2.connectedComponents(widened(mask, 2).view(np.uint8))
    return mask & (labels == np.bincount(labels.ravel(), (mask * weight).ravel()).argmax())
