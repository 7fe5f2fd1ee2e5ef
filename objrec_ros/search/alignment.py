"""The one aligner: from a seed to a placement, with every feature of the view measured against it."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.edges import nearest_edge_level
from objrec_ros.kernel import kernel
from objrec_ros.model.view import COLOUR_LAYER, EDGE_LAYER, EDGE_RESOLUTION, PATCH_RESOLUTIONS
from objrec_ros.search.colours import COLOURING, probe_colours
from objrec_ros.search.edges import measure_edges, probe_edges
from objrec_ros.search.filter import FILTER, Filter, Prior, absorb, predict, scale_of, start, write_placement
from objrec_ros.search.pairing import QUEUE, pair_detected
from objrec_ros.search.patches import GROWN, WINDOW, grow, measure_patch, probe_patch
from objrec_ros.search.records import (
    COLOURS,
    DETAIL,
    EDGES,
    FOUND,
    HYPOTHESIS,
    KEYPOINTS,
    MAX_PROBES,
    PATCHES,
    PROBE,
    Record,
)
from objrec_ros.search.scene import Scene
from objrec_ros.search.shelf import Stock

_COARSE = 51.0  # pixels per unit: finer patches are for the last pass
_LOOSE = Prior(shift=0.2, similarity=0.1, stretch=0.1, perspective=0.05, kept=1.0)
_RIGID = Prior(shift=0.15, similarity=0.08, stretch=0.025, perspective=0.015, kept=0.0)
# How far to look in pixels of the level, at every how manyth point, and the share that must be found.
_EDGE_PASSES = ((9.0, 3, 0.08), (5.0, 3, 0.08), (3.5, 2, 0.1), (2.2, 1, 0.13))


def align(seeds: Array, pairs: Array, stock: Stock, scene: Scene, keep_all: bool) -> tuple[Array, Array]:
    """HYPOTHESIS records of the seeds that survive, or of all of them, and their PROBE records."""
    hypotheses, probes = np.empty(len(seeds), HYPOTHESIS), np.empty(len(seeds) * MAX_PROBES, PROBE)
    work = np.empty(1, FILTER), np.empty(1, QUEUE), np.zeros(1, WINDOW), np.empty(1, COLOURING)
    count, used = _align_all(seeds, pairs, stock, scene, keep_all, work, hypotheses, probes)
    return hypotheses[:count], probes[:used]


def probe_everything(hypothesis: Record, probes: Array, stock: Stock, scene: Scene) -> Array:
    """A PROBE for each feature of an aligned view, in their order: a search leaves most patch layers out."""
    starts = stock.views[hypothesis["row"]]["starts"]
    every, made = np.zeros(starts[-1] - starts[0], PROBE), probes[slice(*hypothesis["probes"])]
    made = made[made["kind"] >= COLOURS]
    every[made["feature"] - starts[0]] = made
    work = np.empty(1, FILTER), np.zeros(1, WINDOW)
    _probe_patch_layers(hypothesis["placement"].copy(), int(hypothesis["row"]), stock, scene, *work, every)
    return every


@kernel
def _probe_patch_layers(
    placement: Array, row: int, stock: Stock, scene: Scene, filters: Array, windows: Array, probes: Array
) -> None:
    f, view = filters[0], stock.views[row]
    start(f, placement, _LOOSE)
    size = scale_of(predict(f, 0.0, 0.0)[2])
    for i in range(view.starts[_patch_layer(view, size * 1.2) + 1] - view.starts[0]):
        feature = stock.features[view.starts[0] + i]
        cell, patch = 1 / PATCH_RESOLUTIONS[feature.layer], stock.patches[view.patches + i]
        probe_patch(f, feature, patch, cell, (0.012 * size) ** 2, scene.space, windows[0], probes[i])


@kernel
def _align_all(
    seeds: Array,
    pairs: Array,
    stock: Stock,
    scene: Scene,
    keep_all: bool,
    work: tuple[Array, Array, Array, Array],
    hypotheses: Array,
    all_probes: Array,
) -> tuple[int, int]:
    f, queue, window, colouring = work[0][0], work[1][0], work[2][0], work[3][0]
    count = first = 0
    for seed in seeds:
        view, hypothesis, probes = stock.views[seed.row], hypotheses[count], all_probes[first:]
        placement = hypothesis.placement[:]
        used, quality, anchor = _begin(f, seed, pairs, queue, probes)
        if quality >= 0:
            quality = _grow(f, view, stock, scene, anchor, quality, window, probes[used:])
        grown = quality > GROWN
        if not (grown or view.plain or keep_all):
            continue
        fitted = not view.plain or _fit_edges(
            f, view, stock, scene, grown, seed.pair < 0, placement, probes[used]
        )
        if not ((fitted and _plausible(f, view)) or keep_all):
            continue
        used += _rescore(f, view, stock, scene, grown, window, colouring, placement, probes[used:])
        if _plausible(f, view) or keep_all:
            write_placement(f, placement)
            hypothesis.slot, hypothesis.row, hypothesis.belief = seed.slot, seed.row, seed.belief
            hypothesis.size = scale_of(predict(f, 0.0, 0.0)[2])
            hypothesis.probes[0], hypothesis.probes[1] = first, first + used
            count, first = count + 1, first + used
    return count, first


@kernel
def _begin(
    f: Filter, seed: Record, pairs: Array, queue: Record, probes: Array
) -> tuple[int, float, tuple[float, float]]:
    """Start the filter. Return the pairings made, the credit that they earn (below 0: patches are no help), and where to grow from."""
    if seed.pair < 0:
        spread = seed.spread
        start(
            f, seed.placement[:], Prior(spread, spread / 2, min(spread / 2, 0.05), min(spread / 4, 0.03), 1.0)
        )
        return 0, 5.0 if seed.belief == np.inf else -1.0, (0.0, 0.0)
    count, anchor = pair_detected(f, seed, pairs, queue, probes), pairs[seed.pair].taught
    return (
        count,
        1.5 * (count - 1) if pairs[seed.pair].kind == KEYPOINTS else -1.0,
        (np.float64(anchor[0]), np.float64(anchor[1])),
    )


@kernel
def _patch_layer(view: Record, resolution: float) -> int:
    """The finest layer that has patches and no more than about `resolution` pixels per unit."""
    best = 0
    for layer in range(len(PATCH_RESOLUTIONS)):
        if PATCH_RESOLUTIONS[layer] < resolution * 1.1 and view.starts[layer + 1] > view.starts[layer]:
            best = layer
    return best


@kernel
def _coarse_layer(f: Filter, view: Record) -> int:
    size = scale_of(predict(f, 0.0, 0.0)[2])
    return _patch_layer(view, max(min(size, _COARSE), size / 4))


@kernel
def _grow(
    f: Filter,
    view: Record,
    stock: Stock,
    scene: Scene,
    anchor: tuple[float, float],
    credit: float,
    window: Record,
    probes: Array,
) -> float:
    layer = _coarse_layer(f, view)
    features = stock.features[view.starts[layer] : view.starts[layer + 1]]
    patches = stock.patches[view.patches + view.starts[layer] - view.starts[0] :]
    return grow(
        f, features, patches, 1 / PATCH_RESOLUTIONS[layer], anchor, credit, scene.space, window, probes
    )


@kernel
def _edge_level(f: Filter, view: Record, scene: Scene) -> Record:
    step = scale_of(predict(f, 0.0, 0.0)[2]) / min(EDGE_RESOLUTION, view.resolutions[0])
    return nearest_edge_level(scene.edges.levels, step)


@kernel
def _fit_edges(
    f: Filter,
    view: Record,
    stock: Stock,
    scene: Scene,
    grown: bool,
    near: bool,
    placement: Array,
    probe: Record,
) -> bool:
    """Pull the placement onto the edges, searching less far each time. False if too few are there."""
    features = stock.features[view.starts[EDGE_LAYER] : view.starts[EDGE_LAYER + 1]]
    level = scene.edges.levels[_edge_level(f, view, scene)]
    for i in range(len(_EDGE_PASSES) - 1 if grown else int(near), len(_EDGE_PASSES)):
        if not grown:
            write_placement(f, placement)
            start(f, placement, _RIGID)
        reach, stride, least = _EDGE_PASSES[i]
        found = measure_edges(f, features, scene.edges, level, reach, stride, probe)
        absorb(f)
        if found < least and not grown:
            return False
    return True


@kernel
def _plausible(f: Filter, view: Record) -> bool:
    """Not mirrored, edge on, tiny or partly behind the camera. False for NaN."""
    a, b, c, d = predict(f, 0.0, 0.0)[2]
    area = a * d - b * c
    in_front = math.sqrt(f.terms[6] ** 2 + f.terms[7] ** 2) * view.reach < 0.7
    return in_front and area > 9.0**2 and a * a + b * b + c * c + d * d < 4.5 * area


@kernel
def _rescore(
    f: Filter,
    view: Record,
    stock: Stock,
    scene: Scene,
    grown: bool,
    window: Record,
    colouring: Record,
    placement: Array,
    probes: Array,
) -> int:
    """Probe every feature at the placement as it now stands. Return the number of probes."""
    used, coarse = 0, _coarse_layer(f, view)
    finest = _patch_layer(view, scale_of(predict(f, 0.0, 0.0)[2]))
    for kind, layer in ((PATCHES, coarse), (DETAIL, finest)):
        if kind == DETAIL and (layer <= coarse or not grown):
            break
        first, mine = view.starts[layer], probes[used : used + view.starts[layer + 1] - view.starts[layer]]
        features, patches = stock.features[first:], stock.patches[view.patches + first - view.starts[0] :]
        cell, quality = 1 / PATCH_RESOLUTIONS[layer], 0.0
        doubt = (0.0 if grown and kind == PATCHES else 0.012 * scale_of(predict(f, 0.0, 0.0)[2])) ** 2
        for i in range(len(mine)):
            probe_patch(f, features[i], patches[i], cell, doubt, scene.space, window, mine[i])
            quality += max(mine[i].ratio, 0)
        used += _label(mine, kind, first)
        if grown and quality > 2 * GROWN:
            _fit_patches(f, features, mine, cell, placement)
    first, colours = (
        view.starts[EDGE_LAYER],
        stock.features[view.starts[COLOUR_LAYER] : view.starts[COLOUR_LAYER + 1]],
    )
    colouring.chroma = view.coloured and scene.coloured
    probe_colours(f, view, colours, scene.picture, colouring, probes[used:])
    used += _label(probes[used : used + len(colours)], np.int64(COLOURS), view.starts[COLOUR_LAYER])
    if view.plain:
        edges, level = (
            stock.features[first : view.starts[EDGE_LAYER + 1]],
            scene.edges.levels[_edge_level(f, view, scene)],
        )
        probe_edges(f, edges, colours, scene.edges, level, scene.picture, colouring, probes[used:])
        for i in range(len(edges)):
            probes[used + i].kind, probes[used + i].feature = EDGES + edges[i].silhouette, first + i
        used += len(edges)
    return used


@kernel
def _label(probes: Array, kind: int, first_feature: int) -> int:
    for i in range(len(probes)):
        probes[i].kind, probes[i].feature = kind, first_feature + i
    return len(probes)


@kernel
def _fit_patches(f: Filter, features: Array, probes: Array, cell: float, placement: Array) -> None:
    """Fit the placement afresh to the patches that were found, trusting less those that it then misses."""
    floor = (0.08 * cell * scale_of(predict(f, 0.0, 0.0)[2])) ** 2
    for _ in range(3):
        write_placement(f, placement)
        start(f, placement, _LOOSE)
        for i in range(len(probes)):
            if probes[i].state == FOUND:
                x, y, _ = predict(f, np.float64(features[i].x), np.float64(features[i].y))
                measure_patch(
                    f, features[i], probes[i], floor + 0.3 * ((x - probes[i].x) ** 2 + (y - probes[i].y) ** 2)
                )
        absorb(f)
