"""Thin edges at several resolutions, and how common each direction of edge is round each place."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, f4, i2, i4, u1
from objrec_ros.features.descriptors import direction_in_turns
from objrec_ros.kernel import kernel
from objrec_ros.workers import Workers

DIRECTIONS = 8  # bins over half a turn
CELL = 4  # pixels to a cell of the density map
_SURROUNDINGS = 7  # cells across the window that density is taken over
_FAINTEST = 9  # Sobel magnitude: a step of about 3 grey levels
_LEVELS, _SMALLEST = 8, 16

# `strength` is 0 off an edge. `direction` is the gradient's, in 256ths of a turn; `offset` is the
# distance along it from the pixel's centre to the edge, in 128ths of a pixel.
EDGEL = np.dtype([("strength", "u1"), ("direction", "u1"), ("offset", "i1")])
# `step` is the image's pixels to one of the level's.
EDGE_LEVEL = np.dtype([("start", "i8"), ("cells", "i8"), ("width", "i8"), ("height", "i8"), ("step", "f8")])

# Dark objects are as common as bright ones, so their contrast is lifted.
_LIFT = u1(255 * (np.sqrt(np.arange(256) + 16) - 4) / (np.sqrt(271) - 4))


class Edges(NamedTuple):
    """Levels shrink by √2. Pixel p of a level is at (p + 0.5) * step - 0.5 in the image."""

    edgels: Array  # EDGEL: all levels, end to end
    density: Array  # (cells, DIRECTIONS) float32: edge pixels within a bin of each direction, per pixel
    levels: Array  # EDGE_LEVEL

    def picture(self, level: int) -> Array:
        start, _, width, height, _ = self.levels[level].item()
        return self.edgels[start : start + width * height].reshape(height, width)


NO_EDGES = Edges(np.empty(0, EDGEL), np.empty((0, DIRECTIONS), np.float32), np.empty(0, EDGE_LEVEL))


def lifted_pyramid(picture: Bytes, levels: int = _LEVELS) -> list[Bytes]:
    """A BGR or grey picture with its shadows lifted, shrinking by √2."""
    pictures = [cv2.LUT(picture, _LIFT)]
    while len(pictures) < levels and min(pictures[-1].shape[:2]) >= _SMALLEST:
        source, zoom = (pictures[0], 0.5**0.5) if len(pictures) == 1 else (pictures[-2], 0.5)
        pictures.append(cv2.resize(source, None, fx=zoom, fy=zoom))
    return pictures


def gradients(picture: Bytes, blur: float) -> tuple[Array, Array]:
    """Sobel's int16 gradients across and down. At each pixel the channel with most contrast counts."""
    across, down = np.zeros((2, *picture.shape[:2]), np.int16)
    for channel in cv2.split(cv2.GaussianBlur(picture, (2 * round(2 * blur) + 1,) * 2, blur)):
        _keep_stronger_gradient(channel, across, down)
    return across, down


def find_edges(pictures: list[Bytes], workers: Workers) -> Edges:
    """The edges of each level of a `lifted_pyramid`."""
    table, start, cells = [], 0, 0
    for i, (height, width) in enumerate(p.shape[:2] for p in pictures):
        table.append((start, cells, width, height, 2 ** (i / 2)))
        start, cells = start + width * height, cells + (width // CELL + 1) * (height // CELL + 1)
    edges = Edges(
        np.zeros(start, EDGEL), np.zeros((cells, DIRECTIONS), np.float32), np.array(table, EDGE_LEVEL)
    )

    def fill(level: int) -> None:
        _, first, width, height, _ = table[level]
        across, down = gradients(pictures[level], 0.85)
        thin = cv2.Canny(across, down, _FAINTEST, 2 * _FAINTEST, L2gradient=True)
        shape = height // CELL + 1, width // CELL + 1, DIRECTIONS
        density = edges.density[first : first + shape[0] * shape[1]].reshape(shape)
        _describe_edgels(thin, across, down, edges.picture(level), density)
        cv2.blur(density, (_SURROUNDINGS, _SURROUNDINGS), density)

    workers.map(fill, range(len(pictures)))
    return edges


@kernel
def nearest_edge_level(levels: Array, step: float) -> int:
    """The level with about `step` pixels of the image to one of its own."""
    level = 0
    while level < len(levels) - 1 and levels[level].step * 2**0.25 < step:
        level += 1
    return level


@kernel
def _keep_stronger_gradient(channel: Array, across: Array, down: Array) -> None:
    """Sobel's gradient, where it beats what `across` and `down` hold."""
    for y in range(1, len(channel) - 1):
        up, row, low, xs, ys = channel[y - 1], channel[y], channel[y + 1], across[y, 1:], down[y, 1:]
        for x in range(len(row) - 2):
            falling, rising = i2(i2(low[x + 2]) - i2(up[x])), i2(i2(up[x + 2]) - i2(low[x]))
            dx = i2(falling + rising + 2 * (i2(row[x + 2]) - i2(row[x])))
            dy = i2(falling - rising + 2 * (i2(low[x + 1]) - i2(up[x + 1])))
            stronger = i4(dx * dx + dy * dy) > i4(xs[x] * xs[x] + ys[x] * ys[x])
            xs[x], ys[x] = dx if stronger else xs[x], dy if stronger else ys[x]


@kernel
def _describe_edgels(thin: Array, across: Array, down: Array, edgels: Array, density: Array) -> None:
    for y in range(2, thin.shape[0] - 2):
        for x in range(2, thin.shape[1] - 2):
            if not thin[y, x]:
                continue
            dx, dy = f4(across[y, x]), f4(down[y, x])
            strength, turns = np.sqrt(dx * dx + dy * dy), direction_in_turns(dx, dy)
            i, j = (1, 0) if abs(dx) > abs(dy) else (0, 1)
            before = abs(across[y - j, x - i] * dx + down[y - j, x - i] * dy) / strength
            after = abs(across[y + j, x + i] * dx + down[y + j, x + i] * dy) / strength
            peak = (after - before) / (2 * max(2 * strength - before - after, abs(after - before), 1.0))
            edgel = edgels[y, x]
            edgel.strength = u1(min(strength / 2 + 1, 255))
            edgel.direction = u1(int(turns * 256 + 0.5) & 255)
            edgel.offset = np.int8(128 * peak * (i * dx + j * dy) / strength)
            for side in range(2):
                density[y // CELL, x // CELL, (int(turns * 2 * DIRECTIONS) + side) % DIRECTIONS] += (
                    1 / CELL**2
                )
