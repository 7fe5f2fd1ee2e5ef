"""Pictures of a mesh, and the examples that they make."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Array, Floats, Ints
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.raster import Raster, rasterize
from objrec_ros.geometry.transforms import apply, rigid, unit
from objrec_ros.kernel import kernel
from objrec_ros.model.example import Example
from objrec_ros.model.mesh import Mesh

DISTANCE = 12.0  # radii: the perspective of an object that spans a sixth of a usual camera's picture
_SPAN = {"none": 144, "scan": 192, "texture": 288}  # pixels across the mesh: only print has finer detail
_LEAST_AREA, _WIDEST_SPAN = 3000, 400  # pixels: a thin part is drawn larger, up to this span
_MARGIN = 16  # pixels round the mesh, because edges are measured across the outline
_SAMPLES = 3  # a pixel's side; odd, so that one sample lies at its centre and gives the depth
_CREASE = math.cos(math.radians(32))  # faces that meet more gently are facets of one curved surface
_MOST_NEIGHBOURS = 64  # faces that are averaged at a vertex; the middle of a fan may have thousands
_GREY = 220.0  # of a mesh without colours, in full light
# The lamp stands a little beside the camera, or two faces at the same slant would hide their crease.
_TO_LAMP = unit(np.array([-0.2, -0.35, -1.0]))
_AMBIENT = {"none": 0.3, "scan": 0.65}  # share of the light; a scan's colours already hold some shading
_SHADOW_REACH = 0.06  # radii: how far a step darkens the surface at its foot
_DEEPEST_SHADOW = 0.5  # share of the light that is lost there


class Layers(NamedTuple):
    """What each pixel of a picture shows of a mesh, before any light falls on it."""

    depth: Floats  # (H, W) metres; infinite off the mesh
    normals: Floats  # (H, W, 3) unit vectors in the camera's frame, on the camera's side; zero off the mesh
    albedo: Floats  # (H, W, 3) BGR from 0 to 255; zero off the mesh


class Renderer:
    """Draws one mesh from any side. Threads may share it."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self._normals = _corner_normals(mesh)
        # The mean area of a convex body's shadow is a quarter of its surface (Cauchy).
        shadow = np.linalg.norm(mesh.face_normals, axis=1).sum() / 4
        usual = _SPAN["none" if mesh.colours is None else "scan" if mesh.texture is None else "texture"]
        self._span = int(np.clip(2 * mesh.radius * math.sqrt(_LEAST_AREA / shadow), usual, _WIDEST_SPAN))

    def layers(self, pose: Floats, camera: Camera) -> Layers:
        """Draw the mesh at a (4, 4) camera-from-object `pose`."""
        mesh = self.mesh
        raster = rasterize(apply(pose, mesh.vertices), mesh.faces, camera)
        normals = _interpolated(raster, self._normals.reshape(-1, 3))
        _face_camera(normals, np.ascontiguousarray(pose[:3, :3]), np.linalg.inv(camera.k))
        if mesh.colours is None:
            albedo = cv2.merge([(raster.face >= 0) * np.float32(_GREY)] * 3)
        else:
            albedo = _interpolated(raster, mesh.colours, mesh.faces)
        if mesh.texture is not None and mesh.uv is not None:
            height, width = mesh.texture.shape[:2]
            texels = _interpolated(raster, mesh.uv * [width, -height] + [-0.5, height - 0.5], mesh.faces)
            printed = cv2.remap(mesh.texture, texels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            albedo *= printed / np.float32(255)
        return Layers(raster.depth, normals, albedo)

    def example(self, direction: Floats) -> Example:
        """Return the example of the mesh as seen from a unit `direction` in its frame, with id 0."""
        mesh = self.mesh
        kind = "none" if mesh.colours is None else "scan"
        span = self._span
        pose, camera = pose_from(direction, mesh), camera_for(span, _MARGIN)
        fine = self.layers(pose, camera.resized((_SAMPLES * camera.size[0],) * 2))
        depth = fine.depth[_SAMPLES // 2 :: _SAMPLES, _SAMPLES // 2 :: _SAMPLES]
        on = np.isfinite(depth)

        def averaged(image: Array) -> Array:
            return cv2.resize(image, camera.size, interpolation=cv2.INTER_AREA)

        lamp = np.maximum(fine.normals @ _TO_LAMP.astype(np.float32), 0)
        light = _AMBIENT[kind] + (1 - _AMBIENT[kind]) * lamp
        pixels = averaged(fine.albedo * light[..., None])
        pixels *= openness(depth, _SHADOW_REACH * span / 2, _SHADOW_REACH * mesh.radius)[..., None]
        if on.any() and pixels[on].mean() < 255 / 3:  # the backdrop is black, unless that would hide it
            pixels += 255 * averaged(np.isinf(fine.depth).astype(np.float32))[..., None]
        x, y, w, h = cv2.boundingRect(on.astype(np.uint8))
        left, top = max(x - _MARGIN, 0), max(y - _MARGIN, 0)
        crop = np.s_[top : y + h + _MARGIN, left : x + w + _MARGIN]
        return Example(
            id=0,
            pixels=cv2.convertScaleAbs(pixels[crop]),
            offset=(left, top),
            image_size=camera.size,
            mask=on[crop] * np.uint8(255),
            region="mask",
            depth=np.where(on, depth, np.float32(np.nan))[crop].copy(),
            camera=camera,
            pose=pose,
            colours="none" if mesh.colours is None else "scan",
        )


def pose_from(direction: Floats, mesh: Mesh) -> Floats:
    """Return the camera-from-object pose that looks at the mesh from `direction`, with its z axis up."""
    up = np.array([0.0, 0, 1]) if abs(direction[2]) < 0.999 else np.array([0.0, 1, 0])
    right = unit(np.cross(up, direction))
    rotation = np.array([right, np.cross(right, direction), -direction])
    return rigid(rotation, [0, 0, DISTANCE * mesh.radius] - rotation @ mesh.box[0])


def camera_for(span: int, margin: int = 0) -> Camera:
    """Return the camera in which the sphere round a mesh, at `pose_from`, is `span` pixels across."""
    side, focal = span + 2 * margin, span / 2 * math.sqrt(DISTANCE**2 - 1)
    return Camera(np.array([[focal, 0, (side - 1) / 2], [0, focal, (side - 1) / 2], [0, 0, 1]]), (side, side))


def openness(depth: Floats, reach: float, height: float) -> Floats:
    """Return the (H, W) share of the light that reaches each pixel past nearer surfaces (ambient occlusion).

    This is what shows a step between two parallel faces. The shadow is `reach` pixels wide, and
    deepest where the surface lies `height` behind its surroundings.
    """
    on = np.isfinite(depth).astype(np.float32)
    known = np.nan_to_num(depth, posinf=0.0)
    near, weight = (cv2.GaussianBlur(image, (0, 0), reach) for image in (known, on))
    behind = on * (known - near / np.maximum(weight, 1e-6))
    return 1 - _DEEPEST_SHADOW * np.clip(behind / np.float32(height), 0, 1)


def _interpolated(raster: Raster, values: Array, faces: Ints | None = None) -> Floats:
    """Spread (N, C) values of vertices over the pixels; without `faces`, those of each face's corners."""
    image = np.zeros((*raster.face.shape, values.shape[1]), np.float32)
    corners = np.empty((0, 3), np.int32) if faces is None else np.ascontiguousarray(faces, np.int32)
    _interpolate(raster.face, raster.weights, corners, np.ascontiguousarray(values, np.float32), image)
    return image


@kernel
def _interpolate(seen: Ints, weights: Floats, faces: Ints, values: Floats, image: Floats) -> None:
    for y in range(seen.shape[0]):
        for x in range(seen.shape[1]):
            if seen[y, x] >= 0:
                for corner in range(3):
                    row = faces[seen[y, x], corner] if len(faces) else 3 * seen[y, x] + corner
                    for channel in range(values.shape[1]):
                        image[y, x, channel] += weights[y, x, corner] * values[row, channel]


@kernel
def _face_camera(normals: Floats, rotation: Floats, to_ray: Floats) -> None:
    """Rotate (H, W, 3) normals into the camera's frame, scale them to one, and flip those that face away."""
    for y in range(normals.shape[0]):
        for x in range(normals.shape[1]):
            a, b, c = normals[y, x, 0], normals[y, x, 1], normals[y, x, 2]
            length, away = math.sqrt(a * a + b * b + c * c), 0.0
            if length > 0:
                for i in range(3):
                    normals[y, x, i] = (rotation[i, 0] * a + rotation[i, 1] * b + rotation[i, 2] * c) / length
                    away += normals[y, x, i] * (to_ray[i, 0] * x + to_ray[i, 1] * y + to_ray[i, 2])
                for i in range(3):
                    normals[y, x, i] *= -1 if away > 0 else 1


def _corner_normals(mesh: Mesh) -> Floats:
    """Return (M, 3, 3) normals at each face's corners: smooth over curved surfaces, sharp at creases."""
    areas = np.linalg.norm(mesh.face_normals, axis=1, keepdims=True)
    corners = np.argsort(mesh.faces.ravel(), kind="stable")
    starts = np.r_[0, np.cumsum(np.bincount(mesh.faces.ravel()))]
    normals = np.zeros((len(mesh.faces), 3, 3), np.float32)
    _average_normals(mesh.face_normals / np.where(areas > 0, areas, 1), corners, starts, normals)
    return normals


@kernel
def _average_normals(of_faces: Floats, corners: Ints, starts: Ints, normals: Floats) -> None:
    """Vertex v is at `corners[starts[v] : starts[v + 1]]`, each of which is 3 * face + corner."""
    for vertex in range(len(starts) - 1):
        first, last = starts[vertex], starts[vertex + 1]
        for own in range(first, last):
            face, corner = divmod(corners[own], 3)
            for other in range(max(first, own - _MOST_NEIGHBOURS), min(last, own + _MOST_NEIGHBOURS)):
                neighbour, cosine = corners[other] // 3, 0.0
                for axis in range(3):
                    cosine += of_faces[face, axis] * of_faces[neighbour, axis]
                if abs(cosine) > _CREASE:  # weighting by the cosine also turns a flipped neighbour over
                    for axis in range(3):
                        normals[face, corner, axis] += cosine * of_faces[neighbour, axis]
