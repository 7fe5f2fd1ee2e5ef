"""Fit an object's surfaces to a match, from every start that could win, and weigh the results."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from objrec_ros.arrays import Bytes, Floats, Ints
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import read_at
from objrec_ros.geometry.homography import transform
from objrec_ros.geometry.transforms import apply, moved, rigid, rotation_between, unit
from objrec_ros.model.keyframe import Surface, Surfaces
from objrec_ros.model.keyframe_pose import Anchor
from objrec_ros.model.match import Match
from objrec_ros.pose.refiner import Evidence, Fit, mirror_poses, refine
from objrec_ros.pose.second_look import Look, look_again

_LEAST_PAIRINGS = 4
_LEAST_PROBES = 8
_LEAST_FOUND = 12  # patches in a second look
_CONVINCING = 0.25  # a likeness that no other start will beat
_LIKELY = 0.23  # below this likeness, errors outgrow the fit's own estimate,
_UNLIKE_TURN = 0.2  # to so many radians at none
_VAGUE, _VAGUE_TURN = 0.04, 1.0  # radii of doubt in a relief, and the radians that each further one costs
_CLIMBS = 4
_HOP = 0.25  # radians
_TILTS = _HOP * np.concatenate([np.eye(6)[3:5], -np.eye(6)[3:5]])  # about the camera's x and y
_FINENESS = (0.5, 1.0)  # of the looks that follow the coarsest
_SAME_SIDE = math.cos(math.radians(45))  # examples further apart that match alike are look-alikes
_FLAT_SPREAD, _SOLID_SPREAD = 1.5, 0.3  # radians off the taught line of sight at which each is recognised
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class Capture:
    """What a camera gave at one moment."""

    image: Bytes
    camera: Camera
    depth: Floats | None = None  # float32 metres, NaN where missing


@dataclass(frozen=True, eq=False)
class Solution:
    """A pose in the surfaces' own units."""

    fit: Fit  # of the object's frame moved to `pivot`
    pivot: Floats  # (3,) amid the paired points, in the object's frame
    weight: float
    has_depth: bool

    @property
    def pose(self) -> Floats:
        """(4, 4) camera-from-object."""
        return rigid(self.fit.pose[:3, :3], apply(self.fit.pose, -self.pivot))


class Closer(NamedTuple):
    """What a second look found."""

    likeness: float
    evidence: Evidence
    pose: Floats


def solve(match: Match, surfaces: Surfaces, capture: Capture) -> list[Solution]:
    """Return the distinct poses that fit, best first; none if the match has too few pairings."""
    surface, pairings, camera = surfaces[match.example_id], match.pairings, capture.camera
    rows, points, doubt = _lifted(match, surfaces)
    if len(points) < _LEAST_PAIRINGS:
        return []
    pivot, seen = points.mean(0), pairings.seen[rows]
    whitening = pairings.whitening[rows] @ camera.magnification(seen)
    look = Look(points, doubt, np.ascontiguousarray(camera.rays(seen)[:, :2]), whitening, 0.0)
    evidence = _evidence(
        look, surface, pivot, capture.depth, partial(transform, match.homography, surface.inside)
    )
    starts = _starts(match, surface, camera, pivot)
    fits = _weighed([refine(evidence, start) for start in starts])
    if fits and surface.relief is not None:
        solids = [s for s in surfaces.values() if s.relief and s.anchor.island == surface.anchor.island]
        closer = look_closer([fit.pose for fit, _ in fits] + starts[2:], solids, pivot, capture)
        if closer:
            evidence = closer.evidence
            fits = _weighed([refine(evidence, start) for start in (closer.pose, *starts[:2])])
        likeness = closer.likeness if closer else 0.0
        fits = [(_widened(fit, likeness, evidence, surface.anchor), weight) for fit, weight in fits]
    return [Solution(fit, pivot, weight, len(evidence.probes) > 0) for fit, weight in fits]


def look_closer(
    starts: list[Floats], solids: list[Surface], pivot: Floats, capture: Capture
) -> Closer | None:
    """Pair and refine by turns, from coarse to fine, each time with the example that is nearest."""
    sights, from_pivot = np.array([solid.anchor.sight for solid in solids]), rigid(np.eye(3), -pivot)

    def step(pose: Floats, fineness: float = 0.0) -> Closer | None:
        surface, whole = solids[np.argmax(sights @ (pose[:3, 3] @ pose[:3, :3]))], pose @ from_pivot
        look = look_again(surface, whole, capture.image, capture.camera, fineness)
        if len(look.points) < _LEAST_FOUND:
            return None
        probed = partial(_pixels_of, surface, whole, capture.camera)
        evidence = _evidence(look, surface, pivot, capture.depth, probed)
        fit = refine(evidence, pose)
        return Closer(look.likeness, evidence, fit.pose) if fit else None

    def better(best: Closer | None, poses: Iterable[Floats]) -> Closer | None:
        for start in poses:
            if best and best.likeness > _CONVINCING:
                break
            rival = (first := step(start)) and step(first.pose)
            if rival and (best is None or rival.likeness > best.likeness):
                best = rival
        return best

    # Repeated structure has false optima, so a poor likeness climbs by hops for as long as it moves.
    best = better(None, starts)
    for _ in range(_CLIMBS):
        centre = best.pose if best else starts[0]
        best = better(best, (moved(centre, tilt) for tilt in _TILTS))
        if best is None or _squared_angle(best.pose, centre) < _HOP**2 / 6:
            break
    for fineness in _FINENESS:
        best = best and (step(best.pose, fineness) or best)
    return best


def _evidence(
    look: Look, surface: Surface, pivot: Floats, depth: Floats | None, probed: Callable[[], Floats]
) -> Evidence:
    """Add the depth sensed at the surface's probes, whose pixels `probed` gives.

    Those are used that lie near a pairing, where nothing hides them.
    """
    probes, depths = look.points[:0], look.points[:0, 0]
    if depth is not None:
        depths, gaps = read_at(depth, probed()), cdist(surface.probes, look.points).min(1)
        good = np.isfinite(depths) & (gaps <= max(0.2 * surface.anchor.radius, np.sort(gaps)[len(gaps) // 4]))
        good &= good.sum() >= _LEAST_PROBES
        probes, depths = surface.probes[good], depths[good]
    spread = _FLAT_SPREAD if surface.is_flat else _SOLID_SPREAD
    paired = look.points - pivot, look.doubt, look.seen, look.whitening
    return Evidence(*paired, probes - pivot, np.log(depths), surface.anchor.sight, spread)


def _widened(fit: Fit, likeness: float, evidence: Evidence, anchor: Anchor) -> Fit:
    """Allow for what errs as a whole: a false optimum where a solid looks unlike, or a vague relief."""
    turn, radius = _UNLIKE_TURN * max(1 - likeness / _LIKELY, 0), anchor.radius
    if not anchor.drift:  # a guessed relief has its own allowance
        turn += _VAGUE_TURN * max(
            float(np.median(np.linalg.norm(evidence.doubt, axis=1))) / radius - _VAGUE, 0
        )
    outward = np.append(fit.pose[:3, 3] * turn / 4, np.zeros(4))
    spreads = turn * np.array([radius / 4] * 3 + [1] * 3 + [0])
    return replace(fit, covariance=fit.covariance + np.diag(spreads**2) + np.outer(outward, outward))


def _pixels_of(surface: Surface, pose: Floats, camera: Camera) -> Floats:
    return camera.project(apply(pose, surface.probes))


def _lifted(match: Match, surfaces: Surfaces) -> tuple[Ints, Floats, Floats]:
    """Return the rows of the pairings whose examples agree on the frame, their points and their doubt."""
    anchor, ids = surfaces[match.example_id].anchor, match.pairings.example_id
    parts: list[tuple[Ints, Floats, Floats]] = [(np.empty(0, int), np.empty((0, 3)), np.empty((0, 3)))]
    for example_id in sorted(set(ids.tolist())):
        other = surfaces[example_id]
        if other.anchor.island == anchor.island and other.anchor.sight @ anchor.sight > _SAME_SIDE:
            rows = np.flatnonzero(ids == example_id)
            parts.append((rows, *other.lift(match.pairings.taught[rows])))
    rows, points, doubt = (np.concatenate(column) for column in zip(*parts))
    return rows, points, doubt


def _starts(match: Match, surface: Surface, camera: Camera, pivot: Floats) -> list[Floats]:
    pixels, points = surface.triangle
    starts = mirror_poses(points - pivot, camera.rays(transform(match.homography, pixels)))
    if not surface.is_flat:  # no plane stands for a solid, so also try it as it was taught
        rotation, position = starts[0][:3, :3], starts[0][:3, 3]
        starts.append(
            rigid(rotation_between(rotation @ surface.anchor.sight, unit(position)) @ rotation, position)
        )
    return starts


def _weighed(fits: list[Fit | None]) -> list[tuple[Fit, float]]:
    """Drop the fits that repeat a better one or cannot compete, and share belief among the rest."""
    kept: list[tuple[Fit, float]] = []
    for fit in sorted(filter(None, fits), key=lambda fit: fit.cost):
        odds = math.exp(kept[0][0].cost - fit.cost) if kept else 1.0
        if odds > _NEGLIGIBLE and not any(_is_within(fit, better) for better, _ in kept):
            kept.append((fit, odds))
    total = sum(odds for _, odds in kept)
    return [(fit, odds / total) for fit, odds in kept]


def _is_within(fit: Fit, better: Fit) -> bool:
    return bool(_squared_angle(fit.pose, better.pose) < better.covariance[3:6, 3:6].trace())


def _squared_angle(a: Floats, b: Floats) -> float:
    """Between two poses; exact only for small angles."""
    return float(3 - (a[:3, :3] * b[:3, :3]).sum())
