"""Cut contours into straight and circular segments."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.contours import Contours
from objrec_ros.kernel import kernel

SHORTEST = 6  # edge pixels
_SLACK, _SLACK_PER_LENGTH = 0.7, 0.015  # pixels that a contour may stray from its segment

# `ends` are complex: x + iy. `bend` is the turn from the first end to the chord, and from the chord
# to the last end, in radians: near 0 for a straight segment.
SEGMENT = np.dtype([("ends", "c16", 2), ("bend", "f8"), ("length", "f8"), ("strength", "f8")])


def find_segments(contours: Contours, most: int) -> Array:
    """The `most` longest and clearest SEGMENT records."""
    segments = np.empty(len(contours.points) // (SHORTEST - 1) + 1, SEGMENT)
    places = contours.points[:, 0] + np.complex128(1j) * contours.points[:, 1].astype(float)
    segments = segments[: _cut(contours, places, np.empty(len(places) + 1, np.int64), segments)]
    worth = segments["length"] * np.minimum(segments["strength"], 40)
    return segments.take(np.argsort(-worth, kind="stable")[:most])


@kernel
def _cut(contours: Contours, places: Array, pending: Array, segments: Array) -> int:
    """Split each contour at its point farthest from the chord, until an arc fits every piece."""
    count = 0
    for c in range(len(contours.starts) - 1):
        first, pending[0], waiting = contours.starts[c], contours.starts[c + 1] - 1, 1
        while waiting:
            last = pending[waiting - 1]
            if last - first + 1 >= SHORTEST:
                bend, misfit, corner = _fit_arc(places[first : last + 1])
                if not misfit < _SLACK + _SLACK_PER_LENGTH * abs(places[last] - places[first]):
                    pending[waiting], waiting = first + corner, waiting + 1
                    continue
                segment = segments[count]
                segment.ends[0], segment.ends[1], segment.bend = places[first], places[last], bend
                segment.length, segment.strength = abs(places[last] - places[first]) * (1 + bend**2 / 5), 0.0
                for i in range(first, last):
                    segment.strength += contours.points[i, 3] / (last - first)
                count += 1
            first, waiting = last, waiting - 1
    return count


@kernel
def _fit_arc(places: Array) -> tuple[float, float, int]:
    """The bend of the arc through both ends and the middle, its worst misfit, and where to split."""
    chord, middle = places[-1] - places[0], (places[0] + places[-1]) / 2
    half = math.sqrt(chord.real**2 + chord.imag**2) / 2 + 1e-6
    along = chord.conjugate() / (2 * half)
    sagitta = ((places[len(places) // 2] - middle) * along).imag
    curvature = 2 * sagitta / (sagitta**2 + half**2)
    misfit, farthest, corner = 0.0, -1.0, len(places) // 2
    for i in range(1, len(places) - 1):
        p = (places[i] - middle) * along
        misfit = max(
            misfit,
            abs(curvature * (p.real**2 + p.imag**2 - half**2) / 2 + p.imag * (1 - curvature * sagitta)),
        )
        away = p.imag**2 + max(abs(p.real) - half, 0.0) ** 2
        if away > farthest:
            farthest, corner = away, i
    return -2 * math.atan(sagitta / half), misfit if abs(sagitta) < half else np.inf, corner
