"""Explain the scene: a part of the image belongs to one object at most, and its rivals share their odds."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.kernel import kernel
from objrec_ros.model.overlay import AGREES
from objrec_ros.model.portrait import CELL_CENTRES, CELLS
from objrec_ros.search.compare.comparison import Comparisons
from objrec_ros.search.compare.tally import cell_at

_SAME_PLACE = 0.5  # intersection over union of two whole objects
_LOYALTY = 2.0  # merit by which a hint goes before its object's others: a round one then keeps its rotation
_SAME_SOLID = 0.4  # of the smaller of two views of one object: its sides and depths match apart
# The share of the smaller one's visible part that the larger explains too, from which two cannot both be
# there: for different objects, and for two hypotheses of one object.
_SAME_PIXELS, _SAME_INSTANCE = 0.55, 0.35
_PART_OF = (
    2.0,
    0.7,
)  # one that is this many times smaller is a part of the other, if that has these log odds


class Verdict(NamedTuple):
    """One hypothesis, weighed against the others."""

    hypothesis: int  # its index
    log_odds: float
    rivals: list[tuple[int, float]]  # the index and log odds of other objects in the same place, best first


class Claims(NamedTuple):
    """N hypotheses, each as if the others were not there."""

    objects: Array  # the number of each one's object
    views: Array  # and of its view
    log_odds: Array  # that it is right
    merits: Array  # its log likelihood, but for a constant: how it stands against others for the same place
    hinted: Array


def interpret(comparisons: Comparisons, claims: Claims, floor: float) -> list[Verdict]:
    """The best hypothesis of each object in each place, best first, down to log odds of `floor`."""
    likely = np.flatnonzero(claims.log_odds >= floor)
    likely = likely[np.argsort(-(claims.merits + _LOYALTY * claims.hinted)[likely], kind="stable")]
    objects = claims.objects[likely]
    exclusive, areas = _conflicts(comparisons, claims, likely)
    # A cap is more surely a cap than the pen is a pen, but the pen explains it. So wholes go first.
    wholes = (claims.log_odds[likely] > _PART_OF[1]) & (areas > _PART_OF[0] * areas[:, None])
    is_part = (exclusive & wholes & (objects != objects[:, None])).any(1)
    places: list[dict[int, int]] = []  # the best hypothesis of each object there
    holders = np.full(len(likely), -1)  # the first place that each conflicts with
    for n in np.argsort(is_part, kind="stable").tolist():
        if holders[n] < 0:
            holders[exclusive[n] & (holders < 0)] = len(places)
            places.append({objects[n]: likely[n]})
        elif not is_part[n]:
            places[holders[n]].setdefault(objects[n], likely[n])
    verdicts = [verdict for place in places for verdict in _shared(np.array([*place.values()]), claims)]
    return sorted((each for each in verdicts if each.log_odds >= floor), key=lambda each: -each.log_odds)


def _shared(indices: Array, claims: Claims) -> list[Verdict]:
    """The contenders for one place. Each is right if it is the best of them, and no stranger or clutter."""
    if len(indices) == 1:
        return [Verdict(int(indices[0]), float(claims.log_odds[indices[0]]), [])]
    merits = claims.merits[indices]
    others = np.logaddexp.reduce(np.where(np.eye(len(indices), dtype=bool), -np.inf, merits), axis=1)
    odds = -np.logaddexp(-claims.log_odds[indices], others - merits)
    ranked = sorted(zip(indices.tolist(), odds.tolist()), key=lambda contender: -contender[1])
    return [Verdict(index, own, [other for other in ranked if other[0] != index]) for index, own in ranked]


def _conflicts(comparisons: Comparisons, claims: Claims, which: Array) -> tuple[Array, Array]:
    """(N, N) whether two hypotheses cannot both be true, and (N,) the pixels that each explains."""
    squares, cover = comparisons.squares[which], comparisons.cover[which]
    weights = np.stack([cover, cover * comparisons.states[which, :, AGREES]], axis=2)
    points = np.c_[CELL_CENTRES, np.ones(CELLS**2)] @ squares.transpose(0, 2, 1)
    shared = np.zeros((len(which), len(which), 2))
    _overlaps(
        np.ascontiguousarray(points[..., :2] / points[..., 2:]), np.linalg.inv(squares), weights, shared
    )
    shared *= (abs(np.linalg.det(squares) / squares[:, 2, 2] ** 3) * (2 / CELLS) ** 2)[:, None, None]
    whole, explained = shared.diagonal()
    # The smaller one's cells are the finer samples.
    shared = np.where((whole[:, None] < whole)[..., None], shared, shared.transpose(1, 0, 2))
    same_place = shared[..., 0] > _SAME_PLACE * (whole + whole[:, None] - shared[..., 0])
    same_object, same_view = (each[which] == each[which, None] for each in (claims.objects, claims.views))
    same_solid = same_object & ~same_view & (shared[..., 0] > _SAME_SOLID * np.minimum(whole, whole[:, None]))
    limits = np.where(same_object, _SAME_INSTANCE, _SAME_PIXELS) * np.minimum(explained, explained[:, None])
    return same_place | same_solid | (shared[..., 1] > limits), explained


@kernel
def _overlaps(centres: Array, to_squares: Array, weights: Array, shared: Array) -> None:
    """shared[i, j]: how many of i's cells lie on j, and how many are explained by both."""
    for i, j in np.ndindex(len(centres), len(centres)):
        (x, y, reach), (u, v, other_reach) = _circle_round(centres[i]), _circle_round(centres[j])
        for own in range(CELLS**2 if math.hypot(x - u, y - v) < reach + other_reach else 0):
            cell = (
                cell_at(to_squares[j], centres[i, own, 0], centres[i, own, 1]) if weights[i, own, 0] else -1
            )
            if cell >= 0:
                shared[i, j, 0] += min(weights[i, own, 0], weights[j, cell, 0])
                shared[i, j, 1] += min(weights[i, own, 1], weights[j, cell, 1])


@kernel
def _circle_round(centres: Array) -> tuple[float, float, float]:
    """The middle of a portrait's cells, and about half their diagonal."""
    dx, dy = (centres[-1, 0] - centres[0, 0]) / 2, (centres[-1, 1] - centres[0, 1]) / 2
    return centres[0, 0] + dx, centres[0, 1] + dy, math.sqrt(dx * dx + dy * dy)
