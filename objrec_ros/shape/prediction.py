"""Where a given pose puts an object in a picture, with room for the sides that are not known yet."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.transforms import angle_between, apply, unit
from objrec_ros.model.shape import Shape

_ROOM = 0.2  # radii on each side, for errors of the pose and of the depth,
_UNSEEN = 0.6  # and so many more for what a quarter turn brings into view


class Prediction(NamedTuple):
    """What the nearest posed keyframe makes of a pose."""

    bounds: Floats  # (2, 2) the least and the greatest pixel of its surface
    room: float  # pixels by which the object may reach beyond those
    distance: float  # metres, along z
    radius: float  # metres
    angle: float  # radians from that keyframe's viewing direction


def predicted(shape: Shape, given_pose: Floats, camera: Camera) -> Prediction | None:
    """Return None if no example has a pose, or if this one puts the object behind the camera."""
    posed = [(each, each.fixture) for each in shape.keyframes.values() if each.fixture is not None]
    if not posed:
        return None
    pose, keyframes = given_pose @ posed[-1][1], [each for each, _ in posed]
    if not keyframes[0].size_from:  # the best guess is that the pose's origin lies in the object
        keyframes = [each.at_distance(each.pose[2, 3]) for each in keyframes if each.pose[2, 3] > 0]
    if not keyframes:
        return None
    direction = unit(apply(pose, keyframes[-1].centre)) @ pose[:3, :3]
    nearest = max(keyframes, key=lambda each: float(each.viewing_direction @ direction))
    ahead = apply(pose, nearest.contour[0])
    if not ahead[:, 2].min() > 0:
        return None
    pixels, distance = camera.project(ahead), float(ahead[:, 2].mean())
    angle = angle_between(nearest.viewing_direction, direction)
    room = (_ROOM + _UNSEEN * math.sin(min(angle, math.pi / 2))) * nearest.radius * camera.k[0, 0] / distance
    return Prediction(np.array([pixels.min(0), pixels.max(0)]), room, distance, nearest.radius, angle)
