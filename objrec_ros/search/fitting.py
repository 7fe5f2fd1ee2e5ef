"""Fit an object's surfaces to a match, from every start that could win, and weigh the results."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from objrec_ros.arrays import Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import read_at
from objrec_ros.geometry.refiner import Evidence, Fit, mirror_poses, refine
from objrec_ros.geometry.transforms import apply, rigid, turn_between, unit
from objrec_ros.model.surface import Surface, Surfaces
from objrec_ros.search.match import Match

_LEAST_PAIRINGS = 4
_LEAST_PROBES = 8
_SAME_SIDE = math.cos(math.radians(45))  # examples further apart that match alike are look-alikes
_FLAT_SPREAD, _SOLID_SPREAD = 1.5, 0.3  # radians off the taught line of sight at which each is recognised
_NEGLIGIBLE = 1e-4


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


def solve(match: Match, surfaces: Surfaces, camera: Camera, depth: Floats | None) -> list[Solution]:
    """Return the distinct poses that fit, best first; none if the match has too few pairings."""
    surface, pairings = surfaces[match.example_id], match.pairings
    rows, points, doubt = _lifted(match, surfaces)
    if len(points) < _LEAST_PAIRINGS:
        return []
    pivot, seen = points.mean(0), pairings.seen[rows]
    probes, depths = (points[:0], np.empty(0)) if depth is None else _probed(match, surface, points, depth)
    evidence = Evidence(
        points - pivot,
        doubt,
        np.ascontiguousarray(camera.rays(seen)[:, :2]),
        pairings.whitening[rows] @ camera.magnification(seen),
        probes - pivot,
        np.log(depths),
        surface.anchor.sight,
        _FLAT_SPREAD if surface.is_flat else _SOLID_SPREAD,
    )
    fits = [fit for start in _starts(match, surface, camera, pivot) if (fit := refine(evidence, start))]
    return [Solution(fit, pivot, weight, len(probes) > 0) for fit, weight in _weighed(fits)]


def _lifted(match: Match, surfaces: Surfaces) -> tuple[Floats, Floats, Floats]:
    """Return the rows of the pairings whose examples agree on the frame, their points and their doubt."""
    anchor, ids = surfaces[match.example_id].anchor, match.pairings.example_id
    parts = [(np.empty(0, int), np.empty((0, 3)), np.empty((0, 3)))]
    for example_id in sorted(set(ids.tolist())):
        other = surfaces[example_id]
        if other.anchor.island == anchor.island and other.anchor.sight @ anchor.sight > _SAME_SIDE:
            rows = np.flatnonzero(ids == example_id)
            parts.append((rows, *other.lift(match.pairings.taught[rows])))
    rows, points, doubt = (np.concatenate(column) for column in zip(*parts))
    return rows, points, doubt


def _probed(match: Match, surface: Surface, paired: Floats, depth: Floats) -> tuple[Floats, Floats]:
    """Return points of the surface and the depth sensed at each.

    They lie clear of the outline, where depth is mixed, and near a pairing, where nothing hides them.
    """
    depths = read_at(depth, cv2.perspectiveTransform(surface.inside[None], match.homography)[0])
    gaps = cdist(surface.probes, paired).min(1)
    good = np.isfinite(depths) & (gaps <= max(0.2 * surface.anchor.radius, np.sort(gaps)[len(gaps) // 4]))
    good &= good.sum() >= _LEAST_PROBES
    return surface.probes[good], depths[good]


def _starts(match: Match, surface: Surface, camera: Camera, pivot: Floats) -> list[Floats]:
    pixels, points = surface.triangle
    starts = mirror_poses(
        points - pivot, camera.rays(cv2.perspectiveTransform(pixels[None], match.homography))
    )
    if not surface.is_flat:  # no plane stands for a solid, so also try it as it was taught
        rotation, position = starts[0][:3, :3], starts[0][:3, 3]
        starts.append(
            rigid(turn_between(rotation @ surface.anchor.sight, unit(position)) @ rotation, position)
        )
    return starts


def _weighed(fits: list[Fit]) -> list[tuple[Fit, float]]:
    """Drop the fits that repeat a better one or cannot compete, and share belief among the rest."""
    kept: list[tuple[Fit, float]] = []
    for fit in sorted(fits, key=lambda fit: fit.cost):
        odds = math.exp(kept[0][0].cost - fit.cost) if kept else 1.0
        if odds > _NEGLIGIBLE and not any(_is_within(fit, better) for better, _ in kept):
            kept.append((fit, odds))
    total = sum(odds for _, odds in kept)
    return [(fit, odds / total) for fit, odds in kept]


def _is_within(fit: Fit, better: Fit) -> bool:
    squared_angle = 3 - (fit.pose[:3, :3] * better.pose[:3, :3]).sum()
    return bool(squared_angle < better.covariance[3:6, 3:6].trace())
