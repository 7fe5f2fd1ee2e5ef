"""An object's shape, size and frame, as examples come and go and as the user edits them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput
from objrec_ros.geometry.transforms import angle_between
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Keyframe, Keyframes
from objrec_ros.model.keyframe_pose import SizeFrom
from objrec_ros.model.match import Match
from objrec_ros.shape.components import in_frame_of, members_of, with_ruler
from objrec_ros.shape.given_poses import at_meeting_point, beside_posed, pose_residual
from objrec_ros.shape.keyframes import make_keyframe, usable
from objrec_ros.shape.keypoint_tracks import features_of, find_tracks, likely_partners
from objrec_ros.shape.landmarks import on_plane_of
from objrec_ros.shape.readjustment import nearest_members, readjusted
from objrec_ros.shape.registration import (
    Load,
    by_keypoints,
    by_matches,
    capture_of,
    solutions_in,
    to_mesh,
)
from objrec_ros.shape.stereo import orphaned, stalest, swept
from objrec_ros.workers import Workers

_FIRM = 16  # keypoints in common: fewer may fit a pose that is tens of degrees off
_SWEEPS = 3  # for one example, however many the object has

_NEW_DIRECTION = math.radians(7)
_CONTRADICTION = 0.1  # of the size: more than a ruler and a drawn region explain
_SOURCES = {SizeFrom.WIDTH: "an earlier width", SizeFrom.POSES: "the poses", SizeFrom.DEPTH: "depth"}


def with_example(
    keyframes: Keyframes,
    example: Example,
    matches: Sequence[Match],
    load: Load,
    workers: Workers,
    *,
    replacing: bool = False,
) -> tuple[Keyframes, list[str]]:
    """Return the keyframes with one for a new example, and advice on its size and frame.

    `matches` are those of the earlier views in it, best first. When `replacing`, the example must register,
    and its width overrules an earlier one.
    """
    key, own, given, example = example.id, make_keyframe(example), example, usable(example)
    advice = _advice_on_input(given, example, own)
    if not keyframes:
        return {key: own}, advice + _advice_on_result(example, {key: own}, keyframes)

    grown = _with_tracks(keyframes, key, own, example, load)
    grown, agrees = _with_given_pose(grown, example, matches)
    grown = registered(grown, example, matches, load)
    if replacing and grown[key].component:
        raise BadInput(
            "This picture cannot be tied to the object's frame, which grasps may rely on. Show a side "
            "that was taught before, or forget the object to start afresh."
        )
    grown = readjusted(grown, key)
    partners = [grown[each] for each in np.unique(grown[key].surface.tracks.other)]
    grown = grown | {key: on_plane_of(grown[key], partners)}
    grown = swept(grown, stalest(grown, nearest_members(grown, key), _SWEEPS), load, workers)

    # The oldest keyframe of the oldest component that went into this one says where the frame is.
    members = [each for each in members_of(grown, grown[key].component) if each != key]
    datum = min(members, key=lambda each: (keyframes[each].component, each), default=key)
    grown = in_frame_of(grown, datum, keyframes.get(datum, own))
    if replacing and example.width is not None and grown[key].size_from <= SizeFrom.WIDTH:
        grown = with_ruler(grown, key, example.width)

    if not agrees:
        advice.append(
            "This pose puts the object elsewhere than the earlier ones do. Each must be the pose of "
            "the same frame on the object, as seen from the camera, in metres."
        )
    return grown, advice + _advice_on_result(example, grown, keyframes)


def is_new_direction(keyframes: Keyframes, key: int) -> bool:
    """Whether a keyframe looks from where none of its component does, and so adds to the shape."""
    own = keyframes[key]
    others = [each for each in members_of(keyframes, own.component).values() if each is not own]
    angles = [angle_between(own.viewing_direction, each.viewing_direction) for each in others]
    is_news = min(angles, default=0) > max(_NEW_DIRECTION, 3 * own.rotation_error)
    return is_news and not own.flat


def only(keyframes: Keyframes, ids: Collection[int], load: Load, workers: Workers) -> Keyframes:
    """Return these keyframes alone. Their poses stay, and so the frame does."""
    kept = {key: keyframes[key] for key in ids}
    return swept(kept, orphaned(kept), load, workers)


def with_width(keyframes: Keyframes, width: float, load: Load, workers: Workers) -> Keyframes:
    """Resize the object so that its oldest example is `width` metres wide."""
    oldest = next(iter(keyframes))
    sized = with_ruler(keyframes, oldest, width)
    unswept = [key for key, each in sized.items() if each.size_from and not keyframes[key].size_from]
    return with_ruler(swept(sized, stalest(sized, unswept, len(unswept)), load, workers), oldest, width)


def registered(keyframes: Keyframes, example: Example, matches: Sequence[Match], load: Load) -> Keyframes:
    """Merge the example's component with every other that its picture overlaps."""
    key, keyframes = example.id, to_mesh(keyframes, example) or keyframes
    links = Counter(keyframes[each].component for each in keyframes[key].surface.tracks.other.tolist())
    components = {*links, *(keyframes[match.example_id].component for match in matches)}
    # Weak links go last: the shape that the others give the example then steadies them.
    for component in sorted(components, key=lambda each: (links[each] < _FIRM, each)):
        if component != keyframes[key].component and members_of(keyframes, component):
            with suppress(np.linalg.LinAlgError):  # degenerate geometry leaves the two apart
                joined = by_keypoints(keyframes, key, component)
                keyframes = joined or by_matches(keyframes, example, component, matches, load) or keyframes
    return keyframes


def _with_tracks(keyframes: Keyframes, key: int, own: Keyframe, example: Example, load: Load) -> Keyframes:
    """Add the keyframe as a component of its own, with the keypoints that it shares with the others."""
    own = replace(own, component=max(each.component for each in keyframes.values()) + 1)
    if own.surface.is_rendering:
        return keyframes | {key: own}
    described = {
        each: keyframe.with_surface(features=features_of(load(each), keyframe.surface.camera))
        for each, keyframe in list(keyframes.items())[:1]  # which needed none while it was alone
        if keyframe.surface.features is None and not keyframe.surface.is_rendering
    }
    keyframes, features = keyframes | described, features_of(example, own.surface.camera)
    partners = ((each, keyframes[each].surface.features) for each in likely_partners(features, keyframes))
    return keyframes | {key: own.with_surface(features=features, tracks=find_tracks(features, partners))}


def _with_given_pose(
    keyframes: Keyframes, example: Example, matches: Sequence[Match]
) -> tuple[Keyframes, bool]:
    """Place the newest keyframe by its pose, if it has one. Also return whether the earlier poses agree."""
    key, earlier = example.id, {each: k for each, k in keyframes.items() if each != example.id}
    if example.pose is None:
        return keyframes, True

    def estimate(component: int) -> Floats | None:
        return next((found.pose for _, found in solutions_in(keyframes, example, component, matches)), None)

    placed, agrees = at_meeting_point(keyframes | {key: beside_posed(keyframes[key], earlier, estimate)}, key)
    own = placed[key]
    if not own.surface.is_rendering:
        earlier = {each: placed[each] for each in earlier}
        own = replace(own, residual=pose_residual(own, capture_of(example, own), earlier))
    return placed | {key: own}, agrees


def _advice_on_input(given: Example, example: Example, own: Keyframe) -> list[str]:
    if example is not given:
        return [
            "The calibration does not reach so far into the corners, so the camera, depth and pose "
            "are not used. Show the object nearer the middle."
        ]
    if example.depth is not None and own.surface.distance is None:
        cause = "it has too many holes" if example.camera else "it needs the camera's calibration"
        return [f"The depth image gave no size or shape: {cause}."]
    return []


def _advice_on_result(example: Example, keyframes: Keyframes, earlier: Keyframes) -> list[str]:
    own, advice = keyframes[example.id], []
    if example.width is not None and _contradicts(own.width / example.width):
        advice.append(
            f"The width of {example.width:.3f} m contradicts {_SOURCES[own.size_from]}, by which it is "
            f"{own.width:.3f} m; that is used. A width runs from left to right in the picture."
        )
    sized = [
        key for key, each in earlier.items() if each.size_from and keyframes[key].component == own.component
    ]
    if (
        own.surface.distance
        and sized
        and _contradicts(growth := keyframes[sized[0]].radius / earlier[sized[0]].radius)
    ):
        advice.append(f"Depth makes the object {growth:.2f} times as large as its earlier examples do.")
    if own.component:
        advice.append(
            "This side is not tied to the object's frame, so it gives no orientation. "
            "Teach views that lead round to it from a side taught before."
        )
    elif example.pose is not None and earlier and all(each.fixture is None for each in earlier.values()):
        advice.append(
            "The object keeps the frame that it had. To report the frame of this pose, edit its origin."
        )
    if own.size_from and not own.component and not own.is_shape_known:
        advice.append(
            "Its shape and tilt are not known yet, so its pose is rough, and more so from other angles. To "
            "narrow that, teach it from 10 to 20 degrees further round, or give depth here or in the scene."
        )
    return advice


def _contradicts(ratio: float) -> bool:
    return not 1 / (1 + _CONTRADICTION) < ratio < 1 + _CONTRADICTION
