"""Measure an example's relief: from its depth image, or by sweeping a plane through its neighbours."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.grid import Grid
from objrec_ros.geometry.homography import transform
from objrec_ros.model.anchor import Anchor
from objrec_ros.model.example import Example
from objrec_ros.model.surface import UNMEASURED_RELIEF, Relief

_GRID = 144  # cells along the region's longer side, at most
_BORDER = 4  # cells round the region
_SPECK = 0.01  # of the largest part's area: what thresholding leaves round a mask
_LEAST_DEPTH = 0.2  # share of the region that depth must cover
_SENSOR_NOISE = 0.002  # of the distance
_SWEPT = 1.7  # radii before and behind the region's middle
_PLANES = 64
_WINDOW = (7, 7)  # cells that are compared together
_WORST = (
    32  # the cost of a cell that is hidden in a neighbour, or shows something else: 2 standard deviations
)
_ALIKE = math.radians(25)  # from much further round, only a neighbour's outline is of use
_NEARBY = 0.1  # of the first sweep's reach, for the later ones
_TEMPERATURE = 0.45  # the rise in mean cost that makes a depth e times less likely


@dataclass(frozen=True, eq=False)
class Chart:
    """An example's region, resampled on a grid of rays."""

    from_rays: Floats  # (3, 3) from a ray to a column and a row
    grey: Bytes
    mask: Bytes
    depth: Floats | None

    @classmethod
    def of(cls, example: Example, camera: Camera, at_most: int = _GRID) -> Chart:
        """Chart the example's region."""
        hull = region_hull(example)
        rays, pixels = camera.rays(hull)[:, :2], np.ptp(hull, axis=0).max()
        grid = Grid.round(rays, pixels / np.ptp(rays, axis=0).max(), _BORDER, at_most)
        places = grid.pixels(camera) - np.array(example.offset, np.float32)
        mask, depth = cv2.remap(example.mask, places, None, cv2.INTER_NEAREST), example.depth
        if depth is not None:
            depth = cv2.remap(depth, places, None, cv2.INTER_NEAREST, borderValue=np.nan)
        return cls(grid.from_rays, grid.grey(example.pixels, camera, example.offset), mask, depth)

    def halved(self) -> Chart:
        """Return this picture at half the resolution."""
        mask = cv2.dilate(self.mask, np.ones((2, 2)))[::2, ::2]
        return Chart(np.diag([0.5, 0.5, 1]) @ self.from_rays, cv2.pyrDown(self.grey), mask, None)

    def warped(self, homography: Floats) -> Chart:
        """Return this picture as a camera has it whose rays are `homography` of this one's."""
        to_rays = homography @ np.linalg.inv(self.from_rays)
        rays = transform(to_rays, cv2.findNonZero(self.mask).reshape(-1, 2))
        grid = Grid.round(rays, np.inf, _BORDER, max(self.mask.shape) - 2 * _BORDER)
        grey = cv2.warpPerspective(self.grey, grid.from_rays @ to_rays, grid.size)
        mask = cv2.warpPerspective(self.mask, grid.from_rays @ to_rays, grid.size, flags=cv2.INTER_NEAREST)
        return Chart(grid.from_rays, grey, mask, None)

    def relief(self, depth: Floats, error: Floats) -> Relief:
        """Return this picture with a depth and its standard deviation at each cell."""
        return Relief.of(self.from_rays, self.grey, self.mask, depth, error)

    def contrast(self) -> Floats:
        """The pattern inside the region, less its local mean, in grey levels; zero outside."""
        inside = (self.mask > 0).astype(np.float32)
        return (self.grey - _local_mean(self.grey, inside)) * inside

    def pattern(self) -> Bytes:
        """Contrast at 16 levels a local standard deviation, which light leaves alone; noise stays faint."""
        contrast = self.contrast()
        spread = np.sqrt(_local_mean(contrast**2, (self.mask > 0).astype(np.float32)) + 3.0**2)
        return np.clip(64.5 + 16 * contrast / spread, 0, 128).astype(np.uint8)


def region_hull(example: Example) -> Floats:
    """Return the (K, 2) corners of the region's convex hull, in example pixels."""
    contours = cv2.findContours(example.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    least = _SPECK * max(map(cv2.contourArea, contours))
    parts = [contour for contour in contours if cv2.contourArea(contour) >= least]
    return cv2.convexHull(np.concatenate(parts))[:, 0].astype(float) + example.offset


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


def swept_relief(chart: Chart, anchor: Anchor, neighbours: Sequence[tuple[Chart, Anchor]]) -> Relief:
    """Find at each cell the depth at which the neighbours look most alike.

    Planes are swept at half the resolution, and then their smoothed result, which follows slanted faces.
    Where the surface is plain only the outlines tell, for a point must lie inside them all: the result is
    the middle of that visual hull, with a standard deviation to match.
    """
    reach = min(float(_SWEPT * anchor.radius / anchor.middle[2]), 0.6)
    small, others = chart.halved(), [(other.halved(), place) for other, place in neighbours]
    nearness, error = _sweep(small, anchor, others, np.ones(small.mask.shape, np.float32), reach, _PLANES)
    for _ in range(2):
        trust = 1 / (error**2 + (reach / _PLANES) ** 2)
        smooth = _local_mean(nearness, trust)
        nearness, finer = _sweep(small, anchor, others, smooth, _NEARBY * reach, _PLANES // 4)
        error = _surer(error, finer, _NEARBY * reach)
        if small is not chart:
            nearness, error = (cv2.pyrUp(each, dstsize=chart.mask.shape[::-1]) for each in (nearness, error))
        small, others = chart, list(neighbours)
    return chart.relief(1 / nearness, error / nearness**2)


def _surer(coarse: Floats, fine: Floats, reach: float) -> Floats:
    """A narrow sweep that found no clear best has not lessened the doubt of a wide one."""
    unclear = np.minimum(fine / (0.4 * reach), 1) ** 2
    return np.maximum(fine, unclear * coarse)


def _sweep(
    chart: Chart,
    anchor: Anchor,
    neighbours: Sequence[tuple[Chart, Anchor]],
    base: Floats,
    reach: float,
    steps: int,
) -> tuple[Floats, Floats]:
    """Try inverse depths, in units of the middle's, round `base`; return their mean and deviation."""
    own, inside = chart.pattern(), chart.mask > 0
    offsets = np.linspace(-reach, reach, steps, dtype=np.float32)
    cells = cv2.merge([*np.indices(own.shape, np.float32)[::-1], base])
    costs, weights = np.zeros((steps, *own.shape), np.float32), 0.1
    for other, place in neighbours:
        motion, pattern = place.pose @ anchor.to_object, other.pattern()
        pattern[cv2.dilate(other.mask, np.ones((3, 3), np.uint8)) == 0] = 255
        turn = other.from_rays @ motion[:3, :3] @ np.linalg.inv(chart.from_rays)
        shift = other.from_rays @ motion[:3, 3] / anchor.middle[2]
        weight = math.exp((anchor.sight @ place.sight - 1) / _ALIKE**2)
        weights += weight
        for cost, offset in zip(costs, offsets):
            to_other = np.column_stack([turn[:, :2], shift, turn[:, 2] + offset * shift])
            seen = cv2.remap(
                pattern, cv2.perspectiveTransform(cells, to_other), None, cv2.INTER_LINEAR, borderValue=255
            )
            cost += np.where(
                seen > 128,
                np.float32(_WORST),
                np.minimum(cv2.absdiff(own, seen), _WORST) * np.float32(weight),
            )
    support = np.maximum(cv2.blur(inside.astype(np.float32), _WINDOW), 0.1) * weights * _TEMPERATURE
    energy = np.array([cv2.blur(cost * inside, _WINDOW) for cost in costs]) / support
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
    error = np.full(sunk.shape, UNMEASURED_RELIEF * anchor.radius / anchor.middle[2])
    return chart.relief(1 + sunk * clearance.max() / chart.from_rays[0, 0], error)


def _local_mean(values: Array, weights: Floats) -> Floats:
    return cv2.GaussianBlur(values * weights, (0, 0), 2.5) / (cv2.GaussianBlur(weights, (0, 0), 2.5) + 1e-6)


def _filled(values: Floats, good: Array) -> tuple[Floats, Floats]:
    """Give each cell the value of the nearest good one; also return how far that is."""
    gap, nearest = distance_transform_edt(~good, return_indices=True)
    return values[tuple(nearest)], gap
