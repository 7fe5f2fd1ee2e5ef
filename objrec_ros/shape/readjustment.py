"""Adjust the keyframes round a new one, and undo what an early guess got wrong."""

from __future__ import annotations

import numpy as np

from objrec_ros.model.keyframe import Keyframes
from objrec_ros.model.keyframe_pose import SizeFrom
from objrec_ros.pose.frontier_points import outline_partners
from objrec_ros.shape.adjustment import INLIER, Adjustment
from objrec_ros.shape.components import members_of
from objrec_ros.shape.registration import is_consensus
from objrec_ros.shape.reversal import reversed_in_depth

# These bound the work of one example, however many the object has.
_ADJUSTED = 64  # keyframes, the nearest by viewing direction
_OUTLINED = 20  # of those, the least sure, whose outlines count too
_STEPS = 6

_CLEARLY = 3.0  # the cost by which the mirror image must be better
_MISMATCH = 3 * INLIER  # the squared residual of an observation that is dropped for good


def readjusted(keyframes: Keyframes, key: int) -> Keyframes:
    """Adjust a keyframe together with those nearest to it, and drop its tracks that then do not fit."""
    moving = nearest_members(keyframes, key)
    outlines = _outline_pairs(keyframes, moving)
    if not outlines and set(keyframes[key].surface.tracks.other.tolist()).isdisjoint(moving):
        return keyframes
    adjustment = Adjustment(keyframes, moving, outlines, _STEPS)
    if reversal := reversed_in_depth(keyframes, moving):
        starts = adjustment.posed(), Adjustment(reversal, moving, outlines, 2 * _STEPS).posed()
        same, other = (Adjustment(each, moving, outlines, 2 * _STEPS) for each in starts)
        return (other if other.cost < same.cost - _CLEARLY else same).finished()

    result, (used, squares) = adjustment.finished(), adjustment.squares(key)
    tracks, fitting = result[key].surface.tracks, squares < _MISMATCH
    true = [each for each in np.unique(used.other) if is_consensus(fitting[used.other == each])]
    kept = tracks[~np.isin(tracks.other, used.other)] + used[fitting & np.isin(used.other, true)]
    return result | {key: result[key].with_surface(tracks=kept)}


def nearest_members(keyframes: Keyframes, key: int) -> list[int]:
    """Return, oldest first, the keyframes of its component that a change to this one is allowed to move."""
    own, members = keyframes[key], members_of(keyframes, keyframes[key].component)
    return sorted(
        sorted(members, key=lambda each: -members[each].viewing_direction @ own.viewing_direction)[:_ADJUSTED]
    )


def _outline_pairs(keyframes: Keyframes, moving: list[int]) -> dict[int, list[int]]:
    """Return the partners of the keyframes whose outlines count in an adjustment."""
    if keyframes[moving[0]].size_from != SizeFrom.POSES:  # outlines alone leave a component's angles open
        return {}
    loose = [key for key in moving if keyframes[key].fixture is None]
    chosen = sorted(loose, key=lambda key: -keyframes[key].rotation_error)[:_OUTLINED]
    return {key: outline_partners(key, keyframes) for key in {*chosen, *loose[-1:]}}
