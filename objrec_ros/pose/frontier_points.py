"""Correspondences from outlines alone, for objects without keypoints.

A plane through two cameras that just touches the object touches it at one point, which is on the outline in
both pictures. There are two such frontier points for each pair (Cipolla, Åström and Giblin 1995).
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.transforms import unit
from objrec_ros.model.keyframe import Keyframe, Keyframes
from objrec_ros.model.keyframe_surface import Tracks

_OUTLINE_ERROR = 0.02  # radii by which a region is drawn wrong, until several tell better
_PIXEL_ERROR = 0.7  # and the least, in pixels
_MEDIAN_DEVIATION = 0.67  # of a normal distribution, in standard deviations
_PARTNERS = 12
# Between viewing directions. Beyond these, the line through the cameras may pass through the object.
_LEAST_ANGLE, _MOST_ANGLE = math.radians(15), math.radians(140)


def outline_partners(key: int, keyframes: Keyframes) -> list[int]:
    """Return the ids of some keyframes of its component whose outlines can be compared with this one's."""
    own = keyframes[key]
    fit = [
        other
        for other, keyframe in keyframes.items()
        if keyframe.component == own.component and are_comparable(own, keyframe)
    ]
    return fit[:: len(fit) // _PARTNERS + 1]


def are_comparable(a: Keyframe, b: Keyframe) -> bool:
    """Whether both show the object's whole outline, from directions that give frontier points."""
    if any(each.surface.is_scan or each.surface.is_cut_off for each in (a, b)):
        return False
    return bool(math.cos(_MOST_ANGLE) < a.viewing_direction @ b.viewing_direction < math.cos(_LEAST_ANGLE))


def frontier_tracks(keyframes: Keyframes, pairs: Mapping[int, Sequence[int]]) -> list[tuple[int, Tracks]]:
    """Return for some keyframes the frontier points with their partners, as the present poses have them.

    They count for as much as the outlines agree, since some regions are drawn well and some badly.
    """
    touching = {
        key: _touching(keyframes[key], [keyframes[each] for each in ids]) for key, ids in pairs.items() if ids
    }
    misses = [
        np.abs(here - there) / keyframes[key].radius for key, ((_, here), (_, there)) in touching.items()
    ]
    error = (
        float(np.median(np.concatenate(misses))) / _MEDIAN_DEVIATION if len(misses) > 2 else _OUTLINE_ERROR
    )
    found = []
    for key, ((rays, _), (seen, _)) in touching.items():
        surfaces = [keyframes[each].surface for each in pairs[key]]
        errors = [max(error * each.ray_radius, _PIXEL_ERROR / each.camera.k[0, 0]) for each in surfaces]
        found.append(
            (key, Tracks(np.arange(len(rays)), rays, np.repeat(pairs[key], 2), seen, np.repeat(errors, 2)))
        )
    return found


def outline_misfit(own: Keyframe, partners: list[Keyframe]) -> float:
    """Return the radii by which the touching planes of two outlines typically miss each other."""
    (_, here), (_, there) = _touching(own, partners)
    return float(np.median(np.abs(here - there).reshape(-1, 2).mean(1)) / own.radius)


def triangulated_frontier(own: Keyframe, partners: list[Keyframe]) -> Floats:
    """Return the (2P, 3) frontier points with the partners, in the object's frame."""
    (rays, _), (seen, _) = _touching(own, partners)
    directions, eye = own.corrected(rays) @ own.pose[:3, :3], own.to_object[:3, 3]
    projections = np.repeat([each.projection for each in partners], 2, axis=0)
    # Along its own ray, the point is where it projects nearest to the partner's.
    start, slope = (
        np.cross(seen, each)
        for each in (projections @ np.append(eye, 1), (projections[..., :3] @ directions[..., None])[..., 0])
    )
    return eye - directions * ((start * slope).sum(1) / (slope**2).sum(1))[:, None]


def _touching(own: Keyframe, partners: list[Keyframe]) -> list[tuple[Floats, Floats]]:
    """For `own` and for the partners: (2P, 3) rays that touch, and how far aside of the middle they pass."""
    eye = own.to_object[:3, 3]
    baselines = unit(np.array([each.to_object[:3, 3] for each in partners]) - eye)
    aside = unit(np.cross(baselines, own.centre - eye))
    ahead = np.cross(aside, baselines)

    reach, count = (ahead @ (own.centre - eye))[:, None], np.arange(len(partners))[:, None]

    def extremes(keyframes: list[Keyframe]) -> tuple[Floats, Floats]:
        rays, directions = np.array([each.rim_directions for each in keyframes]).transpose(1, 0, 2, 3)
        angles = np.arctan2(directions @ aside[..., None], directions @ ahead[..., None])[
            ..., 0
        ]  # about the baseline
        corners = np.column_stack([angles.argmin(1), angles.argmax(1)])
        return rays[count % len(rays), corners].reshape(-1, 3), (angles[count, corners] * reach).ravel()

    return [extremes([own]), extremes(partners)]
