"""Probabilistic alignment of keypoints: adopt the best pairing, update, rate again."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f8, i8
from objrec_ros.kernel import kernel
from objrec_ros.search.align.filter import (
    Filter,
    Prior,
    absorb,
    measure_point,
    measure_vector,
    predict,
    scale_of,
    start,
    uncertainty,
)
from objrec_ros.search.propose.pairs import same_taught_place
from objrec_ros.search.records import FOUND, KEYPOINTS, MAX_PAIRINGS, Record

_QUEUE_LENGTH = 24
QUEUE = np.dtype([("pair", "i8", _QUEUE_LENGTH), ("rating", "f8", _QUEUE_LENGTH), ("length", "i8")])

_STRETCH = 0.14  # beyond what the seed implies
_PLACE_ERROR, _VECTOR_ERROR = 0.3, 0.14  # of a keypoint's place and of its vector, as shares of its size
_AMBIGUOUS = 1.5  # a conflicting pairing rated within this much makes one wait
_CLUTTER_AREA = 4.0  # square units over which a chance pairing is spread


@kernel
def pair_detected(f: Filter, seed: Record, pairs: Array, queue: Record, probes: Array) -> int:
    """Start the filter at the seed's pair and adopt more. Write them to `probes`, and count them."""
    count, quality, choice, bound = _branch(f, seed, pairs, queue, i8(-1), probes)
    if choice >= 0 and bound > quality:  # ambiguity forced a choice, and the other way might win
        count, other, _, _ = _branch(f, seed, pairs, queue, choice, probes)
        if other < quality:
            count, _, _, _ = _branch(f, seed, pairs, queue, i8(-1), probes)
    return count


@kernel
def _branch(
    f: Filter, seed: Record, pairs: Array, queue: Record, refused: int, probes: Array
) -> tuple[int, float, int, float]:
    """Return the count and quality, the first forced choice, and the most that refusing it could give."""
    start(f, seed.homography[:], Prior(2.0, 0.5, _STRETCH, seed.perspective, 1.0))
    quality = f8(pairs[seed.pair].rating)
    _adopt(f, pairs, seed.pair, quality, probes[0])
    _fill_queue(f, seed, pairs, queue, refused)
    count, choice, bound = 1, -1, 0.0
    while count < MAX_PAIRINGS:
        _rate_queue(f, pairs, queue, pairs[probes[count - 1].feature])
        best, forced = _next_pairing(pairs, queue)
        if best < 0:
            break
        if forced and choice < 0:
            choice, bound = queue.pair[best], quality - queue.rating[best]
            for rating in queue.rating[: queue.length]:
                bound += max(rating, 0.0)
        _adopt(f, pairs, queue.pair[best], queue.rating[best], probes[count])
        count, quality = count + 1, quality + queue.rating[best]
    return count, quality, choice, bound


@kernel
def _place_variance(pair: Record) -> float:
    return 0.4 + _PLACE_ERROR**2 * (pair.seen[2] ** 2 + pair.seen[3] ** 2)


@kernel
def _adopt(f: Filter, pairs: Array, index: int, rating: float, probe: Record) -> None:
    """Four rows: x, y, u and v."""
    pair = pairs[index]
    x, y, u, v = f8(pair.seen[0]), f8(pair.seen[1]), f8(pair.seen[2]), f8(pair.seen[3])
    weight = 1 / math.sqrt(_place_variance(pair))
    measure_point(f, f8(pair.taught[0]), f8(pair.taught[1]), x, y, weight, 0.0)
    measure_point(f, f8(pair.taught[0]), f8(pair.taught[1]), x, y, 0.0, weight)
    weight = 1 / (_VECTOR_ERROR * math.sqrt(u * u + v * v))
    measure_vector(f, f8(pair.taught[2]), f8(pair.taught[4]), u, v, weight)
    absorb(f)
    probe.kind, probe.state, probe.feature = KEYPOINTS, FOUND, index
    probe.x, probe.y, probe.ratio = x, y, rating


@kernel
def _rate(f: Filter, pair: Record) -> float:
    """The log likelihood ratio of a pairing, given the filter's homography and its uncertainty."""
    taught_x, taught_y, u, v = (
        f8(pair.taught[0]),
        f8(pair.taught[1]),
        pair.taught[2],
        pair.taught[4],
    )
    x, y, axes = predict(f, taught_x, taught_y)
    turned = (axes[0] * u + axes[1] * v - pair.seen[2]) ** 2 + (axes[2] * u + axes[3] * v - pair.seen[3]) ** 2
    turned /= pair.seen[2] ** 2 + pair.seen[3] ** 2
    gap, area = (x - pair.seen[0]) ** 2 + (y - pair.seen[1]) ** 2, scale_of(axes) ** 2
    if not (turned < 0.5 and gap < area):
        return -np.inf
    variance = uncertainty(f, taught_x, taught_y) + _place_variance(pair) + 2e-4 * area
    place = math.log(_CLUTTER_AREA * area / (math.tau * variance)) - gap / (2 * variance)
    return min(pair.rating, 3.0) + place - turned / (2 * 0.3**2)


@kernel
def _fill_queue(f: Filter, seed: Record, pairs: Array, queue: Record, refused: int) -> None:
    queue.length = 0
    for index in range(seed.pairs[0], seed.pairs[1]):
        if queue.length == _QUEUE_LENGTH:
            break
        if index != refused and index != seed.pair and _rate(f, pairs[index]) > -2:
            queue.pair[queue.length] = index
            queue.length += 1


@kernel
def _same_seen(a: Record, b: Record) -> bool:
    """A blob that is described at two rotations is still one feature."""
    gap = (a.seen[0] - b.seen[0]) ** 2 + (a.seen[1] - b.seen[1]) ** 2
    return gap < a.seen[2] ** 2 + a.seen[3] ** 2


@kernel
def _rate_queue(f: Filter, pairs: Array, queue: Record, adopted: Record) -> None:
    """Rate the queue afresh, dropping what conflicts with the last adoption or has become hopeless."""
    kept = 0
    for i in range(queue.length):
        pair = pairs[queue.pair[i]]
        rating = -np.inf if _same_seen(pair, adopted) or same_taught_place(pair, adopted) else _rate(f, pair)
        if rating > -4:
            queue.pair[kept], queue.rating[kept] = queue.pair[i], rating
            kept += 1
    queue.length = kept


@kernel
def _next_pairing(pairs: Array, queue: Record) -> tuple[int, bool]:
    """The best place in the queue, ambiguous pairings last, and whether it is ambiguous; -1 if none helps."""
    best, merit, forced = -1, -np.inf, False
    for i in range(queue.length):
        rating, ambiguous = queue.rating[i], False
        if rating <= max(merit, 1.0):
            continue
        for j in range(queue.length):
            if j != i and queue.rating[j] > rating - _AMBIGUOUS:
                a, b = pairs[queue.pair[i]], pairs[queue.pair[j]]
                ambiguous |= same_taught_place(a, b) != _same_seen(a, b)
        if rating - 100 * ambiguous > merit:
            best, merit, forced = i, rating - 100 * ambiguous, ambiguous
    return best, forced
