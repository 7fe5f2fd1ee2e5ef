"""Which accepted hypothesis explains each part of the image, and what evidence that leaves the others."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.colour import clamped
from objrec_ros.kernel import kernel
from objrec_ros.search.records import FOUND, KINDS, OUTSIDE, Record

_CELL = 4  # pixels
_REACH = (0.1, 0.1, 0.17, 0.12, 0.05, 0.15)  # by kind: units round a found feature that it explains
NOBODY = -1

# A tally has a row for each kind of feature, and these columns. Hidden features count in the last alone.
FOR, AGAINST, FINDS, LOOKS, ALL = range(5)


def no_claims(shape: tuple[int, ...]) -> Array:
    """The claims on an image of this shape before any hypothesis is accepted."""
    return np.full((shape[0] // _CELL + 1, shape[1] // _CELL + 1), NOBODY, np.int32)


def tally(hypotheses: Array, which: Array, probes: Array, claims: Array) -> Array:
    """(len(which), kinds, 5): the evidence of these hypotheses, less what lies where another has a claim."""
    tallies = np.zeros((len(which), len(KINDS), ALL + 1))
    _tally(hypotheses, which, probes, claims, tallies)
    return tallies


@kernel
def claimant(claims: Array, x: float, y: float) -> int:
    return claims[clamped(y / _CELL, claims.shape[0]), clamped(x / _CELL, claims.shape[1])]


@kernel
def size_of(hypothesis: Record) -> float:
    """Pixels per unit at the view's origin."""
    m = hypothesis.placement
    a, b = m[0, 0] - m[0, 2] * m[2, 0], m[0, 1] - m[0, 2] * m[2, 1]
    c, d = m[1, 0] - m[1, 2] * m[2, 0], m[1, 1] - m[1, 2] * m[2, 1]
    return math.sqrt(abs(a * d - b * c))


@kernel
def claim(hypotheses: Array, index: int, probes: Array, claims: Array) -> None:
    """Mark what is still free round the features that a hypothesis found. Its hidden parts stay free."""
    hypothesis, (height, width) = hypotheses[index], claims.shape
    size = size_of(hypothesis) / _CELL
    for probe in probes[hypothesis.probes[0] : hypothesis.probes[1]]:
        if probe.state == FOUND and probe.ratio > 0:
            x, y, reach = probe.x / _CELL, probe.y / _CELL, _REACH[probe.kind] * size
            for row in range(clamped(y - reach, height), clamped(y + reach, height) + 1):
                half = math.sqrt(max(reach**2 - (row + 0.5 - y) ** 2, 0.0))
                for column in range(clamped(x - half, width), clamped(x + half, width) + 1):
                    if claims[row, column] == NOBODY:
                        claims[row, column] = index


@kernel
def _tally(hypotheses: Array, which: Array, probes: Array, claims: Array, tallies: Array) -> None:
    for n in range(len(which)):
        hypothesis = hypotheses[which[n]]
        for probe in probes[hypothesis.probes[0] : hypothesis.probes[1]]:
            row, owner = tallies[n, probe.kind], claimant(claims, np.float64(probe.x), np.float64(probe.y))
            row[ALL] += 1
            if probe.state != OUTSIDE and (owner == NOBODY or owner == which[n]):
                row[FOR if probe.ratio > 0 else AGAINST] += probe.ratio
                row[FINDS] += probe.state == FOUND
                row[LOOKS] += 1
