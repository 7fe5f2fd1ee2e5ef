"""Propose and align: everything that might be in a frame, before it is interpreted."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.descriptors import describe
from objrec_ros.features.frame import Frame
from objrec_ros.geometry.homography import local_scale
from objrec_ros.search.alignment import align
from objrec_ros.search.catalogue import Catalogue
from objrec_ros.search.claims import AGAINST, FOR, claim, no_claims, tally
from objrec_ros.search.match import Hint
from objrec_ros.search.pairs import believe, find_pairs
from objrec_ros.search.records import HYPOTHESIS, KEYPOINTS, PAIR, PATCHES, PROBE, concatenate
from objrec_ros.search.scene import scene_of
from objrec_ros.search.seeds import SeedQueue, seeds_at
from objrec_ros.search.sweep import sweep
from objrec_ros.workers import chunks

_ROUNDS = (16, 64, 96)  # seeds; what one round explains, the next need not try
_MORE_ROUNDS = 4  # of the last size, for as long as each finds something
_CERTAIN = 30.0  # patch evidence from which a hypothesis explains its seeds
_BLOBS_PER_JOB = 300
SWEPT = [60]
_NO_PAIRS = np.empty(0, PAIR)


class Hypotheses:
    """The aligned seeds of one frame. With `keep_all`, also those that were given up."""

    def __init__(self, frame: Frame, catalogue: Catalogue, keep_all: bool = False) -> None:
        self.frame, self.catalogue, self.shelf, self._keep_all = frame, catalogue, catalogue.shelf(), keep_all
        self.records, self.probes = np.empty(0, HYPOTHESIS), np.empty(0, PROBE)
        self._claims = no_claims(frame.picture.shape)

    def follow(self, hints: Sequence[Hint]) -> None:
        hints = [hint for hint in hints if hint.view in self.catalogue]
        if hints:
            placements = np.linalg.inv(self.frame.to_image) @ np.array([hint.placement for hint in hints])
            spreads = np.array([hint.spread / local_scale(hint.placement) for hint in hints])
            slots = np.array([self.catalogue.slot_of(hint.view) for hint in hints])
            self._align(seeds_at(slots, placements / placements[:, 2:, 2:], spreads.clip(0.01, 0.5), np.inf))

    def seek(self, names: Collection[str] | None) -> None:
        """Look for these objects, or for all. Others are tried only as rivals for the same place."""
        wanted = self.catalogue.alive
        if names is not None:
            numbers = [self.catalogue.numbers.get(name, -1) for name in names]
            wanted = wanted & np.isin(self.catalogue.slots["object"], numbers)
        if not wanted.any():
            return
        queue = SeedQueue(
            believe(self._keypoint_pairs(), self.frame.picture.shape[0] * self.frame.picture.shape[1])
        )
        for n, count in enumerate(_ROUNDS + _ROUNDS[-1:] * _MORE_ROUNDS):
            before = len(self.probes)
            certain = self._align(queue.take(count, wanted, self.records, self._claims), queue.pairs)
            queue.spend(self.probes[before:])
            if n + 1 >= len(_ROUNDS) and not certain:
                break
        plain = np.flatnonzero(self.catalogue.slots["plain"])
        if wanted[plain].any():
            self._align(self._swept_seeds(plain[wanted[plain]], self.catalogue.templates[wanted[plain]]))

    def _swept_seeds(self, slots: Array, templates: Array) -> Array:
        peaks = sweep(self.frame, templates, scene_of(self.frame, True).coloured)
        objects = self.catalogue.slots["object"][slots[peaks["template"]]]
        order = np.lexsort((-peaks["score"], objects))
        rank = np.arange(len(order)) - np.searchsorted(objects[order], objects[order])
        peaks = peaks[order[rank < SWEPT[0]]]
        placements = np.zeros((len(peaks), 3, 3))
        cos, sin = peaks["size"] * np.cos(peaks["turn"]), peaks["size"] * np.sin(peaks["turn"])
        placements.reshape(-1, 9)[:, [0, 1, 2, 3, 4, 5]] = np.c_[cos, -sin, peaks["x"], sin, cos, peaks["y"]]
        placements[:, 2, 2] = 1
        return seeds_at(slots[peaks["template"]], placements, 0.1, peaks["score"])

    def _keypoint_pairs(self) -> Array:
        frame, index, blobs = self.frame, self.catalogue.indexes[KEYPOINTS], self.frame.blobs

        def pairs_of(part: slice) -> Array:
            keypoints = describe(frame.space, blobs[part])
            return find_pairs(keypoints, KEYPOINTS, index, self.catalogue.alive, 2 * part.start)

        return concatenate([_NO_PAIRS, *frame.workers.map(pairs_of, chunks(len(blobs), _BLOBS_PER_JOB))])

    def _align(self, seeds: Array, pairs: Array = _NO_PAIRS) -> int:
        """Add the hypotheses that grow from `seeds`. Return how many certain ones are in new places."""
        slots = self.catalogue.slots[seeds["slot"]]
        seeds["row"] = self.shelf.rows(slots["key"].tolist(), self.catalogue.view)
        seeds, stock = seeds[seeds["row"] >= 0], self.shelf.stock
        scene, threads = scene_of(self.frame, slots["plain"].any()), self.frame.workers.threads
        parts = [seeds[part] for part in chunks(len(seeds), max(len(seeds) // (2 * threads) + 1, 4))]
        aligned = self.frame.workers.map(lambda part: align(part, pairs, stock, scene, self._keep_all), parts)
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
