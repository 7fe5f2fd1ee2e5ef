"""Move and resize the keyframes of a connected component as one, and keep the frame on the object."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput
from objrec_ros.geometry.transforms import inverse, rigid
from objrec_ros.model.keyframe import Keyframe, Keyframes
from objrec_ros.model.keyframe_pose import SizeFrom

_TRIANGULATED_WIDTH = 0.015  # the relative error of a width between two points whose depths were swept


class Bridge(NamedTuple):
    """A keyframe as another component sees it."""

    key: int
    component: int  # the other
    pose: Floats  # (4, 4) in the other's frame and unit
    scale: float  # a length in the keyframe's own unit, over the same in the other's
    rotation_error: float  # radians
    side_unsure: bool = False


def members_of(keyframes: Keyframes, component: int) -> Keyframes:
    return {key: each for key, each in keyframes.items() if each.component == component}


def merged(keyframes: Keyframes, bridge: Bridge) -> Keyframes:
    """Join two components. The older gives the frame, and the better source the size."""
    ours, theirs = (
        members_of(keyframes, each) for each in (keyframes[bridge.key].component, bridge.component)
    )
    own, other, pose = ours[bridge.key], next(iter(theirs.values())), bridge.pose
    # Of two alike the older counts; but lengths that a sensor or an arm gave are never stretched.
    source = max(own, other, key=lambda each: (each.size_from, -each.component))
    scale = 1.0 if min(own.size_from, other.size_from) >= SizeFrom.POSES else bridge.scale
    if source is own:
        theirs, pose = rescaled(theirs, scale), rigid(pose[:3, :3], scale * pose[:3, 3])
    else:
        ours = rescaled(ours, 1 / scale)
    to_theirs = ours[bridge.key].to_object @ pose
    staying, moving, origin = (
        (theirs, ours, to_theirs) if other.component < own.component else (ours, theirs, inverse(to_theirs))
    )
    for key, each in moving.items():
        staying[key] = replace(
            each.reframed(origin),
            component=min(own.component, other.component),
            side_unsure=each.side_unsure or bridge.side_unsure or own.side_unsure,
            rotation_error=math.hypot(each.rotation_error, bridge.rotation_error),
            shift_error=math.hypot(each.shift_error, bridge.rotation_error * each.radius / 2),
        )
    for key, each in staying.items():
        if keyframes[key].component != source.component:
            size_error = each.size_error if each.size_from >= SizeFrom.POSES else source.size_error
            staying[key] = replace(each, size_from=source.size_from, size_error=size_error, ruler=None)
        if each.surface.distance is not None:
            staying[key] = staying[key].at_distance(each.surface.distance)
    return keyframes | staying


def rescaled(members: Keyframes, factor: float) -> Keyframes:
    """Return keyframes for an object `factor` times as large. Given poses move with their cameras."""
    if factor == 1:
        return dict(members)
    given = next((each.given_pose for each in members.values() if each.given_pose is not None), np.eye(4))
    shift = inverse(given) @ rigid(given[:3, :3], factor * given[:3, 3])
    return {
        key: replace(each.scaled(factor), fixture=None if each.fixture is None else each.fixture @ shift)
        for key, each in members.items()
    }


def in_frame_of(keyframes: Keyframes, key: int, before: Keyframe) -> Keyframes:
    """Restore the size and the frame of a component, as its keyframe `key` had them `before` a change.

    The frame is that of the given pose, or else keeps its place in that keyframe's picture and surface.
    """
    members = members_of(keyframes, keyframes[key].component)
    if members[key].size_from < SizeFrom.POSES:
        members = _to_size(members, before.radius / members[key].radius)
    now = members[key]
    if now.fixture is not None and before.fixture is not None:
        origin = inverse(now.fixture) @ before.fixture
    else:
        rotation = before.pose[:3, :3]
        origin = now.to_object @ rigid(
            rotation, now.middle - rotation @ before.centre * now.radius / before.radius
        )
    if not np.allclose(origin, np.eye(4), rtol=0, atol=1e-12):
        members = {each: keyframe.reframed(origin) for each, keyframe in members.items()}
    return keyframes | members


def _to_size(members: Keyframes, otherwise: float) -> Keyframes:
    """Resize to the width that was given, or if its example is gone, by the factor `otherwise`."""
    ruler = next((each for each in members.values() if each.ruler is not None), None)
    if ruler is None or ruler.ruler is None:
        return rescaled(members, otherwise)
    error = math.hypot(ruler.width_error, _TRIANGULATED_WIDTH * bool(ruler.stereo))
    members = rescaled(members, ruler.ruler / ruler.width)
    return {key: replace(each, size_from=SizeFrom.WIDTH, size_error=error) for key, each in members.items()}


def with_origin(keyframes: Keyframes, origin: Floats) -> Keyframes:
    """Move the object's frame to `origin`, a pose in the present frame."""
    # If every example that knew the old frame is gone, the oldest component's own takes its place.
    members = members_of(keyframes, min(each.component for each in keyframes.values()))
    if origin[:3, 3].any() and not any(
        each.size_from or each.fixture is not None for each in members.values()
    ):
        raise BadInput(
            "The object has no size, so its origin cannot be moved by metres. Give it a width first."
        )
    return keyframes | {key: replace(each.reframed(origin), component=0) for key, each in members.items()}


def with_ruler(keyframes: Keyframes, key: int, width: float) -> Keyframes:
    """Resize a component so that its keyframe `key` is `width` metres wide."""
    own = keyframes[key]
    if own.size_from > SizeFrom.WIDTH:
        raise BadInput(
            f"The object's size was measured from {own.size_from.name.lower()}, which makes it "
            f"{own.width:.3f} m wide. To overrule that, forget it and teach it with a width alone."
        )
    members = members_of(keyframes, own.component)
    ruled = {
        each: replace(keyframe, ruler=width if each == key else None) for each, keyframe in members.items()
    }
    oldest = next(iter(members))
    return in_frame_of(keyframes | ruled, oldest, members[oldest])
