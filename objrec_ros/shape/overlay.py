"""Lay two pictures of an object over each other as closely as a homography can, and see what is left."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.homography import transform
from objrec_ros.shape.rectified_crop import Chart

_CORNERS, _LEAST_CORNERS = 200, 15
_WINDOW = (9, 9)
_HIDDEN = 8.0  # the mean difference in pattern round a corner that shows something else
_IN_PLACE = 0.5  # cells


class Registration(NamedTuple):
    homography: Floats  # (3, 3) from the new picture's rays to the old one's
    flatness: float  # the share of corners that it puts in their place; 1 if there are none


def register(new: Chart, old: Chart, rough: Floats) -> Registration:
    """Refine a `rough` homography by tracking corners. A textureless object has none, and keeps it."""
    to_cells, flatness = old.from_rays @ rough @ np.linalg.inv(new.from_rays), 1.0
    pattern, old_pattern = new.pattern(), old.pattern()
    for _ in range(3):
        warped, mask = (
            cv2.warpPerspective(
                image, to_cells, new.mask.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            )
            for image in (old_pattern, old.mask)
        )
        shared = cv2.erode(np.minimum(mask, new.mask), np.ones(_WINDOW)) == 255
        corners = cv2.goodFeaturesToTrack(pattern, _CORNERS, 0.05, 4, mask=np.uint8(shared))
        if corners is None or new.contrast()[shared].std() < 3:
            break
        tracked, found, difference = cv2.calcOpticalFlowPyrLK(
            pattern, warped, corners, None, winSize=_WINDOW, maxLevel=1
        )
        alike = (found > 0) & (difference < _HIDDEN)
        count, corners, tracked = len(corners), corners[alike], tracked[alike]
        step = cv2.findHomography(corners, tracked, cv2.LMEDS)[0] if len(corners) >= _LEAST_CORNERS else None
        if step is None:
            flatness = float(count < 2 * _LEAST_CORNERS)
            break
        to_cells = to_cells @ step
        flatness = np.sum(np.linalg.norm(transform(step, corners) - tracked, axis=1) < _IN_PLACE) / count
    return Registration(np.linalg.inv(old.from_rays) @ to_cells @ new.from_rays, flatness)
