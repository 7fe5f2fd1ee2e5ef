"""The one aligner: from a seed to a homography, with the view's features measured against it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, f8, i8
from objrec_ros.features.pyramid import Pyramid, level_for
from objrec_ros.features.scale_space import ScaleSpace
from objrec_ros.kernel import kernel
from objrec_ros.model.view import EDGE_RESOLUTION, ViewProbes
from objrec_ros.search.align.edge_points import PROFILE, measure_edges, probe_edge
from objrec_ros.search.align.edge_search import EDGE_SEARCH, search_edges
from objrec_ros.search.align.filter import (
    FILTER,
    Prior,
    absorb,
    predict,
    restart,
    size_of,
    start,
    write_homography,
)
from objrec_ros.search.align.pairing import QUEUE, pair_detected
from objrec_ros.search.align.probing import GROWN, PATCH_WORK, finest_layer, fit_patches, grow, probe_layer
from objrec_ros.search.records import (
    DETAIL,
    FROM_HINT,
    FROM_PAIR,
    HYPOTHESIS,
    MAX_PROBES,
    PATCHES,
    PROBE,
    Record,
)

_COARSE = 56.0  # pixels per unit: finer patches are for the last pass
_WELL_GROWN = 50.0  # evidence below which a first growth may have gone astray
_HEAD_START = 1.5, 5.0  # evidence that growth starts with: for each further pair of keypoints, and for a hint
_PARALLAX = 0.012  # units by which fine patches may lie off the homography, beyond their own variance
_TO_FIT, _TO_GO_FINER = 7, 4  # patches that must be found
_SECOND_TRY = Prior(shift=0.05, similarity=0.05, stretch=0.06, perspective=0.06, kept=0.7)
_NEARLY_RIGID = Prior(shift=0.08, similarity=0.05, stretch=0.03, perspective=0.015, kept=0.8)
_WITHIN_REACH = 0.03  # units by which a seed may be off for its nearest edges to be the right ones
_EDGE_REACHES = (3, 3, 2)  # steps along each normal, pass by pass
_SMALLEST = 9.0  # pixels per unit
_MOST_STRETCH = 4.5  # the sum of both ratios of a homography's two scales: one is about four times the other
_NEAREST = 0.7  # the share of the way to the camera that a point of the outline may lie

# Room for one alignment. `used` counts its probes so far.
_WORK = np.dtype(
    [
        ("filter", FILTER),
        ("queue", QUEUE),
        ("patches", PATCH_WORK),
        ("profile", PROFILE),
        ("search", EDGE_SEARCH),
        ("used", "i8"),
    ]
)


class Scene(NamedTuple):
    """What kernels read of a frame and of the library."""

    space: ScaleSpace
    pyramid: Pyramid
    pairs: Array  # PAIR
    views: ViewProbes


def align(seeds: Array, scene: Scene, keep_all: bool) -> tuple[Array, Array]:
    """HYPOTHESIS records of the seeds that survive, or of all of them, and their PROBE records."""
    hypotheses, probes = np.empty(len(seeds), HYPOTHESIS), np.empty(len(seeds) * MAX_PROBES, PROBE)
    count, used = _align_all(seeds, scene, keep_all, np.zeros(1, _WORK), hypotheses, probes)
    return hypotheses[:count], probes[:used]


def probe_all_patches(hypothesis: Record, scene: Scene) -> Array:
    """A PROBE for each patch of an aligned view, in their order: a search measures only two layers."""
    layers = scene.views.headers[hypothesis["row"]]["layers"]
    probes = np.zeros(layers[-1] - layers[0], PROBE)
    _probe_all_patches(
        hypothesis["homography"].copy(), int(hypothesis["row"]), scene, np.zeros(1, _WORK), probes
    )
    return probes


@kernel
def _align_all(
    seeds: Array, scene: Scene, keep_all: bool, works: Array, hypotheses: Array, probes: Array
) -> tuple[int, int]:
    work, count, first = works[0], 0, 0
    for seed in seeds:
        survives = _align(seed, scene, keep_all, work, probes[first:])
        if keep_all or (survives and _plausible(work.filter, scene.views.headers[seed.row])):
            _record(seed, work.filter, probes, first, first + work.used, hypotheses[count])
            count, first = count + 1, first + work.used
    return count, first


@kernel
def _align(seed: Record, scene: Scene, keep_all: bool, work: Record, probes: Array) -> bool:
    """False for a seed that was dropped as soon as it could not win."""
    view = scene.views.headers[seed.row]
    origin = _start_at(seed, scene, work, probes)
    grown = _grow_through_patches(view, origin, scene, work, probes[work.used])
    if grown:
        _measure_patches(view, grown, scene, work, probes)
    elif keep_all or (view.textureless and seed.source != FROM_PAIR):
        _start_at(seed, scene, work, probes)  # patches that took no hold may have led it astray
        if seed.spread > _WITHIN_REACH:
            points = scene.views.edge_points[view.edge_points[0] : view.edge_points[1]]
            search_edges(work.filter, points, scene.pyramid, work.profile, work.search)
    else:
        return False
    _fit_edges(view, grown, scene, work, probes[work.used])
    if not grown:
        _measure_patches(view, grown, scene, work, probes)
    _measure_edges(view, scene, work, probes)
    return True


@kernel
def _start_at(seed: Record, scene: Scene, work: Record, probes: Array) -> tuple[float, float, float]:
    """Start the filter. Return the place in the view to grow from, and the evidence so far."""
    if seed.source == FROM_PAIR:
        work.used, pair = (
            pair_detected(work.filter, seed, scene.pairs, work.queue, probes),
            scene.pairs[seed.pair],
        )
        return f8(pair.taught[0]), f8(pair.taught[1]), _HEAD_START[0] * (work.used - 1)
    work.used, off = 0, seed.spread
    start(work.filter, seed.homography[:], Prior(off, off / 2, min(off / 2, 0.05), min(off / 4, 0.03), 1.0))
    return 0.0, 0.0, _HEAD_START[1] if seed.source == FROM_HINT else 0.0


@kernel
def _coarse_layer(view: Record, size: float) -> int:
    """The layer to grow through: as fine as the image shows, up to _COARSE, but never far below it."""
    return finest_layer(view, max(min(1.1 * size, _COARSE), size / 3.6))


@kernel
def _grow_through_patches(
    view: Record, origin: tuple[float, float, float], scene: Scene, work: Record, probe: Record
) -> bool:
    """Whether the patches took hold. If they barely did, grow again from what the first try learned."""
    f = work.filter
    layer = _coarse_layer(view, size_of(f))
    patches = scene.views.patches[view.layers[layer] : view.layers[layer + 1]]
    first = grow(f, patches, origin, scene.space, work.patches, probe)
    if GROWN < first < _WELL_GROWN:
        restart(f, _SECOND_TRY)
        if grow(f, patches, origin, scene.space, work.patches, probe) < first:
            start(f, f.last[:], _SECOND_TRY)
    return first > GROWN


@kernel
def _measure_patches(view: Record, fit: bool, scene: Scene, work: Record, probes: Array) -> None:
    """Probe the coarse patches, then the finest that the image shows. With `fit`, each moves the estimate."""
    f = work.filter
    coarse, finest = _coarse_layer(view, size_of(f)), finest_layer(view, 1.4 * size_of(f))
    for kind, layer, slack in ((i8(PATCHES), coarse, 0.0), (i8(DETAIL), finest, _PARALLAX)):
        patches, own = scene.views.patches[view.layers[layer] : view.layers[layer + 1]], probes[work.used :]
        found = probe_layer(f, patches, slack, scene.space, work.patches, own)
        for i in range(len(patches)):
            own[i].kind, own[i].feature = kind, view.layers[layer] + i
        work.used += len(patches)
        if fit and found >= _TO_FIT:
            fit_patches(f, patches, own)
        if finest <= coarse or found < _TO_GO_FINER:
            break


@kernel
def _fit_edges(view: Record, grown: bool, scene: Scene, work: Record, probe: Record) -> None:
    """Pull the homography onto the edges, looking less far each time. Where patches hold, edges only add."""
    f, profile, points = (
        work.filter,
        work.profile,
        scene.views.edge_points[view.edge_points[0] : view.edge_points[1]],
    )
    profile.step = max(size_of(f) / min(EDGE_RESOLUTION, view.resolution), 1.0)
    profile.level = level_for(scene.pyramid.levels, profile.step)
    for i in range(len(_EDGE_REACHES) - 1 if grown else 0, len(_EDGE_REACHES) if len(points) else 0):
        if not grown:
            restart(f, _NEARLY_RIGID)
        measure_edges(f, points, scene.pyramid, _EDGE_REACHES[i], profile, probe)
        absorb(f)


@kernel
def _measure_edges(view: Record, scene: Scene, work: Record, probes: Array) -> None:
    size = size_of(work.filter)
    for row in range(view.edge_points[0], view.edge_points[1]):
        probe_edge(
            work.filter, scene.views.edge_points[row], size, scene.pyramid, work.profile, probes[work.used]
        )
        probes[work.used].feature = row
        work.used += 1


@kernel
def _plausible(f: Record, view: Record) -> bool:
    """Not mirrored, edge on, tiny or partly behind the camera. False for NaN."""
    a, b, c, d = predict(f, 0.0, 0.0)[2]
    area = a * d - b * c
    in_front = math.sqrt(f.terms[6] ** 2 + f.terms[7] ** 2) * view.reach < _NEAREST
    return in_front and area > _SMALLEST**2 and a * a + b * b + c * c + d * d < _MOST_STRETCH * area


@kernel
def _record(seed: Record, f: Record, probes: Array, first: int, end: int, hypothesis: Record) -> None:
    write_homography(f, hypothesis.homography[:])
    hypothesis.source, hypothesis.slot, hypothesis.row = seed.source, seed.slot, seed.row
    hypothesis.portrait, hypothesis.pair, hypothesis.size = seed.portrait, seed.pair, size_of(f)
    hypothesis.probes[0], hypothesis.probes[1] = first, end
    hypothesis.support, hypothesis.patch_evidence = seed.support, 0.0
    for probe in probes[first:end]:
        hypothesis.patch_evidence += probe.ratio if probe.kind == PATCHES else 0.0


@kernel
def _probe_all_patches(homography: Array, row: int, scene: Scene, works: Array, probes: Array) -> None:
    work, view = works[0], scene.views.headers[row]
    start(work.filter, homography, _SECOND_TRY)
    end = view.layers[finest_layer(view, 1.3 * size_of(work.filter)) + 1]
    probe_layer(
        work.filter, scene.views.patches[view.layers[0] : end], _PARALLAX, scene.space, work.patches, probes
    )
