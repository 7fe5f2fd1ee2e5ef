"""Choose the pairs to align next: highest belief first, one from each cluster, none that is explained."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, f8
from objrec_ros.kernel import kernel
from objrec_ros.search.claims import NOBODY, claimant
from objrec_ros.search.propose.pairs import believe
from objrec_ros.search.records import FOUND, GROUPINGS, SEED, Record

_RIVAL_BELIEF = 0.15  # of an accepted hypothesis's, for another view to be tried in its place


def seeds_at(slots: Array, homographies: Array, spreads: Array | float, beliefs: Array | float) -> Array:
    """SEED records that no pair stands behind: a sweep's, or hints."""
    seeds = np.zeros(len(slots), SEED)
    seeds["slot"], seeds["pair"], seeds["spread"], seeds["belief"] = slots, -1, spreads, beliefs
    seeds["homography"] = homographies
    return seeds


class SeedQueue:
    """The pairs of an image of `shape`, sorted by view, and the order in which to try them."""

    def __init__(self, pairs: Array, shape: tuple[int, ...]) -> None:
        self.pairs, self._width = believe(pairs, shape[0] * shape[1]), max(shape[:2])
        self._order = np.argsort(-self.pairs["belief"], kind="stable")
        self._kinds = self.pairs["kind"][self._order]
        self._spent = np.zeros(len(pairs), bool)

    def take(self, kind: int, count: int, wanted: Array, hypotheses: Array, claims: Array) -> Array:
        """Up to `count` seeds of one kind: of `wanted` slots, or rivals of those that hold `claims`."""
        seeds, order = np.zeros(count, SEED), self._order[self._kinds == kind]
        seeds = seeds[: _take(self.pairs, order, self._spent, wanted, hypotheses, claims, seeds)]
        # Perspective shows as far as an object fills the field of view.
        sizes = np.hypot(seeds["homography"][:, 0, 0], seeds["homography"][:, 1, 0])
        seeds["spread"] = np.minimum(0.02 + 0.4 * sizes / self._width, 0.2)
        return seeds

    def spend(self, probes: Array) -> None:
        """A pair that one alignment has adopted would only lead to the same place again."""
        detected = (probes["kind"] <= GROUPINGS) & (probes["state"] == FOUND)
        self._spent[probes["feature"][detected]] = True


@kernel
def _puts_it_at(pair: Record, homography: Array) -> bool:
    """Whether the pair agrees, roughly, with a homography of its view."""
    m, x, y = homography, pair.taught[0], pair.taught[1]
    depth = m[2, 0] * x + m[2, 1] * y + 1
    gap = ((m[0, 0] * x + m[0, 1] * y + m[0, 2]) / depth - pair.seen[0]) ** 2
    gap += ((m[1, 0] * x + m[1, 1] * y + m[1, 2]) / depth - pair.seen[1]) ** 2
    return gap < 0.3 * (pair.homography[0] ** 2 + pair.homography[3] ** 2)


@kernel
def _take(
    pairs: Array, order: Array, spent: Array, wanted: Array, hypotheses: Array, claims: Array, seeds: Array
) -> int:
    count = 0
    for index in order:
        if count == len(seeds):
            break
        pair = pairs[index]
        owner = claimant(claims, f8(pair.seen[0]), f8(pair.seen[1]))
        if owner == NOBODY:
            new = wanted[pair.slot]
        else:
            new = (
                hypotheses[owner].slot != pair.slot and pair.belief > _RIVAL_BELIEF * hypotheses[owner].belief
            )
        if spent[index] or not new:
            continue
        for seed in seeds[:count]:
            if seed.slot == pair.slot and _puts_it_at(pair, seed.homography[:]):
                new = False
                break
        if new:
            spent[index] = True
            _make_seed(pairs, index, seeds[count])
            count += 1
    return count


@kernel
def _make_seed(pairs: Array, index: int, seed: Record) -> None:
    pair, first, last = pairs[index], index, index
    while first > 0 and pairs[first - 1].slot == pair.slot:
        first -= 1
    while last < len(pairs) and pairs[last].slot == pair.slot:
        last += 1
    seed.slot, seed.pair, seed.belief, seed.pairs[0], seed.pairs[1] = (
        pair.slot,
        index,
        pair.belief,
        first,
        last,
    )
    for i in range(6):
        seed.homography[i // 3, i % 3] = pair.homography[i]
    seed.homography[2, 2] = 1
