"""The cues to where an object is, as maps of one size: the input of the network in network.py.

This file only measures. What each cue is worth is fitted, so changing one calls for a new fit.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.limits import Box
from objrec_ros.segmentation.boxes import filled, padded, resampled

Point = tuple[int, int]  # x, y

SIDE = 96  # cells on each side of a window
SURROUNDINGS = 1 / 6  # of a box's size, added on each side: what shows the backdrop
STRONGEST = 4.0  # nats: evidence is cut off here

_DARK = 24  # grey levels added before the logarithm, which would magnify the noise in shadows
_OPPONENT = np.array([[1, 1, 1], [-4, 2, 2], [0, -4, 4]], np.float32) / 3  # brightness, yellow, red
_NOISE = 0.01  # step of colour between cells that means nothing
_BINS, _BIN_WIDTH = 16, 0.4  # on each axis of the colour histograms; in the window's standard deviations
_UNSEEN = 1e-4  # share of the pixels that a bin is taken to hold at least
_CLICK = 4.0  # cells: the standard deviation of the blob that marks a point
_FLATNESS = 0.01  # of the distance: how far a depth sensor bends a plane
_PLANE_TRIALS = 60  # draws of three points: nine times in ten, one lies on a plane that holds a third


@dataclass(frozen=True, eq=False)
class Picture:
    """What is known at each pixel."""

    image: Bytes  # (H, W, 3) BGR
    depth: Floats | None = None  # (H, W) metres, NaN where missing
    evidence: Floats | None = None  # (H, W) nats for the object, from other pictures of it


def as_bgr(image: Bytes) -> Bytes:
    """Return a grey or BGR image with three channels."""
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


class Window:
    """A part of a picture, stretched to SIDE x SIDE cells.

    Args:
        picture: The whole picture.
        area: The part, which may reach beyond the picture.
        box: Where the object lies, if that is known.
        point: A pixel on the object, if one is known.

    Attributes:
        maps: (SIDE, SIDE, 11): the cues that do not depend on a guess at the object.
        bins: (SIDE, SIDE): each cell's bin in a colour histogram.
        guess: (SIDE, SIDE) from 0 to 1: the box, or else the point, as a first guess.
    """

    def __init__(self, picture: Picture, area: Box, box: Box | None, point: Point | None) -> None:
        self.area = area
        nothing = np.zeros((SIDE, SIDE), np.float32)
        in_picture = self._cover((0, 0, picture.image.shape[1], picture.image.shape[0]))
        in_box = nothing if box is None else self._cover(box)
        clicked = nothing if point is None else self._blob(point)
        self.guess = clicked if box is None else in_box
        outside = ~filled((1, 1, SIDE - 2, SIDE - 2), nothing.shape) if box is None else in_box < 0.5

        colours = cv2.transform(np.log(self.cells(picture.image) + np.float32(_DARK)), _OPPONENT)
        mean, spread = (each.ravel().astype(np.float32) for each in cv2.meanStdDev(colours))
        levels = (colours - mean) / (_BIN_WIDTH * (spread + 4 * _NOISE)) + _BINS / 2
        self.bins = np.ravel_multi_index(cv2.split(levels.astype(np.int32)), (_BINS,) * 3, mode="clip")
        colours[..., 0] -= mean[0]

        rise, sensed = nothing, nothing
        if picture.depth is not None:
            depth = cv2.resize(padded(picture.depth, area), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
            sensed = np.isfinite(depth).astype(np.float32)
            rise = _rise(1 / depth, outside)
        steps = _steps(colours)
        steps /= np.median(steps[:, ::4, ::4]) + _NOISE
        evidence = nothing if picture.evidence is None else self.cells(picture.evidence) / STRONGEST
        outlines = [np.log1p(steps.sum(axis=0)) / 2, np.log1p(_barrier(steps, outside)) / 2]
        given = [in_picture, in_box, clicked]
        self.maps = np.dstack([colours, *outlines, *given, rise, sensed, evidence.clip(-1, 1)])

    def cells(self, pixels: Array) -> Array:
        """Return this window's part of an array of the picture's size."""
        return resampled(padded(pixels, self.area), (SIDE, SIDE))

    def _cover(self, box: Box) -> Floats:
        """Return the share of each cell that lies in `box`."""
        shares = []
        for axis in (1, 0):
            borders = self.area[axis] + np.linspace(0, self.area[axis + 2], SIDE + 1)
            shares.append(np.diff(borders.clip(box[axis], box[axis] + box[axis + 2])) / np.diff(borders))
        return np.outer(*shares).astype(np.float32)

    def _blob(self, point: Point) -> Floats:
        x, y = ((point[axis] + 0.5 - self.area[axis]) * SIDE / self.area[axis + 2] for axis in (0, 1))
        across, down = (np.exp(-0.5 * ((np.arange(SIDE) + 0.5 - at) / _CLICK) ** 2) for at in (x, y))
        return np.outer(down, across).astype(np.float32)


def colour_cue(bins: Array, guess: Floats) -> Floats:
    """Return how much commoner each cell's colour is in `guess` than outside it, as a scaled log ratio."""
    counts = np.array([np.bincount(bins.ravel(), part.ravel(), _BINS**3) for part in (guess, 1 - guess)])
    shares = (counts / (counts.sum(axis=1, keepdims=True) + 1)).astype(np.float32)
    own, other = gaussian_filter(shares.reshape(2, _BINS, _BINS, _BINS), (0, 0.5, 0.5, 0.5)) + _UNSEEN
    return (np.log(own / other) / STRONGEST).ravel()[bins]


def _steps(colours: Floats) -> Floats:
    """Return (2, H, W): the change of colour from each cell to the next below, and to the right."""
    changes = np.array([np.diff(colours, axis=axis, append=colours.take([-1], axis)) for axis in (0, 1)])
    return np.sqrt(np.einsum("...c,...c", changes, changes))


def _barrier(steps: Floats, outside: Array) -> Floats:
    """Return the least sum of steps on a way from `outside` with a few bends. Steps under 1 are free.

    It stays low in the backdrop and in soft shadows, and is high within any closed outline.
    """
    least = np.where(outside, np.float32(0), np.float32(np.inf))
    for axis in (0, 1, 0, 1):
        cost = np.maximum(steps[axis] - 1, 0)
        total = cost.cumsum(axis) - cost
        least = np.minimum.accumulate(least - total, axis) + total
        least = np.flip(np.minimum.accumulate(np.flip(least + total, axis), axis), axis) - total
    return least.clip(0, steps.sum())


def _rise(inverse_depth: Floats, outside: Array) -> Floats:
    """Return how far each cell lies before the main plane of `outside`, compressed; 0 where unknown.

    A plane's inverse depth is linear in the pixel coordinates, so RANSAC finds it without a calibration.
    """
    known = np.isfinite(inverse_depth)
    if not (outside & known).any():
        outside = known
    if not known.any():
        return np.zeros(known.shape, np.float32)
    picked = np.random.default_rng(0).choice(np.flatnonzero(outside & known), 3 * _PLANE_TRIALS)
    places = np.dstack([*np.indices(known.shape), np.ones(known.shape)])
    place, value = places.reshape(-1, 3)[picked], inverse_depth.ravel()[picked]
    planes = np.linalg.pinv(place.reshape(-1, 3, 3)) @ value.reshape(-1, 3, 1)
    fits = np.abs(planes[..., 0] @ place.T - value) < _FLATNESS * value
    best = fits[fits.sum(axis=1).argmax()]
    plane = np.linalg.lstsq(place[best], value[best], rcond=None)[0]
    rise = np.nan_to_num(inverse_depth - places @ plane) / (_FLATNESS * np.median(value))
    return (np.arcsinh(rise) / 2).astype(np.float32)
