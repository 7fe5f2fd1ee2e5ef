"""Byte maps of how much each place speaks for an edge of each direction, for a template to add up."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, f4, i4, u1
from objrec_ros.features.opponent import opponent
from objrec_ros.kernel import kernel

DIRECTIONS = 8  # over half a turn
HIGHEST = 5  # of a map's values, so that the sum over a template fits a byte
PADDING = 32  # pixels round each map: as far as a template reaches from a window in the picture
_FAINT = 0.1  # the change in opponent colours across two pixels at which an edge counts half
_CROWDING = 0.5  # an edge is also judged against this share of the mean gradient energy round it
_SURROUNDINGS = 9  # pixels across
_HUE_WEIGHT = 0.8  # beside brightness
_CHANCE = 0.7  # an edge loses this share of the mean of its direction round it: in a fence, a bar says little
_NOTHING = 1  # the value of a blank place, and of the padding
_DOUBLED = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_COSINES, _SINES = f4(np.cos(_DOUBLED)), f4(np.sin(_DOUBLED))


def orientation_maps(picture: Bytes, maps: Bytes) -> None:
    """Fill (DIRECTIONS, H + 2 PADDING, W + 2 PADDING) `maps` for a BGR picture."""
    height, width = picture.shape[:2]
    tensor = np.zeros((3, height, width), np.float32)
    _structure_tensor(picture, np.zeros((3, 3, width), np.float32), tensor)
    clarity = np.empty((DIRECTIONS, height, width), np.uint8)
    _clarities(tensor, cv2.blur(tensor[0], (_SURROUNDINGS,) * 2), np.empty((3, width), np.float32), clarity)
    usual = cv2.blur(clarity.reshape(-1, width), (_SURROUNDINGS,) * 2)
    gain = (HIGHEST - _NOTHING + 0.49) / 255
    values = cv2.addWeighted(clarity.reshape(-1, width), gain, usual, -_CHANCE * gain, _NOTHING)
    maps[:] = _NOTHING
    maps[:, PADDING:-PADDING, PADDING:-PADDING] = values.reshape(clarity.shape)


@kernel
def _structure_tensor(picture: Array, rows: Array, tensor: Array) -> None:
    """The gradient's energy summed over colours, and that times the cosine and sine of twice its angle."""
    height, width = picture.shape[:2]
    for y in range(height):
        newest = rows[y % 3]
        for x in range(width):
            brightness, redness, blueness = opponent(picture[y, x])
            newest[0, x], newest[1, x], newest[2, x] = (
                brightness,
                f4(_HUE_WEIGHT) * redness,
                f4(_HUE_WEIGHT) * blueness,
            )
        for i in range(3 if y >= 2 else 0):
            up, row, low = rows[(y - 2) % 3, i], rows[(y - 1) % 3, i], newest[i]
            energy, cosine, sine = tensor[0, y - 1, 1:], tensor[1, y - 1, 1:], tensor[2, y - 1, 1:]
            for x in range(width - 2):
                falling, rising = f4(0.25) * (low[x + 2] - up[x]), f4(0.25) * (up[x + 2] - low[x])
                dx = falling + rising + f4(0.5) * (row[x + 2] - row[x])
                dy = falling - rising + f4(0.5) * (low[x + 1] - up[x + 1])
                energy[x] += dx * dx + dy * dy
                cosine[x] += dx * dx - dy * dy
                sine[x] += f4(2) * dx * dy


@kernel
def _clarities(tensor: Array, usual: Array, rows: Array, clarity: Array) -> None:
    """From 0 to 255: the edge's clarity, less as it turns from each direction; 0 from 35 degrees on."""
    cosine, sine, strength = rows[0], rows[1], rows[2]
    for y in range(usual.shape[0]):
        energy, around = tensor[0, y], usual[y]
        for x in range(len(energy)):
            inverse = f4(1) / (energy[x] + f4(1e-9))
            cosine[x], sine[x] = tensor[1, y, x] * inverse, tensor[2, y, x] * inverse
            strength[x] = f4(255 * 1.5) * energy[x] / (energy[x] + f4(_CROWDING) * around[x] + f4(_FAINT**2))
        for direction in range(DIRECTIONS):
            out, c, s = clarity[direction, y], _COSINES[direction], _SINES[direction]
            for x in range(len(energy)):
                out[x] = u1(i4(strength[x] * max(cosine[x] * c + sine[x] * s - f4(0.34), f4(0))))
