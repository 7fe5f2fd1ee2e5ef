"""What several examples with known poses say together: how far away the object was, and its relief."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.transforms import apply
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Surface, Surfaces
from objrec_ros.model.keyframe_pose import Anchor, SizeFrom
from objrec_ros.shape.depth_maps import swept_relief
from objrec_ros.shape.keyframes import with_dome
from objrec_ros.shape.rectified_crop import Chart
from objrec_ros.workers import Workers

_NEIGHBOURS = 4
# Angles between lines of sight. Less gives no depth; more changes the look, and at last the outline too.
_LEAST_BASELINE, _BEST_BASELINE, _MOST_BASELINE = math.radians(4), math.radians(12), math.radians(150)
_POSES_ERROR = 0.001  # of the size: an arm knows its own motion well
_SETTLED = 0.25  # radii: a distance that is no further off is left alone, and its relief with it


def triangulated(surfaces: Surfaces) -> tuple[Surfaces, bool]:
    """Slide the regions of posed examples to where their lines of sight meet.

    Also return whether the newest one's line passes through the object, as it must if the poses are right.
    """
    posed = {key: surface for key, surface in surfaces.items() if surface.anchor.fixture is not None}
    anchors = [surface.anchor for surface in posed.values()]
    best = max(anchors, key=lambda anchor: anchor.size_from)
    centre = _meeting_point(anchors)
    if centre is not None:
        source, error = SizeFrom.POSES, _POSES_ERROR
    else:  # all look along one line, so only a size given otherwise can help
        centre, source, error = apply(best.to_object, best.middle), best.size_from, best.size_error
    if not source:
        return surfaces, True

    changed = dict(surfaces)
    for key, surface in posed.items():
        anchor = surface.anchor
        z = apply(anchor.pose, centre)[2]
        is_off = (
            anchor.size_from == SizeFrom.POSES == source
            and abs(z - anchor.middle[2]) > _SETTLED * anchor.radius
        )
        if z > 0 and (anchor.size_from < source or is_off):
            anchor = replace(anchor.at_distance(z), size_from=source, size_error=error, solid=True)
            changed[key] = replace(surface, anchor=anchor, relief=None, neighbours=())
    newest = changed[max(posed)].anchor
    seen = apply(newest.pose, centre)
    miss = np.linalg.norm(seen - newest.middle * seen[2] / newest.middle[2])
    return changed, bool(seen[2] > 0 and miss < newest.radius)


def with_reliefs(surfaces: Surfaces, load: Callable[[int], Example], workers: Workers) -> Surfaces:
    """Bring the reliefs of solid surfaces without sensed depth up to date.

    One is swept when its neighbours change, unless its pose is itself a guess: then so is its relief.
    """
    surfaces = {
        key: with_dome(surface, load(key)) if surface.anchor.drift and surface.relief is None else surface
        for key, surface in surfaces.items()
    }
    wanted = {
        key: surface.anchor.solid and (surface.relief is None or bool(surface.neighbours))
        for key, surface in surfaces.items()
    }
    if not any(wanted.values()):
        return surfaces
    stale = {
        key: ids
        for key, ids in _neighbours(surfaces).items()
        if wanted[key] and ids != surfaces[key].neighbours
    }
    needed = sorted(set(stale).union(*stale.values()))
    examples = {key: load(key) for key in needed}
    charts = dict(zip(needed, workers.map(lambda key: Chart.of(examples[key], surfaces[key].camera), needed)))

    def swept(key: int) -> Surface:
        others = [(charts[other], surfaces[other].anchor) for other in stale[key]]
        relief = swept_relief(charts[key], surfaces[key].anchor, others) if others else None
        return replace(surfaces[key], relief=relief, neighbours=stale[key])

    return {**surfaces, **dict(zip(stale, workers.map(swept, stale)))}


def _meeting_point(anchors: list[Anchor]) -> Floats | None:
    sights = np.array([anchor.sight for anchor in anchors])
    if np.abs(sights @ sights[0]).min() > math.cos(_LEAST_BASELINE):
        return None
    across = np.eye(3) - sights[:, :, None] * sights[:, None]
    eyes = np.array([anchor.to_object[:3, 3] for anchor in anchors])
    return np.linalg.solve(across.sum(0), np.einsum("nij,nj->i", across, eyes))


def _neighbours(surfaces: Surfaces) -> dict[int, tuple[int, ...]]:
    """Each example picks among the earlier ones, and keeps the best of its picks and of those who pick it.

    So a new example disturbs only a few others, however many there are.
    """
    ids, anchors = list(surfaces), [surface.anchor for surface in surfaces.values()]
    sights = np.array([anchor.sight for anchor in anchors], np.float32)
    islands = np.array([anchor.island for anchor in anchors])
    # A borrowed camera is not where the picture was taken; a pose in metres is no use beside no size.
    usable = np.array([not a.is_rectified and (a.fixture is None or a.size_from > 0) for a in anchors])
    links: list[list[tuple[float, int]]] = [[] for _ in ids]
    for i in np.flatnonzero(usable):
        angles = np.arccos(np.clip(sights[:i] @ sights[i], -1, 1))
        fit = (
            usable[:i]
            & (islands[:i] == islands[i])
            & (angles >= _LEAST_BASELINE)
            & (angles <= _MOST_BASELINE)
        )
        others = np.flatnonzero(fit)
        flaws = np.abs(np.log(angles[others] / _BEST_BASELINE)).round(3)
        for pick in np.argsort(flaws, kind="stable")[:_NEIGHBOURS]:
            links[i].append((flaws[pick], ids[others[pick]]))
            links[others[pick]].append((flaws[pick], ids[i]))
    return {key: tuple(other for _, other in sorted(own)[:_NEIGHBOURS]) for key, own in zip(ids, links)}
