"""An example in space: from its pixels to points in the object's frame, and how sure each is."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.transforms import unit
from objrec_ros.model.keyframe_pose import KeyframePose
from objrec_ros.model.keyframe_surface import Surface

UNKNOWN_DEPTH = 0.3  # radii: how far a solid's surface typically lies off a plane through it
_RULER_ERROR = 0.004  # of a width that the user measured
_NORMAL_STEP = 0.02  # of the region's size: how far apart the points are that give a normal
_SURE = 0.05  # radii: a sensed depth with a larger standard deviation lies on a step, or in a hole
_RIM_CORNERS = 48
_END = 0.02  # of the region's size: how far inside its left and right ends their depth is read


@dataclass(frozen=True, eq=False)
class Keyframe(KeyframePose):
    """A keyframe pose, with the surface that is seen from it.

    The surface is known by a depth map (sensed, rendered or triangulated), or known to be flat, or unknown.
    """

    surface: Surface = field(kw_only=True)

    @property
    def is_shape_known(self) -> bool:
        return self.flat or self.surface.depth_map is not None

    @property
    def given_pose(self) -> Floats | None:
        """(4, 4) camera-from-object as the user gave it, converted to the object's frame."""
        given = self.surface.given_pose
        return None if given is None or self.fixture is None else given @ self.fixture

    def with_surface(self, **changes: Any) -> Keyframe:
        return replace(self, surface=replace(self.surface, **changes))

    def corrected(self, rays: Floats) -> Floats:
        """Return (N, 3) rays of the surface's camera as rays of `pose`."""
        rays = rays @ self.warp.T
        return rays / rays[:, 2:]

    def depths(self, rays: Floats) -> tuple[Floats, Floats]:
        """Return the depth along (N, 3) rays of the surface's camera, and its standard deviation."""
        if self.surface.depth_map is not None and len(rays):
            depth, error = self.surface.depth_map.at(rays) * self.middle[2]
            return depth, error
        depth = (self.normal @ self.middle) / (self.corrected(rays) @ self.normal)
        return depth, np.full(len(rays), 0.0 if self.flat else UNKNOWN_DEPTH * self.radius)

    def along(self, rays: Floats) -> tuple[Floats, Floats]:
        """Return the (N, 3) points on such rays, and one standard deviation of each, as vectors."""
        depth, error = self.depths(rays)
        rays = self.corrected(rays) @ self.pose[:3, :3]
        return rays * depth[:, None] + self.to_object[:3, 3], rays * error[:, None]

    def lift(self, pixels: Floats) -> tuple[Floats, Floats]:
        """Do what `along` does for (N, 2) pixels of the example."""
        return self.along(self.surface.camera.rays(pixels))

    @cached_property
    def probes(self) -> tuple[Floats, Floats]:
        """The (M, 3) points at the surface's `inside` pixels, and their normals, which face the camera."""
        step = max(_NORMAL_STEP * np.ptp(self.surface.rim, axis=0).max(), 1)
        pixels = self.surface.inside + step * np.array([[[0, 0]], [[1, 0]], [[-1, 0]], [[0, 1]], [[0, -1]]])
        here, right, left, below, above = self.lift(pixels.reshape(-1, 2))[0].reshape(5, -1, 3)
        return here, unit(np.cross(below - above, right - left))

    @cached_property
    def rim_directions(self) -> Floats:
        """(2, K, 3) rays through the rim, in the surface's camera and in the object's frame. K is fixed."""
        rays = self.surface.rim_rays
        rays = rays[np.linspace(0, len(rays) - 1, _RIM_CORNERS).round().astype(int)]
        return np.array([rays, self.corrected(rays) @ self.pose[:3, :3]])

    @cached_property
    def contour(self) -> tuple[Floats, Floats]:
        """The (K, 3) points on the region's outline, and their standard deviations."""
        points, deviations = self.lift(self.surface.contour)
        return points, np.linalg.norm(deviations, axis=1)

    @cached_property
    def triangle(self) -> tuple[Floats, Floats]:
        """Three (3, 2) pixels near the middle, and their (3, 3) points on the plane that fits best."""
        steps = np.array([[0.0, 0], [1, 0], [0, 1]])
        # With the steps, the pixels never lie on one line, however thin the region is.
        pixels = (self.surface.inside + steps[:, None]).reshape(-1, 2)
        points = self.lift(pixels)[0]
        middle, centre = pixels.mean(0), points.mean(0)
        slopes = np.linalg.lstsq(pixels - middle, points - centre, rcond=None)[0]
        return middle + steps, centre + steps @ slopes

    @cached_property
    def bounds(self) -> Floats:
        """(2, 3) the least and the greatest coordinates of the points whose depth is sure."""
        points, deviations = self.lift(np.concatenate([self.surface.rim, self.surface.inside]))
        if self.surface.depth_map is not None:  # without one, the outline is all that is known
            errors = np.linalg.norm(deviations, axis=1)
            points = points[errors <= max(np.median(errors), 0 if self.stereo else _SURE * self.radius)]
        return np.array([points.min(0), points.max(0)])

    @property
    def width(self) -> float:
        """The distance from the region's left pixel edge to its right, as `learn` takes it."""
        rim, camera = self.surface.rim, self.surface.camera
        (left, top), (right, bottom) = rim.min(0), rim.max(0)
        ends = np.array([[left - 0.5, (top + bottom) / 2], [right + 0.5, (top + bottom) / 2]])
        if self.surface.depth_map is None:
            return float(np.linalg.norm(np.subtract(*self.lift(ends)[0])))
        ends[:, 1] = [rim[rim[:, 0] == x, 1].mean() for x in (left, right)]
        # Depth at the outline itself is the least sure.
        depths = self.depths(camera.rays(ends + 2 * _END * (rim.mean(0) - ends)))[0]
        return float(np.ptp(self.corrected(camera.rays(ends))[:, 0] * depths))

    @property
    def width_error(self) -> float:
        """The relative standard deviation of a size given by `width`; a region is drawn to about a pixel."""
        return math.hypot(_RULER_ERROR, 1 / (np.ptp(self.surface.rim[:, 0]) + 1))


Keyframes = dict[int, Keyframe]  # an object's, by example id, oldest first; never changed in place
