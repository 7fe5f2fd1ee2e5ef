"""How well a depth image bears out an object at a pose."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Floats, Ints
from objrec_ros.kernel import kernel
from objrec_ros.search.depth.icp import moved_point
from objrec_ros.search.depth.oriented_points import DepthImage

_AGREES, _HIDDEN, _SEEN_THROUGH, _UNKNOWN = range(4)  # the states of a point, by the depth along its ray
_THROUGH_COST = 3.0  # a hidden part is common, but the camera never sees through a solid
_NOISE_SLACK = 3.0  # standard deviations
_LEAST_KNOWN = 0.6  # share of the surface: holes in the depth excuse no more than the rest


class Probes(NamedTuple):
    """Points to look up in a depth image, for each of an object's K keyframes, in the object's frame."""

    directions: Floats  # (K, 3) unit vectors towards each keyframe's camera
    surface: Floats  # (K, S, 3) spread evenly over what it shows
    beyond: Floats  # (K, B, 3) in the air where that surface would go on, past its edges

    def nearest(self, poses: Floats) -> Ints:
        """Return the keyframe that is most like each of (P, 4, 4) camera-from-object poses."""
        return (-np.einsum("pij,pi->pj", poses[:, :3, :3], poses[:, :3, 3]) @ self.directions.T).argmax(1)


def support(image: DepthImage, probes: Probes, poses: Floats, slack: float) -> tuple[Floats, Array]:
    """Return the (P,) support of each pose, at most 1, and (P, S) which of its surface probes agree.

    It is the share of the surface that agrees to `slack` metres, less what contradicts: depth that sees
    through it, or a surface that goes on where the object ends. Any face of a part would fit a table.
    """
    keyframes, poses = probes.nearest(poses), np.ascontiguousarray(poses)
    surface, beyond = (np.empty((len(poses), points.shape[1]), np.uint8) for points in probes[1:])
    _look_up(image, poses, keyframes, probes.surface, slack, surface)
    _look_up(image, poses, keyframes, probes.beyond, slack, beyond)
    agrees, known = surface == _AGREES, np.maximum((surface != _UNKNOWN).mean(1), _LEAST_KNOWN)
    balance = agrees.mean(1) - _THROUGH_COST * (surface == _SEEN_THROUGH).mean(1)
    return balance / known - (beyond == _AGREES).mean(1), agrees


@kernel
def _look_up(
    image: DepthImage, poses: Floats, keyframes: Ints, points: Floats, least_slack: float, states: Array
) -> None:
    fx, fy, cx, cy = image.lens
    metres = image.metres
    rows, columns = metres.shape
    for p in range(len(poses)):
        pose, own = poses[p], points[keyframes[p]]
        for i in range(len(own)):
            x, y, z = moved_point(pose, own[i, 0], own[i, 1], own[i, 2])
            u, v = fx * x / z + cx + 0.5, fy * y / z + cy + 0.5
            states[p, i] = _UNKNOWN
            if z > 0 and 1 <= u < columns - 1 and 1 <= v < rows - 1:
                gap = metres[int(v), int(u)] - z
                slack = max(least_slack, _NOISE_SLACK * image.noise * z * z)
                if abs(gap) <= slack:
                    states[p, i] = _AGREES
                elif gap < 0:
                    states[p, i] = _HIDDEN
                elif gap > 0 and not _any_nearer(metres, int(v), int(u), z + slack):
                    states[p, i] = _SEEN_THROUGH


@kernel
def _any_nearer(metres: Floats, row: int, column: int, z: float) -> bool:
    """A point on an edge may round into the pixel beside its own."""
    above, below = metres[row - 1, column], metres[row + 1, column]
    return above < z or below < z or metres[row, column - 1] < z or metres[row, column + 1] < z
