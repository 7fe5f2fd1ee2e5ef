"""Merge an example into a view: count and average what was found, add what is new, prune what stays away."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from objrec_ros.arrays import Array, Floats, concatenate
from objrec_ros.geometry.homography import transform
from objrec_ros.learning.description import assemble
from objrec_ros.model import densities
from objrec_ros.model.keys import FIXED_POINT
from objrec_ros.model.view import EDGE_LAYER, EDGE_RESOLUTION, LAYER_SIZES, PATCH_RESOLUTIONS, View
from objrec_ros.search.records import FOUND, OUTSIDE

_PRUNED_BELOW = 0.34  # presence: a feature that three examples in a row lack
_SAME_PLACE = np.r_[4 / PATCH_RESOLUTIONS, 2.5 / EDGE_RESOLUTION, 0.13]  # units, by layer
_MOST_KEYS = 900  # of each kind
_SAME_DESCRIPTOR = 45.0


def generalise(view: View, addition: View, probes: Array, to_view: Floats) -> View:
    """`view` with one more member.

    `addition` is that example described in the view's coordinates. `probes` has a row for each of the
    view's features, as measured in the example, in pixels that `to_view` takes to the view.
    """
    known = _updated(view.features, probes, to_view)
    new = addition.features.copy()
    new["member"], new["sought"] = len(view.members), 2  # the view did not have it
    new["presence"] = densities.presence(new)
    features = concatenate([known, new])
    wanted = np.r_[known["presence"] > _PRUNED_BELOW, _unexplained(new, known[probes["state"] == FOUND])]
    kept = []
    for layer, most in enumerate(LAYER_SIZES):
        rows = np.flatnonzero(wanted & (features["layer"] == layer))
        # Of equals, every second goes before its neighbour does, so that no part is lost whole.
        kept.append(np.sort(rows[np.lexsort((rows % 4, rows % 2, -features["presence"][rows]))[:most]]))
    rows = np.concatenate(kept[:EDGE_LAYER])
    rows[rows >= len(known)] += len(view.patches) - len(known)
    keypoints = _merged_keys(view.keys.keypoints, addition.keys.keypoints)
    groupings = _merged_keys(view.keys.groupings, addition.keys.groupings)
    patches = np.concatenate([view.patches, addition.patches])[rows]
    return assemble(
        view.members + addition.members, features[np.concatenate(kept)], patches, keypoints, groupings
    )


def with_member(view: View, addition: View, to_view: Floats) -> View:
    """`view` with a member that changes nothing in it."""
    return replace(view, members=(*view.members, replace(addition.members[0], to_view=to_view)))


def _updated(features: Array, probes: Array, to_view: Floats) -> Array:
    features, found = features.copy(), probes["state"] == FOUND
    features["sought"] += probes["state"] != OUTSIDE
    features["seen"] += found
    features["presence"] = densities.presence(features)
    seen, probes = features[found], probes[found]
    error = transform(to_view, np.c_[probes["x"], probes["y"]]) - np.c_[seen["x"], seen["y"]]
    edges = seen["layer"] == EDGE_LAYER  # their error lies in one direction, a patch's in two
    squared = (error**2).sum(1) * (1 - 1 / seen["seen"]) / np.where(edges, 1, 2)
    seen["variance"] = densities.blended_variance(seen, squared)
    seen["x"] += error[:, 0] / seen["seen"]
    seen["y"] += error[:, 1] / seen["seen"]
    seen["contrasts"][edges, (seen["seen"][edges] - 1) % seen["contrasts"].shape[1]] = probes["contrast"][
        edges
    ]
    seen["surprise"][edges] = densities.contrast_surprise(seen["contrasts"][edges])
    features[found] = seen
    return features


def _unexplained(new: Array, found: Array) -> Array:
    """Which of `new` have no found feature of their layer beside them."""

    def places(features: Array) -> Array:
        scale = _SAME_PLACE[features["layer"]]
        return np.c_[features["x"] / scale, features["y"] / scale, 2.0 * features["layer"]]

    alone: Array = cKDTree(places(found)).query(places(new))[0] > 1
    return alone


def _merged_keys(known: Array, new: Array) -> Array:
    """A new key is one more sample of its place's descriptor density, unless it repeats an old one.

    Where there are too many, those that were not found again are thinned.
    """
    if not len(known) or not len(new):
        return np.concatenate([known, new])

    def points(keys: Array) -> Array:
        return np.c_[keys["descriptor"] / _SAME_DESCRIPTOR, keys["frame"][:, :2] / (0.1 * FIXED_POINT)]

    gap, twin = cKDTree(points(known)).query(points(new), distance_upper_bound=1)
    again = np.isin(np.arange(len(known)), twin)
    others, room = np.concatenate([known[~again], new[gap > 1]]), _MOST_KEYS - np.count_nonzero(again)
    thinned = np.linspace(0, len(others) - 1, min(max(room, 0), len(others))).astype(int)
    return np.concatenate([known[again], others[thinned]])
