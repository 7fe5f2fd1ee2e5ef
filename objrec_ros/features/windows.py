"""Windows: the places and sizes at which something seems to be, each with a code of what it looks like.

They are found once a frame, whatever the library holds. The same small network runs on each level of the
pyramid, where it looks for things of about WINDOW_RESOLUTION pixels to a unit.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, concatenate
from objrec_ros.features.network import forward, forward_at, layers_of
from objrec_ros.features.opponent import opponent_planes
from objrec_ros.features.orientation_maps import DIRECTIONS, PADDING, orientation_maps
from objrec_ros.features.pyramid import Pyramid
from objrec_ros.workers import Workers

WINDOW_RESOLUTION, WINDOW_SIDE = 8, 28  # pixels of a level to a window unit, and across a window
CODE = 128  # numbers
_CELL, _RIM = 2, 6  # pixels of a level to a cell of the network's features, and cells of zeros round them
MAP_RESOLUTION = WINDOW_RESOLUTION * 2**0.5  # a window's edges are read one level finer than its code
_FIRST_LEVEL = 2  # half the resolution: the smallest objects that are sought are about 28 pixels across
_KEPT, _KEPT_POWER = 50.0, 0.27  # a level keeps _KEPT * cells ** _KEPT_POWER windows: 720 of VGA's 19,200
_EMPTY = -6.5  # log odds of an object's middle, below which a cell gets no window
_OFF_PEAK = 1.0  # log odds taken from a cell beside a likelier one, so that windows spread over more things


# `x`, `y` and `size`, the pixels to a window unit, are in the image. In the orientation maps, `origin` is the
# index of that place for the first direction, and `row` and `plane` are the steps to the next row and
# direction.
WINDOW = np.dtype(
    [*((name, "f8") for name in ("x", "y", "size")), *((name, "i8") for name in ("origin", "row", "plane"))]
)


class Windows(NamedTuple):
    places: Array  # (N,) WINDOW
    codes: Array  # (N, CODE) float32
    maps: Array  # uint8: the orientation maps of all levels, end to end


def find_windows(pyramid: Pyramid, grey: bool, workers: Workers, levels: range | None = None) -> Windows:
    """The likeliest windows of each of the `levels`; by default of all."""
    widths, heights = pyramid.levels["width"], pyramid.levels["height"]
    large_enough = np.count_nonzero(np.minimum(widths, heights) >= WINDOW_RESOLUTION)
    chosen = [level for level in range(_FIRST_LEVEL, large_enough) if levels is None or level in levels]
    shapes = [(DIRECTIONS, heights[n - 1] + 2 * PADDING, widths[n - 1] + 2 * PADDING) for n in chosen]
    starts = np.cumsum([0, *map(math.prod, shapes)])
    maps = np.empty(starts[-1], np.uint8)

    def of_level(n: int) -> tuple[Array, Array]:
        level, (_, height, width) = chosen[n], shapes[n]
        orientation_maps(pyramid.picture(level - 1), maps[starts[n] : starts[n + 1]].reshape(shapes[n]))
        rows, columns, codes = _likeliest_cells(pyramid.picture(level), grey)
        places, step = np.empty(len(codes), WINDOW), pyramid.levels["step"][level - 1]
        x, y = (np.ceil((index + 0.5) * _CELL * 2**0.5 - 0.5).astype(int) for index in (columns, rows))
        places["x"], places["y"], places["size"] = (
            (x + 0.5) * step - 0.5,
            (y + 0.5) * step - 0.5,
            MAP_RESOLUTION * step,
        )
        places["origin"] = starts[n] + (y + PADDING) * width + x + PADDING
        places["row"], places["plane"] = width, height * width
        return places, codes

    none = np.empty(0, WINDOW), np.empty((0, CODE), np.float32)
    places, codes = zip(none, *workers.map(of_level, range(len(chosen))))
    return Windows(concatenate(places), np.concatenate(codes), maps)


def _likeliest_cells(picture: Bytes, grey: bool) -> tuple[Array, Array, Array]:
    """The rows, columns and codes of the cells of one BGR level that seem most like an object's middle."""
    features = forward(layers_of("proposer", "features"), opponent_planes(picture, grey, rim=1)[None], _RIM)
    quarters = forward(layers_of("proposer", "objectness"), features)[0, :, :, :4]  # of 2 × 2 cells each
    height, width = quarters.shape[:2]
    objectness = quarters.reshape(height, width, 2, 2).transpose(0, 2, 1, 3).reshape(2 * height, 2 * width)
    peaks = objectness == cv2.dilate(objectness, np.ones((3, 3), np.uint8))
    merits = np.where(peaks, objectness, -np.inf)
    # What hides a part of an object also shifts its peak, so every other cell may have a window too.
    np.maximum(merits[::2, ::2], objectness[::2, ::2] - _OFF_PEAK, out=merits[::2, ::2])
    cells, most = np.flatnonzero(merits > _EMPTY), round(_KEPT * merits.size**_KEPT_POWER)
    if len(cells) > most:
        cells = np.sort(cells[np.argpartition(-merits.ravel()[cells], most)[:most]])
    rows, columns = np.divmod(cells, 2 * width)
    # A window reads the cells from five before its middle to five after it.
    return (
        rows,
        columns,
        forward_at(layers_of("proposer", "window"), features[0], rows + _RIM - 5, columns + _RIM - 5),
    )
