"""The records that pass between the stages of a search."""

from __future__ import annotations

from typing import Any

import numpy as np

from objrec_ros.model.view import LAYER_SIZES

Record = Any  # one element of an array of these types

# Kinds of feature. The first two are detected; the rest are probed. Detail is patches at full resolution;
# edges are those inside the outline.
KINDS = ("keypoints", "groupings", "patches", "detail", "colours", "edges", "outline")
KEYPOINTS, GROUPINGS, PATCHES, DETAIL, COLOURS, EDGES, OUTLINE = range(len(KINDS))

# A detected feature of the image beside one of a view that looks like it.
PAIR = np.dtype(
    [
        ("slot", "i4"),  # the view's, in the view database
        ("kind", "i4"),
        ("parts", "u8"),  # see Features
        ("rating", "f4"),  # log likelihood ratio of appearance
        ("belief", "f4"),  # the ratings in its best cell of the hash table
        ("seen", "f4", 4),  # xyuv in the image
        ("taught", "f4", 6),  # place and axes in the view
        ("homography", "f4", 6),  # the 2 × 3 affine map that it implies
    ]
)

# Where an alignment starts.
SEED = np.dtype(
    [
        ("slot", "i8"),
        ("row", "i8"),  # the view's, on the view cache
        ("pair", "i8"),  # the pair that implied it; -1 for a sweep's or a hint's
        ("pairs", "i8", 2),  # the range of that view's pairs
        ("spread", "f8"),  # units: how far off it may be; for a pair's, the perspective to expect
        ("belief", "f8"),
        ("homography", "f8", (3, 3)),
    ]
)

HINTED = np.inf  # the belief of a hint's seed

# One feature of a view, as measured in the image.
PROBE = np.dtype(
    [
        ("kind", "i2"),
        ("state", "i2"),
        ("feature", "i4"),  # its row on the view cache; for a detected feature, the pair
        ("x", "f4"),  # where it was found, or else predicted
        ("y", "f4"),
        ("ratio", "f4"),  # log likelihood ratio, object against clutter
        ("misfit", "f4"),  # what speaks against it apart from that: missing edges, strange light or tint
        ("whitening", "f4", 4),  # row-major; see Pairings
        ("line", "i2"),  # an edge point's
        ("contrast", "i2"),  # of the edge that it found
    ]
)
OUTSIDE, MISSED, FOUND = range(3)
MAX_PAIRINGS = 16
MAX_PROBES = MAX_PAIRINGS + 2 * max(LAYER_SIZES[:-2]) + sum(LAYER_SIZES[-2:])

# An aligned seed.
HYPOTHESIS = np.dtype(
    [
        ("slot", "i8"),
        ("row", "i8"),
        ("belief", "f8"),  # its seed's
        ("size", "f8"),  # the image's pixels per unit, at the view's origin
        ("rarity", "f8"),  # of its colours, and their pattern; for a textureless view only
        ("pattern", "f8"),
        ("probes", "i8", 2),  # a range
        ("homography", "f8", (3, 3)),
    ]
)
