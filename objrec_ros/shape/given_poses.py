"""Examples that come with a pose: which frame it is of, how far away the object was, and how well it fits."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.transforms import apply, difference, rigid
from objrec_ros.model.keyframe import Keyframe, Keyframes
from objrec_ros.model.keyframe_pose import SizeFrom
from objrec_ros.model.shape import Shape
from objrec_ros.pose.estimate import look_closer
from objrec_ros.pose.second_look import Capture
from objrec_ros.shape.components import members_of, rescaled

_LEAST_BASELINE = math.radians(4)  # between viewing directions: less gives no distance
_POSES_ERROR = 0.001  # of the size: an arm knows its own motion well
_SETTLED = 0.25  # radii: a distance that is no further off is left alone, and its depth map with it
_NEAR = math.cos(math.radians(25))  # viewing directions from which one example can judge another


def beside_posed(own: Keyframe, keyframes: Keyframes, estimate: Callable[[int], Floats | None]) -> Keyframe:
    """Put a keyframe with a given pose into the component of the others that have one, if there are any.

    `estimate` gives the pose that a component makes of its picture.
    """
    posed = [(each, each.fixture) for each in keyframes.values() if each.fixture is not None]
    if own.fixture is None or not posed:
        return own
    # After an edit, a pose may be that of the new frame or, as the arm has it, still of the old one.
    last, readings = posed[-1][0], [posed[-1][1], posed[0][1], np.eye(4)]
    placed = [own.reframed(fixture) for fixture in readings]
    if not np.allclose(readings, np.eye(4)) and (seen := estimate(last.component)) is not None:
        units = [1 / last.radius] * 3 + [1] * 3
        placed.sort(key=lambda each: np.linalg.norm(difference(each.pose, seen) * units))
    return replace(
        placed[0], component=last.component, rotation_error=last.rotation_error, shift_error=last.shift_error
    )


def at_meeting_point(keyframes: Keyframes, key: int) -> tuple[Keyframes, bool]:
    """Slide the regions of posed keyframes to where their lines of sight meet; `key` is the newest.

    Also return whether its line passes through the object, as it must if the poses are right.
    """
    members = members_of(keyframes, keyframes[key].component)
    posed = {each: replace(k, pose=k.given_pose) for each, k in members.items() if k.given_pose is not None}
    best = max(posed.values(), key=lambda each: each.size_from)
    centre = _meeting_point(list(posed.values()))
    source = max(best.size_from, SizeFrom.NOTHING if centre is None else SizeFrom.POSES)
    centre = best.centre if centre is None else centre  # along one line, only a size given otherwise helps
    distances = {each: float(apply(keyframe.pose, centre)[2]) for each, keyframe in posed.items()}
    if len(posed) == 1 or min(distances[key], distances[first := min(posed)]) <= 0:
        return keyframes, len(posed) == 1

    size_error = _POSES_ERROR if source == SizeFrom.POSES else best.size_error
    if posed[first].size_from < source:  # those without a pose keep their places about the first camera
        grown = rescaled(members, distances[first] / posed[first].middle[2])
        origin = grown[first].to_object @ members[first].pose
        members = {each: posed.get(each) or keyframe.reframed(origin) for each, keyframe in grown.items()}
    tracked = {other for each in members.values() for other in each.surface.tracks.other.tolist()}
    for each, keyframe in members.items():
        z, is_outranked = distances.get(each, 0.0), keyframe.size_from < source
        is_guess = each not in tracked and not len(keyframe.surface.tracks) and source == SizeFrom.POSES
        is_off = is_guess and abs(z - keyframe.middle[2]) > _SETTLED * keyframe.radius
        if z > 0 and keyframe.surface.distance is None and (is_outranked or is_off):
            members[each] = replace(keyframe.at_distance(z), stereo=()).with_surface(depth_map=None)
        if is_outranked:
            members[each] = replace(members[each], size_from=source, size_error=size_error, ruler=None)
    seen, newest = apply(posed[key].pose, centre), members[key]
    miss = np.linalg.norm(seen - newest.middle * seen[2] / newest.middle[2])
    return keyframes | members, bool(miss < newest.radius)


def pose_residual(own: Keyframe, capture: Capture, earlier: Keyframes) -> Floats | None:
    """Return how a given pose differs from what the earlier examples make of its picture, if they can."""
    shape = Shape(earlier)
    nearest = shape.nearest(own.component, own.viewing_direction)
    if not nearest or nearest[0].viewing_direction @ own.viewing_direction < _NEAR:
        return None
    given = rigid(own.pose[:3, :3], own.middle)
    closer = look_closer([given], shape, own.component, own.centre, capture)
    return difference(closer.fit.pose, given) if closer else None


def _meeting_point(keyframes: list[Keyframe]) -> Floats | None:
    directions = np.array([each.viewing_direction for each in keyframes])
    if np.abs(directions @ directions[0]).min() > math.cos(_LEAST_BASELINE):
        return None
    across = np.eye(3) - directions[:, :, None] * directions[:, None]
    eyes = np.array([each.to_object[:3, 3] for each in keyframes])
    return np.linalg.solve(across.sum(0), np.einsum("nij,nj->i", across, eyes))
