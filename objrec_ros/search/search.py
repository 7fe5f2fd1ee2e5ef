"""The search: image → features → propose → align → compare → interpret → matches."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from objrec_ros.features.frame import Frame
from objrec_ros.model.match import Hint, Match
from objrec_ros.search.adaptation import Milieu
from objrec_ros.search.candidates import Candidates
from objrec_ros.search.faces import with_faces_joined
from objrec_ros.search.hypotheses import Aligner
from objrec_ros.search.interpretation import Claims, Verdict, interpret
from objrec_ros.search.records import FROM_HINT
from objrec_ros.search.report import to_match
from objrec_ros.search.view_database import ViewDatabase

_FLOOR = -5.0  # log odds: weaker hypotheses are no rivals


def search(
    frame: Frame,
    database: ViewDatabase,
    *,
    sought: Collection[str] | None = None,
    hints: Sequence[Hint] = (),
    milieu: Milieu | None = None,
    floor: float = _FLOOR,
    effort: float = 1.0,
) -> list[Match]:
    """The matches with log odds of at least `floor`, best first.

    `hints` are always aligned. `sought` names the objects to look for afresh; None is all of them.
    Others may be found too, where they are rivals for the same place. `effort` is as for `Candidates`.
    """
    candidates = Candidates(Aligner(frame, database), database.wanted(sought), hints, effort)
    log_odds, lowest = candidates.log_odds, min(floor, _FLOOR)
    if milieu is not None:
        log_odds = milieu.discounted(log_odds, candidates.objects, database, lowest)
    records = candidates.hypotheses.records
    merits = candidates.merits + log_odds - candidates.log_odds
    verdicts = interpret(
        candidates.comparisons,
        Claims(candidates.objects, records["slot"], log_odds, merits, records["source"] == FROM_HINT),
        lowest,
    )
    return with_faces_joined(
        _matches([verdict for verdict in verdicts if verdict.log_odds >= floor], candidates)
    )


def explain(frame: Frame, database: ViewDatabase, milieu: Milieu | None = None) -> list[Match]:
    """What `search` finds, then the best failed hypothesis of each other object that had one."""
    matches = search(frame, database, milieu=milieu)
    candidates = Candidates(Aligner(frame, database, keep_all=True), database.alive)
    order = np.argsort(-candidates.log_odds, kind="stable")
    best = np.sort(np.unique(candidates.objects[order], return_index=True)[1])
    # Each has lost its place, or was given up.
    failed = [
        Verdict(index, min(float(candidates.log_odds[index]), _FLOOR), []) for index in order[best].tolist()
    ]
    found = {match.name for match in matches}
    return matches + [match for match in _matches(failed, candidates) if match.name not in found]


def _matches(verdicts: list[Verdict], candidates: Candidates) -> list[Match]:
    matches = []
    for verdict in verdicts:
        with suppress(KeyError):  # the view was forgotten during the search
            matches.append(to_match(verdict, candidates))
    return matches
