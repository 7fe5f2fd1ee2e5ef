"""Merge an example into a view: count and average what was found, add what is new, prune what stays away."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from objrec_ros.arrays import Array, Floats, concatenate
from objrec_ros.geometry.homography import transform
from objrec_ros.model import densities
from objrec_ros.model.keys import FIXED_POINT
from objrec_ros.model.view import (
    EDGE_RESOLUTION,
    LAYER_SIZES,
    MOST_EDGE_POINTS,
    PATCH,
    PATCH_RESOLUTIONS,
    View,
    ViewKeys,
)
from objrec_ros.search.records import FOUND, OUTSIDE

_PRUNED_BELOW = 0.34  # presence: a feature that three examples in a row lack
_SAME_PATCH, _SAME_EDGE_POINT = 4.0, 2.5  # pixels at its own resolution within which a new one adds nothing
_MOST_KEYS = 900
_SAME_DESCRIPTOR, _SAME_KEY_PLACE = 45.0, 0.1  # distances between descriptors, and in units


def generalise(view: View, addition: View, probes: tuple[Array, Array], to_view: Floats) -> View:
    """`view` with one more member.

    `addition` is that example described in the view's coordinates. `probes` has a row for each of the view's
    patches and edge points, as measured in the example, in pixels that `to_view` takes to the view.
    """
    number, new = len(view.members), addition.portraits.copy()
    new["member"] = number
    patches = _merged(view.patches, addition.patches, probes[0], to_view, number)
    edge_points = _merged(view.edge_points, addition.edge_points, probes[1], to_view, number)
    keypoints = _merged_keys(view.keys.keypoints, addition.keys.keypoints)
    keys = ViewKeys(keypoints, concatenate([view.keys.windows, addition.keys.windows]), view.keys.textureless)
    return View(
        view.members + addition.members, patches, edge_points, concatenate([view.portraits, new]), keys
    )


def with_member(view: View, addition: View, to_view: Floats) -> View:
    """`view` with a member that changes nothing in it."""
    return replace(view, members=(*view.members, replace(addition.members[0], to_view=to_view)))


def _merged(known: Array, new: Array, probes: Array, to_view: Floats, member: int) -> Array:
    """The patches, or the edge points, of the view with those of the new `member`."""
    known, new = _updated(known, probes, to_view), new.copy()
    new["member"], new["sought"] = member, 2  # the view did not have it
    new["presence"] = densities.presence(new)
    features = concatenate([known, new])
    alone = cKDTree(_places(known[probes["state"] == FOUND])).query(_places(new))[0] > 1
    wanted, kept = np.r_[known["presence"] > _PRUNED_BELOW, alone], []
    layers, sizes = (features["layer"], LAYER_SIZES) if known.dtype == PATCH else (0, [MOST_EDGE_POINTS])
    for layer, most in enumerate(sizes):
        rows = np.flatnonzero(wanted & (layers == layer))
        # Of equals, every second goes before its neighbour does, so that no part is lost whole.
        kept.append(np.sort(rows[np.lexsort((rows % 4, rows % 2, -features["presence"][rows]))[:most]]))
    return features.take(np.concatenate(kept))


def _places(features: Array) -> Array:
    """(N, 3) points that lie within 1 of each other for features of one layer in the same place."""
    if features.dtype == PATCH:
        scale, layers = PATCH_RESOLUTIONS[features["layer"]] / _SAME_PATCH, features["layer"]
    else:
        scale, layers = EDGE_RESOLUTION / _SAME_EDGE_POINT, np.zeros(len(features))
    return np.c_[features["x"] * scale, features["y"] * scale, 2.0 * layers]


def _updated(features: Array, probes: Array, to_view: Floats) -> Array:
    features, found = features.copy(), probes["state"] == FOUND
    features["sought"] += probes["state"] != OUTSIDE
    features["seen"] += found
    features["presence"] = densities.presence(features)
    seen, probes = features[found], probes[found]
    error = transform(to_view, np.c_[probes["x"], probes["y"]]) - np.c_[seen["x"], seen["y"]]
    directions = 2 if features.dtype == PATCH else 1  # an edge point's error lies across its edge alone
    seen["variance"] = densities.blended_variance(
        seen, (error**2).sum(1) * (1 - 1 / seen["seen"]) / directions
    )
    seen["x"] += error[:, 0] / seen["seen"]
    seen["y"] += error[:, 1] / seen["seen"]
    features[found] = seen
    return features


def _merged_keys(known: Array, new: Array) -> Array:
    """A new key is one more sample of its place's descriptor density, unless it repeats an old one.

    Where there are too many, those that were not found again are thinned.
    """
    if not len(known) or not len(new):
        return np.concatenate([known, new])

    def points(keys: Array) -> Array:
        return np.c_[
            keys["descriptor"] / _SAME_DESCRIPTOR, keys["frame"][:, :2] / (_SAME_KEY_PLACE * FIXED_POINT)
        ]

    gap, twin = cKDTree(points(known)).query(points(new), distance_upper_bound=1)
    again = np.isin(np.arange(len(known)), twin)
    others, room = np.concatenate([known[~again], new[gap > 1]]), _MOST_KEYS - np.count_nonzero(again)
    thinned = np.linspace(0, len(others) - 1, min(max(room, 0), len(others))).astype(int)
    return np.concatenate([known[again], others[thinned]])
