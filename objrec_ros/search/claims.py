"""Which accepted hypothesis explains each part of the image, and what evidence that leaves the others."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f8
from objrec_ros.features.colour import clamped
from objrec_ros.kernel import kernel
from objrec_ros.model.view import ALONG_A_LINE, LINES
from objrec_ros.search.records import EDGES, FOUND, KINDS, OUTSIDE

_CELL = 4  # pixels
_REACH = (0.1, 0.1, 0.17, 0.12, 0.15, 0.05, 0.05)  # by kind: units round a found feature that it explains
NOBODY = -1

# A tally has a row for each kind of feature, and these columns. Hidden features count in the last alone.
FOR, AGAINST, MISFIT, FINDS, LOOKS, ALL = range(6)


def no_claims(shape: tuple[int, ...]) -> Array:
    """The claims on an image of this shape before any hypothesis is accepted."""
    return np.full((shape[0] // _CELL + 1, shape[1] // _CELL + 1), NOBODY, np.int32)


def tally(hypotheses: Array, which: Array, probes: Array, claims: Array) -> Array:
    """(len(which), kinds, 6): the evidence of these hypotheses, less what lies where another has a claim."""
    tallies = np.zeros((len(which), len(KINDS), ALL + 1))
    _tally(hypotheses, which, probes, claims, np.empty((2, LINES)), tallies)
    return tallies


@kernel
def claimant(claims: Array, x: float, y: float) -> int:
    return claims[clamped(y / _CELL, claims.shape[0]), clamped(x / _CELL, claims.shape[1])]


@kernel
def claim(hypotheses: Array, index: int, probes: Array, claims: Array) -> None:
    """Mark what is still free round the features that a hypothesis found. Its hidden parts stay free."""
    hypothesis, (height, width) = hypotheses[index], claims.shape
    size = hypothesis.size / _CELL
    for probe in probes[hypothesis.probes[0] : hypothesis.probes[1]]:
        if probe.state == FOUND and probe.ratio > 0:
            x, y, reach = probe.x / _CELL, probe.y / _CELL, _REACH[probe.kind] * size
            for row in range(clamped(y - reach, height), clamped(y + reach, height) + 1):
                half = math.sqrt(max(reach**2 - (row + 0.5 - y) ** 2, 0.0))
                for column in range(clamped(x - half, width), clamped(x + half, width) + 1):
                    if claims[row, column] == NOBODY:
                        claims[row, column] = index


@kernel
def _tally(
    hypotheses: Array, which: Array, probes: Array, claims: Array, lines: Array, tallies: Array
) -> None:
    for n in range(len(which)):
        hypothesis = hypotheses[which[n]]
        lines[:] = 0
        for probe in probes[hypothesis.probes[0] : hypothesis.probes[1]]:
            row, owner = tallies[n, probe.kind], claimant(claims, f8(probe.x), f8(probe.y))
            row[ALL] += 1
            if probe.state != OUTSIDE and (owner == NOBODY or owner == which[n]):
                if probe.kind >= EDGES:
                    lines[probe.kind - EDGES, probe.line] += probe.ratio
                else:
                    row[FOR if probe.ratio > 0 else AGAINST] += probe.ratio
                row[MISFIT] += probe.misfit
                row[FINDS] += probe.state == FOUND
                row[LOOKS] += 1
        for kind in range(2):
            for length in lines[kind]:
                if length > 0:
                    tallies[n, EDGES + kind, FOR] += length**ALONG_A_LINE
