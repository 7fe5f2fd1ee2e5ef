"""One image, ready to be searched as often as is needed. Its features are built only once."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from objrec_ros.detection import Sighting, distinct, sight
from objrec_ros.features.frame import Frame
from objrec_ros.library.library import Snapshot
from objrec_ros.library.solid_cache import SolidCache
from objrec_ros.model.match import Hint, Match
from objrec_ros.pose.second_look import Capture
from objrec_ros.search.depth.depth_seeds import DepthSeed, depth_seeds, seed_of
from objrec_ros.search.search import search

_FLOORS = (-15.0, -5.0)  # log odds: weaker matches than the user wants still compete for their place


@dataclass(frozen=True, eq=False)
class Observation:
    frame: Frame
    capture: Capture | None  # None without a camera
    known: Snapshot
    solids: SolidCache
    _seeds: dict[str, list[DepthSeed]] = field(default_factory=dict)  # from depth, by name

    def follow(self, hints: Sequence[Hint], min_probability: float) -> list[Match]:
        """Look only where the hints say."""
        return self._matches((), hints, min_probability)

    def find(
        self, only: Collection[str] | None, hints: Sequence[Hint], min_probability: float
    ) -> list[Match]:
        """Look everywhere for these objects, or for all. Other objects may be among the matches."""
        matches = self._matches(only, hints, min_probability)
        if matches and only is not None and not self.known.objects.keys() <= set(only):
            others = self.known.objects.keys() - set(only)  # any of them may be a look-alike that fits better
            matches = self._matches(others, [match.as_hint() for match in matches], min_probability)
        return matches

    def sightings(self, matches: Sequence[Match], min_probability: float) -> list[Sighting]:
        """The matches with their poses, one for each instance, most probable first."""

        def sighted(match: Match) -> Sighting:
            capture, seed = (
                None if self.known.objects[match.name].ignored else self.capture,
                seed_of(match, self._seeds.get(match.name, [])),
            )
            return sight(match, self.known, capture, seed.fit if seed else None)

        sightings = distinct(self.frame.workers.map(sighted, matches))
        return [sighting for sighting in sightings if sighting.detection.probability >= min_probability]

    def _matches(
        self, sought: Collection[str] | None, hints: Sequence[Hint], min_probability: float
    ) -> list[Match]:
        known, hints = self.known, [*hints, *(seed.hint for seed in self._depth_seeds(sought, hints))]
        floor = float(np.clip(logit(min_probability), *_FLOORS))
        matches = search(
            self.frame, known.database, sought=sought, hints=hints, milieu=known.milieu, floor=floor
        )
        return [match for match in matches if expit(match.log_odds) >= min_probability]

    def _depth_seeds(self, sought: Collection[str] | None, hints: Sequence[Hint]) -> list[DepthSeed]:
        """Those of the sought objects and of the hinted ones, whose poses rest on them in every frame."""
        capture, database = self.capture, self.known.database
        if capture is None or capture.depth is None:
            return []
        hinted = {database.name_of(database.slot_of(hint.view)) for hint in hints if hint.view in database}
        solids = self.solids.of(self.known, None if sought is None else {*sought, *hinted})
        new = [solid for solid in solids if solid.name not in self._seeds]
        found = depth_seeds(capture.depth, capture.camera, new, self.frame.workers)
        self._seeds.update({solid.name: [seed for seed in found if seed.name == solid.name] for solid in new})
        return [seed for solid in solids for seed in self._seeds[solid.name]]
