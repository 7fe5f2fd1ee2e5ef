"""Where an object is and is not, as some keyframes tell. It answers whether a motion changes the shape."""

from __future__ import annotations

import math
from typing import Protocol

import cv2
import numpy as np

from objrec_ros.arrays import Array, Floats
from objrec_ros.geometry.homography import resizing
from objrec_ros.geometry.transforms import unit
from objrec_ros.model.keyframe import Keyframe
from objrec_ros.pose.frontier_points import are_comparable, triangulated_frontier

SLACK = 0.03  # radii, by which a point may be off a surface, besides the surface's own error

_SIDE = 64  # cells across a keyframe
_GLANCE = 40  # points, by which most motions are ruled out
_CONTRADICTED, _CONTRADICTED_AT_A_GLANCE = 0.02, 0.1  # the share of the points that may land in empty space
_CONFIRMED = 0.25  # and the share that must land on a surface
_OUTLINE_SLACK = 0.08  # radii: the errors of two regions, and of their poses
_STRAY = 0.1  # the share of the frontier points that may be further out
_LEAST_PAIRS = 8
_LEAST_SPAN = math.cos(math.radians(60))  # outlines from within a narrower cone hardly bound a shape


class Occupancy(Protocol):
    points: Floats  # (N, 3) that span the shape

    def keeps(self, motions: Floats) -> Array:
        """Return for each of (M, 4, 4) motions whether the shape may be the same after it."""


class SensedSpace:
    """Empty space up to the surfaces that were sensed or rendered, and all the way beside their outlines."""

    def __init__(self, keyframes: list[Keyframe]) -> None:
        self._projections = np.array([_to_cells(each) for each in keyframes], np.float32)
        self._eyes = np.array([each.to_object[:3, 3] for each in keyframes], np.float32)
        self._near, self._far = (
            np.array([_depth_range(each) for each in keyframes]).transpose(1, 0, 2, 3).copy()
        )
        self.points, self._normals = map(np.concatenate, zip(*(each.probes for each in keyframes)))
        sound = ~self._judged(np.eye(4)[None], slice(None))[0, 0]  # the others are errors of the sensor
        self.points, self._normals = self.points[sound], self._normals[sound]

    def keeps(self, motions: Floats) -> Array:
        if len(self.points) < _GLANCE:
            return np.zeros(len(motions), bool)
        few = slice(None, None, len(self.points) // _GLANCE)
        kept = self._judged(motions, few)[0].mean(1) <= _CONTRADICTED_AT_A_GLANCE
        if kept.any():
            contradicted, confirmed = self._judged(motions[kept], slice(None)).mean(2)
            kept[kept] = (contradicted <= _CONTRADICTED) & (confirmed >= _CONFIRMED)
        return kept

    def _judged(self, motions: Floats, rows: slice) -> Array:
        """Return (2, M, N): whether each motion puts each point in empty space, and on a surface."""
        rotations, shifts = motions[:, :3, :3], motions[:, :3, 3:]
        points, normals = (
            np.hstack(each).astype(np.float32)
            for each in (rotations @ self.points[rows].T + shifts, rotations @ self._normals[rows].T)
        )
        x, y, z = (self._projections[..., :3] @ points + self._projections[..., 3:]).transpose(1, 0, 2)
        column, row = (np.clip(each / z + 0.5, 0, _SIDE - 1).astype(np.intp) for each in (x, y))
        cells = (np.arange(len(z))[:, None] * _SIDE + row) * _SIDE + column
        is_before, is_facing = z < self._near.take(cells), self._eyes @ normals > (points * normals).sum(0)
        is_on = ~is_before & (z < self._far.take(cells)) & is_facing
        return np.reshape([is_before.any(0), is_on.any(0)], (2, len(motions), -1))


class VisualHull:
    """What lies inside every outline. It is more to be trusted than a swept surface that has no pattern.

    Frontier points are on the object, so a symmetry must leave them inside.
    """

    def __init__(self, keyframes: list[Keyframe]) -> None:
        self.points, self._slack = np.empty((0, 3)), _OUTLINE_SLACK * keyframes[0].radius
        pairs = [
            (own, [each for each in keyframes[:row] if are_comparable(own, each)])
            for row, own in enumerate(keyframes)
        ]
        directions = np.array([each.viewing_direction for each in keyframes])
        if (
            sum(len(others) for _, others in pairs) >= _LEAST_PAIRS
            and (directions @ directions.T).min() < _LEAST_SPAN
        ):
            self._planes = np.concatenate(
                [_tangent_planes(each) for each in keyframes if not each.surface.is_cut_off]
            )
            self.points = np.concatenate(
                [triangulated_frontier(own, others) for own, others in pairs if others]
            )
            self.points = self.points[self._outside(np.eye(4)[None])[0] < self._slack / 2]

    def keeps(self, motions: Floats) -> Array:
        return (self._outside(motions) > self._slack).mean(1) < _STRAY

    def _outside(self, motions: Floats) -> Floats:
        """Return (M, N): how far each motion puts each point outside the hull."""
        planes = (self._planes @ motions).astype(np.float32)
        return (planes @ np.float32(np.column_stack([self.points, np.ones(len(self.points))]).T)).max(1)


def _tangent_planes(keyframe: Keyframe) -> Floats:
    """Return (K, 4) planes through the camera and the sides of the rim. They are negative on the object."""
    rays, radius = keyframe.surface.rim_rays, keyframe.surface.ray_radius
    corners = cv2.approxPolyDP(np.float32(rays[:, :2] / radius), SLACK / 2, closed=True)[:, 0] * radius
    rays = keyframe.corrected(np.column_stack([corners, np.ones(len(corners))]))
    normals = unit(np.cross(rays, np.roll(rays, 1, axis=0)))
    return -np.sign(normals @ rays.mean(0))[:, None] * normals @ keyframe.pose[:3]


def _to_cells(keyframe: Keyframe) -> Floats:
    depth_map = keyframe.surface.depth_map
    assert depth_map is not None
    return resizing(depth_map.grey.shape, (_SIDE, _SIDE)) @ depth_map.from_rays @ keyframe.projection


def _depth_range(keyframe: Keyframe) -> tuple[Floats, Floats]:
    """Return at each cell the least and the greatest depth that its surface may have."""
    depth_map = keyframe.surface.depth_map
    assert depth_map is not None
    depth, outside = depth_map.depth, depth_map.mask == 0
    slack = SLACK * keyframe.surface.ray_radius + 2 * depth_map.error
    beside = 0 if keyframe.surface.is_cut_off else np.inf
    near, far = (
        cv2.resize(
            np.float32(each * keyframe.middle[2]), (_SIDE, _SIDE), interpolation=cv2.INTER_NEAREST_EXACT
        )
        for each in (np.where(outside, beside, depth - slack), np.where(outside, 0, depth + slack))
    )
    return cv2.erode(near, np.ones((3, 3))), cv2.dilate(far, np.ones((3, 3)))
