"""Probe patches: correlate each with the image round the place that the filter predicts."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f4, f8, i8
from objrec_ros.features.scale_space import ScaleSpace, sample_grid
from objrec_ros.geometry.peaks import Curvature, fit_peak
from objrec_ros.kernel import kernel
from objrec_ros.model.view import PATCH_RESOLUTIONS, PATCH_SIDE
from objrec_ros.search.align.filter import Filter, measure_point, predict, scale_of
from objrec_ros.search.records import FOUND, MISSED, OUTSIDE, Record

_MAX_REACH = 4  # cells each way; a cell is one pixel of a patch
_STRIDE = PATCH_SIDE + 2 * _MAX_REACH
_BLUR = 0.7  # cells
_NOISE = 2.0**2 * PATCH_SIDE**2  # squared grey levels that a flat neighbourhood is taken to hold

# A patch's log likelihood ratio is 0 at this correlation and roughness, and rises with each at these rates.
_CHANCE_CORRELATION, _PER_CORRELATION = 0.62, 13.0
_USUAL_ROUGHNESS, _PER_ROUGHNESS = 0.3, 3.0
_STRONGEST, _FOUND_FROM = 4.5, 0.5  # log likelihood ratios

# Room for the image round one patch.
NEIGHBOURHOOD = np.dtype(
    [(name, "f4", _STRIDE * (_STRIDE + 1)) for name in ("samples", "sums", "squares", "scores")]
)


@kernel
def _correlate(near: Record, patch: Array, reach: int) -> None:
    """Normalised correlation at each shift, in `scores`. Rows lie end to end, so that each loop is long."""
    w, sums, squares, scores = near.samples, near.sums, near.squares, near.scores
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
    f: Filter, feature: Record, place_variance: float, space: ScaleSpace, near: Record, probe: Record
) -> None:
    """Measure one patch, whose predicted place has this variance in square pixels."""
    cell = 1 / PATCH_RESOLUTIONS[feature.layer]
    x, y, axes = predict(f, f8(feature.x), f8(feature.y))
    a, b, c, d = axes[0] * cell, axes[1] * cell, axes[2] * cell, axes[3] * cell
    size = scale_of(axes) * cell
    probe.x, probe.y, probe.ratio, probe.state = x, y, 0.0, OUTSIDE
    if not (
        2 * size < x < space.levels[0].width - 2 * size and 2 * size < y < space.levels[0].height - 2 * size
    ):
        return
    variance = place_variance / size**2 + feature.variance / cell**2
    reach = 2 if variance < 0.7 else 3 if variance < 1.6 else i8(_MAX_REACH)
    sample_grid(space, _BLUR * size, (x, y), (a, b, c, d), PATCH_SIDE + 2 * reach, near.samples, i8(_STRIDE))
    _correlate(near, feature.pixels[:], reach)
    correlation, u, v, (xx, xy, yy) = _peak(near.scores, reach)
    misfit = (u * u + v * v) / variance
    ratio = _PER_CORRELATION * (correlation - _CHANCE_CORRELATION)
    ratio = min(ratio + _PER_ROUGHNESS * (feature.roughness - _USUAL_ROUGHNESS), _STRONGEST)
    # A peak counts for less the farther it lies from its place, and the wider it had to be sought.
    ratio -= 2 * math.log(1 + misfit / 4) + 0.7 * math.log(min(variance, 6.0) / 0.3)
    probe.ratio = math.log(feature.presence * math.exp(ratio) + 1 - feature.presence)
    probe.state = FOUND if ratio > _FOUND_FROM else MISSED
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
