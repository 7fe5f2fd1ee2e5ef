"""Seeds for the search from a depth image: a pose in space, and the view that shows the object so."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.polygons import intersection_over_union
from objrec_ros.geometry.transforms import apply, inverse, rigid
from objrec_ros.model.example import Example
from objrec_ros.model.match import Hint, Match
from objrec_ros.pose.estimate import DepthFit
from objrec_ros.search.depth.oriented_points import DepthImage
from objrec_ros.search.depth.placements import Placement, find_placements
from objrec_ros.search.depth.solid import DepthKeyframe, Solid, make_solid
from objrec_ros.workers import Workers

_SPREAD = 1.5  # pixels: the parallax between a rendering and a direction a few degrees from it
# Spacings by which the rim of a fit errs: with full support, and more for each unit of support that it lacks.
_FIT_ERROR, _UNSUPPORTED_ERROR = 0.04, 0.4
# In rendered piles, false placements seldom have more support than this, and true ones seldom less.
_EVEN_SUPPORT = 0.55
_ODDS_PER_SUPPORT = 30.0  # log odds for each unit of support beyond that
_SAME_PLACE = 0.6  # intersection over union, of a seed's outline and that of its match


@dataclass(frozen=True, eq=False)
class SolidObject:
    """A solid, and the view of each of its K keyframes."""

    name: str
    solid: Solid
    views: list[int]  # keys in the view database
    to_views: Floats  # (K, 3, 4) from the object's points to each view's coordinates

    @classmethod
    def of(
        cls, name: str, renderings: Iterable[tuple[int, Floats, Example]], mesh_pose: Floats
    ) -> SolidObject | None:
        """Each rendering comes with its view's key, and the homography from its pixels to that view."""
        keyframes, views, to_views = [], [], []
        for key, to_view, example in renderings:
            if example.depth is not None and example.camera is not None and example.pose is not None:
                pose = example.pose @ inverse(mesh_pose)
                image = DepthImage.of(example.depth, example.camera, example.offset)
                keyframes.append(DepthKeyframe(image, inverse(pose)))
                views.append(key)
                to_views.append(to_view @ example.camera.k @ pose[:3])
        solid = make_solid(keyframes) if keyframes else None
        return None if solid is None else cls(name, solid, views, np.array(to_views))


@dataclass(frozen=True, eq=False)
class DepthSeed:
    name: str
    hint: Hint
    fit: DepthFit
    support: float  # how well the depth bears it out, at most 1
    outline: Floats  # (N, 2) pixels, convex


def depth_seeds(
    metres: Floats, camera: Camera, objects: Sequence[SolidObject], workers: Workers
) -> list[DepthSeed]:
    """Return where the (H, W) depth image shows these objects, best first."""
    if not objects:
        return []
    owners = {each.solid: each for each in objects}
    placements = find_placements(DepthImage.of(metres, camera), list(owners), workers)
    return [_seed(placement, owners[placement.solid], camera) for placement in placements]


def seed_of(match: Match, seeds: Sequence[DepthSeed]) -> DepthSeed | None:
    """Return the seed of the same object at the match's place, whichever view won there."""

    def overlap(seed: DepthSeed) -> float:
        return intersection_over_union(match.outline, seed.outline)

    best = max((seed for seed in seeds if seed.name == match.name), key=overlap, default=None)
    return best if best is not None and overlap(best) > _SAME_PLACE else None


def _seed(placement: Placement, owner: SolidObject, camera: Camera) -> DepthSeed:
    solid = owner.solid
    keyframe = int(solid.probes.nearest(placement.pose[None])[0])
    points, pose = (
        solid.probes.surface[keyframe] + solid.centre,
        placement.pose @ rigid(np.eye(3), -solid.centre),
    )
    in_view = np.c_[points, np.ones(len(points))] @ owner.to_views[keyframe].T
    in_view, pixels = in_view / in_view[:, 2:], camera.project(apply(pose, points))
    homography = np.vstack([np.linalg.lstsq(in_view, pixels, rcond=None)[0].T, [0, 0, 1]])
    outline = cv2.convexHull(pixels.astype(np.float32))[:, 0]
    error = solid.spacing * (_FIT_ERROR + _UNSUPPORTED_ERROR * (1 - placement.support))
    fit = DepthFit(pose, solid.centre, np.diag(np.repeat([error, error / solid.radius], 3) ** 2))
    hint = Hint(
        owner.views[keyframe], homography, _SPREAD, _ODDS_PER_SUPPORT * (placement.support - _EVEN_SUPPORT)
    )
    return DepthSeed(owner.name, hint, fit, placement.support, outline)
