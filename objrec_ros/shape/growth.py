"""An object's shape, size and frame, as examples come and as the user edits them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from objrec_ros.errors import BadInput
from objrec_ros.geometry.transforms import difference
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Surface, Surfaces
from objrec_ros.model.keyframe_pose import Anchor, SizeFrom
from objrec_ros.model.match import Match
from objrec_ros.shape.components import joined
from objrec_ros.shape.keyframes import make_surface, usable
from objrec_ros.shape.registration import discord, find_tie
from objrec_ros.shape.stereo import triangulated, with_reliefs
from objrec_ros.workers import Workers

_CONTRADICTION = 0.1  # of the size: more than a ruler and a drawn region explain
_SOURCES = {SizeFrom.WIDTH: "an earlier width", SizeFrom.POSES: "the poses", SizeFrom.DEPTH: "depth"}


def with_example(
    surfaces: Surfaces,
    example: Example,
    matches: Sequence[Match],
    load: Callable[[int], Example],
    workers: Workers,
    *,
    replacing: bool = False,
) -> tuple[Surfaces, list[str]]:
    """Return the surfaces with one for a new example, and advice on its size and frame.

    `matches` are those of the earlier views in it, best first.
    """
    key, own, advice = example.id, make_surface(example), []
    if usable(example) is not example:
        example = usable(example)
        advice.append(
            "The calibration does not reach so far into the corners, so the camera, depth and pose "
            "are not used. Show the object nearer the middle."
        )
    if example.depth is not None and own.relief is None:
        cause = "it has too many holes" if example.camera else "it needs the camera's calibration"
        advice.append(f"The depth image gave no size or shape: {cause}.")
    shape = {**surfaces, key: replace(own, anchor=_placed(example, own, surfaces, matches, load))}
    if example.pose is not None:
        shape, agrees = triangulated(shape)
        tested = replace(shape[key].anchor, discord=discord(example, shape[key], surfaces))
        shape = with_reliefs({**shape, key: replace(shape[key], anchor=tested)}, load, workers)
        if not agrees:
            advice.append(
                "This pose puts the object elsewhere than the earlier ones do. Each must be the pose of "
                "the same frame on the object, as seen from the camera, in metres."
            )
    for island in sorted({surface.anchor.island for surface in shape.values()}):
        tie = island != shape[key].anchor.island and find_tie(
            example, shape[key], island, shape, matches, load
        )
        if tie:
            if tie.anchor.size_from and own.anchor.size_from == SizeFrom.DEPTH and _contradicts(tie.scale):
                advice.append(
                    f"Depth makes the object {tie.scale:.2f} times as large as its earlier examples do."
                )
            shape = joined(shape, key, tie, overrule=replacing)
    if replacing and shape[key].anchor.island:
        raise BadInput(
            "This picture cannot be tied to the object's frame, which grasps may rely on. Show a side "
            "that was taught before, or forget the object to start afresh."
        )
    shape = with_reliefs({key: shape[key]} if replacing else shape, load, workers)
    return shape, advice + _advice(example, shape, surfaces)


def _placed(
    example: Example,
    own: Surface,
    surfaces: Surfaces,
    matches: Sequence[Match],
    load: Callable[[int], Example],
) -> Anchor:
    """Put an example with a pose on the island of the others that have one, and any other on its own."""
    anchors = [surface.anchor for surface in surfaces.values()]
    last = next((anchor for anchor in reversed(anchors) if anchor.fixture is not None), None)
    if example.pose is None or last is None or last.fixture is None:
        return replace(own.anchor, island=max((anchor.island + 1 for anchor in anchors), default=0))
    # After an edit, a pose may be that of the new frame or, as the arm has it, still of the old one.
    readings = [last.fixture, *(a.fixture for a in anchors[:1] if a.fixture is not None), np.eye(4)]
    placed = [own.anchor.reframed(fixture) for fixture in readings]
    if not np.allclose(readings, np.eye(4)) and (
        tie := find_tie(example, own, last.island, surfaces, matches, load)
    ):
        units = [1 / tie.anchor.radius] * 3 + [1] * 3
        placed.sort(key=lambda anchor: np.linalg.norm(difference(anchor.pose, tie.anchor.pose) * units))
    return replace(placed[0], island=last.island, turn_error=last.turn_error, shift_error=last.shift_error)


def _advice(example: Example, shape: Surfaces, earlier: Surfaces) -> list[str]:
    surface, advice = shape[example.id], []
    anchor = surface.anchor
    if example.width is not None and _contradicts(surface.width / example.width):
        advice.append(
            f"The width of {example.width:.3f} m contradicts {_SOURCES[anchor.size_from]}, by which it is "
            f"{surface.width:.3f} m; that is used. A width runs from left to right in the picture."
        )
    if anchor.island:
        advice.append(
            "This side is not tied to the object's frame, so it gives no orientation. "
            "Teach views that lead round to it from a side taught before."
        )
    elif example.pose is not None and earlier and all(s.anchor.fixture is None for s in earlier.values()):
        advice.append(
            "The object keeps the frame that it had. To report the frame of this pose, edit its origin."
        )
    return advice


def _contradicts(ratio: float) -> bool:
    return abs(math.log(ratio)) > _CONTRADICTION
