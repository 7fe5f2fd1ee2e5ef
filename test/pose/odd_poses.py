"""Teach and locate solids at the picture's edges, tiny and huge, for `test_bounds.py`."""

from dataclasses import replace

import numpy as np
import solids

import scenes
from objrec_ros.geometry.depth import to_metres
from objrec_ros.learning.arguments import make_example
from objrec_ros.model.shape import Shape
from objrec_ros.pose.estimate import look_closer
from objrec_ros.pose.second_look import Capture
from objrec_ros.shape.growth import with_example
from objrec_ros.workers import CALLER

PLACES = [(0, 0, 0.45), (0.27, 0.2, 0.45), (-0.3, -0.22, 0.45), (0, 0, 0.16), (0.2, 0, 3.0)]


def taught(sensed, colours):
    """A box from three sides, of which the last has no pose unless it is a rendering."""
    keyframes, examples = {}, {}
    for key, pose in enumerate(
        (solids.turned(20, 20), solids.turned(35, 20), solids.turned(50, 20, 0, PLACES[1])), 1
    ):
        image, mask, depth = solids.render(pose)
        given = pose if key < 3 or colours != "camera" else None
        example = make_example(
            image, mask=mask, depth=depth if sensed else None, camera=scenes.CAMERA, pose=given
        )
        examples[key] = replace(example, id=key, colours=colours)
        keyframes, _ = with_example(keyframes, examples[key], [], examples.get, CALLER)
    return Shape(keyframes)


for shape in (taught(False, "camera"), taught(True, "camera"), taught(True, "none")):
    for place in PLACES:
        truth = solids.turned(28, 15, 30, place)
        image, _, depth = solids.render(truth)
        depth[::7] = 0
        for metres in (None, to_metres(depth, depth.shape)):
            closer = look_closer([truth], shape, 0, np.zeros(3), Capture(image, scenes.CAMERA, metres))
            assert place != PLACES[0] or scenes.pose_error(closer.fit.pose, truth)[1] < 2
