"""Find the pose of a mesh in a photograph of it, from the photograph's region alone."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.transforms import apply, moved, rigid, rotation_between, unit
from objrec_ros.model.keyframe import Keyframe, Keyframes
from objrec_ros.model.shape import Shape
from objrec_ros.pose.estimate import Solution, look_closer, widened
from objrec_ros.pose.second_look import Capture

_ANGLES = np.linspace(0, math.tau, 90, endpoint=False)
_STARTS = 12  # renderings whose outlines are most like the region's
_LEAST_SIMILARITY = 0.15
_SAME_OUTLINE = 0.015  # of the region's size, by which the posed mesh's outline may differ
_AHEAD = np.array([0.0, 0, 1])


def pose_of_mesh(own: Keyframe, renderings: Keyframes, capture: Capture) -> Solution | None:
    """Start from the renderings that have the keyframe's outline, and keep the pose that fits best."""
    shape, first = Shape(renderings), next(iter(renderings.values()))
    axis, pivot = unit(own.surface.middle_ray), shape.box[0]
    seen, seen_middle, seen_size = _support(own.surface.rim_rays, axis)
    ranked = []
    for each in renderings.values():
        support, middle, size = _support(each.surface.rim_rays, unit(each.middle))
        products = np.fft.irfft(np.fft.rfft(seen) * np.fft.rfft(support).conj())
        roll = moved(np.eye(4), np.r_[np.zeros(5), _ANGLES[products.argmax()]])[:3, :3]
        rotation = rotation_between(_AHEAD, axis) @ roll @ rotation_between(unit(each.middle), _AHEAD)
        distance = np.linalg.norm(apply(each.pose, pivot))
        offset = rotation @ (apply(each.pose, pivot) - distance * middle)
        start = rigid(rotation @ each.pose[:3, :3], distance * size / seen_size * seen_middle + offset)
        ranked.append((support @ support - 2 * products.max(), start))
    ranked.sort(key=lambda each: each[0])
    closer = look_closer([start for _, start in ranked[:_STARTS]], shape, first.component, pivot, capture)
    if closer is None or closer.similarity < _LEAST_SIMILARITY:
        return None

    fit = widened(closer.fit, closer.similarity, closer.evidence, closer.keyframe)
    solution = Solution(fit, pivot, 1.0, len(closer.evidence.probes) > 0, closer.keyframe)
    drawn, _, size = _support(apply(solution.pose, closer.keyframe.contour[0]), axis)
    return solution if np.abs(drawn * size / seen_size - seen).mean() < _SAME_OUTLINE else None


def _support(rays: Floats, axis: Floats) -> tuple[Floats, Floats, float]:
    """Describe the convex hull of (N, 3) rays, as a camera that looks along `axis` has it.

    Return how far it reaches from its middle at each angle, over the mean of that; its middle; and that mean.
    """
    to_camera = rotation_between(_AHEAD, axis)
    ahead, directions = rays @ to_camera, np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    reach = (ahead[:, :2] / ahead[:, 2:] @ directions).max(0)
    middle = 2 * directions @ reach / len(reach)  # Steiner's point
    return (reach - middle @ directions) / reach.mean(), to_camera @ np.append(middle, 1), float(reach.mean())
