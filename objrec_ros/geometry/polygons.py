"""How far two outlines overlap."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Floats


def intersection_over_union(a: Floats, b: Floats) -> float:
    """Of the convex hulls of two sets of (N, 2) points."""
    hulls = [cv2.convexHull(points.astype(np.float32)) for points in (a, b)]
    shared = max(cv2.intersectConvexConvex(*hulls)[0], 0)
    return float(shared / max(sum(map(cv2.contourArea, hulls)) - shared, 1))
