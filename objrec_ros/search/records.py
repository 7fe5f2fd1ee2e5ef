"""The records that pass between the stages of a search."""

from __future__ import annotations

from typing import Any

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.model.view import LAYER_SIZES, MOST_EDGE_POINTS

Record = Any  # one element of an array of these types

# Kinds of feature. Keypoints are detected; the rest are probed where a hypothesis predicts them. Detail is
# patches at the finest resolution that the image shows, and edges are those inside the outline.
KINDS = ("keypoints", "patches", "detail", "edges", "outline")
KEYPOINTS, PATCHES, DETAIL, EDGES, OUTLINE = range(len(KINDS))

# A keypoint of the image beside one of a view that looks like it.
PAIR = np.dtype(
    [
        ("slot", "i4"),  # the view's, in the view database
        ("rating", "f4"),  # log likelihood ratio of appearance
        ("belief", "f4"),  # the votes in its best cell of the hash table
        ("seen", "f4", 4),  # in the image: x, y, and a vector that gives rotation and size
        ("taught", "f4", 6),  # in the view: x, y, and a row-major matrix of axes
        ("homography", "f4", 6),  # the 2 × 3 affine map that it implies
    ]
)

# Where a seed comes from: a pair of keypoints, a window, or the caller.
FROM_PAIR, FROM_WINDOW, FROM_HINT = range(3)

# Where an alignment starts.
SEED = np.dtype(
    [
        ("source", "i8"),
        ("slot", "i8"),  # the view's, in the view database
        ("row", "i8"),  # the view's, in the view cache
        ("portrait", "i8"),  # which of the view's portraits fits best, counted from its first
        ("pair", "i8"),  # FROM_PAIR only: the pair that implied it,
        ("pairs", "i8", 2),  # and the range of all that view's pairs
        ("spread", "f8"),  # units: one standard deviation of its position
        ("perspective", "f8"),  # one standard deviation of the homography's two terms of perspective
        ("support", "f8"),  # see Hint
        ("homography", "f8", (3, 3)),  # from the view to the frame's picture
    ]
)

# One feature of a view, as measured in the image.
PROBE = np.dtype(
    [
        ("kind", "i2"),
        ("state", "i2"),
        ("feature", "i4"),  # its row among the pairs, the patches or the edge points, by kind
        ("x", "f4"),  # where it was found, or else predicted
        ("y", "f4"),
        ("ratio", "f4"),  # log likelihood ratio, object against clutter
        ("whitening", "f4", 4),  # row-major; see Pairings
    ]
)
OUTSIDE, MISSED, FOUND = range(3)
MAX_PAIRINGS = 16
MAX_PROBES = MAX_PAIRINGS + 2 * max(LAYER_SIZES) + MOST_EDGE_POINTS

# An aligned seed.
HYPOTHESIS = np.dtype(
    [
        *((name, "i8") for name in ("source", "slot", "row", "portrait", "pair")),  # as in its seed
        ("support", "f8"),
        ("probes", "i8", 2),  # a range
        ("patch_evidence", "f8"),  # the log likelihood ratios of its coarse patches, summed
        ("size", "f8"),  # the picture's pixels per unit, at the view's origin
        ("homography", "f8", (3, 3)),
    ]
)


def seeds_at(source: int, slots: Array | list[int], homographies: Array, spreads: Array | float) -> Array:
    """SEED records that no pair stands behind."""
    seeds = np.zeros(len(slots), SEED)
    seeds["source"], seeds["slot"], seeds["spread"] = source, slots, spreads
    seeds["homography"] = homographies / homographies[:, 2:, 2:]
    return seeds
