"""Probe edge points: look along each one's normal for an edge that runs the same way."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f4, f8, i8, u8
from objrec_ros.features.colour import clamped, colour_at
from objrec_ros.features.descriptors import direction_in_turns
from objrec_ros.features.edges import CELL, DIRECTIONS, Edges
from objrec_ros.kernel import kernel
from objrec_ros.model.densities import CONTRAST_LOW, CONTRAST_STEP, PRESENCE, SURPRISE_UNIT
from objrec_ros.model.view import EDGE_LAYER
from objrec_ros.search.align.colour_samples import looks_like
from objrec_ros.search.align.filter import Filter, measure_point, predict, size_of
from objrec_ros.search.records import FOUND, MISSED, OUTSIDE, Record

_MAX_KINK, _KINK = 14, 6.5  # 256ths of a turn between the predicted edge and the found one: most, and usual
_STEP = 0.7  # pixels along the normal: less misses no diagonal edge
_LAST_REACH = 2.2  # pixels
_FLIPPED = 0.3  # what an inner edge of the wrong contrast counts for; an outline's follows the backdrop
_SIDE = 0.06  # units from the outline to where its two sides are sampled


@kernel
def _seek_edge(
    f: Filter, feature: Record, edges: Edges, level: Record, reach: float, probe: Record
) -> tuple[float, int, int, float]:
    """Find the nearest such edge within `reach` pixels of the level, and leave the normal in `whitening`.

    Return its offset in those pixels, its kink in 256ths of a turn (128 more if the contrast is
    flipped), its strength, and the density of such edges round here.
    """
    x, y, (a, b, c, d) = predict(f, f8(feature.x), f8(feature.y))
    probe.x, probe.y, probe.state = x, y, OUTSIDE
    u, v, normal = (x + 0.5) / level.step, (y + 0.5) / level.step, feature.attributes
    nx, ny = d * normal[0] - c * normal[1], a * normal[1] - b * normal[0]
    length, rim = math.sqrt(nx * nx + ny * ny), reach + 1
    if not (rim < u < level.width - rim and rim < v < level.height - rim and 0 < length < np.inf):
        return 0.0, 0, 0, 0.0
    nx, ny = nx / length, ny / length
    direction = int(256 * direction_in_turns(f4(nx), f4(ny)) + 0.5)
    cell = level.cells + int(v) // CELL * (level.width // CELL + 1) + int(u) // CELL
    edgels, density = (
        edges.edgels[level.start :],
        f8(edges.density[cell, (direction + 8) // 16 % DIRECTIONS]),
    )
    probe.state, probe.whitening[0], probe.whitening[1] = MISSED, nx, ny
    for k in range(2 * int(reach / _STEP) + 1):
        along = (k + 1) // 2 * (_STEP if k & 1 else -_STEP)
        column, row = int(u + nx * along), int(v + ny * along)
        edgel = edgels[u8(row * level.width + column)]
        kink = (edgel.direction - direction + _MAX_KINK) & 255
        if edgel.strength and kink & 127 <= 2 * _MAX_KINK:
            offset = (
                (column + 0.5 - u) * nx + (row + 0.5 - v) * ny + edgel.offset / (128 if kink < 128 else -128)
            )
            probe.x, probe.y, probe.state = x + nx * offset * level.step, y + ny * offset * level.step, FOUND
            return offset, kink - _MAX_KINK, i8(edgel.strength), density
    return 0.0, 0, 0, density


@kernel
def measure_edges(
    f: Filter, features: Array, edges: Edges, level: Record, reach: float, stride: int, probe: Record
) -> float:
    """One row for every `stride`th point that finds an edge; far and faint ones count for less.

    Return the share of the points that found a near, clear one.
    """
    found = 0.0
    for i in range(0, len(features), stride):
        feature = features[i]
        offset, _, strength, _ = _seek_edge(f, feature, edges, level, reach, probe)
        if probe.state == FOUND:
            trust = min(strength / min(feature.attributes[3], 30.0), 1.0) / (1 + (2.5 * offset / reach) ** 2)
            weight, found = math.sqrt(stride * trust) / (1.5 * level.step), found + trust
            wx, wy = probe.whitening[0] * weight, probe.whitening[1] * weight
            measure_point(f, f8(feature.x), f8(feature.y), f8(probe.x), f8(probe.y), wx, wy)
    return found * stride / max(len(features), 1)


@kernel
def probe_edges(
    f: Filter,
    features: Array,
    colours: Array,
    edges: Edges,
    level: Record,
    picture: Array,
    colouring: Record,
    probes: Array,
) -> None:
    """`ratio` is the length of edge that was found, less where chance would have given it.

    An outline must have the object's colour on its inside and not on its outside. A missing edge
    counts against the object where its colour shows that nothing hides it.
    """
    size = size_of(f)
    for i in range(len(features)):
        feature, probe, contrast = features[i], probes[i], features[i].attributes[3]
        offset, kink, strength, density = _seek_edge(f, feature, edges, level, _LAST_REACH, probe)
        probe.ratio, probe.misfit, probe.line, probe.contrast = 0.0, 0.0, feature.line, strength
        if probe.state == OUTSIDE:
            continue
        flipped, variance = kink > 64, 0.7 + feature.variance * (size / level.step) ** 2
        fit = math.exp(-0.5 * (offset**2 / variance + ((kink - 128 * flipped) / _KINK) ** 2))
        fit *= strength**2 / (strength**2 + min(0.3 * contrast, 12.0) ** 2)
        nx, ny, steady = probe.whitening[0], probe.whitening[1], feature.presence / PRESENCE[EDGE_LAYER]
        if feature.silhouette:
            dx, dy, colour = _SIDE * size * nx, _SIDE * size * ny, colours[feature.beside]
            inside = looks_like(colouring, colour_at(picture, probe.x - dx, probe.y - dy, 0.5), colour)
            outside = looks_like(colouring, colour_at(picture, probe.x + dx, probe.y + dy, 0.5), colour)
            worth, probe.misfit = 0.15 + 0.85 * inside * (1 - outside), steady * (1 - fit) * inside
        else:
            step = clamped(
                (math.log(strength + 5) - CONTRAST_LOW) / CONTRAST_STEP + 0.5, len(feature.surprise)
            )
            worth = _FLIPPED if flipped else 1.0
            probe.misfit = steady * (0.3 * (1 - fit) + fit * feature.surprise[step] / SURPRISE_UNIT)
        probe.ratio = steady * feature.attributes[2] * fit * worth * (1 - min(3 * density, 0.7))
        weight = 1 / (0.7 * level.step)
        probe.whitening[0], probe.whitening[1], probe.whitening[2], probe.whitening[3] = (
            nx * weight,
            ny * weight,
            0.0,
            0.0,
        )
        probe.state = FOUND if fit > 0.25 else MISSED
