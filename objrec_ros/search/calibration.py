"""From match quality to log odds. Features are not independent, so their raw sum is overconfident."""

from __future__ import annotations

import numpy as np

from objrec_ros import fitted
from objrec_ros.arrays import Array
from objrec_ros.search.claims import AGAINST, FOR
from objrec_ros.search.records import COLOURS, DETAIL, EDGES, KEYPOINTS, PATCHES


def terms_of(tallies: Array, records: Array, views: Array) -> dict[str, Array]:
    net = tallies[..., FOR] + tallies[..., AGAINST]
    return {
        "constant": np.ones(len(net)),
        "plain": views["plain"] * 1.0,
        "keypoints": net[:, KEYPOINTS],
        "patches": net[:, PATCHES],
        "detail": net[:, DETAIL],
        "edges": net[:, EDGES],
        "colours": net[:, COLOURS],
    }


def log_odds(terms: dict[str, Array], objects: int) -> Array:
    weights = fitted.numbers("calibration")["weights"]
    return sum(weights[name] * term for name, term in terms.items()) - 0.5 * np.log(objects)
