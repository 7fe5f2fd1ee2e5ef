"""Add up the aligner's probes. A missed feature counts against the object only where nothing hides it."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, f4
from objrec_ros.kernel import kernel
from objrec_ros.model.overlay import AGREES, HIDDEN
from objrec_ros.model.portrait import CELLS
from objrec_ros.model.view import LINES, ViewProbes
from objrec_ros.search.hypotheses import Hypotheses
from objrec_ros.search.records import EDGES, FOUND, KEYPOINTS, KINDS, OUTLINE, OUTSIDE

# Evidence along one straight line is dependent: it grows only with this power of the length.
_ALONG_A_LINE = 0.65
_PERFECT = 4.1  # the log likelihood ratio of a patch that fits exactly

# One kind of feature of one hypothesis. `support` sums the positive log likelihood ratios; that of an edge
# point is weighed by its length and by whether its cell agrees. `expected` is how many patches should have
# been found in the parts that are in view, `missed` is how many of those were not, and `shortfall` counts
# poor fits as partly missed.
TALLY = np.dtype([(name, "f8") for name in ("support", "expected", "missed", "shortfall")])


def tally(hypotheses: Hypotheses, views: ViewProbes, to_squares: Array, states: Array) -> Array:
    """(N, kinds) TALLY records, given the map from the picture to each one's cells, and their states."""
    tallies = np.zeros((len(states), len(KINDS)), TALLY)
    _tally(hypotheses, views, (to_squares, states), np.empty((len(KINDS), LINES)), tallies)
    return tallies


@kernel
def cell_at(to_square: Array, x: float, y: float) -> int:
    """The cell of a portrait in which a point of the picture lies; -1 outside its square."""
    h = to_square
    scale = CELLS / 2 / (h[2, 0] * x + h[2, 1] * y + h[2, 2])
    column = (h[0, 0] * x + h[0, 1] * y + h[0, 2]) * scale + CELLS / 2
    row = (h[1, 0] * x + h[1, 1] * y + h[1, 2]) * scale + CELLS / 2
    return int(row) * CELLS + int(column) if 0 <= column < CELLS and 0 <= row < CELLS else -1


@kernel
def _tally(
    hypotheses: Hypotheses, views: ViewProbes, cells: tuple[Array, Array], lines: Array, tallies: Array
) -> None:
    to_squares, states = cells
    for n, hypothesis in enumerate(hypotheses.records):
        lines[:] = 0
        for probe in hypotheses.probes[hypothesis.probes[0] : hypothesis.probes[1]]:
            if probe.state == OUTSIDE:
                continue
            sums, cell = tallies[n, probe.kind], cell_at(to_squares[n], float(probe.x), float(probe.y))
            agrees, hidden = (
                (states[n, cell, AGREES], states[n, cell, HIDDEN]) if cell >= 0 else (f4(0), f4(1))
            )
            if probe.kind >= EDGES:
                point = views.edge_points[probe.feature]
                lines[probe.kind, point.line] += agrees * point.length * max(probe.ratio, 0)
            elif probe.kind != KEYPOINTS:
                expected = views.patches[probe.feature].presence * (1 - hidden)
                sums.support, sums.expected = sums.support + max(probe.ratio, 0), sums.expected + expected
                sums.shortfall += expected * (1 - max(probe.ratio, 0) / _PERFECT)
                sums.missed += expected * (probe.state != FOUND)
        for kind in (EDGES, OUTLINE):
            for length in lines[kind]:
                tallies[n, kind].support += length**_ALONG_A_LINE if length > 0 else 0.0
