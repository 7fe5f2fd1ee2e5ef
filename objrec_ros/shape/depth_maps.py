"""Measure an example's relief: from its depth image, or by sweeping a plane through its neighbours."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from objrec_ros.arrays import Array, Floats
from objrec_ros.model.keyframe import UNMEASURED_RELIEF, Relief
from objrec_ros.model.keyframe_pose import Anchor
from objrec_ros.shape.rectified_crop import Chart, local_mean

Neighbours = Sequence[tuple[Chart, Anchor]]

_LEAST_DEPTH = 0.2  # share of the region that depth must cover
_SENSOR_NOISE = 0.002  # of the distance
_SWEPT = 1.7  # radii before and behind the region's middle
_PLANES = 64
_WINDOW = (7, 7)  # cells that are compared together
_WORST = 32  # the cost of a cell that a neighbour hides or contradicts: two standard deviations
_ALIKE = math.radians(25)  # from much further round, only a neighbour's outline is of use
_UNSEEN = 0.2  # the weight of neighbours below which none shows the same pattern
_HULL_SLACK = 0.12  # radii by which a surface typically lies behind the front of a close visual hull
_NEARBY = 0.1  # of the first sweep's reach, for the later ones
_TEMPERATURE = 0.45  # the rise in mean cost that makes a depth e times less likely


def sensed_depth(chart: Chart) -> tuple[Floats, Floats] | None:
    """Return metres and their standard deviation at every cell, or None if too little was sensed."""
    if chart.depth is None:
        return None
    # A sensor's outline is a cell or two off the picture's, and there it blends in the background.
    core = cv2.erode(chart.mask, np.ones((3, 3), np.uint8)) > 0
    good = core & np.isfinite(chart.depth)
    if good.sum() <= _LEAST_DEPTH * core.sum():
        return None
    typical = np.median(chart.depth[good])
    cell = typical / chart.from_rays[0, 0]
    # What lies further off than the region is wide is a wall that shows through, or a hand.
    good &= np.abs(chart.depth - typical) < cell * max(core.shape)
    if good.sum() <= _LEAST_DEPTH * core.sum():
        return None
    depth, gap = _filled(chart.depth, good)
    depth = cv2.medianBlur(depth, 5)
    step = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return depth, _SENSOR_NOISE * depth + step / 2 + cell * gap


def swept_relief(chart: Chart, anchor: Anchor, neighbours: Neighbours) -> Relief:
    """Find at each cell the depth at which the neighbours look most alike.

    Planes are swept at half the resolution, and then their smoothed result, which follows slanted faces.
    Where the surface is plain only the outlines tell, for a point must lie inside them all: the result is
    the middle of that visual hull, with a standard deviation to match.
    """
    reach = min(float(_SWEPT * anchor.radius / anchor.middle[2]), 0.6)
    small, others = chart.halved(), [(other.halved(), place) for other, place in neighbours]
    planes = _sweep(small, anchor, others, np.ones(small.mask.shape, np.float32), reach, _PLANES)
    rough = _sweep_again(small, anchor, others, *planes, reach)
    nearness, error = (cv2.pyrUp(each, dstsize=chart.mask.shape[::-1]) for each in rough)
    nearness, error = _sweep_again(chart, anchor, neighbours, nearness, error, reach)
    return chart.relief(1 / nearness, error / nearness**2)


def _sweep_again(
    chart: Chart, anchor: Anchor, neighbours: Neighbours, nearness: Floats, error: Floats, reach: float
) -> tuple[Floats, Floats]:
    smooth = local_mean(nearness, 1 / (error**2 + (reach / _PLANES) ** 2))
    nearness, finer = _sweep(chart, anchor, neighbours, smooth, _NEARBY * reach, _PLANES // 4)
    # A narrow sweep that finds no clear best has not lessened the doubt of the wide one.
    unclear = np.minimum(finer / (0.4 * _NEARBY * reach), 1) ** 2
    return nearness, np.maximum(finer, unclear * error)


def _sweep(
    chart: Chart, anchor: Anchor, neighbours: Neighbours, base: Floats, reach: float, steps: int
) -> tuple[Floats, Floats]:
    """Try inverse depths, in units of the middle's, round `base`; return their mean and deviation."""
    own, inside = chart.pattern(), chart.mask > 0
    offsets = np.linspace(-reach, reach, steps, dtype=np.float32)
    cells = cv2.merge([*np.indices(own.shape, np.float32)[::-1], base])
    costs, weights = np.zeros((steps, *own.shape), np.float32), 0.1
    for other, place in neighbours:
        motion, pattern = place.pose @ anchor.to_object, other.pattern()
        pattern[cv2.dilate(other.mask, np.ones((3, 3), np.uint8)) == 0] = 255  # beyond any pattern
        turn = other.from_rays @ motion[:3, :3] @ np.linalg.inv(chart.from_rays)
        shift = other.from_rays @ motion[:3, 3] / anchor.middle[2]
        weight = math.exp((anchor.sight @ place.sight - 1) / _ALIKE**2)
        weights += weight
        for cost, offset in zip(costs, offsets):
            to_other = np.column_stack([turn[:, :2], shift, turn[:, 2] + offset * shift])
            places = cv2.perspectiveTransform(cells, to_other)
            seen = cv2.remap(pattern, places, None, cv2.INTER_LINEAR, borderValue=255)
            unlike = np.minimum(cv2.absdiff(own, seen), _WORST) * np.float32(weight)
            cost += np.where(seen > 128, np.float32(_WORST), unlike)
    support = np.maximum(cv2.blur(inside.astype(np.float32), _WINDOW), 0.1) * weights * _TEMPERATURE
    energy = np.array([cv2.blur(cost * inside, _WINDOW) for cost in costs]) / support
    if weights < _UNSEEN:  # outlines from far round bound a solid closely: its surface is at their front
        energy -= offsets[:, None, None] / np.float32(_HULL_SLACK * anchor.radius / anchor.middle[2])
    belief = np.exp(np.maximum(energy.min(0) - energy, -30)).reshape(steps, -1)
    total, first, second = np.array([offsets**0, offsets, offsets**2]) @ belief
    mean = first / total
    error = np.sqrt(np.maximum(second / total - mean**2, 0) + (reach / steps / 2) ** 2)
    found = np.dstack([base + mean.reshape(own.shape), error.reshape(own.shape)]).astype(np.float32)
    return cv2.split(_filled(found, inside)[0])


def dome(chart: Chart, anchor: Anchor) -> Relief:
    """Guess a solid's relief from its outline: as deep as it is wide, and bulging towards the camera."""
    clearance = cv2.distanceTransform(chart.mask, cv2.DIST_L2, 5)
    sunk = 1 - np.sqrt(1 - (1 - clearance / clearance.max()) ** 2)
    sunk -= sunk[chart.mask > 0].mean()
    error = np.full(sunk.shape, UNMEASURED_RELIEF * anchor.radius / anchor.middle[2])
    return chart.relief(1 + sunk * clearance.max() / chart.from_rays[0, 0], error)


def _filled(values: Floats, good: Array) -> tuple[Floats, Floats]:
    """Give each cell the value of the nearest good one; also return how far that is."""
    gap, nearest = distance_transform_edt(~good, return_indices=True)
    return values[tuple(nearest)], gap
