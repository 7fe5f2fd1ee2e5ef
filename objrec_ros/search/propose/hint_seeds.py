"""Hypotheses from hints: where the caller expects a view."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.geometry.homography import local_scale
from objrec_ros.model.match import Hint
from objrec_ros.search.compare.screen import screen
from objrec_ros.search.hypotheses import Aligner, Hypotheses
from objrec_ros.search.records import FROM_HINT, seeds_at

_SPREADS = 0.01, 0.5  # units: the least and the most that a hint is taken to be off
_BEYOND_EDGES = 0.07  # units: from so far off, edges may catch on the wrong thing, so the screen goes first


def from_hints(aligner: Aligner, hints: Sequence[Hint]) -> Hypotheses:
    database = aligner.database
    hints = [hint for hint in hints if hint.view in database and _is_usable(hint.homography)]
    if not hints:
        return Hypotheses.joined([])
    homographies = np.linalg.inv(aligner.frame.to_image) @ np.array([hint.homography for hint in hints])
    spreads = np.clip([hint.spread / local_scale(hint.homography) for hint in hints], *_SPREADS)
    seeds = seeds_at(FROM_HINT, [database.slot_of(hint.view) for hint in hints], homographies, spreads)
    seeds["support"] = [hint.support for hint in hints]
    seeds = aligner.loaded(seeds)
    rough = (seeds["spread"] > _BEYOND_EDGES) & aligner.views.headers["textureless"][seeds["row"]]
    for _ in range(2 if rough.any() else 0):
        seeds["homography"][rough] = screen(aligner, seeds[rough])[1]
    return aligner.align(seeds)


def _is_usable(homography: Array) -> bool:
    return bool(
        np.isfinite(homography).all() and homography[2, 2] != 0 and 0 < local_scale(homography) < np.inf
    )
