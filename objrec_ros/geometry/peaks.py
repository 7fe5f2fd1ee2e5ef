"""Read a peak of correlation to a fraction of a cell."""

from __future__ import annotations

import math

from objrec_ros.arrays import Array
from objrec_ros.kernel import kernel

Curvature = tuple[float, float, float]  # xx, xy, yy

_FARTHEST = 0.8  # cells
_NARROWEST = 0.9  # the most that xy may be, of what would make the peak a ridge


@kernel
def fit_peak(scores: Array, at: int, stride: int, stiffness: float) -> tuple[float, float, float, Curvature]:
    """Fit a paraboloid round `scores[at]`, whose rows lie end to end, with `stiffness` more curvature.

    Return how much higher its top is, its shift across and down, and its curvature. All of it is
    meaningless unless xx and yy are positive.
    """
    left, right, up, down = scores[at - 1], scores[at + 1], scores[at - stride], scores[at + stride]
    xx, yy = 2 * scores[at] + stiffness - left - right, 2 * scores[at] + stiffness - up - down
    xy = scores[at + stride - 1] + scores[at - stride + 1] - scores[at + stride + 1] - scores[at - stride - 1]
    limit = _NARROWEST * math.sqrt(abs(xx * yy))
    xy, dx, dy = min(max(xy / 4, -limit), limit), (right - left) / 2, (down - up) / 2
    u, v = (yy * dx - xy * dy) / (xx * yy - xy * xy), (xx * dy - xy * dx) / (xx * yy - xy * xy)
    u, v = min(max(u, -_FARTHEST), _FARTHEST), min(max(v, -_FARTHEST), _FARTHEST)
    return (u * dx + v * dy) / 2, u, v, (xx, xy, yy)
