"""Propose and align: everything that might be in a frame, before it is interpreted."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from objrec_ros.arrays import Array, concatenate
from objrec_ros.features.frame import Frame
from objrec_ros.geometry.homography import local_scale
from objrec_ros.model.match import Hint
from objrec_ros.search.align.alignment import align
from objrec_ros.search.claims import AGAINST, FOR, claim, no_claims, tally
from objrec_ros.search.propose.proposals import (
    NO_PAIRS,
    fits_the_sweep,
    grouping_pairs,
    keypoint_pairs,
    swept_seeds,
)
from objrec_ros.search.propose.seeds import SeedQueue, seeds_at
from objrec_ros.search.records import (
    GROUPINGS,
    HINTED,
    HYPOTHESIS,
    KEYPOINTS,
    OUTLINE,
    PATCHES,
    PROBE,
)
from objrec_ros.search.scene import scene_of
from objrec_ros.search.view_database import ViewDatabase
from objrec_ros.workers import chunks

SOURCES = ("keypoints", "groupings", "sweep")
_GROUPING_SEEDS, _SWEPT_SEEDS = (320, 40), (520, 260)  # if the sweep cannot take all views, and if it can
_ROUNDS = (16, 48, 112)  # seeds from keypoints; what one round explains, the next need not try
_RETRIED, _RETRIED_SIZES = 6, (0.92, 1.09)
_MORE_ROUNDS = 4  # of the last size, for as long as each finds something
_CERTAIN = 30.0  # patch evidence from which a hypothesis explains its seeds


class Hypotheses:
    """The aligned seeds of one frame. With `keep_all`, also those that were given up."""

    def __init__(self, frame: Frame, database: ViewDatabase, keep_all: bool = False) -> None:
        self.frame, self.database, self.view_cache, self._keep_all = (
            frame,
            database,
            database.view_cache(),
            keep_all,
        )
        self.records, self.probes = np.empty(0, HYPOTHESIS), np.empty(0, PROBE)
        self._claims = no_claims(frame.picture.shape)

    def follow(self, hints: Sequence[Hint]) -> None:
        hints = [hint for hint in hints if hint.view in self.database and _is_usable(hint.homography)]
        if hints:
            homographies = np.linalg.inv(self.frame.to_image) @ np.array([hint.homography for hint in hints])
            spreads = np.array([hint.spread / local_scale(hint.homography) for hint in hints])
            slots = np.array([self.database.slot_of(hint.view) for hint in hints])
            self._align(
                seeds_at(slots, homographies / homographies[:, 2:, 2:], spreads.clip(0.01, 0.5), HINTED)
            )

    def seek(self, names: Collection[str] | None, sources: Collection[str] = SOURCES) -> None:
        """Look for these objects, or for all. Others are tried only as rivals for the same place."""
        frame, database, wanted = self.frame, self.database, self.database.alive
        if names is not None:
            wanted = wanted & np.isin(database.slots["object"], [database.numbers.get(n, -1) for n in names])
        if not wanted.any():
            return
        textureless = bool(database.slots["textureless"][wanted].any())
        swept = textureless and "sweep" in sources and fits_the_sweep(frame, database, wanted)
        proposers = [partial(keypoint_pairs, frame, database)] if "keypoints" in sources else []
        if textureless and "groupings" in sources:
            proposers.append(partial(grouping_pairs, frame, database, fine=not swept))
        pairs = frame.workers.map(lambda proposer: proposer(), proposers)
        queue = SeedQueue(concatenate([NO_PAIRS, *pairs]), frame.picture.shape)
        for n, count in enumerate(_ROUNDS + _ROUNDS[-1:] * _MORE_ROUNDS):
            before = len(self.probes)
            certain = self._align(
                queue.take(KEYPOINTS, count, wanted, self.records, self._claims), queue.pairs
            )
            queue.spend(self.probes[before:])
            if n + 1 >= len(_ROUNDS) and not certain:
                break
        if textureless:
            self._align(
                queue.take(GROUPINGS, _GROUPING_SEEDS[swept], wanted, self.records, self._claims), queue.pairs
            )
        if "sweep" in sources and textureless:
            self._align(swept_seeds(frame, database, wanted, queue.pairs, _SWEPT_SEEDS[swept]))
        if textureless:
            self._align(self._resized_best())

    def _resized_best(self) -> Array:
        """Seeds a little smaller and larger than the best outlines: one may have caught on an occluder."""
        tallies = tally(self.records, np.arange(len(self.records)), self.probes, self._claims)
        support = tallies[:, OUTLINE, FOR] * (tallies[:, PATCHES, FOR] < _CERTAIN)
        best = self.records[np.argsort(-support, kind="stable")[: min(_RETRIED, np.count_nonzero(support))]]
        homographies = [best["homography"] * (size, size, 1) for size in _RETRIED_SIZES]
        return seeds_at(np.tile(best["slot"], len(homographies)), np.concatenate(homographies), 0.1, 0.0)

    def _align(self, seeds: Array, pairs: Array = NO_PAIRS) -> int:
        """Add the hypotheses that grow from `seeds`. Return how many certain ones are in new places."""
        slots = self.database.slots[seeds["slot"]]
        seeds["row"] = self.view_cache.rows(slots["key"].tolist(), self.database.load_probes)
        seeds, cached = seeds[seeds["row"] >= 0], self.view_cache.cached
        scene, threads = scene_of(self.frame, slots["textureless"].any()), self.frame.workers.threads
        parts = [seeds[part] for part in chunks(len(seeds), max(len(seeds) // (2 * threads) + 1, 4))]
        aligned = self.frame.workers.map(
            lambda part: align(part, pairs, cached, scene, self._keep_all), parts
        )
        first, offset = len(self.records), len(self.probes)
        for records, probes in aligned:
            records["probes"] += offset
            offset += len(probes)
        self.records = concatenate([self.records, *(records for records, _ in aligned)])
        self.probes = concatenate([self.probes, *(probes for _, probes in aligned)])
        return self._claim_for_the_certain(np.arange(first, len(self.records)))

    def _claim_for_the_certain(self, new: Array) -> int:
        tallies = tally(self.records, new, self.probes, self._claims)[:, PATCHES]
        quality = tallies[:, FOR] + tallies[:, AGAINST]
        certain = new[np.argsort(-quality, kind="stable")[: np.count_nonzero(quality > _CERTAIN)]]
        for index in certain.tolist():
            claim(self.records, index, self.probes, self._claims)
        return len(certain)


def _is_usable(homography: Array) -> bool:
    return bool(
        np.isfinite(homography).all() and homography[2, 2] != 0 and 0 < local_scale(homography) < np.inf
    )
