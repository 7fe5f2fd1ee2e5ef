"""Fit the milieu to frames that hold no taught object."""

from __future__ import annotations

from collections.abc import Iterable

from objrec_ros.features.frame import Frame
from objrec_ros.model.milieu import Milieu
from objrec_ros.search.search import search
from objrec_ros.search.view_database import ViewDatabase

_HARMLESS = -2.0  # log odds


def fit_milieu(frames: Iterable[Frame], database: ViewDatabase) -> Milieu:
    """Lower each object's log odds until its best false match in `frames` is harmless."""
    resemblance: dict[str, float] = {}
    for frame in frames:
        for match in search(frame, database, floor=_HARMLESS):
            resemblance[match.name] = max(resemblance.get(match.name, 0), match.log_odds - _HARMLESS)
    return Milieu(resemblance)
