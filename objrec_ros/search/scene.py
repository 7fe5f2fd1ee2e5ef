"""The arrays of a frame that kernels probe."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.colour import colours_at, is_coloured, with_channels
from objrec_ros.features.edges import NO_EDGES, Edges
from objrec_ros.features.frame import Frame
from objrec_ros.features.scale_space import ScaleSpace

_GRID = (np.indices((8, 8)).reshape(2, -1).T + 0.5) / (8, 8)


class Scene(NamedTuple):
    space: ScaleSpace
    edges: Edges
    picture: Array  # (H, W, 1 or 3)
    coloured: bool


def scene_of(frame: Frame, with_edges: bool) -> Scene:
    colours = colours_at(frame.picture, _GRID * frame.picture.shape[1::-1], 1)
    edges = frame.edges if with_edges else NO_EDGES
    return Scene(frame.space, edges, with_channels(frame.picture), is_coloured(colours))
