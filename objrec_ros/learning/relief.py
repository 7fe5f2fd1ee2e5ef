"""Measure an example's relief: from its depth image, or by sweeping a plane through its neighbours."""

from __future__ import annotations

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
_PLANES = 80
_WINDOW = (7, 7)  # cells that are compared together
_WORST = (
    32  # the cost of a cell that is hidden in a neighbour, or shows something else: 2 standard deviations
)
_ALIKE = np.cos(np.radians(40))  # from further round, only a neighbour's outline is of use
_TEMPERATURE = 0.6  # the rise in mean cost that makes a depth e times less likely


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

    Where the surface is plain, only their outlines tell: a point must lie inside them all. The result is
    then the middle of that visual hull, with a standard deviation to match.
    """
    reach = min(_SWEPT * anchor.radius / anchor.middle[2], 0.6)
    depths = 1 / np.linspace(1 / (1 - reach), 1 / (1 + reach), _PLANES)
    own, inside = chart.pattern(), chart.mask > 0
    size, from_grid = own.shape[::-1], np.linalg.inv(chart.from_rays)
    costs = np.zeros((_PLANES, *own.shape), np.uint8)
    for other, other_anchor in neighbours:
        pattern, motion = other.pattern(), other_anchor.pose @ anchor.to_object
        is_alike = anchor.sight @ other_anchor.sight > _ALIKE
        pattern[cv2.dilate(other.mask, np.ones((5, 5), np.uint8)) == 0] = 255
        for cost, z in zip(costs, depths * anchor.middle[2]):
            homography = (
                other.from_rays @ (motion[:3, :3] + np.outer(motion[:3, 3], [0, 0, 1 / z])) @ from_grid
            )
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            seen = cv2.warpPerspective(pattern, homography, size, flags=flags, borderValue=255)
            cost += (
                np.minimum(cv2.absdiff(own, seen), _WORST) if is_alike else (seen > 128) * np.uint8(_WORST)
            )
    costs *= inside
    support = np.maximum(cv2.blur(np.float32(inside), _WINDOW), 0.1) * len(neighbours) * _TEMPERATURE
    energy = np.array([cv2.boxFilter(cost, cv2.CV_32F, _WINDOW) for cost in costs]) / support
    belief = np.exp(np.maximum(energy.min(0) - energy, -30)).reshape(_PLANES, -1)
    total, first, second = np.float32((depths - 1) ** np.arange(3)[:, None]) @ belief
    height = first / total
    error = np.sqrt(np.maximum(second / total - height**2, 0) + (reach / _PLANES / 2) ** 2)
    cells = np.stack([1 + height, error], axis=1).reshape(*own.shape, 2)
    return chart.relief(*_filled(cells, inside)[0].transpose(2, 0, 1))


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
