"""Describe the nodes of the image graph, so that an index can look them up."""

from __future__ import annotations

import numpy as np

from objrec_ros import fitted
from objrec_ros.arrays import Array, Bytes
from objrec_ros.features.colour import colours_at
from objrec_ros.features.contours import link_contours
from objrec_ros.features.descriptors import Features, pool_round, project
from objrec_ros.features.edges import Edges
from objrec_ros.features.graph import TYPES, group
from objrec_ros.features.scale_space import ScaleSpace
from objrec_ros.features.segments import SHORTEST, find_segments

_CONTEXT = 0.27  # the keypoint's sigma whose window a node is described in, in lengths of its vector
_COLOUR_PLACES = np.array([0, 0.6, 0.6j, -0.6, -0.6j])  # likewise


def graph_of(edges: Edges, level: int, most: int) -> tuple[Array, Array]:
    """The `most` best SEGMENT records of one level, and their NODE records, in the image's pixels."""
    segments = find_segments(link_contours(edges.picture(level), SHORTEST), most)
    nodes, step = group(segments), edges.levels["step"][level]
    for places in (segments["ends"], nodes["place"]):
        places[:] = (places + 0.5 + 0.5j) * step - 0.5 - 0.5j
    nodes["vector"] *= step
    return segments, nodes


def measure_nodes(nodes: Array, space: ScaleSpace, picture: Bytes) -> tuple[Array, Array]:
    """Each node's xyuv frame, and its measures: the gradients and colours round it, type and attributes."""
    place, vector, rows = nodes["place"], nodes["vector"], np.arange(len(nodes))
    frames = np.column_stack([place.real, place.imag, vector.real, vector.imag]).astype(np.float32)
    typed = np.zeros((len(nodes), len(TYPES), 4), np.float32)
    typed[rows, nodes["type"], 0], typed[rows, nodes["type"], 1:] = 1, nodes["attributes"]
    points = (place[:, None] + vector[:, None] * _COLOUR_PLACES).view(float).reshape(-1, 2)
    colours = colours_at(picture, points, 1.0).reshape(len(nodes), 3 * len(_COLOUR_PLACES))
    return frames, np.hstack(
        [pool_round(space, frames, _CONTEXT), colours, typed.reshape(len(nodes), 4 * len(TYPES))]
    )


def describe_nodes(nodes: Array, space: ScaleSpace, picture: Bytes) -> Features:
    frames, measures = measure_nodes(nodes, space, picture)
    parts = np.bitwise_or.reduce(np.uint64(1) << (nodes["parts"] % 64).astype(np.uint64), axis=1)
    return Features(frames, project(measures, fitted.tables("groupings")), parts)
