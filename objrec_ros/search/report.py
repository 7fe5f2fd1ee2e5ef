"""Turn a weighed hypothesis into a match, in the pixels of the caller and of the examples."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.geometry.homography import transform
from objrec_ros.model.match import Match, Pairings
from objrec_ros.model.view import View
from objrec_ros.search.claims import AGAINST, ALL, FINDS, FOR
from objrec_ros.search.hypotheses import Hypotheses
from objrec_ros.search.interpretation import Verdict
from objrec_ros.search.records import DETAIL, EDGES, FOUND, KINDS, OUTLINE, PATCHES

_GIVES_A_POINT = np.isin(range(len(KINDS)), [PATCHES, DETAIL, EDGES, OUTLINE])


def to_match(verdict: Verdict, hypotheses: Hypotheses) -> Match:
    record, to_image = hypotheses.records[verdict.index], hypotheses.frame.to_image
    key = int(hypotheses.database.slots["key"][record["slot"]])
    view, cached = hypotheses.database.view(key), hypotheses.view_cache.cached
    probes = hypotheses.probes[slice(*record["probes"])]
    probes = probes[(probes["state"] == FOUND) & _GIVES_A_POINT[probes["kind"]]]
    features = cached.features.take(probes["feature"])
    member = view.members[np.bincount(features["member"], minlength=1).argmax()]
    view_homography = to_image @ record["homography"]
    homography = view_homography @ member.to_view
    rival = verdict.rivals[0] if verdict.rivals else None
    return Match(
        name=verdict.name,
        view=key,
        view_homography=view_homography,
        example_id=member.example_id,
        homography=homography / abs(homography[2, 2]),
        outline=transform(homography, member.outline),
        log_odds=verdict.log_odds,
        visible_fraction=_visible_fraction(verdict.tally),
        pairings=_pairings(probes, features, view, to_image),
        evidence={
            kind: row[FOR] + row[AGAINST] for kind, row in zip(KINDS, verdict.tally.tolist()) if row[ALL]
        },
        runner_up=None if rival is None else (rival.name, rival.log_odds),
        image_size=hypotheses.frame.image_size,
    )


def _pairings(probes: Array, features: Array, view: View, to_image: Array) -> Pairings:
    taught, ids = np.empty((len(probes), 2)), np.empty(len(probes), np.int64)
    for number, member in enumerate(view.members):
        own = features["member"] == number
        taught[own], ids[own] = transform(member.from_view, features["taught"][own]), member.example_id
    seen = transform(to_image, np.column_stack([probes["x"], probes["y"]]))
    return Pairings(ids, taught, seen, probes["whitening"].reshape(-1, 2, 2) / to_image.diagonal()[:2])


def _visible_fraction(tally: Array) -> float:
    probed = tally[[PATCHES, EDGES, OUTLINE]].sum(0)
    return float(min(probed[FINDS] / max(0.85 * probed[ALL], 1), 1))
