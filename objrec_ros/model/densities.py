"""The shared densities: what is believed of a feature before its own examples say more."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.model.view import EDGE_RESOLUTION, PATCH_RESOLUTIONS

# By layer: patches, edge points, colours.
PRESENCE = np.array([0.65] * len(PATCH_RESOLUTIONS) + [0.7, 0.65])
VARIANCE = np.r_[0.55 / PATCH_RESOLUTIONS, 0.9 / EDGE_RESOLUTION, 0.0] ** 2  # units²
PRIOR_EXAMPLES = 3.0  # what the prior counts for


def with_priors(features: Array) -> Array:
    """Give new features the shared presence and position variance."""
    features["presence"], features["variance"] = PRESENCE[features["layer"]], VARIANCE[features["layer"]]
    return features
