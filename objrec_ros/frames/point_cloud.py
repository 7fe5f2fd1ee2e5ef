"""A coloured point cloud as a PLY file."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from objrec_ros.arrays import Bytes, Floats

_HEADER = """ply
format binary_little_endian 1.0
comment metres, in the object's frame
element vertex {}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
end_header
"""


def write_point_cloud(path: Path, points: Floats, colours: Bytes) -> None:
    """Write (N, 3) points and their (N, 3) BGR colours."""
    vertices = np.empty(len(points), [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    vertices["xyz"], vertices["rgb"] = points, colours[:, ::-1]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_HEADER.format(len(points)).encode() + vertices.tobytes())
