"""Measure an example's depth map: from its depth image, or by sweeping a plane through its neighbours."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from objrec_ros.arrays import Array, Floats
from objrec_ros.kernel import kernel
from objrec_ros.model.keyframe_pose import StereoPair
from objrec_ros.model.keyframe_surface import DepthMap
from objrec_ros.shape.rectified_crop import RectifiedCrop, local_mean

Neighbours = Sequence[tuple[RectifiedCrop, StereoPair]]

_LEAST_DEPTH = 0.2  # share of the region that depth must cover
_SENSOR_NOISE = 0.002  # of the distance
_SWEPT = 1.7  # radii before and behind the region's middle
_MOST_REACH = 0.6  # of the middle's inverse depth: a sweep stays well short of infinity
_PLANES = 64
_WINDOW = (7, 7)  # cells that are compared together
_WORST = 32  # the cost of a cell that a neighbour hides or contradicts: two standard deviations
_BRIGHTEST = 128  # of a pattern; more marks what is outside a region
_ALIKE = math.radians(25)  # from much further round, only a neighbour's outline is of use
_LEAST_WEIGHT = 0.1  # keeps costs finite where no neighbour, or hardly any of a window, counts
_UNSEEN = 0.2  # the weight of neighbours below which none shows the same pattern
_HULL_SLACK = 0.12  # radii by which a surface typically lies behind the front of a close visual hull
_NEARBY = 0.1  # of the first sweep's reach, for the later ones
_UNDECIDED = 0.4  # of a sweep's reach: a deviation that is nearly that of knowing nothing
_TEMPERATURE = 0.45  # the rise in mean cost that makes a depth e times less likely


def sensed_depth(crop: RectifiedCrop, *, exact: bool) -> tuple[Floats, Floats] | None:
    """Return metres and their standard deviation at every cell, or None if too little was sensed."""
    if crop.depth is None:
        return None
    # A sensor's outline is a cell or two off the picture's, and there it blends in the background.
    core = (crop.mask if exact else cv2.erode(crop.mask, np.ones((3, 3), np.uint8))) > 0
    good = core & np.isfinite(crop.depth)
    if good.sum() <= _LEAST_DEPTH * core.sum():
        return None
    typical = np.median(crop.depth[good])
    cell = typical / crop.from_rays[0, 0]
    if not exact:  # what lies further off than the region is wide is a wall that shows through, or a hand
        good &= np.abs(crop.depth - typical) < cell * max(core.shape)
    if good.sum() <= _LEAST_DEPTH * core.sum():
        return None
    depth, gap = _filled(crop.depth, good)
    depth = depth if exact else cv2.medianBlur(depth, 5)
    step = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return depth, step / 4 if exact else _SENSOR_NOISE * depth + step / 2 + cell * gap


def swept_depth_map(crop: RectifiedCrop, radius: float, neighbours: Neighbours) -> DepthMap:
    """Find at each cell the depth at which the neighbours look most alike. `radius` is the region's, as rays.

    Planes are swept at half the resolution, and then their smoothed result, which follows slanted faces.
    Where the surface is textureless only the outlines tell, for a point must lie inside them all: the result
    is the middle of that visual hull, with a standard deviation to match.
    """
    reach = min(_SWEPT * radius, _MOST_REACH)
    coarse = _Sweep(crop.halved(), radius, [(other.halved(), pair) for other, pair in neighbours])
    planes = coarse.around(np.ones(coarse.inside.shape, np.float32), reach, _PLANES)
    rough = (cv2.pyrUp(each, dstsize=crop.mask.shape[::-1]) for each in coarse.narrowed(*planes, reach))
    inverse_depth, error = _Sweep(crop, radius, neighbours).narrowed(next(rough), next(rough), reach)
    return crop.depth_map(1 / inverse_depth, error / inverse_depth**2)


class _Sweep:
    """One resolution of a region and its neighbours. Inverse depths are in units of the middle's."""

    def __init__(self, crop: RectifiedCrop, radius: float, neighbours: Neighbours) -> None:
        self.inside, self._pattern, self._radius = crop.mask > 0, crop.pattern(), radius
        self._others = []
        for other, pair in neighbours:
            pattern = other.pattern()
            pattern[cv2.dilate(other.mask, np.ones((3, 3), np.uint8)) == 0] = 255
            projection = other.from_rays @ pair.projection
            projection[:, :3] = projection[:, :3] @ np.linalg.inv(crop.from_rays)
            weight = math.exp((math.cos(pair.angle) - 1) / _ALIKE**2)
            self._others.append((pattern, projection, weight))

    def narrowed(self, inverse_depth: Floats, error: Floats, reach: float) -> tuple[Floats, Floats]:
        """Sweep closely round the smoothed result of a sweep that had this `reach`."""
        smooth = local_mean(inverse_depth, 1 / (error**2 + (reach / _PLANES) ** 2))
        inverse_depth, finer = self.around(smooth, _NEARBY * reach, _PLANES // 4)
        # A narrow sweep that finds no clear best has not lessened the variance of the wide one.
        unclear = np.minimum(finer / (_UNDECIDED * _NEARBY * reach), 1) ** 2
        return inverse_depth, np.maximum(finer, unclear * error)

    def around(self, base: Floats, reach: float, steps: int) -> tuple[Floats, Floats]:
        """Try inverse depths round `base`; return their mean and standard deviation."""
        offsets = np.linspace(-reach, reach, steps, dtype=np.float32)
        weights = _LEAST_WEIGHT + sum(weight for *_, weight in self._others)
        support = np.maximum(cv2.blur(self.inside.astype(np.float32), _WINDOW), _LEAST_WEIGHT)
        rows, columns = np.nonzero(self.inside)
        cells = np.column_stack([columns, rows, base[self.inside], self._pattern[self.inside]]).astype(
            np.float32
        )
        energy = np.zeros((steps, *base.shape), np.float32)
        for neighbour in self._others:
            _add_costs(energy, cells, offsets, neighbour)
        for plane in energy:
            cv2.blur(plane, _WINDOW, dst=plane)
        energy /= support * np.float32(weights * _TEMPERATURE)
        if weights < _UNSEEN:  # outlines from far round bound a solid closely: its surface is at their front
            energy -= offsets[:, None, None] / np.float32(_HULL_SLACK * self._radius)
        belief = np.exp(np.maximum(energy.min(0) - energy, -30)).reshape(steps, -1)
        total, first, second = np.array([offsets**0, offsets, offsets**2]) @ belief
        mean = first / total
        error = np.sqrt(np.maximum(second / total - mean**2, 0) + (reach / steps / 2) ** 2)
        found = np.dstack([base + mean.reshape(base.shape), error.reshape(base.shape)]).astype(np.float32)
        return cv2.split(_filled(found, self.inside)[0])


def exercise() -> None:
    """Run the kernel, for `warm_up`."""
    blank = np.zeros((1, 1), np.uint8)
    _add_costs(
        np.zeros((0, 1, 1), np.float32),
        np.zeros((0, 4), np.float32),
        np.zeros(0, np.float32),
        (blank, np.eye(3, 4), 1.0),
    )


@kernel
def _add_costs(costs: Array, cells: Array, offsets: Array, neighbour: tuple[Array, Array, float]) -> None:
    """Add to (D, H, W) costs how unlike a neighbour is, at each of D offsets in inverse depth.

    Each of (N, 4) `cells` is a column, a row, an inverse depth and the pattern there.
    """
    pattern, p, weight = neighbour
    right, bottom = pattern.shape[1] - 1, pattern.shape[0] - 1
    for plane in range(len(offsets)):
        for n in range(len(cells)):
            x, y, w = cells[n, 0], cells[n, 1], cells[n, 2] + offsets[plane]
            scale = 1 / (p[2, 0] * x + p[2, 1] * y + p[2, 2] + p[2, 3] * w)
            u = (p[0, 0] * x + p[0, 1] * y + p[0, 2] + p[0, 3] * w) * scale
            v = (p[1, 0] * x + p[1, 1] * y + p[1, 2] + p[1, 3] * w) * scale
            cost = float(_WORST)
            if 0 <= u < right and 0 <= v < bottom:
                column, row = int(u), int(v)
                u, v = u - column, v - row
                upper = (1 - u) * pattern[row, column] + u * pattern[row, column + 1]
                lower = (1 - u) * pattern[row + 1, column] + u * pattern[row + 1, column + 1]
                seen = upper + v * (lower - upper)
                if seen <= _BRIGHTEST:
                    cost = weight * min(abs(seen - cells[n, 3]), _WORST)
            costs[plane, int(y), int(x)] += cost


def _filled(values: Floats, good: Array) -> tuple[Floats, Floats]:
    """Give each cell the value of the nearest good one; also return how far that is."""
    gap, nearest = distance_transform_edt(~good, return_indices=True)
    return values[tuple(nearest)], gap
