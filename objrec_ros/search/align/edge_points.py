"""Probe edge points: look along each one's normal for an edge that runs the same way."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f4, f8
from objrec_ros.features.edges import LIFT, SHADOW
from objrec_ros.features.pyramid import Pyramid, interpolate
from objrec_ros.kernel import kernel
from objrec_ros.search.align.filter import Filter, measure_point, predict
from objrec_ros.search.records import EDGES, FOUND, MISSED, OUTLINE, OUTSIDE, Record

MAX_REACH = 7  # steps each way along a normal; a step is a pixel at the resolution of the taught edges
_LAST_REACH = 3
_KINK = 0.22  # radians: the usual angle between a predicted edge and the found one
_FLIPPED = 0.3  # what an edge counts for whose brighter side is the wrong one
_FADED, _CLEAR = 0.3, 6.0  # an edge counts half at this share of its taught contrast, or at these grey levels
_ERROR = 0.7  # steps: one standard deviation of a found edge's position
_FOUND_FROM = 0.25  # fit
_EVEN_FIT, _PER_FIT = 0.35, 4.0  # the log likelihood ratio is 0 at this fit, and rises at this rate

# Room for the colours along one normal: their mean and their difference on two lines beside it.
PROFILE = np.dtype(
    [
        ("mean", "f4", (2 * MAX_REACH + 5, 3)),
        ("sideways", "f4", (2 * MAX_REACH + 5, 3)),
        ("strength", "f4", 2 * MAX_REACH + 5),  # squared grey levels across two steps
        ("level", "i8"),  # of the pyramid
        ("step", "f8"),  # in the picture's pixels
    ]
)


@kernel
def read_profile(
    f: Filter, point: Record, pyramid: Pyramid, reach: int, profile: Record
) -> tuple[float, float, float, float, bool]:
    """Sample along a point's normal. Return its predicted place and normal, and whether it is in view."""
    x, y, (a, b, c, d) = predict(f, f8(point.x), f8(point.y))
    nx, ny = d * point.normal[0] - c * point.normal[1], a * point.normal[1] - b * point.normal[0]
    length = math.sqrt(nx * nx + ny * ny)
    return (
        x,
        y,
        nx / length,
        ny / length,
        _sample(pyramid, (x, y), (nx / length, ny / length), reach, profile),
    )


@kernel
def _sample(
    pyramid: Pyramid, place: tuple[float, float], normal: tuple[float, float], reach: int, profile: Record
) -> bool:
    """Fill in `reach` steps each way, and two more for derivatives. False outside the image, and for NaN."""
    level = pyramid.levels[profile.level]
    x, y, rim = (place[0] + 0.5) / level.step - 0.5, (place[1] + 0.5) / level.step - 0.5, reach + 3
    dx, dy = normal[0] * profile.step / level.step, normal[1] * profile.step / level.step
    wide, tall = rim * abs(dx) + abs(dy), rim * abs(dy) + abs(dx)
    if not (wide < x < level.width - 1 - wide and tall < y < level.height - 1 - tall):
        return False
    pixels, mean = pyramid.pixels[level.start :], profile.mean
    for k in range(2 * reach + 5):
        u, v = x + (k - reach - 2) * dx, y + (k - reach - 2) * dy
        left, right = (
            interpolate(pixels, level.width, u + dy, v - dx),
            interpolate(pixels, level.width, u - dy, v + dx),
        )
        for i in range(3):
            mean[k, i], profile.sideways[k, i] = f4(0.5) * (left[i] + right[i]), left[i] - right[i]
    for k in range(1, 2 * reach + 4):
        squared = f4(0)
        for i in range(3):
            squared = max(squared, (mean[k + 1, i] - mean[k - 1, i]) ** 2 / (mean[k, i] + f4(SHADOW)))
        profile.strength[k] = f4(LIFT**2 / 4) * squared
    return True


@kernel
def _clarity(point: Record, profile: Record, k: int) -> float:
    """From 0 to 1: how like the taught edge the one at sample `k` is, in contrast, direction and sign."""
    across = along = rise = f4(0)
    for i in range(3):
        change = profile.mean[k + 1, i] - profile.mean[k - 1, i]
        across, along, rise = across + change * change, along + change * profile.sideways[k, i], rise + change
    strength, faint = profile.strength[k], min(_FADED * point.contrast, _CLEAR)
    clarity = strength / (strength + faint**2) / (1 + (along / (across + f4(1e-3)) / _KINK) ** 2 / 2) ** 2
    return clarity * _FLIPPED if point.signed and rise < 0 else clarity


@kernel
def edge_at(point: Record, profile: Record, k: int, reach: int) -> tuple[float, float]:
    """The offset in steps and the clarity of the edge at sample `k`; zeros if the gradient has no peak."""
    strength = profile.strength
    if strength[k] <= strength[k - 1] or strength[k] < strength[k + 1]:
        return 0.0, 0.0
    before, here, after = np.sqrt(strength[k - 1]), np.sqrt(strength[k]), np.sqrt(strength[k + 1])
    return k - reach - 2 + (before - after) / (2 * (before + after - 2 * here) - 1e-6), _clarity(
        point, profile, k
    )


@kernel
def _seek_edge(
    f: Filter, point: Record, pyramid: Pyramid, reach: int, profile: Record, probe: Record
) -> tuple[float, float]:
    """Find the best edge within `reach`, near ones first. Return its offset in steps, and its clarity."""
    x, y, nx, ny, inside = read_profile(f, point, pyramid, reach, profile)
    probe.x, probe.y, probe.state, probe.ratio = x, y, OUTSIDE, 0.0
    if not inside:
        return 0.0, 0.0
    best, offset, clarity = 0.0, 0.0, 0.0
    for k in range(2, 2 * reach + 3):
        along, own = edge_at(point, profile, k, reach)
        if own * _nearness(along, reach) > best:
            best, offset, clarity = own * _nearness(along, reach), along, own
    weight = 1 / (_ERROR * profile.step)
    probe.x, probe.y, probe.state = x + nx * offset * profile.step, y + ny * offset * profile.step, MISSED
    probe.whitening[0], probe.whitening[1], probe.whitening[2], probe.whitening[3] = (
        nx * weight,
        ny * weight,
        0,
        0,
    )
    return offset, clarity


@kernel
def _nearness(offset: float, reach: int) -> float:
    """A weight that falls to a fifth at the end of the reach."""
    return 1 / (1 + (2 * offset / reach) ** 2)


@kernel
def measure_edges(
    f: Filter, points: Array, pyramid: Pyramid, reach: int, profile: Record, probe: Record
) -> None:
    """Add a row to the filter for points that find an edge. A wide search needs only some of the points."""
    stride = max(reach // 2, 1)
    for i in range(0, len(points), stride):
        point = points[i]
        offset, clarity = _seek_edge(f, point, pyramid, reach, profile, probe)
        if clarity > 0:
            # Neighbouring points share their errors, so each counts for a quarter.
            trust = stride * clarity * _nearness(offset, reach) * point.presence / 4
            weight = math.sqrt(trust)
            wx, wy = probe.whitening[0] * weight, probe.whitening[1] * weight
            measure_point(f, f8(point.x), f8(point.y), f8(probe.x), f8(probe.y), wx, wy)


@kernel
def probe_edge(
    f: Filter, point: Record, size: float, pyramid: Pyramid, profile: Record, probe: Record
) -> None:
    """Weigh one edge point of a view that is seen at `size` pixels per unit."""
    offset, clarity = _seek_edge(f, point, pyramid, _LAST_REACH, profile, probe)
    probe.kind = OUTLINE if point.silhouette else EDGES
    if probe.state != OUTSIDE:
        variance = _ERROR**2 + point.variance * (size / profile.step) ** 2
        fit = clarity * math.exp(-0.5 * offset**2 / variance)
        probe.ratio = math.log(point.presence * math.exp(_PER_FIT * (fit - _EVEN_FIT)) + 1 - point.presence)
        probe.state = FOUND if fit > _FOUND_FROM else MISSED
