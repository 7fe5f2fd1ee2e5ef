"""Measure whole layers of a view's features at the homography that the filter holds."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, f8, i8
from objrec_ros.features.edges import nearest_edge_level
from objrec_ros.kernel import kernel
from objrec_ros.model.view import COLOUR_LAYER, EDGE_LAYER, EDGE_RESOLUTION, PATCH_RESOLUTIONS
from objrec_ros.search.align.colour_samples import probe_colours
from objrec_ros.search.align.colouring import pattern, probe_tints, rarity
from objrec_ros.search.align.edge_points import probe_edges
from objrec_ros.search.align.filter import (
    FILTER,
    Filter,
    Prior,
    absorb,
    predict,
    size_of,
    start,
    write_homography,
)
from objrec_ros.search.align.patches import WINDOW, measure_patch, probe_patch
from objrec_ros.search.records import COLOURS, EDGES, FOUND, PROBE, Record
from objrec_ros.search.scene import Scene
from objrec_ros.search.view_cache import CachedViews

PARALLAX = 0.012  # units that a patch may lie off its homography, beyond its own variance
_LOOSE = Prior(shift=0.2, similarity=0.1, stretch=0.1, perspective=0.05, kept=1.0)


def probe_everything(hypothesis: Record, probes: Array, cached: CachedViews, scene: Scene) -> Array:
    """A PROBE for each feature of an aligned view, in their order: a search leaves most patch layers out."""
    starts = cached.views[hypothesis["row"]]["starts"]
    every, made = np.zeros(starts[-1] - starts[0], PROBE), probes[slice(*hypothesis["probes"])]
    made = made[made["kind"] >= COLOURS]
    every[made["feature"] - starts[0]] = made
    work = np.empty(1, FILTER), np.zeros(1, WINDOW)
    _probe_all_patches(hypothesis["homography"].copy(), int(hypothesis["row"]), cached, scene, *work, every)
    return every


@kernel
def _probe_all_patches(
    homography: Array,
    row: int,
    cached: CachedViews,
    scene: Scene,
    filters: Array,
    windows: Array,
    probes: Array,
) -> None:
    f, view = filters[0], cached.views[row]
    start(f, homography, _LOOSE)
    for layer in range(finest_layer(view, 1.3 * size_of(f)) + 1):
        mine = probes[view.starts[layer] - view.starts[0] :]
        probe_patch_layer(f, view, layer, i8(0), PARALLAX, cached, scene, windows[0], mine)


@kernel
def finest_layer(view: Record, resolution: float) -> int:
    """The finest layer that has patches and at most `resolution` pixels per unit."""
    best = 0
    for layer in range(len(PATCH_RESOLUTIONS)):
        if PATCH_RESOLUTIONS[layer] < resolution and view.starts[layer + 1] > view.starts[layer]:
            best = layer
    return best


@kernel
def edge_level(f: Filter, view: Record, scene: Scene) -> int:
    """The level of the image's edges at which the object has the size that its own were taken at."""
    return nearest_edge_level(scene.edges.levels, size_of(f) / min(EDGE_RESOLUTION, view.resolutions[0]))


@kernel
def probe_patch_layer(
    f: Filter,
    view: Record,
    layer: int,
    kind: int,
    slack: float,
    cached: CachedViews,
    scene: Scene,
    window: Record,
    probes: Array,
) -> int:
    """Seek each patch with `slack` units of doubt, and count the probes."""
    first, last, place_variance = view.starts[layer], view.starts[layer + 1], (slack * size_of(f)) ** 2
    for row in range(first, last):
        probe, patch = probes[row - first], cached.patches[view.patches + row - view.starts[0]]
        probe_patch(
            f,
            cached.features[row],
            patch,
            1 / PATCH_RESOLUTIONS[layer],
            place_variance,
            scene.space,
            window,
            probe,
        )
        probe.kind, probe.feature = kind, row
    return last - first


@kernel
def fit_patches(f: Filter, features: Array, probes: Array, layer: int, homography: Array) -> None:
    """Fit the homography afresh to the patches that were found, trusting less those that it then misses."""
    floor = (0.08 * size_of(f) / PATCH_RESOLUTIONS[layer]) ** 2
    for _ in range(3):
        write_homography(f, homography)
        start(f, homography, _LOOSE)
        for probe in probes:
            if probe.state == FOUND:
                feature = features[probe.feature]
                x, y, _ = predict(f, f8(feature.x), f8(feature.y))
                measure_patch(f, feature, probe, floor + 0.3 * ((x - probe.x) ** 2 + (y - probe.y) ** 2))
        absorb(f)


@kernel
def probe_colour_layer(
    f: Filter, view: Record, cached: CachedViews, scene: Scene, colouring: Record, probes: Array
) -> tuple[int, float]:
    """The number of probes, and their mean log ratio."""
    first, last, total = view.starts[COLOUR_LAYER], view.starts[COLOUR_LAYER + 1], 0.0
    colouring.chroma = view.coloured and scene.coloured
    probe_colours(f, view, cached.features[first:last], scene.picture, colouring, probes)
    for i in range(last - first):
        probes[i].kind, probes[i].feature = COLOURS, first + i
        total += probes[i].ratio - 0.25 * probes[i].misfit
    return last - first, total / max(last - first, 1)


@kernel
def judge_colouring(
    f: Filter,
    view: Record,
    cached: CachedViews,
    scene: Scene,
    colouring: Record,
    patches: Array,
    colours: Array,
    hypothesis: Record,
) -> None:
    """Follows `probe_colour_layer`, which made the probes `colours`."""
    probe_tints(f, cached.features, scene.picture, colouring, patches)
    hypothesis.rarity = hypothesis.pattern = 0.0
    if view.textureless:
        hypothesis.rarity = rarity(f, scene.palette, colouring, colours)
        hypothesis.pattern = pattern(cached.features[view.starts[COLOUR_LAYER] :], colouring, colours)


@kernel
def probe_edge_layer(
    f: Filter, view: Record, cached: CachedViews, scene: Scene, colouring: Record, probes: Array
) -> int:
    """Follows `probe_colour_layer`, whose light it needs. Counts the probes."""
    first, last = view.starts[EDGE_LAYER], view.starts[EDGE_LAYER + 1]
    edges, level = cached.features[first:last], scene.edges.levels[edge_level(f, view, scene)]
    probe_edges(f, edges, cached.features[last:], scene.edges, level, scene.picture, colouring, probes)
    for i in range(len(edges)):
        probes[i].kind, probes[i].feature = EDGES + edges[i].silhouette, first + i
    return len(edges)
