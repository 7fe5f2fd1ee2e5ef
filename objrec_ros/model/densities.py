"""The densities of a model feature: shared ones at first, which each example then moves towards its own."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.model.view import CONTRAST_BINS, EDGE_LAYER, EDGE_RESOLUTION, PATCH_RESOLUTIONS

# By layer: patches, edge points, colours.
PRESENCE = np.array([0.65] * len(PATCH_RESOLUTIONS) + [0.7, 0.65])
VARIANCE = np.r_[0.55 / PATCH_RESOLUTIONS, 0.9 / EDGE_RESOLUTION, 0.0] ** 2  # units²
PRIOR_EXAMPLES = 3.0  # what the shared densities count for

# An edge's contrast is kept as log(strength + 5), from here in these steps.
CONTRAST_LOW, CONTRAST_STEP = np.log(8.0), 0.35
SURPRISE_UNIT = 64  # steps of a `surprise` byte to one nat
_BANDWIDTH = 0.6


def with_priors(features: Array) -> Array:
    """Give the features of one example the shared densities."""
    features["presence"], features["variance"] = PRESENCE[features["layer"]], VARIANCE[features["layer"]]
    edges = features["layer"] == EDGE_LAYER
    features["contrasts"][edges, 0] = features["attributes"][edges, 3]
    features["surprise"][edges] = contrast_surprise(features["contrasts"][edges])
    return features


def presence(features: Array) -> Array:
    """The example that a feature came from says nothing of how often it is there."""
    found: Array = features["seen"] - 1.0 + PRIOR_EXAMPLES * PRESENCE[features["layer"]]
    return found / (features["sought"] - 1.0 + PRIOR_EXAMPLES)


def blended_variance(features: Array, squared_error: Array) -> Array:
    """The position variance after one more sighting, which `seen` already counts. Floored."""
    before = PRIOR_EXAMPLES + features["seen"] - 2.0
    variance = (before * features["variance"] + squared_error) / (before + 1)
    floored: Array = np.maximum(variance, 0.5 * VARIANCE[features["layer"]])
    return floored


def epanechnikov(at: Array, samples: Array, known: Array, bandwidth: float) -> Array:
    """(N, A) densities at (N, A) or (A,) places, from the `known` of (N, S) samples.

    The estimator adapts: a first estimate at each sample widens the kernels of the lonely ones.
    """

    def estimate(places: Array, widths: Array) -> Array:
        kernels = np.maximum(1 - ((places[..., None] - samples[:, None]) / widths[:, None]) ** 2, 0)
        density: Array = (0.75 * kernels * (known / widths)[:, None]).sum(2) / known.sum(1, keepdims=True)
        return density

    pilot = np.log(np.where(known, estimate(samples, np.full(samples.shape, bandwidth)), 1))
    typical = pilot.sum(1, keepdims=True) / known.sum(1, keepdims=True)
    return estimate(at, bandwidth * np.exp((typical - pilot) / 2))


def contrast_surprise(contrasts: Array) -> Array:
    """(N, CONTRAST_BINS) bytes: how much less likely each contrast is than an edge point's likeliest."""
    known, samples = contrasts > 0, np.log(contrasts + 5.0)
    at, count = CONTRAST_LOW + CONTRAST_STEP * np.arange(CONTRAST_BINS), known.sum(1, keepdims=True)
    shared = 0.5 * np.exp(-abs(at - (samples * known).sum(1, keepdims=True) / count))
    density = PRIOR_EXAMPLES * shared + (count - 1) * epanechnikov(at, samples, known, _BANDWIDTH)
    surprise: Array = SURPRISE_UNIT * np.log(density.max(1, keepdims=True) / density)
    return surprise.clip(0, 255).astype(np.uint8)
