"""Where solids lie in a depth image: vote, fit, check, and let the best explain their points."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.transforms import apply, inverse
from objrec_ros.search.depth.icp import fitted
from objrec_ros.search.depth.oriented_points import (
    NOISE_STEP,
    DepthImage,
    OrientedPoints,
    denoised,
    foreground,
    oriented_points,
)
from objrec_ros.search.depth.point_pairs import vote
from objrec_ros.search.depth.solid import Solid
from objrec_ros.search.depth.support import support
from objrec_ros.workers import Workers


class _Pass(NamedTuple):
    """How closely poses are fitted and checked. Lengths are in a solid's spacings."""

    gates: tuple[float, ...]  # for each iteration, the distance past which a point does not pull
    points: int  # of the scene, at most
    slack: float  # in depth, of a point that agrees
    least_support: float


_ROUGH = _Pass((1.4, 1.2, 1.0, 0.8, 0.7, 0.6), 150, 0.5, 0.25)
_FINE = _Pass((0.8, 0.7, 0.6, 0.6, 0.5, 0.5, 0.4, 0.4, 0.4, 0.4), 1000, 0.4, 0.4)
_VOTING_SHARE = 4  # one in so many surface points votes
_ALL_VOTERS, _FEWEST_VOTERS = 1200, 60  # for all objects together at most, and for each at least
_VOTED_SLACK = 1.0  # spacings: how coarse a voted pose is
_MOST_FITTED = 60  # of an object's voted poses
_FINE_PITCH = 0.25  # spacings between the pixels of the fine fit
_RIM_DROP = 0.3  # spacings by which the depth falls within two of those pixels of a rim
_TWIN_ROUNDS = ((0.4,), 3), ((0.5, 0.4, 0.4, 0.3), 1)  # gates, and how many of a pose's near symmetries go on
_MOST_SHARED = 0.5  # of a placement's points, with better ones
_OPEN_CONTEST = 0.25  # lead in rough support that a fine fit of the other object may still overturn
_SHARED_PROBES = 32  # points by which sharing is judged


class Placement(NamedTuple):
    """A solid at a pose."""

    solid: Solid
    pose: Floats  # (4, 4) camera-from-solid
    support: float
    points: Floats  # (_SHARED_PROBES, 3) where it agrees with the depth image, in the camera's frame


def find_placements(image: DepthImage, solids: Sequence[Solid], workers: Workers) -> list[Placement]:
    """Return the placements that explain different parts of the image, best first."""
    (image, behind), spacings = denoised(image), sorted({solid.spacing for solid in solids})
    scenes = workers.map(
        lambda spacing: foreground(oriented_points(image, behind, spacing), spacing), spacings
    )
    voters = max(_ALL_VOTERS // len(solids), _FEWEST_VOTERS)
    rough = workers.map(
        lambda solid: _voted(image, scenes[spacings.index(solid.spacing)], solid, voters), solids
    )
    candidates = _explaining([each for own in rough for each in own], lead=_OPEN_CONTEST)
    return _explaining([each for own in workers.map(partial(_polished, image), candidates) for each in own])


def _voted(image: DepthImage, scene: OrientedPoints, solid: Solid, most_voters: int) -> list[Placement]:
    on_surface = np.flatnonzero(~scene.on_edge)
    voters = on_surface[:: max(_VOTING_SHARE, -(-len(on_surface) // most_voters))]
    poses = vote(solid.table, scene, voters, solid.spacing)
    poses = poses[
        np.argsort(-support(image, solid.probes, poses, _VOTED_SLACK * solid.spacing)[0])[:_MOST_FITTED]
    ]
    return _explaining(
        _fit_and_check(image, solid, poses, np.c_[scene.places, np.ones(len(scene.places))], _ROUGH)
    )


def _polished(image: DepthImage, rough: Placement) -> list[Placement]:
    """Fit a placement to the pixels, and try its near symmetries. Return the best, if any holds."""
    solid, points = rough.solid, _points_round(image, rough)
    found = _fit_and_check(image, solid, rough.pose[None], points, _FINE)
    if not found or not len(solid.twins):
        return found
    # Twins differ in a few points, so they are compared by one measure on the same points.
    twins = np.array([found[0].pose, *(found[0].pose @ solid.twins)])
    for gates, kept in _TWIN_ROUNDS:
        twins, inliers = fitted(solid.field, twins, points, np.array(gates) * solid.spacing, len(points))
        twins = twins[np.argsort(-inliers)[:kept]]
    return _checked(image, solid, twins, _FINE) or found


def _points_round(image: DepthImage, placement: Placement) -> Floats:
    """Return (N, 4) points near a placement. Only those on a rim pull sideways: a table's do not."""
    (fx, fy, cx, cy), (x, y, z), solid = image.lens, placement.pose[:3, 3], placement.solid
    reach, pitch = (
        (solid.radius + solid.spacing) * fx / z,
        max(1, round(_FINE_PITCH * solid.spacing * fx / z)),
    )
    spans = [
        np.arange(max(int(middle - reach), 0), min(int(middle + reach), size), pitch)
        for middle, size in zip((fy * y / z + cy, fx * x / z + cx), image.metres.shape)
    ]
    grid = np.meshgrid(*spans, indexing="ij")
    points = image.lifted(*(each.ravel() for each in grid))
    if not len(points):
        return np.empty((0, 4))
    depth = image.metres[grid[0], grid[1]]
    drop = cv2.dilate(np.nan_to_num(depth), np.ones((5, 5), np.uint8)) - depth
    on_rim = drop.ravel() > max(_RIM_DROP * solid.spacing, NOISE_STEP * image.noise * z * z)
    near = np.abs(solid.field.distances(apply(inverse(placement.pose), points))) < solid.spacing
    return np.c_[points, on_rim][near][:: max(1, np.count_nonzero(near) // _FINE.points)]


def _fit_and_check(
    image: DepthImage, solid: Solid, poses: Floats, points: Floats, how: _Pass
) -> list[Placement]:
    poses = fitted(solid.field, poses, points, np.array(how.gates) * solid.spacing, how.points)[0]
    return _checked(image, solid, poses, how)


def _checked(image: DepthImage, solid: Solid, poses: Floats, how: _Pass) -> list[Placement]:
    supports, agrees = support(image, solid.probes, poses, how.slack * solid.spacing)
    keyframes, found = solid.probes.nearest(poses), []
    for number in np.flatnonzero((supports > how.least_support) & (poses[:, 2, 3] > solid.radius)):
        seen = solid.probes.surface[
            keyframes[number], np.argsort(~agrees[number], kind="stable")[:_SHARED_PROBES]
        ]
        found.append(Placement(solid, poses[number], float(supports[number]), apply(poses[number], seen)))
    return found


def _explaining(placements: Sequence[Placement], lead: float = 0.0) -> list[Placement]:
    """Keep, best first, those whose points are not on others that lead them in support by at least `lead`."""
    ranked, kept = sorted(placements, key=lambda each: -each.support), []
    points = np.reshape([each.points for each in ranked], (-1, _SHARED_PROBES, 3))
    supports, taken = np.array([each.support for each in ranked]), np.zeros(points.shape[:2], bool)
    for number, each in enumerate(ranked):
        if np.count_nonzero(taken[number]) <= _MOST_SHARED * _SHARED_PROBES:
            kept.append(each)
            gaps = np.abs(each.solid.field.distances(apply(inverse(each.pose), points)))
            taken |= (gaps < _ROUGH.slack * each.solid.spacing) & (supports <= each.support - lead)[:, None]
    return kept
