"""Read STL, PLY, OBJ, glTF and COLLADA files, with trimesh."""

from __future__ import annotations

import importlib
import io
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from objrec_ros.errors import BadInput, ObjrecError
from objrec_ros.geometry.transforms import apply
from objrec_ros.limits import check_mesh_bytes, check_mesh_counts
from objrec_ros.model.mesh import Mesh
from objrec_ros.shape.mesh_claims import checked_content
from objrec_ros.shape.mesh_colours import joined, part_of
from objrec_ros.shape.mesh_folder import Companions
from objrec_ros.shape.mesh_units import check_unit, metres_per_unit

MESH_SUFFIXES = (".stl", ".ply", ".obj", ".gltf", ".glb", ".dae")
_SAME_POINT = 1e-6  # of the mesh's length: about the precision of a file's numbers


class MeshFile(NamedTuple):
    """The contents of a mesh file that is not on this machine's disk."""

    name: str  # its suffix says the format
    data: bytes
    companions: Mapping[str, bytes] | None = None  # the materials, textures and buffers that it names


def read_mesh(source: str | os.PathLike[str] | MeshFile, unit: str | None = None) -> tuple[Mesh, list[str]]:
    """Return the mesh in metres, in the file's own frame, and advice on what had to be assumed."""
    check_unit(unit)
    if not isinstance(source, str | os.PathLike | MeshFile):
        raise BadInput(f"A mesh is given as a path or a MeshFile, not as {type(source).__name__}.")
    name = source.name if isinstance(source, MeshFile) else os.fspath(source)
    try:
        suffix = PurePath(name).suffix.lower()
        if suffix not in MESH_SUFFIXES:
            raise BadInput(f"A mesh file ends in {', '.join(MESH_SUFFIXES)}. Export it as one of those.")
        return _decode(suffix[1:], *_opened(source), unit)
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from error


def _opened(source: str | os.PathLike[str] | MeshFile) -> tuple[bytes, Companions]:
    if isinstance(source, MeshFile):
        check_mesh_bytes(len(source.data))
        return bytes(source.data), Companions.given(source.companions or {})
    try:
        path = Path(source).resolve(strict=True)
        if not path.is_file():
            raise BadInput("It is not a file.")
        check_mesh_bytes(path.stat().st_size)
        return path.read_bytes(), Companions.in_folder(path.parent)
    except OSError as error:
        raise BadInput(f"{error.strerror}.") from error


def _decode(kind: str, data: bytes, companions: Companions, unit: str | None) -> tuple[Mesh, list[str]]:
    trimesh = _imported("trimesh")
    if kind == "dae":
        _imported("collada")
    try:
        content = io.BytesIO(checked_content(kind, data))
        scene = trimesh.load_scene(content, file_type=kind, resolver=companions, process=False)
        mesh = _cleaned(joined(_parts(scene)))
    except ObjrecError:
        raise
    except Exception as error:  # a parser meets a damaged file with an error of any type
        _refuse_if_incomplete(companions)
        raise BadInput(f"It cannot be read as {kind.upper()} ({error!r:.200}). Export it again.") from error
    _refuse_if_incomplete(companions)
    advice = [
        f"The materials {name} are missing, so only the shape is learned." for name in companions.missing
    ]
    length, stated = float(mesh.box[1].max()), _stated_unit(scene)
    scale = metres_per_unit(length, unit, stated)
    if unit is None and stated is None:
        advice.append(
            f"The file has no unit. It is taken to be in metres, which makes it {length:.3g} m long."
        )
    return replace(mesh, vertices=mesh.vertices * scale), advice


def _imported(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BadInput("Reading meshes needs the extra `mesh`: pip install trimesh pycollada") from error


def _refuse_if_incomplete(companions: Companions) -> None:
    """Without its texture, a printed box would be learned as any box. Materials alone are often left out."""
    for refusal in companions.refusals:
        raise refusal
    if missing := [name for name in companions.missing if not name.lower().endswith(".mtl")]:
        raise BadInput(
            f"It needs {', '.join(dict.fromkeys(missing))}, which is missing or outside the mesh's folder. "
            "Put it beside the mesh, or export the shape alone as STL."
        )


def _parts(scene: Any) -> list[Mesh]:
    """Return each use of each surface, at its place. Lines and points are left out."""
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    surfaces = {name: each for name, each in scene.geometry.items() if len(getattr(each, "faces", ()))}
    placed = [(matrix, name) for matrix, name in placed if name in surfaces]
    if not placed:
        raise BadInput("It holds no triangles. If it is a point cloud, make a surface of it first.")
    check_mesh_counts(sum(len(surfaces[name].faces) for _, name in placed), len(placed))
    check_mesh_counts(sum(len(surfaces[name].vertices) for _, name in placed) // 3)
    parts = {name: part_of(surface) for name, surface in surfaces.items()}
    for part in parts.values():
        if not 0 <= part.faces.min() <= part.faces.max() < len(part.vertices):
            raise BadInput("A triangle names a vertex that is not there. Export it again.")
    return [replace(parts[name], vertices=apply(matrix, parts[name].vertices)) for matrix, name in placed]


def _cleaned(mesh: Mesh) -> Mesh:
    """Drop triangles without area and vertices without triangles, and merge vertices that are alike.

    STL repeats each vertex for every triangle, and shading needs to know which triangles meet.
    """
    with np.errstate(all="ignore"):
        areas = np.linalg.norm(mesh.face_normals, axis=1)
    faces = mesh.faces[np.isfinite(areas) & (areas > 0)]
    if not len(faces):
        raise BadInput("None of its triangles has an area. Export it again.")
    used = np.flatnonzero(np.bincount(faces.ravel()))
    points = mesh.vertices[used]
    cells = np.rint((points - points.min(0)) / np.ptp(points, axis=0).max() / _SAME_POINT).astype(np.int64)
    keys = [np.ravel_multi_index(cells.T, cells.max(0) + 1)]
    keys += [*mesh.uv[used].T] if mesh.uv is not None else []
    keys += [mesh.colours[used] @ [1, 2**8, 2**16]] if mesh.colours is not None else []
    order = np.lexsort(keys)
    is_first = np.r_[True, np.any([np.diff(key[order]) != 0 for key in keys], axis=0)]
    renumbered, kept = np.zeros(len(mesh.vertices), np.int32), used[order[is_first]]
    renumbered[used[order]] = np.cumsum(is_first) - 1
    colours, uv = (None if values is None else values[kept] for values in (mesh.colours, mesh.uv))
    return Mesh(mesh.vertices[kept], renumbered[faces], colours, mesh.texture, uv)


def _stated_unit(scene: Any) -> float | None:
    """Return the metres per unit that glTF and COLLADA state."""
    stated = next((each.units for each in scene.geometry.values() if each.units), None)
    return None if stated is None else float(_imported("trimesh").units.unit_conversion(stated, "meters"))
