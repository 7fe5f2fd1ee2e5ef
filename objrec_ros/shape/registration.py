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
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Surface, Surfaces
from objrec_ros.model.keyframe_pose import Anchor
from objrec_ros.model.match import Match
from objrec_ros.pose.estimate import Capture, look_closer, solve
from objrec_ros.shape.keyframes import with_dome
from objrec_ros.shape.overlay import Registration, register
from objrec_ros.shape.rectified_crop import Chart

_SURE = 2.0  # log odds of a match that may tie
_TRIED = 3  # matches with each island
_SAME_OUTLINE = 0.04  # the share by which two regions round one flat thing may differ
_REGISTRATION = 0.2  # pixels: the error of a map between two pictures of one flat thing
_FLAT = 0.8  # the share of a flat object's corners that a homography puts in their place
_STEEP = 0.7  # the foreshortening from which on that share falls
_HIDDEN_TURN = 0.3  # radians by which a solid of unchanged outline may have turned, per share that is not
_DRIFT = 0.3  # the relative error of a turn that is judged by a guessed relief
_NEAR = math.cos(math.radians(25))  # lines of sight from which one example can judge another
_GRAZING = 0.3  # the cosine beyond which a plane would run off to the horizon within the region


@dataclass(frozen=True, eq=False)
class Tie:
    """The new example as an island sees it."""

    anchor: Anchor  # in the island's frame and unit
    scale: float  # the example's own unit, per the island's
    not_flat: int | None = None  # the earlier example, if it was taken as flat and proves not to be


def find_tie(
    example: Example,
    own: Surface,
    island: int,
    surfaces: Surfaces,
    matches: Sequence[Match],
    load: Callable[[int], Example],
) -> Tie | None:
    """Tie the example, whose surface by itself is `own`, to an island by the best match that will do."""
    sure = [(match, surfaces[match.example_id].anchor.island) for match in matches if match.log_odds >= _SURE]
    usable = [match for match, where in sure if where == island]
    # A pose, or a bridge between islands, takes the example's real camera.
    may_borrow = own.is_flat and example.pose is None and len(usable) == len(sure)
    ties = (_tie(example, own, surfaces, match, load, may_borrow) for match in usable[:_TRIED])
    return next(filter(None, ties), None)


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


def _tie(
    example: Example,
    own: Surface,
    surfaces: Surfaces,
    match: Match,
    load: Callable[[int], Example],
    may_borrow: bool,
) -> Tie | None:
    old = surfaces[match.example_id]
    if not old.anchor.size_from and (
        old.anchor.fixture is not None or (example.pose is not None and not own.anchor.size_from)
    ):
        return None  # a pose is in metres, and nothing else here is
    if old.relief is not None:
        return _rigid_tie(example, own, surfaces, match)

    pixels = np.concatenate([old.rim, old.inside])
    rays = own.camera.rays(transform(match.homography, pixels))
    rough = cv2.findHomography(rays[:, :2], old.camera.rays(pixels)[:, :2])[0]
    chart, earlier = Chart.of(example, own.camera), load(match.example_id)
    old_chart = Chart.of(earlier, old.camera, at_most=max(chart.mask.shape))
    overlay = register(chart, old_chart, rough)
    misfit = _outline_misfit(example, own, old, match)
    same_outline = misfit < _SAME_OUTLINE + 2 / _breadth(own)
    # A steep view of a plane blurs its corners, so fewer are expected in their place.
    corner, *ends = transform(match.homography, old.triangle[0])
    longest, shortest = np.linalg.svd(ends - corner)[1]
    if not same_outline and overlay.flatness < _FLAT * min(shortest / longest / _STEEP, 1):
        guessed = with_dome(replace(old, anchor=replace(old.anchor, solid=True, drift=_DRIFT)), earlier)
        tie = _rigid_tie(example, own, {**surfaces, match.example_id: guessed}, match)
        return tie and replace(tie, not_flat=match.example_id)
    if may_borrow and old.is_flat and same_outline:
        return _flat_tie(own, old, overlay)
    return _rigid_tie(example, own, surfaces, match)


def _flat_tie(own: Surface, old: Surface, overlay: Registration) -> Tie:
    """Map a picture of a flat object onto an earlier one, and borrow that one's camera."""
    anchor, error = old.anchor, _REGISTRATION / _breadth(own)
    anchor = replace(
        anchor,
        warp=anchor.warp @ overlay.homography,
        fixture=None,
        size_error=math.hypot(anchor.size_error, error),
        turn_error=math.hypot(anchor.turn_error, 2 * error) + max(_FLAT - overlay.flatness, 0) * _HIDDEN_TURN,
        shift_error=math.hypot(anchor.shift_error, error * anchor.radius),
    )
    return Tie(anchor, own.width / replace(own, anchor=anchor).width)


def _rigid_tie(example: Example, own: Surface, surfaces: Surfaces, match: Match) -> Tie | None:
    """Find where the example's camera was."""
    old = surfaces[match.example_id]
    if not (solutions := solve(match, surfaces, _capture(example, own))):
        return None
    best = solutions[0]
    flips = sum(s.weight * np.sum(difference(s.pose, best.pose)[3:] ** 2) for s in solutions)
    turn = math.sqrt((best.fit.covariance[3:6, 3:6].trace() + flips) / 3)
    shift = math.sqrt(best.fit.covariance[:3, :3].trace() / 3)
    # An error in the relief repeats at each tie of a chain, so these add up in full.
    sight = unit(own.anchor.middle) @ best.pose[:3, :3]
    bias = old.anchor.drift * math.acos(min(float(sight @ old.anchor.sight), 1))
    anchor = replace(
        _through(own.anchor, apply(best.pose, old.probes)),
        pose=best.pose,
        size_from=old.anchor.size_from,
        size_error=old.anchor.size_error,
        island=old.anchor.island,
        solid=True,
        drift=old.anchor.drift,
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


def _breadth(surface: Surface) -> float:
    """Pixels across the region, the shorter way."""
    return float(np.ptp(surface.rim, axis=0).min()) + 1


def _capture(example: Example, own: Surface) -> Capture:
    """Put the example's pixels back in their place in the picture."""
    left, top = example.offset
    image = cv2.copyMakeBorder(example.pixels, top, 0, left, 0, cv2.BORDER_REPLICATE)
    if example.depth is None or example.camera is None:
        return Capture(image, own.camera)
    return Capture(image, own.camera, np.pad(example.depth, [(top, 0), (left, 0)], constant_values=np.nan))


def _outline_misfit(example: Example, own: Surface, old: Surface, match: Match) -> float:
    """Return by what share the region differs from the earlier one, as it would not for a flat object."""
    last = np.subtract(example.image_size, 1)
    matched = cv2.convexHull(np.float32(np.clip(transform(match.homography, old.rim), 0, last)))[:, 0]
    # Exact polygon clipping fails on edges that coincide, as these often do.
    covers, both = np.zeros((2, 128, 128), np.uint8), np.concatenate([own.rim, matched])
    for cover, polygon in zip(covers, (own.rim, matched)):
        cv2.fillConvexPoly(cover, np.int32((polygon - both.min(0)) * 127 / np.ptp(both, axis=0)), 1)
    misfit = float(1 - covers.all(0).sum() / covers.any(0).sum())
    if not old.anchor.is_rectified or own.rim.min() <= 0 or (own.rim >= last).any():
        return misfit
    # A solid that turns in small steps changes little at each, but its region creeps along the plane.
    middle = old.anchor.middle
    rays = old.camera.rays(transform(np.linalg.inv(match.homography), own.rim)) @ old.anchor.warp.T
    places = rays[:, :2] * middle[2] / rays[:, 2:]
    creep = np.linalg.norm((places.min(0) + places.max(0)) / 2 - middle[:2])
    return max(misfit, float(creep / old.anchor.radius))


def _through(anchor: Anchor, points: Floats) -> Anchor:
    """Lay the anchor's plane through (N, 3) points in its camera."""
    normal, centre = np.linalg.eigh(np.cov(points.T))[1][:, 0], points.mean(0)
    if abs(normal @ unit(anchor.middle)) < _GRAZING + anchor.radius / anchor.middle[2]:
        normal = anchor.normal
    return replace(
        anchor.at_distance(anchor.middle[2] * (normal @ centre) / (normal @ anchor.middle)), normal=normal
    )
