"""Probe edge points: look along each one's normal for an edge that runs the same way."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.descriptors import direction_in_turns
from objrec_ros.features.edges import CELL, DIRECTIONS, Edges
from objrec_ros.kernel import kernel
from objrec_ros.search.filter import Filter, measure_point, predict
from objrec_ros.search.records import FOUND, MISSED, OUTSIDE, Record

_MAX_KINK = 14  # 256ths of a turn between the predicted edge and one that counts
_STEP = 0.7  # pixels along the normal: less misses no diagonal edge


@kernel
def seek_edge(f: Filter, feature: Record, edges: Edges, level: Record, reach: float, probe: Record) -> None:
    """Find the nearest such edge within `reach` pixels of the level.

    Measures: its offset in those pixels, its kink in 256ths of a turn (128 more if the contrast is
    flipped), its strength, and the density of such edges round here.
    """
    x, y, (a, b, c, d) = predict(f, np.float64(feature.x), np.float64(feature.y))
    probe.x, probe.y, probe.ratio, probe.state = x, y, 0.0, OUTSIDE
    u, v = (x + 0.5) / level.step, (y + 0.5) / level.step
    if not (reach + 1 < u < level.width - reach - 1 and reach + 1 < v < level.height - reach - 1):
        return
    nx, ny = (
        d * feature.attributes[0] - c * feature.attributes[1],
        a * feature.attributes[1] - b * feature.attributes[0],
    )
    length = math.sqrt(nx * nx + ny * ny)
    if not 0 < length < np.inf:
        return
    nx, ny = nx / length, ny / length
    direction = int(256 * direction_in_turns(np.float32(nx), np.float32(ny)) + 0.5)
    cell = level.cells + int(v) // CELL * (level.width // CELL + 1) + int(u) // CELL
    measures, edgels = probe.measures, edges.edgels[level.start :]
    probe.state, measures[3] = MISSED, edges.density[cell, (direction + 8) // 16 % DIRECTIONS]
    probe.whitening[0], probe.whitening[1], probe.whitening[2], probe.whitening[3] = nx, ny, 0.0, 0.0
    for k in range(2 * int(reach / _STEP) + 1):
        along = (k + 1) // 2 * (_STEP if k & 1 else -_STEP)
        column, row = int(u + nx * along), int(v + ny * along)
        edgel = edgels[np.uint64(row * level.width + column)]
        kink = (edgel.direction - direction + _MAX_KINK) & 255
        if edgel.strength and kink & 127 <= 2 * _MAX_KINK:
            offset = (
                (column + 0.5 - u) * nx + (row + 0.5 - v) * ny + edgel.offset / (128 if kink < 128 else -128)
            )
            probe.x, probe.y, probe.state = x + nx * offset * level.step, y + ny * offset * level.step, FOUND
            measures[0], measures[1], measures[2] = offset, kink - _MAX_KINK, edgel.strength
            return


@kernel
def measure_edges(
    f: Filter, features: Array, edges: Edges, level: Record, reach: float, stride: int, probe: Record
) -> None:
    """One row for every `stride`th point that finds an edge; far and faint ones count for less."""
    for i in range(0, len(features), stride):
        feature = features[i]
        seek_edge(f, feature, edges, level, reach, probe)
        if probe.state == FOUND:
            clear = min(probe.measures[2] / min(feature.attributes[3], 30.0), 1.0)
            weight = math.sqrt(stride * clear / (1 + (2.5 * probe.measures[0] / reach) ** 2)) / (
                1.5 * level.step
            )
            wx, wy = probe.whitening[0] * weight, probe.whitening[1] * weight
            measure_point(
                f,
                np.float64(feature.x),
                np.float64(feature.y),
                np.float64(probe.x),
                np.float64(probe.y),
                wx,
                wy,
            )


@kernel
def probe_edges(f: Filter, features: Array, edges: Edges, level: Record, probes: Array) -> None:
    for i in range(len(features)):
        probe = probes[i]
        seek_edge(f, features[i], edges, level, 2.2, probe)
        if probe.state != OUTSIDE:
            chance = min(max(3 * probe.measures[3], 0.06), 0.6)
            presence = features[i].presence
            found = probe.state == FOUND and abs(probe.measures[0]) < 1.5
            probe.ratio = math.log(presence / chance if found else (1 - presence) / (1 - chance))
            for k in range(2):
                probe.whitening[k] /= 0.7 * level.step
