"""The renderer, against geometry that is known."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from objrec_ros import Camera
from objrec_ros.geometry.raster import rasterize
from objrec_ros.geometry.transforms import apply, inverse, rigid, unit
from objrec_ros.model.mesh import Mesh
from objrec_ros.shape.rendering import Renderer
from objrec_ros.shape.viewpoints import choose_directions, spread_directions
from objrec_ros.workers import CALLER

HALF = np.array([0.04, 0.025, 0.01])


def mesh_of(solid, shift=0.0):
    return Mesh(np.array(solid.vertices) + shift, np.array(solid.faces))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shift", [0.0, 300.0])
def test_each_pixel_of_a_rendering_lies_on_the_surface(seed, shift):
    direction = unit(np.random.default_rng(seed).normal(size=3))
    example = Renderer(mesh_of(trimesh.creation.box(2 * HALF), shift)).example(direction)
    rows, columns = np.nonzero(example.mask)
    seen = example.camera.rays(np.c_[columns, rows] + example.offset) * example.depth[rows, columns, None]
    points = apply(inverse(example.pose), seen) - shift
    np.testing.assert_allclose((np.abs(points) / HALF).max(1), 1, atol=1e-4)
    assert points.mean(0) @ direction > 0  # the near side
    assert np.array_equal(np.isfinite(example.depth), example.mask > 0) and example.colours == "none"


def test_flipped_faces_change_nothing():
    ball = mesh_of(trimesh.creation.icosphere(2, 0.05))
    flipped = np.where(np.random.default_rng(0).random((320, 1)) < 0.5, ball.faces[:, ::-1], ball.faces)
    a, b = (Renderer(mesh).example(unit(np.ones(3))) for mesh in (ball, Mesh(ball.vertices, flipped)))
    assert np.abs(a.pixels.astype(int) - b.pixels).max() <= 1


def test_facets_are_smooth_and_creases_sharp():
    can = mesh_of(trimesh.creation.cylinder(0.03, 0.06, sections=20))
    grey = Renderer(can).example(unit(np.array([1.0, 0, 0.3]))).pixels[..., 0].astype(int)
    row, column = grey.shape[0] * 2 // 3, grey.shape[1] // 2
    assert np.abs(np.diff(grey[row, column - 35 : column + 35])).max() <= 4
    assert np.abs(np.diff(grey[20:row, column])).max() >= 15


def test_triangles_that_leave_the_picture_are_safe():
    rng, camera = np.random.default_rng(0), Camera.from_fov(60, (40, 30))
    points = rng.normal(size=(300, 3)) * 10.0 ** rng.integers(-9, 9, (300, 1))
    raster = rasterize(points, rng.integers(0, 300, (500, 3)), camera)
    assert (raster.face >= 0).any() and (raster.depth > 0).all()
    np.testing.assert_allclose(raster.weights.sum(2)[raster.face >= 0], 1, atol=1e-4)


def test_a_ball_takes_fewer_renderings_than_a_rod_and_no_side_is_left_out():
    solids = trimesh.creation.icosphere(2, 0.05), trimesh.creation.cylinder(0.008, 0.1)
    ball, rod = (choose_directions(mesh_of(solid), CALLER) for solid in solids)
    assert len(ball) < len(rod)
    for directions in (ball, rod):
        assert (spread_directions(200) @ directions.T).max(1).min() > np.cos(np.radians(25))


def test_a_simplified_mesh_keeps_its_shape():
    turn = rigid(Rotation.from_rotvec([1, 2, 3]).as_matrix(), np.array([7.0, 0, 0]))
    coarse = mesh_of(trimesh.creation.icosphere(4, 0.05)).moved(turn).simplified(1000)
    assert 400 < len(coarse.faces) <= 1000
    np.testing.assert_allclose(np.linalg.norm(coarse.vertices - turn[:3, 3], axis=1), 0.05, rtol=0.03)
