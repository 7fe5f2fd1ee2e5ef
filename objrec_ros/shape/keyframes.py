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
from objrec_ros.model.keyframe import Keyframe
from objrec_ros.model.keyframe_pose import SizeFrom
from objrec_ros.model.keyframe_surface import Surface, Tracks
from objrec_ros.shape.depth_maps import sensed_depth
from objrec_ros.shape.rectified_crop import RectifiedCrop, region_hull, region_parts

_FACING = np.diag([1.0, -1, -1])  # camera-from-object: x right, y up, z towards the camera
_GUESSED_FOV = 50.0  # degrees, for a picture that came without a camera
_GUESSED_FOCAL_ERROR = 0.3  # relative: webcams and phones see from 35 to 80 degrees
_PROBES = 150
_CLEARANCE = 0.04  # of the region's size: how far probes keep from its edge, where depth is mixed
_CONTOUR_STEP = 0.015  # of the outline's length, between its points
_CONTOUR_ERROR = 0.002  # of the outline's length, by which its polygon may cut corners

_ANGLES, _RINGS = 120, 48  # of the polar picture in which rotations are tried
_SAME_OUTLINE = 0.05  # of the area, that may change in a rotation that goes unnoticed
_SAME_PATTERN = 0.5  # and of the pattern's energy
_NOISE = 1.5  # grey levels
_LEAST_SPIN = math.radians(20)  # any picture looks the same after a rotation that is small enough


def usable(example: Example) -> Example:
    """Return the example, less its camera and what needs one if the region outruns the lens model."""
    if example.camera is None or example.camera.covers(region_hull(example)):
        return example
    return replace(example, camera=None, pose=None, depth=None)


def make_keyframe(example: Example) -> Keyframe:
    """Return the example's keyframe, in a frame and of a size that it sets itself."""
    surface = make_surface(example)
    camera, ray, radius = surface.camera, surface.middle_ray, surface.ray_radius
    own = Keyframe(rigid(_FACING, ray), ray, _FACING[2], radius, flat=surface.is_scan, surface=surface)
    if surface.distance is not None:
        error = 0.0 if surface.is_rendering else math.hypot(SENSOR_BIAS, camera.focal_error)
        own = replace(own.scaled(surface.distance), size_from=SizeFrom.DEPTH, size_error=error)
    elif example.width is not None:
        own = own.scaled(example.width / own.width)
        own = replace(own, size_from=SizeFrom.WIDTH, size_error=own.width_error, ruler=example.width)
    return own if surface.given_pose is None else replace(own, pose=surface.given_pose, fixture=np.eye(4))


def make_surface(example: Example) -> Surface:
    """Describe the example's region, with a depth map if it came with depth."""
    example, rim = usable(example), region_hull(example)
    camera = example.camera or _guessed_camera(example.image_size)
    crop = RectifiedCrop.of(example, camera)
    sensed = sensed_depth(crop, exact=example.colours != "camera") if example.camera else None
    surface = Surface(
        camera=camera,
        rim=rim,
        contour=_contour(example),
        inside=_spread_over(crop, camera),
        spin=_spin(crop),
        colours=example.colours,
        is_scan=example.region == "whole" and sensed is None,
        is_cut_off=bool(rim.min() <= 0 or (rim >= np.subtract(example.image_size, 1)).any()),
        tracks=Tracks.none(),
        given_pose=example.pose,
    )
    if sensed is None:
        return surface
    depth, error = sensed
    column, row, _ = np.rint(crop.from_rays @ surface.middle_ray).astype(int)
    distance = float(np.median(depth[row - 2 : row + 3, column - 2 : column + 3]))
    return replace(surface, distance=distance, depth_map=crop.depth_map(depth / distance, error / distance))


def _guessed_camera(size: tuple[int, int]) -> Camera:
    focal = max(size) / 2 / math.tan(math.radians(_GUESSED_FOV) / 2)
    k = [[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]]
    return Camera(np.array(k), size, focal_error=_GUESSED_FOCAL_ERROR)


def _contour(example: Example) -> Floats:
    """Return the corners of the largest part's outline, and points between those that are far apart."""
    part = region_parts(example)[0]
    length = cv2.arcLength(part, closed=True)
    corners = cv2.approxPolyDP(part, max(_CONTOUR_ERROR * length, 1), closed=True)[:, 0].astype(float)
    sides = [
        np.linspace(
            start, end, 1 + int(math.dist(start, end) / max(_CONTOUR_STEP * length, 1)), endpoint=False
        )
        for start, end in zip(corners, np.roll(corners, -1, axis=0))
    ]
    return np.concatenate(sides) + example.offset


def _spread_over(crop: RectifiedCrop, camera: Camera) -> Floats:
    clearance = cv2.distanceTransform(crop.mask, cv2.DIST_L2, 3)
    rows, columns = np.nonzero(clearance >= min(_CLEARANCE * max(crop.mask.shape), clearance.max() / 2))
    # Steps of the golden ratio never fall into line with the rows.
    chosen = np.unique((np.arange(_PROBES) * 0.618034 % 1 * len(rows)).astype(int))
    return camera.project(crop.rays(np.column_stack([columns[chosen], rows[chosen]])))


def _spin(crop: RectifiedCrop) -> float:
    """Return the root mean square of the rotations in the picture that change neither outline nor pattern."""
    moments = cv2.moments(crop.mask, binaryImage=True)
    if not moments["m00"]:  # thinner than a cell
        return 0.0
    centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    radius = 0.75 * max(crop.mask.shape)  # reaches the corners
    clear = cv2.erode(crop.mask, np.ones((5, 5), np.uint8)) > 0
    pattern = cv2.GaussianBlur(crop.contrast() * clear, (0, 0), 1.5)

    def change_by_angle(image: Floats) -> tuple[Floats, float]:
        """The summed squared difference after each rotation, and the sum of squares."""
        polar = cv2.warpPolar(
            image, (_RINGS, _ANGLES), centre, radius, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
        )
        alike = np.fft.irfft(np.abs(np.fft.rfft(polar, axis=0)) ** 2 @ (np.arange(_RINGS) + 0.5))
        return 2 * (alike[0] - alike), alike[0]

    outline_change, area = change_by_angle((crop.mask > 0).astype(np.float32))
    pattern_change, energy = change_by_angle(pattern)
    same = (outline_change <= _SAME_OUTLINE * area) & (
        pattern_change <= _SAME_PATTERN * energy + _NOISE**2 * area
    )
    angles = 2 * np.pi * np.fft.fftfreq(_ANGLES)[same]
    return float(np.sqrt(np.mean(angles**2))) if np.abs(angles).max() > _LEAST_SPIN else 0.0
