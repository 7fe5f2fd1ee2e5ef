"""Explain the scene: accept the best hypothesis, remove the evidence that it explains, and go on."""

from __future__ import annotations

from dataclasses import dataclass, field

import cv2
import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.geometry.homography import transform
from objrec_ros.model.milieu import Milieu
from objrec_ros.search import probability
from objrec_ros.search.claims import claim, no_claims, tally
from objrec_ros.search.hypotheses import Hypotheses
from objrec_ros.search.records import COLOURS, HINTED

_SAME_PLACE = 0.5  # intersection over union
# The share of the smaller outline within the larger that makes two hypotheses of an object the same
# instance: for an object of one view, and for one of several, whose sides and depths match apart.
_PART_OF = (0.7, 0.4)
_LOYALTY = 1.0  # log odds by which a hint keeps its place: a round object then keeps its turn
_MOST = 300  # hypotheses weighed


@dataclass(eq=False)
class Verdict:
    """One hypothesis, weighed."""

    index: int
    name: str
    outline: Array  # (N, 2) float32, convex
    tally: Array
    log_odds: float
    rivals: list[Verdict] = field(default_factory=list)  # other objects in the same place, best first


class Interpretation:
    def __init__(self, hypotheses: Hypotheses, milieu: Milieu) -> None:
        self._found, self._milieu = hypotheses, milieu
        self._claims = no_claims(hypotheses.frame.picture.shape)
        # Each as if the others were not there.
        self._tallies, self.alone = self._weigh(np.arange(len(hypotheses.records)))

    def verdict_alone(self, index: int) -> Verdict:
        record = self._found.records[index]
        outline = transform(record["homography"], self._found.view_cache.outlines[record["row"]])
        name = self._found.database.name_of(record["slot"])
        return Verdict(
            index,
            name,
            outline.astype(np.float32),
            self._tallies[index],
            float(self.alone[index]),
        )

    def places(self, floor: float) -> list[Verdict]:
        """The best hypothesis of each place, with its rivals."""
        accepted: list[Verdict] = []
        likely = np.flatnonzero(self.alone >= floor)
        merits = self.alone[likely] + _LOYALTY * (self._found.records["belief"][likely] == HINTED)
        for index in likely[np.argsort(-merits, kind="stable")[:_MOST]].tolist():
            verdict = self.verdict_alone(index)
            holder = next((other for other in accepted if self._same_place(verdict, other)), None)
            if holder is None:
                self._reweigh([verdict])
                if verdict.log_odds >= floor:
                    accepted.append(verdict)
                if verdict.log_odds > 0:
                    claim(self._found.records, index, self._found.probes, self._claims)
            elif all(verdict.name != other.name for other in [holder, *holder.rivals]):
                holder.rivals.append(verdict)
        self._reweigh(accepted)  # what hides a part may have been accepted later
        return accepted

    def contest(self, place: Verdict) -> probability.Terms:
        """The terms of a place's contenders, none of which hides another."""
        which = np.array([verdict.index for verdict in (place, *place.rivals)])
        return probability.contest_terms(*self.terms(which, alone=True)[1:])

    def share(self, place: Verdict) -> list[Verdict]:
        """The contenders for one place, each with the odds that it, and not another or nothing, is there."""
        contenders = [place, *place.rivals]
        if place.rivals:
            for verdict, odds in zip(
                contenders, probability.shared_odds(place.log_odds, self.contest(place)).tolist()
            ):
                verdict.log_odds = odds
            contenders.sort(key=lambda verdict: -verdict.log_odds)
            for verdict in contenders:
                verdict.rivals = [other for other in contenders if other is not verdict]
        return contenders

    def _same_place(self, a: Verdict, b: Verdict) -> bool:
        of_union, of_smaller = overlap(a.outline, b.outline)
        if of_union > _SAME_PLACE:
            return True
        if a.name != b.name or of_smaller == 0:
            return False
        if len(self._found.database.keys_of(a.name)) == 1:
            return of_smaller > _PART_OF[0]
        return of_smaller > _PART_OF[1] or self._rests_on(a, b.outline)

    def _rests_on(self, verdict: Verdict, outline: Array) -> bool:
        """Whether most of its evidence lies inside `outline`, as when a view matches an object's rim."""
        probes = self._found.probes[slice(*self._found.records["probes"][verdict.index])]
        probes = probes[(probes["ratio"] > 0) & (probes["kind"] != COLOURS)]
        points = zip(probes["x"].tolist(), probes["y"].tolist())
        return sum(cv2.pointPolygonTest(outline, point, False) for point in points) > 0

    def _reweigh(self, verdicts: list[Verdict]) -> None:
        tallies, odds = self._weigh(np.array([verdict.index for verdict in verdicts], np.int64))
        for verdict, counted, log_odds in zip(verdicts, tallies, odds.tolist()):
            verdict.tally, verdict.log_odds = counted, log_odds

    def terms(self, which: Array, alone: bool = False) -> tuple[Array, probability.Terms, dict[str, Array]]:
        """The tallies, terms and priors of these hypotheses, `alone` or beside those accepted so far."""
        found, database = self._found, self._found.database
        records = found.records[which]
        tallies = self._tallies[which] if alone else tally(found.records, which, found.probes, self._claims)
        views = found.view_cache.cached.views.take(records["row"])
        terms = probability.terms_of(tallies, records, found.frame.to_image[0, 0], views)
        return (
            tallies,
            terms,
            probability.priors(
                terms, views["textureless"], database.object_count, database.textureless_count
            ),
        )

    def _weigh(self, which: Array) -> tuple[Array, Array]:
        tallies, terms, priors = self.terms(which)
        found, odds = self._found, probability.log_odds(terms, priors)
        if self._milieu.resemblance:
            odds -= [
                self._milieu.resemblance.get(found.database.name_of(slot), 0)
                for slot in found.records["slot"][which]
            ]
        return tallies, odds


def overlap(a: Array, b: Array) -> tuple[float, float]:
    """The area that two convex outlines share, over that of their union and over that of the smaller."""
    shared = cv2.intersectConvexConvex(a, b)[0]
    if shared <= 0:
        return 0.0, 0.0
    areas = cv2.contourArea(a), cv2.contourArea(b)
    return shared / max(sum(areas) - shared, 1), shared / max(min(areas), 1)
