"""The two networks that compare a portrait with the crop under it: a quick screen, and the comparer.

Both weigh three explanations of a place: the object, a stranger that is like it, and clutter. Both also say
how the portrait should move to fit better. The comparer sees twice the resolution, and judges each cell too.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Bytes
from objrec_ros.features.network import forward, layers_of
from objrec_ros.model.portrait import CELLS
from objrec_ros.search.compare.channels import pair_channels

OBJECT, STRANGER, CLUTTER = range(3)
CORRECTION_UNIT = 0.1  # of a network's output, in the portrait's square from -1 to 1


class Opinions(NamedTuple):
    """What a network makes of N pairs."""

    explanations: Array  # (N, 3) log likelihoods of OBJECT, STRANGER and CLUTTER, but for a constant
    corrections: Array  # (N, 3, 3) affine maps of the square, which move the portrait to where it fits
    features: Array  # what `cell_states` reads


def consult(network: str, crops: Bytes, portraits: Bytes, distrusts: Array) -> Opinions:
    """Ask the "screen" or the "comparer"."""
    features = forward(layers_of(network, "features"), pair_channels(crops, portraits, distrusts), rim=1)
    outputs = forward(layers_of(network, "verdict"), features)[:, 0, 0]
    corrections = np.tile(np.eye(3), (len(crops), 1, 1))
    corrections[:, :2] += CORRECTION_UNIT * outputs[:, 3:9].reshape(-1, 2, 3)
    return Opinions(outputs[:, :3], corrections, features)


def cell_states(opinions: Opinions) -> Array:
    """(N, CELLS, CELLS, 3): the comparer's probabilities of AGREES, HIDDEN and CONTRADICTED."""
    quarters = forward(layers_of("comparer", "cells"), opinions.features)[..., :12]  # of 2 × 2 cells each
    states = quarters.reshape(-1, CELLS // 2, CELLS // 2, 3, 2, 2).transpose(0, 1, 4, 2, 5, 3)
    odds = np.exp(states.clip(-30, 30)).reshape(-1, CELLS, CELLS, 3)
    probabilities: Array = odds / odds.sum(3, keepdims=True)
    return probabilities


def object_odds(explanations: Array) -> Array:
    """The log odds of OBJECT against both others."""
    odds: Array = explanations[:, OBJECT] - np.logaddexp(explanations[:, STRANGER], explanations[:, CLUTTER])
    return odds
