"""Tie a new example to earlier ones that it overlaps, so that all share one frame and one size."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.homography import transform
from objrec_ros.geometry.transforms import apply, difference, rigid, unit
from objrec_ros.model.anchor import Anchor, SizeFrom
from objrec_ros.model.example import Example
from objrec_ros.model.surface import Surface, Surfaces
from objrec_ros.search.fitting import Capture, look_closer, solve
from objrec_ros.search.match import Match

_SURE = 2.0  # log odds of a match that may tie
_TRIED = 3  # matches with each island
_SAME_OUTLINE = 0.1  # the share by which two regions round one flat thing may differ
_NEAR = math.cos(math.radians(25))  # lines of sight from which one example can judge another
_GRAZING = 0.3  # the cosine beyond which a plane would run off to the horizon within the region


@dataclass(frozen=True, eq=False)
class Tie:
    """The new example as an island sees it."""

    anchor: Anchor  # in the island's frame and unit
    scale: float  # the example's own unit, per the island's


def find_tie(
    example: Example, own: Surface, island: int, surfaces: Surfaces, matches: Sequence[Match]
) -> Tie | None:
    """Return the surest tie between the example, whose surface by itself is `own`, and an island."""
    sure = [(match, surfaces[match.example_id].anchor.island) for match in matches if match.log_odds >= _SURE]
    usable = [match for match, where in sure if where == island]
    bridges = len(usable) < len(sure)
    ties = [tie for match in usable[:_TRIED] if (tie := _tie(example, own, surfaces, match, bridges))]
    return min(ties, key=lambda tie: tie.anchor.turn_error, default=None)


def joined(surfaces: Surfaces, key: int, tie: Tie, *, overrule: bool) -> Surfaces:
    """Merge example `key`'s island with the tie's: the older gives the frame, the better source the size.

    With `overrule`, any size that the example brings is the better.
    """
    ours, theirs = surfaces[key].anchor.island, tie.anchor.island
    anchors = {each: surface.anchor for each, surface in surfaces.items()}
    own, tied = anchors[key], tie.anchor

    def change(island: int, edit: Callable[[Anchor], Anchor]) -> None:
        anchors.update({each: edit(anchor) for each, anchor in anchors.items() if anchor.island == island})

    def is_measured(island: int) -> bool:  # lengths that a sensor or an arm gave are never stretched
        return any(
            a.island == island and (a.fixture is not None or a.size_from > SizeFrom.WIDTH)
            for a in anchors.values()
        )

    if (own.size_from > tied.size_from or (overrule and own.size_from)) and not is_measured(theirs):
        change(theirs, lambda anchor: resized(anchor, tie.scale, own))
        tied = resized(tied, tie.scale, own)
    elif not is_measured(ours):
        change(ours, lambda anchor: resized(anchor, 1 / tie.scale, tied))
    elif not own.size_from:  # a lone pose, which now learns its distance
        anchors[key] = replace(
            own.at_distance(tied.middle[2]), size_from=tied.size_from, size_error=tied.size_error
        )
    own = anchors[key]

    if ours > theirs and own.fixture is None and surfaces[key].relief is None:
        anchors[key] = replace(tied, size_from=own.size_from, size_error=own.size_error)
    else:
        moving, staying = (own, tied) if ours > theirs else (tied, own)
        turn, shift = (
            math.hypot(own.turn_error, tied.turn_error),
            math.hypot(own.shift_error, tied.shift_error),
        )
        change(
            moving.island,
            lambda anchor: replace(
                anchor.reframed(moving.to_object @ staying.pose),
                island=staying.island,
                turn_error=math.hypot(anchor.turn_error, turn),
                shift_error=math.hypot(anchor.shift_error, shift),
            ),
        )
    return with_anchors(surfaces, anchors)


def discord(example: Example, own: Surface, earlier: Surfaces) -> Floats | None:
    """Return how the example's pose differs from what earlier examples make of its picture, if they can."""
    anchor = own.anchor
    solids = [
        surface
        for surface in earlier.values()
        if surface.relief
        and surface.anchor.island == anchor.island
        and surface.anchor.sight @ anchor.sight > _NEAR
    ]
    given = rigid(anchor.pose[:3, :3], anchor.middle)
    closer = look_closer([given], solids, own.middle, _capture(example, own)) if solids else None
    return difference(closer.pose, given) if closer else None


def resized(anchor: Anchor, factor: float, source: Anchor) -> Anchor:
    """Return `anchor` grown by `factor`, on the authority of `source`."""
    return replace(anchor.scaled(factor), size_from=source.size_from, size_error=source.size_error)


def with_anchors(surfaces: Surfaces, anchors: dict[int, Anchor]) -> Surfaces:
    """Return the surfaces at new anchors. Those that stay put remain the same objects."""
    return {
        key: s if anchors[key] is s.anchor else replace(s, anchor=anchors[key]) for key, s in surfaces.items()
    }


def _tie(example: Example, own: Surface, surfaces: Surfaces, match: Match, bridges: bool) -> Tie | None:
    old = surfaces[match.example_id]
    if not old.anchor.size_from and (
        old.anchor.fixture is not None or (example.pose is not None and not own.anchor.size_from)
    ):
        return None  # a pose is in metres, and nothing else here is
    misfit = max(_outline_misfit(example, own, match) - _SAME_OUTLINE, 0)
    # A pose, or a bridge between islands, takes the example's real camera.
    if old.is_flat and own.is_flat and not (misfit or bridges or example.pose is not None):
        anchor = _rectified(own, old, match)
        return Tie(anchor, own.width / replace(own, anchor=anchor).width)

    if not (solutions := solve(match, surfaces, _capture(example, own))):
        return None
    best = solutions[0]
    flips = sum(s.weight * np.sum(difference(s.pose, best.pose)[3:] ** 2) for s in solutions)
    turn = math.sqrt((best.fit.covariance[3:6, 3:6].trace() + flips) / 3)
    shift = math.sqrt(best.fit.covariance[:3, :3].trace() / 3)
    # An outline that changes shows that the plane was a solid, by about so many radians. Such errors
    # repeat along a chain of ties, so they add up in full.
    bias = misfit if old.relief is None else 0.0
    anchor = replace(
        _through(own.anchor, apply(best.pose, old.probes)),
        pose=best.pose,
        size_from=old.anchor.size_from,
        size_error=old.anchor.size_error,
        island=old.anchor.island,
        solid=True,
        turn_error=math.hypot(old.anchor.turn_error, turn) + bias,
        shift_error=math.hypot(old.anchor.shift_error, shift) + bias * old.anchor.radius,
    )
    if best.has_depth:
        return Tie(anchor, math.exp(best.fit.log_scale))
    if own.relief is None:
        return Tie(anchor, own.anchor.middle[2] / anchor.middle[2])
    here = own.lift(transform(match.homography, old.inside))[0]
    return Tie(
        anchor, float(np.median(apply(own.anchor.pose, here)[:, 2] / apply(best.pose, old.probes)[:, 2]))
    )


def _capture(example: Example, own: Surface) -> Capture:
    """Put the example's pixels back in their place in the picture."""
    left, top = example.offset
    image = cv2.copyMakeBorder(example.pixels, top, 0, left, 0, cv2.BORDER_REPLICATE)
    if example.depth is None or example.camera is None:
        return Capture(image, own.camera)
    return Capture(image, own.camera, np.pad(example.depth, [(top, 0), (left, 0)], constant_values=np.nan))


def _outline_misfit(example: Example, own: Surface, match: Match) -> float:
    """Return one less the overlap between the region and what the picture can hold of the matched outline."""
    region = np.float32(own.rim)
    matched = cv2.convexHull(np.float32(np.clip(match.outline, 0, np.subtract(example.image_size, 1))))
    # Exact polygon clipping fails on edges that coincide, as these often do.
    covers = np.zeros((2, 128, 128), np.uint8)
    both = np.concatenate([region, matched[:, 0]])
    for cover, polygon in zip(covers, (region, matched[:, 0])):
        cv2.fillConvexPoly(cover, np.int32((polygon - both.min(0)) * 127 / np.ptp(both, axis=0)), 1)
    return float(1 - covers.all(0).sum() / covers.any(0).sum())


def _rectified(own: Surface, old: Surface, match: Match) -> Anchor:
    """Anchor a picture of a flat object by mapping it onto an earlier one."""
    pixels = np.concatenate([old.rim, old.inside])
    rays = own.camera.rays(transform(match.homography, pixels))[:, :2]
    return replace(
        old.anchor,
        warp=old.anchor.warp @ cv2.findHomography(rays, old.camera.rays(pixels)[:, :2])[0],
        fixture=None,
    )


def _through(anchor: Anchor, points: Floats) -> Anchor:
    """Lay the anchor's plane through (N, 3) points in its camera."""
    normal, centre = np.linalg.eigh(np.cov(points.T))[1][:, 0], points.mean(0)
    if abs(normal @ unit(anchor.middle)) < _GRAZING + anchor.radius / anchor.middle[2]:
        normal = anchor.normal
    return replace(
        anchor.at_distance(anchor.middle[2] * (normal @ centre) / (normal @ anchor.middle)), normal=normal
    )
