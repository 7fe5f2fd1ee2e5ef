"""Turn a weighed hypothesis into a match, in the pixels of the caller and of the examples."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.geometry.homography import transform
from objrec_ros.model.match import Hint, Match, Pairings, Rival
from objrec_ros.model.overlay import Overlay
from objrec_ros.model.portrait import CELLS
from objrec_ros.model.view import View, ViewProbes
from objrec_ros.search.candidates import Candidates
from objrec_ros.search.interpretation import Verdict
from objrec_ros.search.records import EDGES, FOUND, KEYPOINTS, PATCHES

_FOUND_AT_BEST = 0.85  # the share of a view's features that a clear sight of it shows


def to_match(verdict: Verdict, candidates: Candidates) -> Match:
    """Raises KeyError if the view has been forgotten since the search began."""
    aligner, index = candidates.aligner, verdict.hypothesis
    frame, record, own = (
        aligner.frame,
        candidates.hypotheses.records[index],
        _as_rival(index, 0.0, candidates),
    )
    view, view_homography = aligner.database.view(own.hint.view), own.hint.homography
    portrait = view.portraits[record["portrait"]]
    member = view.members[portrait["member"]]
    homography = view_homography @ member.to_view
    probes = candidates.hypotheses.probes_of(index)
    states = candidates.comparisons.states[index].reshape(CELLS, CELLS, -1)
    overlay = Overlay(portrait["picture"], states, view_homography @ portrait["to_view"], frame.image_size)
    return Match(
        name=own.name,
        view=own.hint.view,
        view_homography=view_homography,
        example_id=member.example_id,
        homography=homography / abs(homography[2, 2]),
        outline=transform(homography, member.outline),
        log_odds=verdict.log_odds,
        visible_fraction=overlay.visible_fraction(),
        pairings=_pairings(probes, aligner.views, view, frame.to_image),
        evidence=candidates.evidence(index),
        rivals=tuple(_as_rival(*rival, candidates) for rival in verdict.rivals),
        overlay=overlay,
        found_fraction=_found_fraction(probes),
    )


def _as_rival(index: int, log_odds: float, candidates: Candidates) -> Rival:
    aligner, record = candidates.aligner, candidates.hypotheses.records[index]
    key = int(aligner.database.slots["key"][record["slot"]])
    hint = Hint(key, aligner.frame.to_image @ record["homography"], 1.0)
    return Rival(aligner.database.name_of(record["slot"]), log_odds, hint)


def _found_fraction(probes: Array) -> float:
    states = probes["state"][(probes["kind"] == PATCHES) | (probes["kind"] >= EDGES)]
    return min(np.count_nonzero(states == FOUND) / max(_FOUND_AT_BEST * len(states), 1), 1.0)


def _pairings(probes: Array, cached: ViewProbes, view: View, to_image: Array) -> Pairings:
    probes = probes[(probes["state"] == FOUND) & (probes["kind"] != KEYPOINTS)]
    rows, first_edge = probes["feature"], np.count_nonzero(probes["kind"] < EDGES)  # patches are probed first
    members, in_view = (
        np.concatenate(
            [cached.patches[field][rows[:first_edge]], cached.edge_points[field][rows[first_edge:]]]
        )
        for field in ("member", "taught")
    )
    taught, ids = np.empty((len(probes), 2)), np.empty(len(probes), np.int64)
    for number in np.unique(members).tolist():
        own, member = members == number, view.members[number]
        taught[own], ids[own] = transform(member.from_view, in_view[own]), member.example_id
    seen = transform(to_image, np.column_stack([probes["x"], probes["y"]]))
    return Pairings(ids, taught, seen, probes["whitening"].reshape(-1, 2, 2) / to_image.diagonal()[:2])
