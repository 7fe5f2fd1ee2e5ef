"""Hypotheses from keypoints: align their pairs in rounds, by falling belief, and skip what is explained."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, concatenate
from objrec_ros.kernel import kernel
from objrec_ros.search.hypotheses import NO_PAIRS, Aligner, Hypotheses
from objrec_ros.search.propose.pairs import believe, find_pairs
from objrec_ros.search.records import FOUND, FROM_PAIR, KEYPOINTS, PATCHES, SEED, Record

_ROUNDS = (16, 48, 112)  # seeds; what one round explains, the next need not try
_MORE_ROUNDS = 4  # of the last size, for as long as each finds something
_CERTAIN = 30.0  # patch evidence from which a hypothesis explains the keypoints under it
_SAME_HOMOGRAPHY = 0.55  # units between where two seeds of a view put a keypoint
_RIVAL_BELIEF = 0.15  # of a certain hypothesis's, for another view to be tried in its place
_OTHER_PERIOD = 0.1, 0.5  # likewise for the same view: units that it lies off, and the share of the belief
_CELL, _CLAIMED = 8, 0.17  # pixels to a cell of the claims, and units round a found patch that it explains
# Perspective shows as far as an object fills the view: from afar, for each image width to a unit, and at
# most.
_PERSPECTIVE = 0.02, 0.4, 0.2

# The hypothesis that explains a cell; `slot` is -1 if there is none. `terms` is its homography less the last
# 1.
_CLAIM = np.dtype([("slot", "i4"), ("belief", "f4"), ("terms", "f4", 8)])


class _Queue(NamedTuple):
    pairs: Array  # PAIR, by view and falling belief
    order: Array  # their indices by falling belief
    spent: Array  # whether each has been tried, or adopted by an alignment
    claims: Array  # (rows, columns) _CLAIM


def from_keypoints(aligner: Aligner, wanted: Array, known: Hypotheses) -> Hypotheses:
    """Hypotheses of the `wanted` slots. Other views are tried only as rivals of these and of the `known`."""
    frame, database = aligner.frame, aligner.database
    height, width = frame.picture.shape[:2]
    found = frame.workers.map(lambda part: find_pairs(part, database.index, database.alive), frame.keypoints)
    pairs = believe(concatenate([NO_PAIRS, *found]), height * width)
    claims = np.zeros((height // _CELL + 1, width // _CELL + 1), _CLAIM)
    claims["slot"] = -1
    queue = _Queue(pairs, np.argsort(-pairs["belief"], kind="stable"), np.zeros(len(pairs), bool), claims)
    _claim_for_the_certain(known, queue)
    rounds = []
    for count in _ROUNDS + _ROUNDS[-1:] * _MORE_ROUNDS:
        seeds = np.zeros(count, SEED)
        seeds = seeds[: _take(queue, wanted, seeds)]
        sizes = np.hypot(seeds["homography"][:, 0, 0], seeds["homography"][:, 1, 0]) / max(height, width)
        seeds["perspective"] = np.minimum(_PERSPECTIVE[0] + _PERSPECTIVE[1] * sizes, _PERSPECTIVE[2])
        rounds.append(aligned := aligner.align(aligner.loaded(seeds), pairs))
        # A pair that one alignment has adopted would only lead to the same place again.
        queue.spent[aligned.probes["feature"][aligned.probes["kind"] == KEYPOINTS]] = True
        if not _claim_for_the_certain(aligned, queue) and len(rounds) >= len(_ROUNDS):
            break
    return Hypotheses.joined(rounds)


def _claim_for_the_certain(hypotheses: Hypotheses, queue: _Queue) -> int:
    evidence = hypotheses.records["patch_evidence"]
    certain = np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence > _CERTAIN)]
    _claim(hypotheses.records.take(certain), hypotheses.probes, queue)
    return len(certain)


@kernel
def _cell(position: float, count: int) -> int:
    """The index from 0 to count - 1 of a position in pixels, whatever it is."""
    return int(min(position / _CELL, count - 1.0)) if position > 0 else 0


@kernel
def _claim(hypotheses: Array, probes: Array, queue: _Queue) -> None:
    """Mark what is still free round the patches that each hypothesis found. Its hidden parts stay free."""
    rows, columns = queue.claims.shape
    for hypothesis in hypotheses:
        belief = (
            queue.pairs[hypothesis.pair].belief
            if hypothesis.source == FROM_PAIR
            else _best_belief(hypothesis, queue)
        )
        reach = _CLAIMED * hypothesis.size
        for probe in probes[hypothesis.probes[0] : hypothesis.probes[1]]:
            if probe.state == FOUND and probe.kind <= PATCHES:
                for row in range(_cell(probe.y - reach, rows), _cell(probe.y + reach, rows) + 1):
                    half = math.sqrt(max(reach**2 - ((row + 0.5) * _CELL - probe.y) ** 2, 0.0))
                    for claim in queue.claims[
                        row, _cell(probe.x - half, columns) : _cell(probe.x + half, columns) + 1
                    ]:
                        if claim.slot < 0:
                            claim.slot, claim.belief = hypothesis.slot, belief
                            for i in range(8):
                                claim.terms[i] = hypothesis.homography[i // 3, i % 3]


@kernel
def _best_belief(hypothesis: Record, queue: _Queue) -> float:
    """The belief that the seed of a hinted hypothesis would have had."""
    for index in queue.order:
        if queue.pairs[index].slot == hypothesis.slot:
            return float(queue.pairs[index].belief)
    return 0.0


@kernel
def _puts_it_at(pair: Record, homography: Array) -> bool:
    """Whether the pair agrees, roughly, with the affine map of a seed of its view."""
    m, x, y = homography, pair.taught[0], pair.taught[1]
    gap = (m[0, 0] * x + m[0, 1] * y + m[0, 2] - pair.seen[0]) ** 2
    gap += (m[1, 0] * x + m[1, 1] * y + m[1, 2] - pair.seen[1]) ** 2
    return gap < _SAME_HOMOGRAPHY**2 * (pair.homography[0] ** 2 + pair.homography[3] ** 2)


@kernel
def _contests(pair: Record, claim: Record) -> bool:
    """Whether a pair in an explained place is worth trying: as another view, or as another period."""
    if claim.slot != pair.slot:
        return pair.belief > _RIVAL_BELIEF * claim.belief
    t, x, y = claim.terms, pair.taught[0], pair.taught[1]
    depth = t[6] * x + t[7] * y + 1
    gap = math.hypot(
        (t[0] * x + t[1] * y + t[2]) / depth - pair.seen[0],
        (t[3] * x + t[4] * y + t[5]) / depth - pair.seen[1],
    )
    size = math.hypot(pair.homography[0], pair.homography[3])
    return gap > _OTHER_PERIOD[0] * size and pair.belief > _OTHER_PERIOD[1] * claim.belief


@kernel
def _take(queue: _Queue, wanted: Array, seeds: Array) -> int:
    """Fill `seeds` from the best pairs that are left, one for each place of a view. Return their number."""
    count, (rows, columns) = 0, queue.claims.shape
    for index in queue.order:
        if count == len(seeds):
            break
        pair = queue.pairs[index]
        claim = queue.claims[_cell(float(pair.seen[1]), rows), _cell(float(pair.seen[0]), columns)]
        new = not queue.spent[index] and (wanted[pair.slot] if claim.slot < 0 else _contests(pair, claim))
        for seed in seeds[: count if new else 0]:
            new = new and not (seed.slot == pair.slot and _puts_it_at(pair, seed.homography[:]))
        if new:
            queue.spent[index] = True
            _make_seed(queue.pairs, index, seeds[count])
            count += 1
    return count


@kernel
def _make_seed(pairs: Array, index: int, seed: Record) -> None:
    pair, first, end = pairs[index], index, index
    while first > 0 and pairs[first - 1].slot == pair.slot:
        first -= 1
    while end < len(pairs) and pairs[end].slot == pair.slot:
        end += 1
    seed.source, seed.slot, seed.pair, seed.pairs[0], seed.pairs[1] = FROM_PAIR, pair.slot, index, first, end
    for i in range(6):
        seed.homography[i // 3, i % 3] = pair.homography[i]
    seed.homography[2, 2] = 1
