"""Align seeds on the thread pool, and keep the hypotheses that they become."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, concatenate
from objrec_ros.features.frame import Frame
from objrec_ros.model.view import ViewProbes
from objrec_ros.search.align.alignment import Scene, align
from objrec_ros.search.records import HYPOTHESIS, PAIR, PROBE
from objrec_ros.search.view_database import ViewDatabase
from objrec_ros.workers import chunks

NO_PAIRS = np.empty(0, PAIR)
_FEWEST_IN_A_JOB = 4  # seeds


class Hypotheses(NamedTuple):
    records: Array  # HYPOTHESIS
    probes: Array  # PROBE

    @staticmethod
    def joined(parts: Sequence[tuple[Array, Array]]) -> Hypotheses:
        records = concatenate([np.empty(0, HYPOTHESIS), *(part[0] for part in parts)])
        firsts = np.cumsum([0, *(len(part[1]) for part in parts)])[:-1]
        records["probes"] += np.repeat(firsts, [len(part[0]) for part in parts])[:, None]
        return Hypotheses(records, concatenate([np.empty(0, PROBE), *(part[1] for part in parts)]))

    def probes_of(self, index: int) -> Array:
        return self.probes[slice(*self.records["probes"][index])]


class Aligner:
    """Lays the views of a database on one frame. With `keep_all`, it gives up no seed."""

    def __init__(self, frame: Frame, database: ViewDatabase, keep_all: bool = False) -> None:
        self.frame, self.database, self._keep_all = frame, database, keep_all
        self._cache = database.view_cache()

    @property
    def views(self) -> ViewProbes:
        """Those that have been loaded so far."""
        return self._cache.views

    def loaded(self, seeds: Array) -> Array:
        """The seeds with the rows of their views, but for those whose views are gone."""
        seeds["row"] = self._cache.rows(
            self.database.slots["key"][seeds["slot"]].tolist(), self.database.load_probes
        )
        return seeds[seeds["row"] >= 0]

    def portrait_rows(self, records: Array) -> Array:
        """The row in `views.portraits` of each loaded seed or hypothesis."""
        rows: Array = self.views.headers["portraits"][records["row"], 0] + records["portrait"]
        return rows

    def scene(self, pairs: Array = NO_PAIRS) -> Scene:
        return Scene(self.frame.space, self.frame.pyramid, pairs, self.views)

    def align(self, seeds: Array, pairs: Array = NO_PAIRS) -> Hypotheses:
        """The hypotheses that grow from loaded seeds."""
        if not len(seeds):
            return Hypotheses.joined([])
        scene, workers = self.scene(pairs), self.frame.workers
        parts = chunks(len(seeds), max(len(seeds) // (2 * workers.threads) + 1, _FEWEST_IN_A_JOB))
        return Hypotheses.joined(workers.map(lambda part: align(seeds[part], scene, self._keep_all), parts))
