"""Colour as three logarithms, in which a change of exposure or white balance is a shift."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats, f4
from objrec_ros.kernel import kernel

_DARK = 12  # grey levels added to each channel, so that noise in the dark is no colour
_VEIL = 0.3  # and this share of brightness: cameras differ most in the weakest channel of a strong colour
_FIVE = ((0, 0), (-1, -1), (1, -1), (-1, 1), (1, 1))
_PATCH = 1.5 * (np.indices((5, 5)).reshape(2, -1).T - 2)


@kernel
def _mean_at(picture: Array, x: float, y: float, step: float, offsets: Any) -> tuple[float, float, float]:
    height, width, channels = picture.shape
    blue = green = red = len(offsets) * _DARK
    for dx, dy in offsets:
        column, row = clamped(x + dx * step + 0.5, width), clamped(y + dy * step + 0.5, height)
        blue += picture[row, column, 0]
        green += picture[row, column, channels // 2]
        red += picture[row, column, channels - 1]
    # Brightness has the weights of grey, so that grey and colour cameras agree on it.
    brightness = f4(0.114 * blue + 0.587 * green + 0.299 * red)
    veil = f4(_VEIL) * brightness
    base = f4(green) + veil
    return np.log(brightness), np.log((f4(red) + veil) / base), np.log((f4(blue) + veil) / base)


@kernel
def colour_at(picture: Array, x: float, y: float, reach: float) -> tuple[float, float, float]:
    """Brightness, redness and blueness: the mean of five pixels of an (H, W, 1 or 3) picture."""
    return _mean_at(picture, x, y, reach, _FIVE)


@kernel
def tint_at(picture: Array, x: float, y: float, cell: float) -> tuple[float, float]:
    """Redness and blueness of a whole patch, whose own pixels are `cell` wide."""
    return _mean_at(picture, x, y, cell, _PATCH)[1:]


@kernel
def strictness_of(redness: float, blueness: float) -> float:
    """How strictly a hue is judged: cameras differ most on strong colours."""
    return 1 / (1 + 1.6 * math.hypot(redness, blueness))


@kernel
def clamped(position: float, size: int) -> int:
    """An index from 0 to size - 1, whatever `position` is."""
    return int(min(position, size - 1.0)) if position > 0 else 0


@kernel
def _colours_at(picture: Array, points: Array, reach: float, colours: Array) -> None:
    for i in range(len(points)):
        colours[i, 0], colours[i, 1], colours[i, 2] = colour_at(picture, points[i, 0], points[i, 1], reach)


def with_channels(picture: Bytes) -> Bytes:
    """A grey picture as (H, W, 1), so that one kernel serves both kinds."""
    return picture.reshape(*picture.shape[:2], -1)


def colours_at(picture: Bytes, points: Floats, reach: float) -> Array:
    """(N, 3) float32 colours round (N, 2) points."""
    colours = np.empty((len(points), 3), np.float32)
    _colours_at(with_channels(picture), np.ascontiguousarray(points, float), float(reach), colours)
    return colours


def is_coloured(colours: Array) -> bool:
    """False for a grey camera, also one that sends three equal channels."""
    return bool(colours[:, 1:].any())
