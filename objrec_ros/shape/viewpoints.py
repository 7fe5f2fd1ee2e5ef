"""From which directions to render a mesh: each next one is the one that adds most.

The search lays a view on the image as a flat picture. So one rendering stands in for another direction
as far as it shows the same points of the surface, in the same places but for a shift, rotation and scale.
A ball needs few renderings by this measure, and a plate needs most of its own near edge-on.
"""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.raster import rasterize
from objrec_ros.geometry.transforms import apply
from objrec_ros.model.mesh import Mesh
from objrec_ros.shape.rendering import camera_for, pose_from
from objrec_ros.workers import Workers

MOST_RENDERINGS = 160
_CANDIDATES = 800  # directions, about 7 degrees apart
_POINTS = 2000  # on the surface
_SPAN = 96  # pixels across the mesh, in the depth maps that say which points are seen
_MOST_FACES = 20_000  # those maps show no finer detail
_PARALLAX = 0.13  # of a view's root-mean-square radius: the displacement of points that alignment absorbs
_UNSEEN = 0.2  # share of a view that may be surface which the rendering does not show
_WIDEST_ANGLE = np.radians(22)  # a rod rolls without parallax, but its print and its details move
_SLIVER = 0.1  # of the largest view's area: a plate seen edge-on shows too little to know it by


def choose_directions(mesh: Mesh, workers: Workers) -> Floats:
    """Return (N, 3) unit vectors from the mesh towards the cameras, the most useful first."""
    directions = spread_directions(_CANDIDATES)
    coarse = mesh.simplified(_MOST_FACES)
    if not coarse.face_normals.any():  # thinner than a pixel all over
        return np.empty((0, 3))
    points, normals = _surface_points(coarse)
    seen = workers.map(lambda direction: _observe(coarse, points, normals, direction), directions)
    places, areas = (np.array(column) for column in zip(*seen))
    shown = areas.sum(1)
    usable = shown > _SLIVER * shown.max()
    if not usable.any():
        return np.empty((0, 3))
    misfit = _misfits(places[usable], areas[usable] / shown[usable, None])
    directions = directions[usable]
    angles = np.arccos(np.clip(directions @ directions.T, -1, 1))
    return directions[_greedy_cover(np.maximum(misfit, angles / _WIDEST_ANGLE))]


def spread_directions(count: int) -> Floats:
    """Return (count, 3) unit vectors spread evenly over the sphere, on a Fibonacci spiral."""
    z = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.c_[np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z]


def _surface_points(mesh: Mesh) -> tuple[Floats, Floats]:
    """Return (P, 3) points that each stand for the same area, and their unit normals."""
    rng, areas = np.random.default_rng(0), np.linalg.norm(mesh.face_normals, axis=1)
    faces = rng.choice(len(areas), _POINTS, p=areas / areas.sum())
    points = np.einsum("pc,pcx->px", rng.dirichlet([1, 1, 1], _POINTS), mesh.vertices[mesh.faces[faces]])
    return points, mesh.face_normals[faces] / areas[faces, None]


def _observe(mesh: Mesh, points: Floats, normals: Floats, direction: Floats) -> tuple[Floats, Floats]:
    """Return each point's place in the picture as a complex number, and the area that it takes there."""
    pose, camera = pose_from(direction, mesh), camera_for(_SPAN, margin=1)
    depth = rasterize(apply(pose, mesh.vertices), mesh.faces, camera).depth
    points, slant = apply(pose, points), np.abs(normals @ direction)
    x, y = camera.project(points).T
    # The depth map is sampled up to a pixel from the point, which matters more on a slanted surface.
    slack = 2 * mesh.radius / _SPAN / np.maximum(slant, 0.2)
    visible = points[:, 2] < depth[np.rint(y).astype(int), np.rint(x).astype(int)] + slack
    return (x + 1j * y - (1 + 1j) * _SPAN / 2).astype(np.complex64), (visible * slant).astype(np.float32)


def _misfits(places: Floats, shares: Floats) -> Floats:
    """Return how badly the rendering from direction i (row) stands in for direction j; up to 1 will do.

    Both arguments are (directions, points), and each row of `shares` sums to one.
    """
    own = places - (shares * places).sum(1, keepdims=True)
    own_variance = (shares * np.abs(own) ** 2).sum(1)
    variance = np.abs(places) ** 2 @ shares.T - np.abs(places @ shares.T) ** 2
    covariance = places @ (shares * own.conj()).T
    # A similarity is a complex linear regression, so this is the share of variance that it leaves.
    parallax = 1 - np.abs(covariance) ** 2 / np.maximum(variance * own_variance, 1e-12)
    unseen = (shares == 0).astype(np.float32) @ shares.T
    return np.sqrt(np.maximum(parallax, 0) / _PARALLAX**2 + (unseen / _UNSEEN) ** 2)


def _greedy_cover(misfit: Floats) -> list[int]:
    """Pick rows until each column has a misfit of at most 1 with one of them."""
    excess = np.clip(misfit, 1, 3) - 1  # bounded, so that a few odd directions cannot outweigh the many
    excess += excess > 0  # covering a direction is worth more than coming nearer to it
    left = np.full(len(misfit), excess.max() + 1)
    chosen: list[int] = []
    while left.any() and len(chosen) < MOST_RENDERINGS:
        chosen.append(int(np.minimum(excess, left).sum(1).argmin()))
        left = np.minimum(left, excess[chosen[-1]])
    return chosen
