"""What is known of an object in space, as users get it: a coloured point cloud, and the sides it covers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.model.example import Example
from objrec_ros.model.shape import Shape

_POINTS = 100_000  # about as many in a model, however many examples it has


@dataclass(frozen=True, eq=False)
class ObjectModel:
    """An object in its own frame. Without a metric size it has no points."""

    points: Floats  # (N, 3) metres
    colours: Bytes  # (N, 3) BGR
    coverage: float  # the share of all directions from which it is known
    unregistered: list[int]  # ids of the examples that have no pose in the object's frame
    directions: Floats  # (K, 3) unit vectors from the object to the camera of each registered example


def object_model(shape: Shape, load: Callable[[int], Example]) -> ObjectModel:
    """Gather the surfaces of the registered examples, which `load` reads by id."""
    points, colours = [np.empty((0, 3))], [np.empty((0, 3), np.uint8)]
    for key, keyframe in shape.keyframes.items():
        if keyframe.component or not keyframe.size_from:
            continue
        example = load(key)
        rows, columns = np.nonzero(cv2.erode(example.mask, np.ones((3, 3), np.uint8)))
        step = max(len(rows) * len(shape.keyframes) // _POINTS, len(rows) // 30_000 + 1)
        rows, columns = rows[::step], columns[::step]
        points.append(keyframe.lift(np.c_[columns, rows] + np.array(example.offset, float))[0])
        colours.append(np.broadcast_to(np.atleast_3d(example.pixels)[rows, columns], (len(rows), 3)))
    return ObjectModel(
        np.concatenate(points), np.concatenate(colours), shape.coverage, shape.unregistered, shape.directions
    )
