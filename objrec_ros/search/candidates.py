"""Everything that might be in a frame, each weighed as if the others were not there."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from objrec_ros import fitted
from objrec_ros.arrays import Array
from objrec_ros.model.match import Hint
from objrec_ros.search import probability
from objrec_ros.search.compare.comparison import compare
from objrec_ros.search.hypotheses import Aligner, Hypotheses
from objrec_ros.search.propose.hint_seeds import from_hints
from objrec_ros.search.propose.keypoint_seeds import from_keypoints
from objrec_ros.search.propose.window_seeds import from_windows


class Candidates:
    """Propose, align, compare and weigh: the `hints`, and whatever the frame shows of the `wanted` slots.

    `effort` scales the number of windows that are tried. A picture of one object needs few.
    """

    def __init__(
        self, aligner: Aligner, wanted: Array, hints: Sequence[Hint] = (), effort: float = 1.0
    ) -> None:
        self.aligner, self.hypotheses = aligner, _propose_and_align(aligner, wanted, hints, effort)
        self.objects = aligner.database.slots["object"][self.hypotheses.records["slot"]]
        self.comparisons = compare(aligner, self.hypotheses)
        records = self.hypotheses.records
        self.terms = probability.terms_of(
            records, aligner.views.headers[records["row"]], self.comparisons, self.objects
        )
        log_odds, merits = probability.weigh(self.terms, fitted.numbers("calibration"))
        self.log_odds, self.merits = log_odds + records["support"], merits + records["support"]

    def evidence(self, index: int) -> dict[str, float]:
        return probability.contributions(self.terms, fitted.numbers("calibration"), index)


def _propose_and_align(aligner: Aligner, wanted: Array, hints: Sequence[Hint], effort: float) -> Hypotheses:
    hinted = from_hints(aligner, hints)
    if not np.any(wanted):
        return hinted
    routes = (lambda: from_windows(aligner, wanted, effort), lambda: from_keypoints(aligner, wanted, hinted))
    return Hypotheses.joined([hinted, *aligner.frame.workers.map(lambda route: route(), routes)])
