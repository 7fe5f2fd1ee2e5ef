"""Byte maps of how much each place speaks for an edge of each direction, and for each colour.

Each value is judged against its surroundings: an edge counts for little where edges of its direction
are everywhere, and a colour where all is of that colour.
"""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, f4, i2, i4, i8, u1, u2
from objrec_ros.features.colour import colour_at, with_channels
from objrec_ros.features.descriptors import direction_in_turns
from objrec_ros.features.edges import DIRECTIONS, gradients
from objrec_ros.kernel import kernel

PAD = 16  # cells above and below a map, and between the end of one row and the start of the next
EDGE_MAPS = 4 * DIRECTIONS
HIGHEST = 31  # so that eight values fit a byte
_OUTSIDE = 6
_FAINT = 30.0  # Sobel magnitude at which an edge counts half
_COLOUR_SLACK = (0.5, 0.13, 0.18)  # brightness, redness, blueness: noise and the change of light together
_EDGE_SURROUNDINGS, _COLOUR_SURROUNDINGS = 2, 10  # cells each way


def evidence_maps(
    lifted: Bytes, picture: Bytes, shape: tuple[int, int], palette: Array, coloured: bool
) -> Array:
    """(EDGE_MAPS + colours, rows + 2 PAD + 2, columns + PAD) for a grid of `shape` cells over the picture.

    Edges are kept to half a cell: their maps go by parity of row, parity of column and direction,
    so that a step of one cell is a step of one byte.
    """
    rows, columns = shape
    across, down = gradients(cv2.resize(lifted, (2 * columns, 2 * rows)), 0.5)
    strength, direction = (
        cv2.magnitude(f4(across), f4(down)),
        np.empty(across.shape, np.uint8),
    )
    clarity = np.empty(across.shape, np.uint8)
    _judge_gradients(across, down, strength, cv2.blur(strength, (9, 9)), clarity, direction)
    maps = np.full((EDGE_MAPS + len(palette), rows + 2 * PAD + 2, columns + PAD), _OUTSIDE, np.uint8)
    sums = np.empty((2, columns), np.int32)
    _edge_maps(
        clarity,
        direction,
        np.zeros((2, 2 * rows + 2, 2 * columns + 2), np.uint8),
        np.empty(shape, np.uint8),
        sums,
        maps,
    )
    seen, planes = np.empty((3, *shape), np.float32), np.empty((2, *shape), np.uint8)
    _colour_maps(with_channels(picture), palette, coloured, seen, planes, sums, maps[EDGE_MAPS:])
    return maps


@kernel
def _judge_gradients(
    across: Array, down: Array, strength: Array, usual: Array, clarity: Array, direction: Array
) -> None:
    """Clarity from 0 to 255, and direction in 256ths of half a turn."""
    for y in range(strength.shape[0]):
        for x in range(strength.shape[1]):
            squared = strength[y, x] ** 2
            clarity[y, x] = i4(f4(255) * squared / (squared + f4(0.25) * usual[y, x] ** 2 + f4(_FAINT**2)))
            direction[y, x] = i4(f4(512) * direction_in_turns(f4(across[y, x]), f4(down[y, x])))


@kernel
def _local_mean(values: Array, reach: int, sums: Array, means: Array) -> None:
    rows, columns = values.shape
    down, along = sums[0], sums[1]
    down[:] = 0
    for y in range(-reach, rows):
        for row, sign in ((y + reach, 1), (y - reach - 1, -1)):
            if 0 <= row < rows:
                line = values[row]
                for x in range(columns):
                    down[x] += sign * line[x]
        if y >= 0:
            total = 0
            for x in range(columns):
                total += down[x]
                along[x] = total
            height = min(y + reach, rows - 1) - max(y - reach, 0) + 1
            for x in range(columns):
                left, right = max(x - reach - 1, 0), min(x + reach, columns - 1)
                means[y, x] = i4(f4(along[right] - along[left]) / f4(height * max(right - left, 1)))


@kernel
def _edge_maps(clarity: Array, direction: Array, work: Array, means: Array, sums: Array, maps: Array) -> None:
    (height, width), sharp, spread = clarity.shape, work[0], work[1]  # both with a rim of zeros
    for d in range(DIRECTIONS):
        for y in range(height):
            out, clear, turned = sharp[y + 1, 1:], clarity[y], direction[y]
            for x in range(width):
                kink = min(u2(abs(i2(np.int8(turned[x] - 32 * d)))), u2(42))
                out[x] = u2(clear[x] * u2(252 - u2(kink * kink) // 7)) >> 8
        for y in range(height):  # an edge half a cell away counts for less
            up, row, low, out = sharp[y], sharp[y + 1], sharp[y + 2], spread[y]
            for x in range(width):
                near = max(up[x], up[x + 1], up[x + 2], row[x], row[x + 2], low[x], low[x + 1], low[x + 2])
                out[x] = max(row[x + 1], u1(u2(near * 179) >> 8))
        for y in range(height // 2):
            for x in range(width // 2):
                sharp[y + 1, x + 1] = spread[2 * y, 2 * x]
        _local_mean(sharp[1 : height // 2 + 1, 1 : width // 2 + 1], i8(_EDGE_SURROUNDINGS), sums, means)
        for y in range(height):
            even, odd = maps[y % 2 * 2 * DIRECTIONS + d], maps[(y % 2 * 2 + 1) * DIRECTIONS + d]
            left, right, row, mean = (
                even[y // 2 + PAD, PAD // 2 :],
                odd[y // 2 + PAD, PAD // 2 :],
                spread[y],
                means[y // 2],
            )
            for x in range(width // 2):
                base = i2(9 * 256 - 21 * mean[x])
                left[x] = min(max(i2(base + 30 * row[2 * x]) >> 8, 0), HIGHEST)
                right[x] = min(max(i2(base + 30 * row[2 * x + 1]) >> 8, 0), HIGHEST)


@kernel
def _colour_maps(
    picture: Array, palette: Array, coloured: bool, seen: Array, planes: Array, sums: Array, maps: Array
) -> None:
    (_, rows, columns), similarity, means = seen.shape, planes[0], planes[1]
    tall, wide = picture.shape[0] / rows, picture.shape[1] / columns
    for y in range(rows):
        for x in range(columns):
            colour = colour_at(picture, (x + 0.5) * wide - 0.5, (y + 0.5) * tall - 0.5, wide / 4)
            seen[0, y, x], seen[1, y, x], seen[2, y, x] = colour
    wa, wb, wc = f4(1 / _COLOUR_SLACK[0]), f4(coloured / _COLOUR_SLACK[1]), f4(coloured / _COLOUR_SLACK[2])
    for n in range(len(palette)):
        a, b, c = f4(palette[n, 0]), f4(palette[n, 1]), f4(palette[n, 2])
        for y in range(rows):
            for x in range(columns):
                squared = (
                    ((seen[0, y, x] - a) * wa) ** 2
                    + ((seen[1, y, x] - b) * wb) ** 2
                    + ((seen[2, y, x] - c) * wc) ** 2
                )
                similarity[y, x] = i4(f4(255) / (f4(1) + f4(0.4) * squared))
        _local_mean(similarity[:, :columns], i8(_COLOUR_SURROUNDINGS), sums, means)
        for y in range(rows):
            out = maps[n, y + PAD, PAD // 2 :]
            for x in range(columns):
                out[x] = min(max(similarity[y, x] - (means[y, x] >> 1) + 51, 0) >> 3, HIGHEST)
