"""The one aligner: from a seed to a homography, with every feature of the view measured against it."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f8, i8
from objrec_ros.kernel import kernel
from objrec_ros.model.view import EDGE_LAYER, PATCH_RESOLUTIONS
from objrec_ros.search.align.colour_samples import COLOURING
from objrec_ros.search.align.edge_points import measure_edges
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
from objrec_ros.search.align.pairing import QUEUE, pair_detected
from objrec_ros.search.align.patches import GROWN, WINDOW, grow
from objrec_ros.search.align.probing import (
    PARALLAX,
    edge_level,
    finest_layer,
    fit_patches,
    judge_colouring,
    probe_colour_layer,
    probe_edge_layer,
    probe_patch_layer,
)
from objrec_ros.search.records import (
    DETAIL,
    FOUND,
    HINTED,
    HYPOTHESIS,
    KEYPOINTS,
    MAX_PROBES,
    PATCHES,
    PROBE,
    Record,
)
from objrec_ros.search.scene import Scene
from objrec_ros.search.view_cache import CachedViews

_COARSE = 56.0  # pixels per unit: finer patches are for the last pass
_WELL_GROWN = 50.0  # below it, a first growth may have gone astray
_SECOND_TRY = Prior(shift=0.05, similarity=0.05, stretch=0.06, perspective=0.06, kept=0.7)
_RIGID = Prior(shift=0.15, similarity=0.08, stretch=0.025, perspective=0.015, kept=0.0)
# How far to look in pixels of the level, the stride through the points, and the share that must be found.
_EDGE_PASSES = ((9.0, 4, 0.08), (5.0, 3, 0.08), (3.5, 2, 0.1), (2.2, 1, 0.13))
_WRONG_COLOUR = (
    -0.7,
    -0.45,
)  # mean log ratio that ends a textureless hypothesis: before its edges are fitted, and after


def align(
    seeds: Array, pairs: Array, cached: CachedViews, scene: Scene, keep_all: bool
) -> tuple[Array, Array]:
    """HYPOTHESIS records of the seeds that survive, or of all of them, and their PROBE records."""
    hypotheses, probes = np.empty(len(seeds), HYPOTHESIS), np.empty(len(seeds) * MAX_PROBES, PROBE)
    work = np.empty(1, FILTER), np.empty(1, QUEUE), np.zeros(1, WINDOW), np.empty(1, COLOURING)
    count, used = _align_all(seeds, pairs, cached, scene, keep_all, work, hypotheses, probes)
    return hypotheses[:count], probes[:used]


@kernel
def _align_all(
    seeds: Array,
    pairs: Array,
    cached: CachedViews,
    scene: Scene,
    keep_all: bool,
    work: tuple[Array, ...],
    hypotheses: Array,
    probes: Array,
) -> tuple[int, int]:
    f, count, first = work[0][0], 0, 0
    for seed in seeds:
        hypothesis = hypotheses[count]
        used = _align(seed, pairs, cached, scene, keep_all, work, hypothesis, probes[first:])
        if used and (keep_all or _plausible(f, cached.views[seed.row])):
            write_homography(f, hypothesis.homography[:])
            hypothesis.slot, hypothesis.row, hypothesis.belief = seed.slot, seed.row, seed.belief
            hypothesis.size, hypothesis.probes[0], hypothesis.probes[1] = size_of(f), first, first + used
            count, first = count + 1, first + used
    return count, first


@kernel
def _align(
    seed: Record,
    pairs: Array,
    cached: CachedViews,
    scene: Scene,
    keep_all: bool,
    work: tuple[Array, ...],
    hypothesis: Record,
    probes: Array,
) -> int:
    """Count the probes; 0 for a seed that was dropped as soon as it could not win."""
    f, queue, window, colouring, view = work[0][0], work[1][0], work[2][0], work[3][0], cached.views[seed.row]
    homography = hypothesis.homography[:]
    used, credit, anchor = _begin(f, seed, pairs, queue, probes)
    grown = credit >= 0 and _grow(f, view, cached, scene, anchor, credit, window, homography, probes[used:])
    doubted = not (grown or keep_all or seed.belief == HINTED)
    lone_keypoint = credit == 0  # too little for edges to start from
    if not (grown or keep_all) and (lone_keypoint or not view.textureless):
        return 0
    if grown:
        used += _rescore_patches(f, view, cached, scene, grown, window, homography, probes[used:])
    if view.textureless:
        if (
            doubted
            and probe_colour_layer(f, view, cached, scene, colouring, probes[used:])[1] < _WRONG_COLOUR[0]
        ):
            return 0
        passes = len(_EDGE_PASSES) - 1 if grown else int(seed.pair < 0)
        if not _fit_edges(f, view, cached, scene, passes, homography, probes[used]) and doubted:
            return 0
    if not (grown or doubted):  # a hint or an explanation wants all the evidence
        used += _rescore_patches(f, view, cached, scene, grown, window, homography, probes[used:])
    count, colour = probe_colour_layer(f, view, cached, scene, colouring, probes[used:])
    if doubted and colour < _WRONG_COLOUR[1]:
        return 0
    judge_colouring(f, view, cached, scene, colouring, probes[:used], probes[used : used + count], hypothesis)
    used += count
    return used + (
        probe_edge_layer(f, view, cached, scene, colouring, probes[used:]) if view.textureless else 0
    )


@kernel
def _begin(
    f: Filter, seed: Record, pairs: Array, queue: Record, probes: Array
) -> tuple[int, float, tuple[float, float]]:
    """Start the filter. Return the number of pairings, their credit, and the place to grow from.

    A credit below 0 says that patches will not help: the seed came from edges.
    """
    if seed.pair < 0:
        off = seed.spread
        start(f, seed.homography[:], Prior(off, off / 2, min(off / 2, 0.05), min(off / 4, 0.03), 1.0))
        return 0, 5.0 if seed.belief == HINTED else -1.0, (0.0, 0.0)
    count, pair = pair_detected(f, seed, pairs, queue, probes), pairs[seed.pair]
    credit = 1.5 * (count - 1) if pair.kind == KEYPOINTS else -1.0
    return count, credit, (f8(pair.taught[0]), f8(pair.taught[1]))


@kernel
def _coarse_layer(f: Filter, view: Record) -> int:
    return finest_layer(view, max(min(1.1 * size_of(f), _COARSE), size_of(f) / 3.6))


@kernel
def _grow(
    f: Filter,
    view: Record,
    cached: CachedViews,
    scene: Scene,
    anchor: tuple[float, float],
    credit: float,
    window: Record,
    homography: Array,
    probes: Array,
) -> bool:
    """Whether the patches took hold. If they barely did, grow again from what the first try learned."""
    layer = _coarse_layer(f, view)
    features = cached.features[view.starts[layer] : view.starts[layer + 1]]
    patches, cell = (
        cached.patches[view.patches + view.starts[layer] - view.starts[0] :],
        1 / PATCH_RESOLUTIONS[layer],
    )
    first = grow(f, features, patches, cell, anchor, credit, scene.space, window, probes)
    if GROWN < first < _WELL_GROWN:
        write_homography(f, homography)
        start(f, homography, _SECOND_TRY)
        if grow(f, features, patches, cell, anchor, credit, scene.space, window, probes) < first:
            start(f, homography, _SECOND_TRY)
    return first > GROWN


@kernel
def _fit_edges(
    f: Filter,
    view: Record,
    cached: CachedViews,
    scene: Scene,
    first_pass: int,
    homography: Array,
    probe: Record,
) -> bool:
    """Pull the homography onto the edges, searching less far each time. False if too few are there."""
    features = cached.features[view.starts[EDGE_LAYER] : view.starts[EDGE_LAYER + 1]]
    level = scene.edges.levels[edge_level(f, view, scene)]
    for i in range(first_pass, len(_EDGE_PASSES)):
        if first_pass < len(_EDGE_PASSES) - 1:  # else the edges only add to what patches have found
            write_homography(f, homography)
            start(f, homography, _RIGID)
        reach, stride, least = _EDGE_PASSES[i]
        found = measure_edges(f, features, scene.edges, level, reach, stride, probe)
        absorb(f)
        if found < least:
            return False
    return True


@kernel
def _rescore_patches(
    f: Filter,
    view: Record,
    cached: CachedViews,
    scene: Scene,
    grown: bool,
    window: Record,
    homography: Array,
    probes: Array,
) -> int:
    """Probe the coarse patches at the homography as it now stands, then the finest that the image shows."""
    used, coarse, finest = 0, _coarse_layer(f, view), finest_layer(view, 1.4 * size_of(f))
    for kind, layer, slack in ((i8(PATCHES), coarse, 0.0), (i8(DETAIL), finest, PARALLAX)):
        count, found = probe_patch_layer(f, view, layer, kind, slack, cached, scene, window, probes[used:]), 0
        for probe in probes[used : used + count]:
            found += probe.state == FOUND
        if grown and found >= 7:
            fit_patches(f, cached.features, probes[used : used + count], layer, homography)
        used += count
        if not grown or finest <= coarse or found < 4:
            break
    return used


@kernel
def _plausible(f: Filter, view: Record) -> bool:
    """Not mirrored, edge on, tiny or partly behind the camera. False for NaN."""
    a, b, c, d = predict(f, 0.0, 0.0)[2]
    area = a * d - b * c
    in_front = math.sqrt(f.terms[6] ** 2 + f.terms[7] ** 2) * view.reach < 0.7
    return in_front and area > 9.0**2 and a * a + b * b + c * c + d * d < 4.5 * area
