"""What one example says by itself about its surface, its size and the frame."""

from __future__ import annotations

import math
from dataclasses import replace

import cv2
import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import SENSOR_BIAS
from objrec_ros.geometry.transforms import rigid
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Surface
from objrec_ros.model.keyframe_pose import Anchor, SizeFrom
from objrec_ros.shape.depth_maps import dome, sensed_depth
from objrec_ros.shape.rectified_crop import Chart, region_hull

FACING = np.diag([1.0, -1, -1])  # camera-from-object: x right, y up, z towards the camera
_NOMINAL_FOV = 50.0  # degrees, for a picture that came without a camera; if it is flat, any will do
_PROBES = 150
_TURNS = 120


def usable(example: Example) -> Example:
    """Return the example, less its camera and what needs one if the region outruns the lens model."""
    if example.camera is None or example.camera.covers(region_hull(example)):
        return example
    return replace(example, camera=None, pose=None, depth=None)


def make_surface(example: Example, anchor: Anchor | None = None) -> Surface:
    """Return the example's surface at `anchor`; by default, in a frame and of a size that it sets itself."""
    example, rim = usable(example), region_hull(example)
    camera = example.camera or Camera.from_fov(_NOMINAL_FOV, example.image_size)
    chart = Chart.of(example, camera)
    sensed = sensed_depth(chart) if example.camera else None
    ray = camera.rays((rim.min(0) + rim.max(0)) / 2)[0]
    radius = float(np.linalg.norm(camera.rays(rim) - ray, axis=1).max())
    bare = Anchor(rigid(FACING, ray), ray, FACING[2], radius, SizeFrom.NOTHING, 0.0, island=0)
    surface = Surface(bare, camera, rim, _spread_over(chart, camera), _spin(chart))

    own = bare
    if sensed is not None:
        depth, error = sensed
        column, row, _ = np.rint(chart.from_rays @ ray).astype(int)
        z = float(np.median(depth[row - 2 : row + 3, column - 2 : column + 3]))
        relief = chart.relief(depth / z, error / z)
        surface = replace(surface, relief=relief)
        size_error = math.hypot(SENSOR_BIAS, camera.focal_error)
        own = replace(bare.scaled(z), size_from=SizeFrom.DEPTH, size_error=size_error, solid=True)
    elif example.width is not None:
        own = replace(
            bare.scaled(example.width / surface.width),
            size_from=SizeFrom.WIDTH,
            size_error=surface.width_error,
        )
    if example.pose is not None:
        own = replace(own, pose=example.pose, fixture=np.eye(4), solid=own.solid or example.width is None)
    return replace(surface, anchor=anchor or own)


def with_dome(surface: Surface, example: Example) -> Surface:
    """Return the example's surface with a relief that is guessed from its outline."""
    chart = Chart.of(example, surface.camera).warped(surface.anchor.warp)
    return replace(surface, relief=dome(chart, surface.anchor))


def _spread_over(chart: Chart, camera: Camera) -> Floats:
    clearance = cv2.distanceTransform(chart.mask, cv2.DIST_L2, 3)
    rows, columns = np.nonzero(clearance >= min(0.04 * max(chart.mask.shape), clearance.max() / 2))
    # Steps of the golden ratio never fall into line with the rows.
    chosen = np.unique((np.arange(_PROBES) * 0.618034 % 1 * len(rows)).astype(int))
    cells = np.c_[columns[chosen], rows[chosen], np.ones(len(chosen))]
    return camera.project(cells @ np.linalg.inv(chart.from_rays).T)


def _spin(chart: Chart) -> float:
    """Return the root mean square of the turns in the picture that change neither outline nor pattern."""
    moments = cv2.moments(chart.mask, binaryImage=True)
    centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    radius = 0.75 * max(chart.mask.shape)
    clear = cv2.erode(chart.mask, np.ones((5, 5), np.uint8)) > 0
    pattern = cv2.GaussianBlur(chart.contrast() * clear, (0, 0), 1.5)
    rings = np.arange(48) + 0.5

    def change_by_turn(image: Floats) -> tuple[Floats, float]:
        """The summed squared difference at each turn, and the sum of squares."""
        polar = cv2.warpPolar(
            image, (len(rings), _TURNS), centre, radius, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
        )
        alike = np.fft.irfft(np.abs(np.fft.rfft(polar, axis=0)) ** 2 @ rings)
        return 2 * (alike[0] - alike), alike[0]

    outline_change, area = change_by_turn((chart.mask > 0).astype(np.float32))
    pattern_change, energy = change_by_turn(pattern)
    same = (outline_change < 0.05 * area) & (pattern_change < 0.5 * energy + 1.5**2 * area)
    turns = 2 * np.pi * np.fft.fftfreq(_TURNS)[same]
    return float(np.sqrt(np.mean(turns**2))) if np.abs(turns).max() > np.radians(20) else 0.0
