"""The search: image → features → seeds → alignment → interpretation → matches."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from objrec_ros.features.frame import Frame
from objrec_ros.model.match import Hint, Match
from objrec_ros.model.milieu import Milieu
from objrec_ros.search.hypotheses import Hypotheses
from objrec_ros.search.interpretation import Interpretation, Verdict
from objrec_ros.search.report import to_match
from objrec_ros.search.view_database import ViewDatabase

_ANYWHERE = Milieu()
_FLOOR = -5.0


def search(
    frame: Frame,
    database: ViewDatabase,
    *,
    sought: Collection[str] | None = None,
    hints: Sequence[Hint] = (),
    milieu: Milieu = _ANYWHERE,
    floor: float = _FLOOR,
) -> list[Match]:
    """The matches with log odds of at least `floor`, best first.

    `hints` are always aligned. `sought` names the objects to look for afresh; None is all of them.
    """
    hypotheses = Hypotheses(frame, database)
    hypotheses.follow(hints)
    hypotheses.seek(sought)
    interpretation = Interpretation(hypotheses, milieu)
    places = interpretation.places(min(floor, _FLOOR))
    verdicts = [
        verdict for place in places for verdict in interpretation.share(place) if verdict.log_odds >= floor
    ]
    if sought is not None:
        hinted = {database.name_of(database.slot_of(hint.view)) for hint in hints if hint.view in database}
        verdicts = [verdict for verdict in verdicts if verdict.name in sought or verdict.name in hinted]
    return _matches(verdicts, hypotheses)


def explain(frame: Frame, database: ViewDatabase, milieu: Milieu = _ANYWHERE) -> list[Match]:
    """What `search` finds, then the best failed hypothesis of each other object that had one."""
    matches = search(frame, database, milieu=milieu)
    hypotheses = Hypotheses(frame, database, keep_all=True)
    hypotheses.seek(None)
    interpretation, failed = Interpretation(hypotheses, milieu), {}
    for index in np.argsort(interpretation.alone).tolist():
        verdict = interpretation.verdict_alone(index)
        verdict.log_odds = min(verdict.log_odds, _FLOOR)  # it lost its place, or was given up
        failed[verdict.name] = verdict
    found = {match.name for match in matches}
    return matches + _matches([verdict for name, verdict in failed.items() if name not in found], hypotheses)


def _matches(verdicts: list[Verdict], hypotheses: Hypotheses) -> list[Match]:
    matches = []
    for verdict in sorted(verdicts, key=lambda verdict: -verdict.log_odds):
        with suppress(KeyError):  # the view was forgotten during the search
            matches.append(to_match(verdict, hypotheses))
    return matches
