"""The densities of a view's feature: shared ones at first, which each example then moves towards its own."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.model.view import EDGE_RESOLUTION, PATCH, PATCH_RESOLUTIONS

_PATCH_PRESENCE, _EDGE_PRESENCE = 0.65, 0.7
_PATCH_ERROR, _EDGE_ERROR = 0.55, 0.9  # pixels at the feature's own resolution: one standard deviation
PRIOR_EXAMPLES = 3.0  # what the shared densities count for


def shared_densities(features: Array) -> tuple[float, Array]:
    """The presence and the position variances of patches, or of edge points, before anything is learned."""
    if features.dtype == PATCH:
        return _PATCH_PRESENCE, (_PATCH_ERROR / PATCH_RESOLUTIONS[features["layer"]]) ** 2
    return _EDGE_PRESENCE, np.full(len(features), (_EDGE_ERROR / EDGE_RESOLUTION) ** 2)


def with_priors(features: Array) -> Array:
    features["presence"], features["variance"] = shared_densities(features)
    return features


def presence(features: Array) -> Array:
    """The example that a feature came from says nothing of how often it is there."""
    found: Array = features["seen"] - 1.0 + PRIOR_EXAMPLES * shared_densities(features)[0]
    return found / (features["sought"] - 1.0 + PRIOR_EXAMPLES)


def blended_variance(features: Array, squared_error: Array) -> Array:
    """The position variance after one more sighting, which `seen` counts; at least half the shared one."""
    before = PRIOR_EXAMPLES + features["seen"] - 2.0
    variance = (before * features["variance"] + squared_error) / (before + 1)
    floored: Array = np.maximum(variance, shared_densities(features)[1] / 2)
    return floored
