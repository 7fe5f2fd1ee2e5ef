"""Derive an object's keyframes again from its examples and its frame record."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from objrec_ros.model.keyframe import Keyframe, Keyframes
from objrec_ros.model.keyframe_pose import SizeFrom, is_format_1, keyframe_poses_in
from objrec_ros.progress import progress
from objrec_ros.shape.components import in_frame_of, members_of
from objrec_ros.shape.keyframes import make_keyframe, make_surface
from objrec_ros.shape.keypoint_tracks import PARTNERS, features_of, find_tracks
from objrec_ros.shape.readjustment import readjusted
from objrec_ros.shape.registration import Load, by_keypoints
from objrec_ros.shape.stereo import stalest, swept
from objrec_ros.workers import Workers, chunks

_SWEPT_AT_ONCE = 32  # keyframes, whose examples and neighbours are in memory together


def rebuilt(example_ids: Sequence[int], frame: Any, load: Load, workers: Workers) -> Keyframes:
    """Return the keyframes at their recorded poses. Those of the first format are adjusted in their frame."""
    poses, keyframes = keyframe_poses_in(frame, example_ids), {}
    for key in progress(example_ids, "Measuring", "example"):
        surface = make_surface(example := load(key))
        if len(example_ids) > 1 and not surface.is_rendering:
            surface = replace(surface, features=features_of(example, surface.camera))
        keyframes[key] = Keyframe(**poses[key].facts, surface=surface)
    keyframes = _with_tracks(keyframes)
    if not is_format_1(frame):
        return _swept(
            keyframes, {key: each.stereo for key, each in keyframes.items() if each.stereo}, load, workers
        )
    for component in sorted({each.component for each in keyframes.values()}):
        keyframes |= _upgraded(members_of(keyframes, component), load, workers)
    return keyframes


def _with_tracks(keyframes: Keyframes) -> Keyframes:
    """Match each keyframe with the earlier ones of its component that look most nearly the same way."""
    ids, members, tracked = list(keyframes), list(keyframes.values()), dict(keyframes)
    directions = np.array([each.viewing_direction for each in members])
    components = np.array([each.component for each in members])
    for row, own in enumerate(members):
        if own.surface.features is not None:
            earlier = np.flatnonzero(components[:row] == own.component)
            nearest = earlier[np.argsort(directions[earlier] @ -own.viewing_direction)[:PARTNERS]]
            partners = ((ids[each], members[each].surface.features) for each in nearest)
            tracked[ids[row]] = own.with_surface(tracks=find_tracks(own.surface.features, partners))
    return tracked


def _upgraded(members: Keyframes, load: Load, workers: Workers) -> Keyframes:
    """Register again what the first format placed by a guessed shape. The oldest keyframe holds the frame."""
    datum, result = next(iter(members)), {}
    for key, recorded in members.items():
        # A warp laid this picture on the plane of another, whose camera it borrowed.
        is_borrowed = not np.array_equal(recorded.warp, np.eye(3))
        recorded = replace(recorded, flat=recorded.surface.is_scan or is_borrowed)
        if key == datum or recorded.fixture is not None or recorded.surface.distance is not None:
            ruler = recorded.width if key == datum and recorded.size_from == SizeFrom.WIDTH else None
            result[key] = replace(recorded, ruler=ruler)
            continue
        alone = replace(make_keyframe(load(key)), surface=recorded.surface, component=recorded.component + 1)
        joined = by_keypoints(result | {key: alone}, key, recorded.component)
        result = readjusted(joined, key) if joined else result | {key: recorded}
    result = _swept(result, stalest(result, list(result), len(result)), load, workers)
    return in_frame_of(result, datum, members[datum])


def _swept(keyframes: Keyframes, recipes: dict[int, Any], load: Load, workers: Workers) -> Keyframes:
    items = list(recipes.items())
    for part in chunks(len(items), _SWEPT_AT_ONCE):
        keyframes = swept(keyframes, dict(items[part]), load, workers)
    return keyframes
