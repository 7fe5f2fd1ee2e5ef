"""Place a keyframe by its outline alone, among others that are placed already."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.transforms import inverse, moved, rigid
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Keyframes
from objrec_ros.model.shape import Shape
from objrec_ros.pose.frontier_points import are_comparable, outline_misfit, outline_partners
from objrec_ros.pose.symmetry import half_turns, pattern_differs
from objrec_ros.shape.adjustment import Adjustment
from objrec_ros.shape.rectified_crop import RectifiedCrop

_DIFFER = 0.12  # radii between two outlines: more than a hand or a shadow explains
_AGREE = 0.03  # radii
_HOPS = 0.35 * np.concatenate([np.zeros((1, 6)), np.eye(6)[3:5], -np.eye(6)[3:5]])  # radians about x and y
_ROUNDS, _STEPS = 3, 5  # frontier points slide along the outline as the pose changes, so they are found anew
_LEAST_PARTNERS = 5  # each gives two conditions, and a pose takes six
_CLOSE = 0.015  # radii: how well outlines must agree to place a keyframe,
_VAGUE = math.radians(4.5)  # and the most that its error may then be
_WITNESSES = 4  # keyframes whose patterns are compared with the newcomer's,
_IN_SIGHT = math.cos(math.radians(50))  # if they look this nearly the same way
_OBJECTED = 0.5  # the share of them whose pattern must differ for a side to be ruled out
_UNSEEN = 0.2  # the share of them that is taken to object, where there are none


def outlines_allow(keyframes: Keyframes, key: int, others: list[int]) -> bool:
    """Whether a keyframe's outline agrees with the others' about as well as theirs do with each other."""
    if not others:
        return True
    members = [keyframes[each] for each in others]
    among = [each for each in members if are_comparable(members[0], each)]
    allowed = _AGREE + 2 * outline_misfit(members[0], among) if len(among) > 1 else _DIFFER
    return outline_misfit(keyframes[key], members) < allowed


def by_outlines(keyframes: Keyframes, key: int, others: Shape, example: Example) -> Keyframes | None:
    """Move a roughly placed keyframe until its outline agrees with those of the `others`, if it can be.

    Outlines fit a symmetric shape in several ways. If the pattern rules this one out, a half turn is tried.
    """
    if len(outline_partners(key, keyframes)) < _LEAST_PARTNERS or not (fitted := _fitted(keyframes, key)):
        return None
    own, component = fitted[key], fitted[key].component
    crop = RectifiedCrop.of(example, own.surface.camera)
    pictured = own.with_surface(depth_map=crop.depth_map(np.ones(crop.grey.shape), np.zeros(crop.grey.shape)))

    def objections(motion: Floats) -> tuple[float, float]:
        """The share of the nearest keyframes whose pattern differs, and how far off the nearest is."""
        direction = own.viewing_direction @ motion[:3, :3]
        nearest = others.nearest(component, direction, _WITNESSES)
        differ = [
            pattern_differs(each, motion, pictured)
            for each in nearest
            if each.viewing_direction @ direction > _IN_SIGHT
        ]
        return sum(differ) / len(differ) if differ else _UNSEEN, -float(
            nearest[0].viewing_direction @ direction
        )

    if not others.nearest(component, own.viewing_direction):
        return fitted
    if objections(np.eye(4))[0] <= _OBJECTED:
        return fitted
    motion = min((each.motion for each in half_turns(others, component)), key=objections)
    if objections(motion)[0] > _OBJECTED:
        return None
    return _fitted(fitted | {key: replace(own, pose=own.pose @ motion)}, key)


def _fitted(keyframes: Keyframes, key: int) -> Keyframes | None:
    start, best, least = keyframes[key], None, _CLOSE
    partners, at_middle = outline_partners(key, keyframes), rigid(np.eye(3), start.centre)
    # How well the others agree among themselves says how much an outline counts.
    outlines = {
        each: [other for other in partners if are_comparable(keyframes[each], keyframes[other])]
        for each in partners[:3]
    }
    for hop in _HOPS if partners else ():
        trial = keyframes | {
            key: replace(start, pose=moved(start.pose @ at_middle, hop) @ inverse(at_middle))
        }
        for _ in range(_ROUNDS):
            adjustment = Adjustment(trial, [key], outlines | {key: partners}, _STEPS)
            trial = adjustment.posed()
        if (misfit := outline_misfit(trial[key], [trial[each] for each in partners])) < least:
            best, least = adjustment, misfit
        if least < _CLOSE / 2:
            break
    result = best.finished() if best else None
    return result if result and result[key].rotation_error < _VAGUE else None
