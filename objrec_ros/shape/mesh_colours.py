"""Join the parts of a mesh file, with their colours and textures, into one mesh."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.limits import check_image_size
from objrec_ros.model.mesh import Mesh

_ATLAS_SIDE = 2048  # texels for all textures together: several to each pixel of a rendering
_FEWEST_SCANNED = 33  # different colours; fewer were picked in a CAD program, to tell parts or faces apart


def part_of(geometry: Any) -> Mesh:
    """Convert one of trimesh's meshes. It gets colours even if the file gives none."""
    visual, vertices = geometry.visual, np.asarray(geometry.vertices, float)
    faces, colours = np.asarray(geometry.faces), np.full((len(vertices), 3), 255, np.uint8)
    if visual.kind == "vertex":
        colours[:] = visual.vertex_colors[:, 2::-1]
    elif visual.kind == "face":
        colours[faces] = visual.face_colors[:, None, 2::-1]
    elif visual.kind == "texture":
        material = visual.material
        picture = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
        # trimesh makes up a picture of 2x2 texels for coordinates that come without one.
        if picture is not None and visual.uv is not None and picture.size != (2, 2):
            check_image_size(*picture.size)
            texture = cv2.cvtColor(np.asarray(picture.convert("RGB")), cv2.COLOR_RGB2BGR)
            return Mesh(
                vertices, faces, colours, texture, np.nan_to_num(visual.uv[:, :2], posinf=0, neginf=0)
            )
        # Beside a material, trimesh keeps vertex colours as an attribute, in the file's own type.
        painted = visual.vertex_attributes.get("color", geometry.vertex_attributes.get("color"))
        if painted is not None:
            full = np.iinfo(painted.dtype).max if painted.dtype.kind == "u" else 1
            colours[:] = np.clip(painted[:, 2::-1] / full, 0, 1) * 255
        else:
            colours[:] = material.main_color[2::-1]
    return Mesh(vertices, faces, colours)


def joined(parts: list[Mesh]) -> Mesh:
    """Return one mesh of all the parts. It keeps their colours only if those look like the real object's."""
    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    faces = np.concatenate([part.faces + start for part, start in zip(parts, starts)]).astype(np.int32)
    mesh = Mesh(np.concatenate([part.vertices for part in parts]), faces)
    colours = np.concatenate([part.colours for part in parts if part.colours is not None])
    if any(part.texture is not None for part in parts):
        texture, uv = _atlas(parts)
        return replace(mesh, colours=colours, texture=texture, uv=uv)
    is_scan = len(np.unique(colours @ [1, 2**8, 2**16])) >= _FEWEST_SCANNED
    return replace(mesh, colours=colours) if is_scan else mesh


def _atlas(parts: list[Mesh]) -> tuple[Bytes, Floats]:
    """Lay the textures side by side in a grid, and return it with the (N, 2) places of all vertices."""
    users: dict[int, list[Mesh]] = {}  # parts that share a texture share its tile
    for part in parts:
        users.setdefault(id(part.texture), []).append(part)
    across = int(np.ceil(np.sqrt(len(users))))
    largest = max(max(part.texture.shape[:2]) for part in parts if part.texture is not None)
    side = max(min(_ATLAS_SIDE // across, 2 * largest), 2)
    atlas, places = np.full((across * side, across * side, 3), 255, np.uint8), {}
    for number, sharing in enumerate(users.values()):
        row, column = divmod(number, across)
        uvs = [np.zeros((len(part.vertices), 2)) if part.uv is None else part.uv for part in sharing]
        low, extent = np.concatenate(uvs).min(0), np.maximum(np.ptp(np.concatenate(uvs), axis=0), 1e-6)
        if (texture := sharing[0].texture) is not None:
            tile = _tile(texture, low, extent, side)
            atlas[row * side : (row + 1) * side, column * side : (column + 1) * side] = tile
        for part, uv in zip(sharing, uvs):
            within = (0.5 + (uv - low) / extent * (side - 1)) / side
            places[id(part)] = (within + np.array([column, across - 1 - row])) / across
    return atlas, np.concatenate([places[id(part)] for part in parts]).astype(np.float32)


def _tile(texture: Bytes, low: Floats, extent: Floats, side: int) -> Array:
    """Resample the part of an endlessly repeated texture that starts at `low`, to `side` texels a side."""
    size = np.clip(np.rint(side / extent), 1, texture.shape[1::-1]).astype(int)
    texture = cv2.resize(texture, size.tolist(), interpolation=cv2.INTER_AREA)
    u, v = (low + np.linspace(0, 1, side)[:, None] * extent).T
    columns, rows = u % 1 * size[0] - 0.5, (1 - v[::-1]) % 1 * size[1] - 0.5
    maps = np.meshgrid(columns.astype(np.float32), rows.astype(np.float32))
    return cv2.remap(texture, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
