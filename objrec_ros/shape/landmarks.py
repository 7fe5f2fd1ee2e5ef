"""What its adjusted landmarks say of a keyframe's surface: how far away it is, and whether it is flat."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.transforms import apply, unit
from objrec_ros.model.keyframe import Keyframe

_LEAST = 8  # landmarks
_SURE = 0.1  # radii: a depth with a larger standard deviation was hardly triangulated
_GRAZING = 0.3  # the cosine beyond which a plane would run off to the horizon within the region
_WARPED = 0.01  # radii, by which a flat thing may leave its plane
_ON_PLANE = 0.9  # the share of a flat thing's landmarks that lie on it
_SAME_OUTLINE = 0.04  # the share by which two regions round one flat thing may differ, and two pixels
_RASTER = 128  # cells a side, on which outlines are compared


class Landmarks(NamedTuple):
    """N points that a keyframe shares with others."""

    points: Floats  # (N, 3) in its camera
    earlier_depths: Floats  # (N,) as the poses had them before they were adjusted
    errors: Floats  # (N,) the relative standard deviation of each depth
    partners: list[int]  # ids of the keyframes that it shares them with


def refitted(
    keyframe: Keyframe, earlier_z: float, landmarks: Landmarks, partners: list[Keyframe]
) -> Keyframe:
    """Return the keyframe with its surface on the landmarks. `earlier_z` was its middle's depth."""
    depths = landmarks.points[:, 2]
    sure = (
        (depths > 0) & (landmarks.earlier_depths > 0) & (landmarks.errors * depths < _SURE * keyframe.radius)
    )
    if keyframe.surface.distance is not None or keyframe.surface.is_scan or sure.sum() < _LEAST:
        return keyframe
    if keyframe.surface.depth_map is not None:
        return keyframe.at_distance(
            earlier_z * float(np.median(depths[sure] / landmarks.earlier_depths[sure]))
        )

    points, ray = landmarks.points[sure], keyframe.middle / keyframe.middle[2]
    normal, centre = _plane_through(points)
    if abs(normal @ unit(ray)) < _GRAZING + keyframe.radius / keyframe.middle[2]:
        normal = -unit(ray)
    heights = (points - centre) @ normal
    slack = _WARPED * keyframe.radius + 3 * landmarks.errors[sure] * depths[sure]
    is_plane = np.mean(np.abs(heights) < slack) >= _ON_PLANE
    nearest = np.argsort(np.linalg.norm(points / points[:, 2:] - ray, axis=1))[:_LEAST]
    z = (normal @ centre + (0 if is_plane else np.median(heights[nearest]))) / (normal @ ray)
    if not z > 0:
        return keyframe
    fitted = replace(keyframe.at_distance(z), normal=normal)
    return replace(fitted, flat=bool(is_plane) and all(_has_outline_of(fitted, each) for each in partners))


def on_plane_of(keyframe: Keyframe, partners: list[Keyframe]) -> Keyframe:
    """Lay a keyframe of unknown shape on a flat partner's plane. It is flat if it shows no more than that."""
    for partner in partners if not keyframe.is_shape_known else ():
        normal = keyframe.pose[:3, :3] @ (partner.normal @ partner.pose[:3, :3])
        reach = (
            keyframe.corrected(keyframe.surface.rim_rays)
            @ normal
            / (normal @ apply(keyframe.pose, partner.centre))
        )
        if partner.flat and partner.component == keyframe.component and reach.min() > 0:
            z = (
                keyframe.middle[2]
                * (normal @ apply(keyframe.pose, partner.centre))
                / (normal @ keyframe.middle)
            )
            laid = replace(keyframe.at_distance(z), normal=normal)
            return replace(laid, flat=_has_outline_of(laid, partner))
    return keyframe


def _plane_through(points: Floats) -> tuple[Floats, Floats]:
    """Return the normal and a point of the plane that most of (N, 3) points lie near."""
    weights = np.ones(len(points))
    for _ in range(3):
        centre = weights @ points / weights.sum()
        normal = np.linalg.eigh((points - centre).T * weights @ (points - centre))[1][:, 0]
        heights = np.abs((points - centre) @ normal)
        weights = 1 / (1 + (heights / (3 * np.median(heights) + 1e-12)) ** 2)
    return normal, centre


def _has_outline_of(keyframe: Keyframe, partner: Keyframe) -> bool:
    """Whether the keyframe's region, laid on its plane, is the partner's; or lies in that, if it is flat."""
    ahead = apply(partner.pose, keyframe.along(keyframe.surface.rim_rays)[0])
    outlines = (ahead / ahead[:, 2:])[:, :2], partner.corrected(partner.surface.rim_rays)[:, :2]
    # Exact polygon clipping fails on edges that coincide, as these often do.
    covers, both = np.zeros((2, _RASTER, _RASTER), np.uint8), np.concatenate(outlines)
    for cover, polygon in zip(covers, outlines):
        cv2.fillConvexPoly(cover, np.int32((polygon - both.min(0)) * (_RASTER - 1) / np.ptp(both, axis=0)), 1)
    whole = covers[0] if partner.flat else covers.any(0)
    breadth = min(np.ptp(each.surface.rim, axis=0).min() for each in (keyframe, partner)) + 1
    return bool(1 - covers.all(0).sum() / whole.sum() < _SAME_OUTLINE + 2 / breadth)
