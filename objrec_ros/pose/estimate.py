"""Fit an object's keyframes to a match, from every start that could win, and weigh the results."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from objrec_ros.arrays import Floats, Ints
from objrec_ros.geometry.depth import read_at
from objrec_ros.geometry.homography import transform
from objrec_ros.geometry.transforms import apply, moved, rigid, rotation_between, unit
from objrec_ros.model.keyframe import Keyframe, Keyframes
from objrec_ros.model.match import Match
from objrec_ros.model.shape import Shape
from objrec_ros.pose.refiner import Evidence, Fit, mirror_poses, refine
from objrec_ros.pose.second_look import COARSEST, Capture, SecondLook
from objrec_ros.pose.symmetry import symmetries_of
from objrec_ros.pose.unknown_shape import by_scene_depth, with_unknown_shape

_LEAST_PAIRINGS = 4
_LEAST_PROBES = 8
_LEAST_FOUND = 12  # patches in a second look
_UNHIDDEN = 0.2  # radii from a pairing, within which the surface is taken to be in view too
_CONVINCING = 0.25  # a similarity that no other start will beat
_LIKELY = 0.23  # below this similarity, errors outgrow the fit's own estimate,
_UNLIKE_ROTATION = 0.2  # to so many radians at none
_VAGUE, _VAGUE_ROTATION = 0.04, 1.0  # radii of error in a depth map, and the radians that each more costs
_SHIFT_PER_RADIAN = 0.25  # radii, and shares of the distance, that go with such an error
_TWINS = 3  # symmetric poses that are tried
_CLIMBS = 2
_AVERAGED = 3  # keyframes
_HOP = 0.25  # radians
_TILTS = _HOP * np.concatenate([np.eye(6)[3:5], -np.eye(6)[3:5]])  # about the camera's x and y
_ARRIVED = _HOP**2 / 6  # the squared angle of a move after which a look would see the same again
_SAME_SIDE = math.cos(math.radians(45))  # examples further apart that match alike are look-alikes
_FLAT_SPREAD, _SOLID_SPREAD = 1.5, 0.3  # radians off the taught direction at which each is recognised
_NEGLIGIBLE = 1e-4  # the odds of a pose that is not worth keeping


@dataclass(frozen=True, eq=False)
class Solution:
    """A pose in the keyframes' own units."""

    fit: Fit  # of the object's frame moved to `pivot`
    pivot: Floats  # (3,) amid the paired points, in the object's frame
    weight: float
    has_depth: bool
    keyframe: Keyframe  # which it rests on

    @property
    def pose(self) -> Floats:
        """(4, 4) camera-from-object."""
        return rigid(self.fit.pose[:3, :3], apply(self.fit.pose, -self.pivot))


class DepthFit(NamedTuple):
    """A pose that was fitted to a depth image with the object's whole surface."""

    pose: Floats  # (4, 4) camera-from-object, in metres
    pivot: Floats  # (3,) the middle of the surface, in the object's frame
    covariance: Floats  # (6, 6) of the frame moved to `pivot`


class Closer(NamedTuple):
    """What a second look found."""

    similarity: float
    evidence: Evidence
    fit: Fit
    keyframe: Keyframe


def solve(match: Match, shape: Shape, capture: Capture, fitted: DepthFit | None = None) -> list[Solution]:
    """Return the distinct poses that fit, best first; none if the match has too few pairings.

    A pose that is already `fitted` stands: the shading of a rendering would only pull it off.
    """
    keyframe, pairings, camera = shape.keyframes[match.example_id], match.pairings, capture.camera
    if fitted is not None:
        fit = Fit(fitted.pose @ rigid(np.eye(3), fitted.pivot), 0.0, np.pad(fitted.covariance, (0, 1)), 0.0)
        return [Solution(fit, fitted.pivot, 1.0, True, keyframe)]
    rows, points, deviations = _lifted(match, shape.keyframes)
    if len(points) < _LEAST_PAIRINGS:
        return []
    pivot, seen = points.mean(0), pairings.seen[rows]
    whitening = pairings.whitening[rows] @ camera.magnification(seen)
    is_solid = keyframe.surface.depth_map is not None
    # An unknown shape errs as a whole, not point by point: that is allowed for afterwards.
    paired = points - pivot, deviations * keyframe.is_shape_known, camera.rays(seen), whitening
    evidence = Evidence(*paired, keyframe.viewing_direction, _SOLID_SPREAD if is_solid else _FLAT_SPREAD)
    if capture.depth is not None:
        gaps = cdist(keyframe.probes[0], points).min(1)
        unhidden = gaps <= max(_UNHIDDEN * keyframe.radius, np.sort(gaps)[len(gaps) // 4])
        pixels = np.where(unhidden[:, None], transform(match.homography, keyframe.surface.inside), -1)
        evidence = _with_depth(evidence, keyframe, pivot, capture, pixels)
    starts = _starts(match, keyframe, capture, pivot)
    fits = distinct_fits([refine(evidence, each) for each in starts])

    if fits and is_solid:
        closer = look_closer(
            [*(fit.pose for fit, _ in fits), starts[-1]], shape, keyframe.component, pivot, capture
        )
        if closer:
            evidence, keyframe = closer.evidence, closer.keyframe
            rivals = (
                [] if closer.similarity > _CONVINCING else [refine(evidence, each) for each in starts[:2]]
            )
            fits = distinct_fits([closer.fit, *rivals])
        fits = [
            (widened(fit, closer.similarity if closer else 0.0, evidence, keyframe), w) for fit, w in fits
        ]
    elif fits and not keyframe.is_shape_known:
        measured = by_scene_depth(evidence, fits[0][0], keyframe, pivot, capture)
        if measured:
            return [Solution(measured, pivot, 1.0, True, keyframe)]
        fits = [(with_unknown_shape(fit, keyframe, evidence, match.visible_fraction), w) for fit, w in fits]
    return [Solution(fit, pivot, weight, len(evidence.probes) > 0, keyframe) for fit, weight in fits]


def look_closer(
    starts: list[Floats], shape: Shape, component: int, pivot: Floats, capture: Capture
) -> Closer | None:
    """Pair and refine by turns, from coarse to fine, each time with the keyframe that is nearest.

    The poses are of the object's frame moved to `pivot`.
    """
    looker, from_pivot = SecondLook(capture), rigid(np.eye(3), -pivot)

    def step(pose: Floats, side: int = COARSEST, count: int = 1) -> Closer | None:
        keyframes, whole = shape.nearest(component, pose[:3, 3] @ pose[:3, :3], count), pose @ from_pivot
        looks, keyframe = [looker.at(each, whole, side) for each in keyframes], keyframes[0]
        if len(looks[0].points) < _LEAST_FOUND:
            return None
        points, *rest = map(np.concatenate, zip(*(look[:4] for look in looks))) if count > 1 else looks[0][:4]
        evidence = Evidence(
            points - pivot, rest[0], rest[1], rest[2], keyframe.viewing_direction, _SOLID_SPREAD
        )
        if capture.depth is not None:
            pixels = capture.camera.project(apply(whole, keyframe.probes[0]))
            evidence = _with_depth(evidence, keyframe, pivot, capture, pixels)
        fit = refine(evidence, pose)
        return Closer(looks[0].similarity, evidence, fit, keyframe) if fit else None

    def better(best: Closer | None, poses: Iterable[Floats]) -> Closer | None:
        """Glance from each pose until one convinces, and look again from where the most promising led."""
        glance = None
        for start in poses:
            if (rival := step(start)) and (glance is None or rival.similarity > glance.similarity):
                glance = rival
                if rival.similarity > _CONVINCING and _squared_angle(rival.fit.pose, start) < _ARRIVED:
                    return rival
        rival = glance and step(glance.fit.pose)
        return rival if rival and (best is None or rival.similarity > best.similarity) else best

    def rivals(best: Closer | None) -> list[Floats]:
        """Repeated structure has false optima nearby, and the search may have taken a side for its twin."""
        if best is None:
            return [moved(starts[0], tilt) for tilt in _TILTS]
        if best.similarity > _CONVINCING:
            return []
        whole, to_pivot = best.fit.pose @ from_pivot, rigid(np.eye(3), pivot)
        twins = symmetries_of(shape, component)[:_TWINS] if best.keyframe.surface.colours != "none" else []
        tilts = [] if len(best.evidence.probes) else _TILTS  # depth leaves no such optima
        return [whole @ each.motion @ to_pivot for each in twins] + [
            moved(best.fit.pose, tilt) for tilt in tilts
        ]

    best = None
    for start in starts:
        best = best if best and best.similarity > _CONVINCING else better(best, [start])
    for _ in range(_CLIMBS):
        earlier, best = best, better(best, rivals(best))
        if best is None or (earlier and _squared_angle(best.fit.pose, earlier.fit.pose) < _HOP**2 / 2):
            break
    if best:
        *between, finest = looker.finer_sides(best.keyframe, best.fit.pose @ from_pivot)
        for side in between:
            best = step(best.fit.pose, side) or best
        # A keyframe that looks unlike has errors of its own, which its neighbours do not share.
        is_enough = best.similarity > _CONVINCING or len(best.evidence.probes)
        best = step(best.fit.pose, finest, 1 if is_enough else _AVERAGED) or best
    return best


def distinct_fits(fits: list[Fit | None]) -> list[tuple[Fit, float]]:
    """Drop the fits that repeat a better one or cannot compete, and share belief among the rest."""
    kept: list[tuple[Fit, float]] = []
    for fit in sorted(filter(None, fits), key=lambda fit: fit.cost):
        odds = math.exp(kept[0][0].cost - fit.cost) if kept else 1.0
        if odds > _NEGLIGIBLE and not any(_is_within(fit, better) for better, _ in kept):
            kept.append((fit, odds))
    total = sum(odds for _, odds in kept)
    return [(fit, odds / total) for fit, odds in kept]


def _with_depth(
    evidence: Evidence, keyframe: Keyframe, pivot: Floats, capture: Capture, pixels: Floats
) -> Evidence:
    """Add what was sensed at the keyframe's probes, which are expected at these pixels."""
    assert capture.depth is not None
    depths, (probes, normals) = read_at(capture.depth, pixels), keyframe.probes
    good = np.isfinite(depths)
    if good.sum() < _LEAST_PROBES:
        return evidence
    sensed = capture.camera.rays(np.rint(pixels[good])) * depths[good, None]
    return evidence._replace(probes=probes[good] - pivot, normals=normals[good], sensed=sensed)


def widened(fit: Fit, similarity: float, evidence: Evidence, keyframe: Keyframe) -> Fit:
    """Allow for what errs as a whole: a false optimum where a solid looks unlike, or a vague depth map."""
    squares = np.sort((evidence.deviations**2).sum(1))
    vagueness = math.sqrt(squares[len(squares) // 2]) / keyframe.radius
    angle = _UNLIKE_ROTATION * max(1 - similarity / _LIKELY, 0) + _VAGUE_ROTATION * max(vagueness - _VAGUE, 0)
    outward = np.append(fit.pose[:3, 3] * angle * _SHIFT_PER_RADIAN, np.zeros(4))
    spreads = angle * np.array([keyframe.radius * _SHIFT_PER_RADIAN] * 3 + [1] * 3 + [0])
    return replace(fit, covariance=fit.covariance + np.diag(spreads**2) + np.outer(outward, outward))


def _lifted(match: Match, keyframes: Keyframes) -> tuple[Ints, Floats, Floats]:
    """Return the rows of the pairings whose examples agree on the frame, their points and deviations."""
    own, ids = keyframes[match.example_id], match.pairings.example_id
    parts: list[tuple[Ints, Floats, Floats]] = [(np.empty(0, int), np.empty((0, 3)), np.empty((0, 3)))]
    for example_id in sorted(set(ids.tolist())):
        other = keyframes[example_id]
        is_near = (
            other.component == own.component and other.viewing_direction @ own.viewing_direction > _SAME_SIDE
        )
        # Planes that merely stand in for a shape do not agree with each other.
        if other is own or (is_near and other.is_shape_known and own.is_shape_known):
            rows = np.flatnonzero(ids == example_id)
            parts.append((rows, *other.lift(match.pairings.taught[rows])))
    rows, points, deviations = (np.concatenate(column) for column in zip(*parts))
    return rows, points, deviations


def _starts(match: Match, keyframe: Keyframe, capture: Capture, pivot: Floats) -> list[Floats]:
    pixels, points = keyframe.triangle
    starts = mirror_poses(points - pivot, capture.camera.rays(transform(match.homography, pixels)))
    if keyframe.surface.depth_map is not None:  # no plane stands for a solid, so also try it as it was taught
        rotation, position = starts[0][:3, :3], starts[0][:3, 3]
        back = rotation_between(rotation @ keyframe.viewing_direction, unit(position))
        starts.append(rigid(back @ rotation, position))
    return starts


def _is_within(fit: Fit, better: Fit) -> bool:
    return bool(_squared_angle(fit.pose, better.pose) < better.covariance[3:6, 3:6].trace())


def _squared_angle(a: Floats, b: Floats) -> float:
    """Between two poses; exact only for small angles."""
    return float(3 - (a[:3, :3] * b[:3, :3]).sum())
