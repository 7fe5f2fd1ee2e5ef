"""Probe patches: correlate each with the image round the place that the filter predicts."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f4, f8, i8
from objrec_ros.features.scale_space import ScaleSpace, sample_grid
from objrec_ros.geometry.peaks import Curvature, fit_peak
from objrec_ros.kernel import kernel
from objrec_ros.model.view import PATCH_SIDE
from objrec_ros.search.align.filter import (
    Filter,
    absorb,
    measure_point,
    predict,
    scale_of,
    size_of,
    uncertainty,
)
from objrec_ros.search.records import FOUND, MISSED, OUTSIDE, Record

_MAX_REACH = 4  # cells each way; a cell is one pixel of a patch
_STRIDE = PATCH_SIDE + 2 * _MAX_REACH
_BLUR = 0.7  # cells
_NOISE = 2.0**2 * PATCH_SIDE**2  # squared grey levels that a flat window is taken to hold
_GIVE_UP = -4.0
GROWN = 9.0  # quality from which patches, not edges, set the homography

WINDOW = np.dtype(
    [(name, "f4", _STRIDE * (_STRIDE + 1)) for name in ("samples", "sums", "squares", "scores")]
)


@kernel
def _correlate(window: Record, patch: Array, reach: int) -> None:
    """Normalised correlation at each shift, in `scores`. Rows lie end to end, so that each loop is long."""
    w, sums, squares, scores = window.samples, window.sums, window.squares, window.scores
    shifts = (2 * reach + 1) * _STRIDE
    for i in range(shifts + (PATCH_SIDE - 1) * _STRIDE):
        total = energy = f4(0)
        for x in range(PATCH_SIDE):
            total += w[i + x]
            energy += w[i + x] * w[i + x]
        sums[i], squares[i] = total, energy
    scores[:shifts] = 0
    mean = f4(0)
    for y in range(PATCH_SIDE):
        p, row = patch[y * PATCH_SIDE :], w[y * _STRIDE :]
        taps = (f4(p[0]), f4(p[1]), f4(p[2]), f4(p[3]), f4(p[4]), f4(p[5]), f4(p[6]), f4(p[7]))
        for x in range(PATCH_SIDE):
            mean += taps[x] / f4(PATCH_SIDE**2)
        for i in range(shifts):
            product = scores[i]
            for x in range(PATCH_SIDE):
                product += taps[x] * row[i + x]
            scores[i] = product
    for i in range(shifts):
        total = energy = f4(0)
        for y in range(PATCH_SIDE):
            total += sums[i + y * _STRIDE]
            energy += squares[i + y * _STRIDE]
        spread = abs(energy - total * total / f4(PATCH_SIDE**2)) + f4(_NOISE)
        scores[i] = (scores[i] - mean * total) / (f4(255) * np.sqrt(spread))


@kernel
def _peak(scores: Array, reach: int) -> tuple[float, float, float, Curvature]:
    """The best correlation, its shift in cells, and its curvature; -1 if it is no true peak."""
    at = 0
    for j in range(2 * reach + 1):
        for i in range(j * _STRIDE, j * _STRIDE + 2 * reach + 1):
            at = i if scores[i] > scores[at] else at
    x, y, best = at % _STRIDE - reach, at // _STRIDE - reach, f8(scores[at])
    if abs(x) < reach and abs(y) < reach:
        rise, u, v, curvature = fit_peak(scores, at, i8(_STRIDE), 1e-3)
        return min(best + rise, 0.995), x + u, y + v, curvature
    return -1.0, 0.0, 0.0, (1.0, 0.0, 1.0)


@kernel
def probe_patch(
    f: Filter,
    feature: Record,
    patch: Array,
    cell: float,
    place_variance: float,
    space: ScaleSpace,
    window: Record,
    probe: Record,
) -> None:
    """Measure one patch of `cell` units a pixel, whose predicted place has this variance in pixels."""
    x, y, axes = predict(f, f8(feature.x), f8(feature.y))
    a, b, c, d = axes[0] * cell, axes[1] * cell, axes[2] * cell, axes[3] * cell
    size = scale_of(axes) * cell
    probe.x, probe.y, probe.ratio, probe.misfit, probe.state = x, y, 0.0, 0.0, OUTSIDE
    if not (
        2 * size < x < space.levels[0].width - 2 * size and 2 * size < y < space.levels[0].height - 2 * size
    ):
        return
    variance = place_variance / size**2 + feature.variance / cell**2
    reach = 2 if variance < 0.7 else 3 if variance < 1.6 else i8(_MAX_REACH)
    sample_grid(
        space, _BLUR * size, (x, y), (a, b, c, d), PATCH_SIDE + 2 * reach, window.samples, i8(_STRIDE)
    )
    _correlate(window, patch, reach)
    correlation, u, v, (xx, xy, yy) = _peak(window.scores, reach)
    misfit = (u * u + v * v) / variance
    ratio = min(13 * (correlation - 0.62) + 3 * (feature.attributes[0] - 0.3), 4.5)
    ratio -= 2 * math.log(1 + misfit / 4) + 0.7 * math.log(min(variance, 6.0) / 0.3)
    probe.ratio = math.log(feature.presence * math.exp(ratio) + 1 - feature.presence)
    probe.state = FOUND if ratio > 0.5 else MISSED
    if probe.state == FOUND:
        probe.x, probe.y = x + a * u + b * v, y + c * u + d * v
        # A sharp, high peak is a precise one. This is the Cholesky factor of its information, in pixels.
        gain = 8 / (1.02 - correlation) / size**4
        p = math.sqrt(xx * gain)
        q, r = xy * gain / p, math.sqrt((yy - xy * xy / xx) * gain)
        w = probe.whitening
        w[0], w[1], w[2], w[3] = p * d - q * c, q * a - p * b, -r * c, r * a


@kernel
def measure_patch(f: Filter, feature: Record, probe: Record, slack: float) -> None:
    """Two rows, with a further variance of `slack` square pixels for what the homography cannot follow."""
    w = probe.whitening
    for i in (0, 2):
        weight = 1 / math.sqrt(1 + slack * (w[i] ** 2 + w[i + 1] ** 2))
        measure_point(
            f, f8(feature.x), f8(feature.y), f8(probe.x), f8(probe.y), w[i] * weight, w[i + 1] * weight
        )


@kernel
def grow(
    f: Filter,
    features: Array,
    patches: Array,
    cell: float,
    anchor: tuple[float, float],
    quality: float,
    space: ScaleSpace,
    window: Record,
    probes: Array,
) -> float:
    """Probe outwards from `anchor`, each find narrowing the next search. Return the highest quality.

    A hypothesis that starts with a few misses is dropped. One that has had a good run goes on to the
    end: the rest may only be hidden.
    """
    gaps = probes[: len(features)]  # `ratio` holds the distance of those not yet probed
    for i in range(len(features)):
        gaps[i].ratio = (features[i].x - anchor[0]) ** 2 + (features[i].y - anchor[1]) ** 2
    probe, slack = probes[len(features)], (0.3 * cell * size_of(f)) ** 2
    highest = quality
    for _ in range(len(features)):
        n = 0
        for i in range(len(features)):
            n = i if gaps[i].ratio < gaps[n].ratio else n
        feature, gaps[n].ratio = features[n], np.inf
        place_variance = uncertainty(f, f8(feature.x), f8(feature.y))
        probe_patch(f, feature, patches[n], cell, place_variance, space, window, probe)
        quality += probe.ratio
        highest = max(highest, quality)
        if probe.state == FOUND:
            measure_patch(f, feature, probe, slack)
            absorb(f)
        elif quality < _GIVE_UP and highest < GROWN:
            break
    return highest
