"""A surface of triangles, and the PLY file in which a library keeps it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats, Ints
from objrec_ros.errors import BadInput
from objrec_ros.geometry.transforms import apply

# Coordinates are doubles, because a part may keep the far-off origin of its assembly.
_VERTEX = np.dtype([("point", "<f8", 3), ("rgb", "u1", 3), ("uv", "<f4", 2)])
_FACE = np.dtype([("corners", "u1"), ("vertices", "<i4", 3)])
_HEADER = """ply
format binary_little_endian 1.0
comment metres
element vertex {}
property double x
property double y
property double z
property uchar red
property uchar green
property uchar blue
property float s
property float t
element face {}
property list uchar int vertex_indices
element texture_png {}
property uchar byte
end_header
"""
_HEADER_PATTERN = re.compile(re.escape(_HEADER).replace(r"\{\}", r"(\d{1,10})").encode())


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles in metres. They may face either way, and need not close."""

    vertices: Floats  # (N, 3)
    faces: Ints  # (M, 3) indices of vertices
    colours: Bytes | None = None  # (N, 3) BGR; None if the real object's colours are not known
    texture: Bytes | None = None  # (H, W, 3) BGR, by which `colours` are multiplied
    uv: Floats | None = None  # (N, 2) places in the texture, from (0, 0) at its bottom left to (1, 1)

    @cached_property
    def box(self) -> Floats:
        """(2, 3) the centre and the size of the box round it, along its axes."""
        low, high = self.vertices.min(0), self.vertices.max(0)
        return np.array([(low + high) / 2, high - low])

    @cached_property
    def radius(self) -> float:
        """Of the sphere round it whose centre is the box's."""
        return float(np.linalg.norm(self.vertices - self.box[0], axis=1).max())

    @cached_property
    def face_normals(self) -> Floats:
        """(M, 3) each as long as its triangle's area."""
        a, b, c = (self.vertices[corner] for corner in self.faces.T)
        return np.cross(b - a, c - a) / 2

    def moved(self, pose: Floats) -> Mesh:
        """Return it after a (4, 4) rigid motion."""
        return replace(self, vertices=apply(pose, self.vertices))

    def simplified(self, most_faces: int) -> Mesh:
        """Return the bare shape in at most so many triangles, by merging the vertices of each grid cell."""
        mesh, cells_across = Mesh(self.vertices, self.faces), 2 * np.sqrt(most_faces)
        while len(mesh.faces) > most_faces:
            cells = np.rint((mesh.vertices - self.box[0]) / (2 * self.radius) * cells_across).astype(int)
            cells -= cells.min(0)
            merged = np.unique(np.ravel_multi_index(cells.T, cells.max(0) + 1), return_inverse=True)[1]
            sums = np.column_stack([np.bincount(merged, axis) for axis in mesh.vertices.T])
            faces = merged[mesh.faces]
            faces = faces[(faces != np.roll(faces, 1, axis=1)).all(1)]
            distinct = np.unique(np.sort(faces), axis=0, return_index=True)[1]
            mesh = Mesh(sums / np.bincount(merged)[:, None], faces[distinct])
            cells_across *= 0.8
        return mesh

    def to_ply(self) -> bytes:
        """Pack it as a binary PLY file, with the texture inside. Unknown colours are written as white."""
        vertices, faces = np.zeros(len(self.vertices), _VERTEX), np.zeros(len(self.faces), _FACE)
        vertices["point"] = self.vertices
        vertices["rgb"] = 255 if self.colours is None else self.colours[:, ::-1]
        vertices["uv"] = 0 if self.uv is None else self.uv
        faces["corners"], faces["vertices"] = 3, self.faces
        png = b"" if self.texture is None else cv2.imencode(".png", self.texture)[1].tobytes()
        header = _HEADER.format(len(vertices), len(faces), len(png))
        return b"".join([header.encode(), vertices.tobytes(), faces.tobytes(), png])

    @classmethod
    def from_ply(cls, data: bytes) -> Mesh:
        """Undo `to_ply`. This needs no mesh library, and reads no other program's files."""
        altered = BadInput("The mesh is not as objrec_ros wrote it. To teach another mesh, learn it.")
        if not (header := _HEADER_PATTERN.match(data)):
            raise altered
        sizes = np.array(header.groups()).astype(int) * [_VERTEX.itemsize, _FACE.itemsize, 1]
        ends = header.end() + np.cumsum(sizes)
        if ends[-1] != len(data) or not sizes[:2].all():
            raise altered
        vertices: Array = np.frombuffer(data[header.end() : ends[0]], _VERTEX)
        faces: Array = np.frombuffer(data[ends[0] : ends[1]], _FACE)["vertices"].copy()
        if not (0 <= faces.min() <= faces.max() < len(vertices) and np.isfinite(vertices["point"]).all()):
            raise altered
        points, colours = vertices["point"].copy(), vertices["rgb"][:, ::-1].copy()
        if not sizes[2]:
            return cls(points, faces, None if (colours == 255).all() else colours)
        texture = cv2.imdecode(np.frombuffer(data[ends[1] :], np.uint8), cv2.IMREAD_COLOR)
        return cls(points, faces, colours, texture, vertices["uv"].copy())
