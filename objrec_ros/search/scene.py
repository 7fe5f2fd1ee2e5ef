"""The arrays of a frame that kernels probe."""

from __future__ import annotations

from typing import NamedTuple

from objrec_ros.arrays import Array
from objrec_ros.features.colour import with_channels
from objrec_ros.features.edges import NO_EDGES, Edges
from objrec_ros.features.frame import Frame
from objrec_ros.features.scale_space import ScaleSpace


class Scene(NamedTuple):
    space: ScaleSpace
    edges: Edges
    picture: Array  # (H, W, 1 or 3)
    palette: Array  # see Frame
    coloured: bool


def scene_of(frame: Frame, with_edges: bool) -> Scene:
    edges = frame.edges if with_edges else NO_EDGES
    return Scene(frame.space, edges, with_channels(frame.picture), frame.palette, frame.coloured)
