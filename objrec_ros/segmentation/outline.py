"""From the network's coarse cells to an outline that is right to the pixel."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.segmentation.boxes import overlap, resampled, widened
from objrec_ros.segmentation.cues import SIDE, STRONGEST

_FINEST = 4 * SIDE  # pixels a side on which an outline is refined, at most
_ALIKE = 20.0  # grey levels: colours that differ less say little of where the outline is
_OWN_COLOUR = 8.0  # nats that a pixel's own colour is worth near the outline
_PURE = 8  # the power of a cell's belief by which it counts: those on the outline are mixed
_NEARBY = 1.5  # cells from which the colours on the two sides are taken
_CORE = 1.5  # nats: the part of a cut from whose rectangle straight sides are sought
_REACH = 0.27  # of that rectangle's shorter side: how far from it
_SAMPLES = 64  # along a side
_EDGE = 12.0  # grey levels across two pixels
_FRAMED = 2.0  # nats for what lies within four sides: few, so that holes and round corners stay
_PARALLEL = 2.0  # slope across a side over that along it: in a busy pattern, any line crosses edges
_STRAIGHT = 0.7  # share of each of four sides that must lie on an edge, and of the cut that they frame


def refined(pixels: Bytes, log_odds: Floats) -> Floats:
    """Return finer log odds for a window's `pixels`, from those of its cells."""
    size = tuple(int(np.clip(side, SIDE, _FINEST)) for side in pixels.shape[1::-1])
    colours, fine = resampled(pixels, size).astype(np.float32), cv2.resize(log_odds, size)
    if (face := _four_sides(colours, fine)) is not None:
        return fine + (STRONGEST * face).clip(max=_FRAMED)
    inside = log_odds > 0
    near_outline = cv2.resize((widened(inside, 1) & ~widened(inside, -1)).astype(np.float32), size)
    return fine + _OWN_COLOUR * near_outline * _colour_votes(colours, log_odds)


def _colour_votes(colours: Floats, log_odds: Floats) -> Floats:
    """Return, from -1 to 1, whether each pixel's colour is that of the backdrop near it or of the object."""
    coarse = resampled(colours, (SIDE, SIDE))

    def colour_near(belief: Floats) -> Floats:
        weight = belief**_PURE + np.float32(1e-6)
        total, mass = (cv2.GaussianBlur(a, (0, 0), _NEARBY) for a in (coarse * weight[..., None], weight))
        return cv2.resize(total / mass[..., None], colours.shape[1::-1])

    own, other = colour_near(expit(log_odds)), colour_near(expit(-log_odds))
    lead = ((colours - other) ** 2 - (colours - own) ** 2).sum(axis=2)
    return cv2.GaussianBlur((lead / (((own - other) ** 2).sum(axis=2) + _ALIKE**2)).clip(-1, 1), (3, 3), 0)


def _four_sides(colours: Floats, log_odds: Floats) -> Floats | None:
    """Return 1 within four straight edges that frame the cut, and -1 outside; None if there are none.

    A book or a package shares colours with any room, but its sides are straight.
    """
    if (core := cv2.findNonZero((log_odds > _CORE).view(np.uint8))) is None:
        return None
    rectangle = cv2.minAreaRect(core)
    corners, reach = cv2.boxPoints(rectangle), round(_REACH * min(rectangle[1]))
    if reach < 3:  # too thin to tell its sides apart
        return None
    layers = np.dstack([colours, np.tanh(log_odds / STRONGEST)])
    inward = np.full(log_odds.shape, np.inf, np.float32)
    for start, end in zip(corners, np.roll(corners, -1, axis=0)):
        if (ends := _straight_edge(layers, start, end, reach)) is None:
            return None
        (x0, y0), (x1, y1) = ends
        y, x = np.ogrid[: len(inward), : inward.shape[1]]
        inward = np.minimum(
            inward, ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) / np.hypot(x1 - x0, y1 - y0)
        )
    is_framed = overlap(inward > 0, log_odds > 0) > _STRAIGHT
    return (2 * inward).clip(-1, 1).astype(np.float32) if is_framed else None


def _straight_edge(layers: Floats, start: Floats, end: Floats, reach: int) -> Floats | None:
    """Return (2, 2): two points on the best edge within `reach` pixels of a side that runs clockwise.

    `layers` holds three colours, and from -1 to 1 the belief in the object.
    """
    outward = np.array([end[1] - start[1], start[0] - end[0]]) / np.linalg.norm(end - start)
    ends = np.linspace(start, end, 11)[[1, -2]]  # corners may be rounded, or cut off by perspective
    offsets, along = np.arange(-reach, reach + 1), np.linspace(0, 1, _SAMPLES)
    places = np.linspace(ends[0], ends[1], _SAMPLES) + offsets[:, None, None] * outward
    strip = cv2.remap(
        layers, places.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    across, lengthwise = (
        2 * np.linalg.norm(each, axis=2) for each in np.gradient(strip[..., :3], axis=(0, 1))
    )
    lengthwise *= _SAMPLES / np.linalg.norm(ends[1] - ends[0])
    step = across * (across > _PARALLEL * lengthwise)
    merit = step / (step + _EDGE) + strip[..., 3].cumsum(axis=0) / (2 * reach)  # an edge, with the cut inside
    # Every line from an offset at one end to an offset at the other.
    rows = np.rint(offsets[:, None, None] * (1 - along) + offsets[:, None] * along).astype(int) + reach
    totals = merit[rows, np.arange(_SAMPLES)].sum(axis=2)
    best = np.unravel_index(totals.argmax(), totals.shape)
    on_edge = step[rows[best], np.arange(_SAMPLES)] > _EDGE
    return ends + offsets[list(best), None] * outward if on_edge.mean() > _STRAIGHT else None
