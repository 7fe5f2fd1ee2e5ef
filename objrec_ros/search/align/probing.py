"""Whole layers of a view's patches: grow a seed through them, measure them, and fit the homography."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, f8
from objrec_ros.features.scale_space import ScaleSpace
from objrec_ros.kernel import kernel
from objrec_ros.model.view import LAYER_SIZES, PATCH_RESOLUTIONS
from objrec_ros.search.align.filter import Filter, Prior, absorb, predict, restart, size_of, uncertainty
from objrec_ros.search.align.patches import NEIGHBOURHOOD, measure_patch, probe_patch
from objrec_ros.search.records import FOUND, Record

GROWN = 9.0  # the summed log likelihood ratio from which patches have taken hold
_GIVE_UP = -4.0  # and that at which a seed is dropped, unless they have
_FIT_ROUNDS = 3
_LOOSE = Prior(shift=0.2, similarity=0.1, stretch=0.1, perspective=0.05, kept=1.0)
_UNFOLLOWED = 0.3, 0.08  # a patch's pixels by which it may lie off the homography: while growing, and at last

# Room for work on one layer. `waiting` is each patch's squared distance from where growth began.
PATCH_WORK = np.dtype([("near", NEIGHBOURHOOD), ("waiting", "f4", max(LAYER_SIZES))])


@kernel
def finest_layer(view: Record, resolution: float) -> int:
    """The finest layer that has patches and at most `resolution` pixels per unit."""
    best = 0
    for layer in range(len(PATCH_RESOLUTIONS)):
        if PATCH_RESOLUTIONS[layer] < resolution and view.layers[layer + 1] > view.layers[layer]:
            best = layer
    return best


@kernel
def grow(
    f: Filter,
    patches: Array,
    start: tuple[float, float, float],
    space: ScaleSpace,
    work: Record,
    probe: Record,
) -> float:
    """Probe outwards, each find narrowing the next search. Return the highest evidence that was reached.

    `start` is the place in the view to begin at, and the evidence so far. A seed that starts with a few
    misses is dropped. One that has had a good run goes on to the end: the rest may only be hidden.
    """
    x, y, evidence = start
    waiting, highest = work.waiting, evidence
    for i in range(len(patches)):
        waiting[i] = (patches[i].x - x) ** 2 + (patches[i].y - y) ** 2
    for _ in range(len(patches)):
        nearest = 0
        for i in range(len(patches)):
            nearest = i if waiting[i] < waiting[nearest] else nearest
        patch, waiting[nearest] = patches[nearest], np.inf
        probe_patch(f, patch, uncertainty(f, f8(patch.x), f8(patch.y)), space, work.near, probe)
        evidence += probe.ratio
        highest = max(highest, evidence)
        if probe.state == FOUND:
            measure_patch(
                f, patch, probe, (_UNFOLLOWED[0] * size_of(f) / PATCH_RESOLUTIONS[patch.layer]) ** 2
            )
            absorb(f)
        elif evidence < _GIVE_UP and highest < GROWN:
            break
    return highest


@kernel
def probe_layer(
    f: Filter, patches: Array, slack: float, space: ScaleSpace, work: Record, probes: Array
) -> int:
    """Seek each patch, allowing for `slack` units of error in its place. Count those that are found."""
    found, variance = 0, (slack * size_of(f)) ** 2
    for i in range(len(patches)):
        probe_patch(f, patches[i], variance, space, work.near, probes[i])
        found += probes[i].state == FOUND
    return found


@kernel
def fit_patches(f: Filter, patches: Array, probes: Array) -> None:
    """Fit the homography afresh to the patches that were found, trusting less those that it then misses."""
    floor = (_UNFOLLOWED[1] * size_of(f) / PATCH_RESOLUTIONS[patches[0].layer]) ** 2
    for _ in range(_FIT_ROUNDS):
        restart(f, _LOOSE)
        for i in range(len(patches)):
            if probes[i].state == FOUND:
                x, y, _ = predict(f, f8(patches[i].x), f8(patches[i].y))
                missed_by = (x - probes[i].x) ** 2 + (y - probes[i].y) ** 2
                measure_patch(f, patches[i], probes[i], floor + 0.3 * missed_by)
        absorb(f)
