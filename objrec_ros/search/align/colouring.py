"""What colours say beyond each sample alone: their rarity, their arrangement, and the tint of patches.

All of it follows `probe_colours`, and uses the colours and the light that it leaves.
"""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f4, f8
from objrec_ros.features.colour import strictness_of, tint_at
from objrec_ros.kernel import kernel
from objrec_ros.model.view import PATCH_RESOLUTIONS
from objrec_ros.search.align.colour_samples import UNSEEN, similarity
from objrec_ros.search.align.filter import Filter, predict, size_of
from objrec_ros.search.records import DETAIL, FOUND, OUTSIDE, PATCHES, Record

_OWN_REACH = 1.1  # units round its origin within which the image is taken to be the object
_SHADING = 0.25  # the weight of brightness in a pattern, beside hue
_FLAT = 0.03  # a pattern with less spread than this is noise
_TINT_ERROR = 0.05


@kernel
def rarity(f: Filter, palette: Array, colouring: Record, probes: Array) -> float:
    """The mean surprise of the colours seen, to the rest of the image: among white things, white is cheap."""
    (x, y, _), reach, seen = predict(f, 0.0, 0.0), f4(_OWN_REACH * size_of(f)), colouring.seen
    total, count = 0.0, 0
    for i in range(len(probes)):
        if probes[i].state != OUTSIDE:
            alike, others = f4(0), f4(1)
            for k in range(palette.shape[1]):
                other = f4((palette[3, k] - f4(x)) ** 2 + (palette[4, k] - f4(y)) ** 2 > reach * reach)
                gaps = seen[0, i] - palette[0, k], seen[1, i] - palette[1, k], seen[2, i] - palette[2, k]
                alike, others = alike + other * similarity(*gaps), others + other
            total, count = total - math.log(alike / others + UNSEEN), count + 1
    return total / max(count, 1)


@kernel
def pattern(features: Array, colouring: Record, probes: Array) -> float:
    """How the colours that were found correlate with the taught ones, times the share that was found."""
    product = own = seen = found = looked = 0.0
    for channel in range(3):
        weight = _SHADING if channel == 0 else colouring.chroma
        sum_a = sum_b = found = looked = 0.0
        for i in range(len(probes)):
            looked += probes[i].state != OUTSIDE
            if probes[i].state == FOUND:
                a, b = weight * features[i].attributes[channel], weight * colouring.seen[channel, i]
                product, own, seen = product + a * b, own + a * a, seen + b * b
                sum_a, sum_b, found = sum_a + a, sum_b + b, found + 1
        if found < 3:
            return 0.0
        product, own, seen = product - sum_a * sum_b / found, own - sum_a**2 / found, seen - sum_b**2 / found
    noise = _FLAT**2 * found
    return product / np.sqrt((own + noise) * (seen + noise)) * found / looked


@kernel
def probe_tints(f: Filter, features: Array, picture: Array, colouring: Record, probes: Array) -> None:
    """Set the `misfit` of each patch that was found: nothing hides it, so it must have the taught hue."""
    size, light = size_of(f), colouring.light
    for probe in probes:
        if (probe.kind == PATCHES or probe.kind == DETAIL) and probe.state == FOUND and colouring.chroma:
            feature = features[probe.feature]
            cell, own = size / PATCH_RESOLUTIONS[feature.layer], feature.attributes
            red, blue = tint_at(picture, f8(probe.x), f8(probe.y), cell)
            gap = math.hypot(red - own[2] - light[1], blue - own[3] - light[2]) * strictness_of(
                own[2], own[3]
            )
            probe.misfit = math.log((1 + (gap / _TINT_ERROR) ** 2) / 2)
