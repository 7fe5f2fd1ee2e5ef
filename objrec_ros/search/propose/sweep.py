"""Try a template at the places, rotations and sizes round one window, by adding up its edge points' evidence.

A window's code knows colours and rough form. This finds the place at which the edges fit too.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from objrec_ros.arrays import Array, f4, i4, u8
from objrec_ros.features.orientation_maps import DIRECTIONS
from objrec_ros.features.windows import MAP_RESOLUTION, Windows
from objrec_ros.kernel import kernel
from objrec_ros.model.portrait import ROTATIONS
from objrec_ros.model.template import TEMPLATE_POINTS
from objrec_ros.search.records import Record

_ROWS, _COLUMNS = 6, 8  # places that are tried; the sums of one row are the bytes of one 64-bit word
_SIZES = 2 ** (np.arange(-1, 2) / 6)  # of the window's: the next level's windows go on from there
_TURNS = np.array([-0.25, 0.25]) * math.tau / ROTATIONS  # radians from the rotation of the code
_WEIGHT = 0.3  # of one step of a map, beside a code's log likelihood ratio
_FAR = 64  # pixels of a map: more than a template reaches
_CHANCE = 2.1 * TEMPLATE_POINTS  # about the best sum that clutter gives

# One example at one window. `size` is in pixels to a window unit, and `rotation` in radians.
WINDOW_MATCH = np.dtype(
    [("window", "i8"), ("example", "i8"), *((name, "f8") for name in ("score", "x", "y", "size", "rotation"))]
)


def at_all_sizes(templates: Array) -> Array:
    """(E, 3, points × sizes): each of (E, 3, points) templates at every size that is tried, in map pixels."""
    scales = np.repeat(
        [MAP_RESOLUTION * _SIZES, MAP_RESOLUTION * _SIZES, np.ones(len(_SIZES))], TEMPLATE_POINTS, axis=1
    )
    sized: Array = f4(np.tile(templates, len(_SIZES)) * scales)
    return sized


def sweep(windows: Windows, templates: Array, matches: Array) -> None:
    """Move each match to where its template fits best, and add that evidence to its score.

    `templates` are as `at_all_sizes` gives them.
    """
    words = np.empty((len(_TURNS), len(_SIZES), _ROWS), np.uint64)
    work = np.empty(templates.shape[2], np.int32), words, words.view(np.uint8).ravel()
    _sweep_all(windows, templates, work, matches)


@kernel
def _sweep_all(windows: Windows, templates: Array, work: tuple[Array, Array, Array], matches: Array) -> None:
    offsets, words, sums = work
    for match in matches:
        window = windows.places[match.window]
        for turn in range(len(_TURNS)):
            _place_points(templates[match.example], match.rotation + _TURNS[turn], window, offsets)
            for size in range(len(_SIZES)):
                _add_up(windows.maps, window, offsets[size * TEMPLATE_POINTS :], words[turn, size])
        best = i4(0)
        for i in range(len(sums)):  # the index goes in the low bits, so that one maximum finds both
            best = max(best, i4(i4(sums[i]) << 16 | i4(i)))
        trial, place = divmod(best & 0xFFFF, _ROWS * _COLUMNS)
        match.rotation += _TURNS[trial // len(_SIZES)]
        match.size, pitch = window.size * _SIZES[trial % len(_SIZES)], window.size / MAP_RESOLUTION
        match.x = window.x + (place % _COLUMNS - _COLUMNS // 2) * pitch
        match.y = window.y + (place // _COLUMNS - _ROWS // 2) * pitch
        match.score += _WEIGHT * ((best >> 16) - _CHANCE)


@kernel
def _place_points(template: Array, rotation: float, window: Record, offsets: Array) -> None:
    """Where each point of a rotated template reads, for the first of the places."""
    cos, sin, row, plane = f4(math.cos(rotation)), f4(math.sin(rotation)), i4(window.row), i4(window.plane)
    # Whole turns and _FAR are added so that truncation rounds down.
    shift, first = (
        f4(rotation * DIRECTIONS / math.pi + 8 * DIRECTIONS + 0.5),
        i4(-(_FAR + _ROWS // 2) * row - _FAR - _COLUMNS // 2),
    )
    x, y, normal = template[0], template[1], template[2]
    for k in range(len(offsets)):
        column, line = (
            i4(x[k] * cos - y[k] * sin + f4(_FAR + 0.5)),
            i4(x[k] * sin + y[k] * cos + f4(_FAR + 0.5)),
        )
        direction = i4(normal[k] * f4(DIRECTIONS / math.pi) + shift) & (DIRECTIONS - 1)
        offsets[k] = direction * plane + line * row + column + first


@kernel
def _add_up(maps: Array, window: Record, offsets: Array, words: Array) -> None:
    a = b = c = d = e = f = u8(0)
    origin, row = window.origin, window.row
    for k in range(TEMPLATE_POINTS):
        at = origin + offsets[k]
        a, b = a + _word_at(maps, at), b + _word_at(maps, at + row)  # type: ignore[call-arg]
        c, d = c + _word_at(maps, at + 2 * row), d + _word_at(maps, at + 3 * row)  # type: ignore[call-arg]
        e, f = e + _word_at(maps, at + 4 * row), f + _word_at(maps, at + 5 * row)  # type: ignore[call-arg]
    words[0], words[1], words[2], words[3], words[4], words[5] = a, b, c, d, e, f


@intrinsic
def _word_at(_: Any, array: Any, index: Any) -> Any:
    """Eight bytes of an array from any index on, as one integer. Numba has no unaligned load."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(64).as_pointer())
        return builder.load(address, align=1)

    return types.uint64(array, types.int64), emit
