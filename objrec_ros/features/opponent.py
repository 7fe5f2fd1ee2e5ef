"""Colour as three logarithms, in which a change of exposure or white balance is a shift."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, Bytes, f4
from objrec_ros.kernel import kernel

NEUTRAL = 96  # the grey level that is zero in all three
_DARK = 20  # grey levels added to each channel, so that noise in the dark is no colour
_LOGARITHM = (1.5 * np.log((np.arange(256) + _DARK) / (NEUTRAL + _DARK))).astype(np.float32)
_HUE_GAIN = 1.5  # hues vary less than brightness does


@kernel
def opponent(pixel: Array) -> tuple[float, float, float]:
    """Brightness, redness and blueness of a BGR pixel. Each is mostly between -1 and 1."""
    blue, green, red = _LOGARITHM[pixel[0]], _LOGARITHM[pixel[1]], _LOGARITHM[pixel[2]]
    # Brightness has the weights of grey, so that grey and colour cameras agree on it.
    brightness = f4(0.114) * blue + f4(0.587) * green + f4(0.299) * red
    return brightness, f4(_HUE_GAIN) * (red - green), f4(_HUE_GAIN) * (blue - green)


def opponent_planes(picture: Bytes, fourth: float, rim: int = 0) -> Array:
    """(H + 2 rim, W + 2 rim, 4) float32: a BGR picture's three logarithms and `fourth`, in a rim of zeros."""
    planes = np.zeros((picture.shape[0] + 2 * rim, picture.shape[1] + 2 * rim, 4), np.float32)
    _fill_planes(np.ascontiguousarray(picture), float(fourth), rim, planes)
    return planes


@kernel
def _fill_planes(picture: Array, fourth: float, rim: int, planes: Array) -> None:
    for y in range(picture.shape[0]):
        row = planes[y + rim, rim:]
        for x in range(picture.shape[1]):
            row[x, 0], row[x, 1], row[x, 2] = opponent(picture[y, x])
            row[x, 3] = fourth
