"""An object's keyframes, prepared for the search in depth images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Floats, Ints
from objrec_ros.geometry.transforms import apply, rigid, unit
from objrec_ros.search.depth.icp import Field
from objrec_ros.search.depth.oriented_points import DepthImage, OrientedPoints, normals_at, oriented_points
from objrec_ros.search.depth.point_pairs import PairTable, pair_table
from objrec_ros.search.depth.support import Probes

_SPACINGS = 13  # across the object, about; voting costs the fourth power of this
_CELLS = 7  # of the field, to a spacing
_FIELD_MARGIN = 1.5  # spacings: wider than any gate of a fit
_EXACT = 1 / 3  # of a spacing: exact depth gives normals from so much less of the surface
_SURFACE_PROBES, _BEYOND_PROBES = 300, 100
_BEYOND_TRIES = 8  # steps along the tangent plane, from each surface probe
_BEYOND_STEP = 0.6, 2.0  # spacings: the least and the most length of such a step
_BEYOND_GAP = 0.7  # spacings from the surface, at which a step is to end
_TWIN_ANGLES = 48  # tried about each axis
_TWIN_OVERLAP = 0.75  # share of the surface that a near symmetry leaves in place


class DepthKeyframe(NamedTuple):
    """Exact depth on the object alone, and where it was seen from."""

    image: DepthImage
    to_object: Floats  # (4, 4) object-from-camera

    def pixels(self, count: int | None = None) -> Ints:
        """Return (count, 2) rows and columns spread over the object; by default, half of all."""
        pixels = np.argwhere(self.image.metres > 0)
        return _some(pixels, count or len(pixels) // 2)

    def points(self, pixels: Ints) -> Floats:
        return apply(self.to_object, self.image.lifted(*pixels.T))


@dataclass(frozen=True, eq=False)
class Solid:
    """Its coordinates are the object's, but taken from `centre`, since the origin may be far off."""

    centre: Floats  # (3,) of the surface, in the object's frame
    radius: float  # metres
    spacing: float  # metres between its oriented points
    table: PairTable
    field: Field
    probes: Probes
    twins: Floats  # (T, 4, 4) rotations that leave most of it in place, so that a fit can stick at them


def make_solid(keyframes: Sequence[DepthKeyframe]) -> Solid | None:
    """Return None for an object so thin that it has only edges."""
    sparse = np.concatenate([keyframe.points(keyframe.pixels(_SURFACE_PROBES)) for keyframe in keyframes])
    radius = float(np.linalg.norm(sparse - (sparse.min(0) + sparse.max(0)) / 2, axis=1).max())
    # Objects of about one size get the same spacing, and so share a scene's points.
    spacing = float(2 ** (np.round(2 * np.log2(2 * radius / _SPACINGS)) / 2))
    sampled = [
        oriented_points(image, np.nan_to_num(image.metres, nan=np.inf), spacing) for image, _ in keyframes
    ]
    if all(points.on_edge.all() for points in sampled):
        return None
    field, centre = Field.about_centre(
        *_surface(keyframes, spacing), spacing / _CELLS, _FIELD_MARGIN * spacing
    )
    keyframes = [DepthKeyframe(image, rigid(np.eye(3), -centre) @ pose) for image, pose in keyframes]
    probes = Probes(*map(np.array, zip(*(_probes(keyframe, field, spacing) for keyframe in keyframes))))
    radius = float(np.linalg.norm(sparse - centre, axis=1).max())
    return Solid(
        centre, radius, spacing, _table(keyframes, sampled, spacing), field, probes, _twins(field, spacing)
    )


def _some(rows: Ints, count: int) -> Ints:
    """Steps of the golden ratio spread evenly, and never fall into line with an image's rows."""
    return rows[(np.arange(count) * 0.618034 % 1 * len(rows)).astype(int)]


def _surface(keyframes: Sequence[DepthKeyframe], spacing: float) -> tuple[Floats, Floats]:
    """Return dense (N, 3) points and their normals. Those that were seen most squarely come last."""
    points, normals, squareness = [], [], []
    for keyframe in keyframes:
        pixels = keyframe.pixels()
        own = normals_at(keyframe.image, pixels, _EXACT * spacing)
        known = np.isfinite(own[:, 0])
        points.append(keyframe.points(pixels[known]))
        normals.append(own[known] @ keyframe.to_object[:3, :3].T)
        squareness.append(-own[known, 2])
    order = np.argsort(np.concatenate(squareness))
    return np.concatenate(points)[order], np.concatenate(normals)[order]


def _table(
    keyframes: Sequence[DepthKeyframe], sampled: Sequence[OrientedPoints], spacing: float
) -> PairTable:
    """Merge the keyframes' oriented points by place and direction, and pair those that are seen together."""
    parts = []
    for (_, to_object), own in zip(keyframes, sampled):
        directions = own.directions @ to_object[:3, :3].T
        parts.append(OrientedPoints(apply(to_object, own.places), directions, own.on_edge))
    points = OrientedPoints(*map(np.concatenate, zip(*parts)))
    cells = np.c_[np.floor(points.places / spacing), np.rint(points.directions), points.on_edge].astype(int)
    merged = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    seen = np.zeros((merged.max() + 1, len(parts)), np.float32)
    seen[merged, np.repeat(np.arange(len(parts)), [len(part.places) for part in parts])] = 1
    places, directions, on_edge = (np.zeros((len(seen), *column.shape[1:])) for column in points)
    for sums, column in zip((places, directions, on_edge), points):
        np.add.at(sums, merged, column)
    # What one keyframe alone has is a stray of its sampling.
    kept = seen.sum(1) >= min(2, seen[on_edge == 0].sum(1).max())
    means = OrientedPoints(places / np.bincount(merged)[:, None], unit(directions), on_edge > 0).chosen(kept)
    return pair_table(means, seen[kept] @ seen[kept].T > 0, spacing)


def _probes(keyframe: DepthKeyframe, field: Field, spacing: float) -> tuple[Floats, Floats, Floats]:
    """Return one keyframe's row of `Probes`."""
    pixels, rng = keyframe.pixels(_SURFACE_PROBES), np.random.default_rng(0)
    surface, normals = keyframe.points(pixels), normals_at(keyframe.image, pixels, _EXACT * spacing)
    normals = np.nan_to_num(normals, nan=1) @ keyframe.to_object[:3, :3].T
    tangents = unit(np.cross(normals, rng.normal(size=(_BEYOND_TRIES, *normals.shape))))
    steps = tangents * rng.uniform(*_BEYOND_STEP, (*tangents.shape[:2], 1)) * spacing
    beyond = (surface + steps).reshape(-1, 3)
    nearest = np.argsort(np.abs(field.distances(beyond) - _BEYOND_GAP * spacing))[:_BEYOND_PROBES]
    return unit(keyframe.to_object[:3, 3]), surface, beyond[nearest]


def _twins(field: Field, spacing: float) -> Floats:
    """Try rotations about the principal axes: a flange but for its holes, or a gear but for its keyway."""
    points = field.surface[:, :3].astype(float)
    axes = np.linalg.eigh(points.T @ points)[1].T
    angles = 2 * np.pi * np.arange(1, _TWIN_ANGLES) / _TWIN_ANGLES
    rotations = Rotation.from_rotvec((axes[:, None] * angles[:, None]).reshape(-1, 3)).as_matrix()
    gaps = np.abs(field.distances(_some(points, _SURFACE_PROBES) @ rotations.transpose(0, 2, 1)))
    alike = rotations[(gaps < spacing / 2).mean(1) > _TWIN_OVERLAP]
    return np.array([rigid(rotation, np.zeros(3)) for rotation in alike])
