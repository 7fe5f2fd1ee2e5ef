"""Finding a shape in a depth image alone."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from objrec_ros import Camera
from objrec_ros.geometry.homography import transform
from objrec_ros.geometry.raster import rasterize
from objrec_ros.geometry.transforms import apply, difference, rigid
from objrec_ros.model.mesh import Mesh
from objrec_ros.search.depth.depth_seeds import SolidObject, depth_seeds
from objrec_ros.shape.rendering import Renderer
from objrec_ros.shape.viewpoints import spread_directions
from objrec_ros.workers import CALLER

CAMERA = Camera([[500, 0, 160], [0, 500, 120], [0, 0, 1]], (320, 240))
ORIGIN = np.array([0.3, 0, 0])  # of the part's corner, in its frame


def blocks(*bounds):
    solid = trimesh.util.concatenate([trimesh.creation.box(bounds=np.array(each) / 1000) for each in bounds])
    return Mesh(np.array(solid.vertices) + ORIGIN, np.array(solid.faces))


PART = blocks([(0, 0, 0), (70, 40, 8)], [(0, 0, 8), (12, 25, 40)])
STRANGER = blocks([(0, 0, 0), (45, 45, 45)])


@pytest.fixture(scope="module")
def taught():
    renderings = list(map(Renderer(PART).example, spread_directions(80)))
    return renderings, SolidObject.of(
        "part", ((n, np.eye(3), e) for n, e in enumerate(renderings)), np.eye(4)
    )


def placed(mesh, seed, x):
    rotation = Rotation.random(random_state=seed).as_matrix()
    return rigid(rotation, [x, 0, 0.45] - rotation @ mesh.box[0])


def depth_of(*things):
    depth = np.full((240, 320), 0.5)
    for mesh, pose in things:
        depth = np.minimum(depth, rasterize(apply(pose, mesh.vertices), mesh.faces, CAMERA).depth)
    return np.float32(depth + np.random.default_rng(0).normal(0, 0.0007, depth.shape))


def seeds_in(depth, solid):
    return depth_seeds(depth, CAMERA, [solid], CALLER)


@pytest.mark.parametrize("seed", range(4))
def test_the_part_is_placed_and_a_stranger_is_not(taught, seed):
    renderings, solid = taught
    pose = placed(PART, seed, -0.05)
    depth = depth_of((PART, pose), (STRANGER, placed(STRANGER, seed, 0.06)))
    [found] = [each for each in seeds_in(depth, solid) if each.support > 0.6]
    assert np.linalg.norm(apply(found.fit.pose, PART.box[0]) - apply(pose, PART.box[0])) < 0.001
    assert np.degrees(np.linalg.norm(difference(found.fit.pose, pose)[3:])) < 2
    rendering = renderings[found.hint.view]
    middle = rendering.camera.project(apply(rendering.pose, PART.box[0]))
    assert (
        np.abs(transform(found.hint.homography, middle) - CAMERA.project(apply(pose, PART.box[0]))).max() < 5
    )


def test_a_bare_table_and_useless_depth_give_no_seeds(taught):
    noise = np.random.default_rng(0).uniform(0.3, 0.6, (240, 320)).astype(np.float32)
    for depth in (depth_of(), np.full_like(noise, np.nan), noise, 100 * depth_of(), depth_of() / 1000):
        assert seeds_in(depth, taught[1]) == []
