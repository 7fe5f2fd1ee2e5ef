"""An example in space: from its pixels to points in the object's frame, and how sure each is."""

from __future__ import annotations

import io
import json
import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from objrec_ros.arrays import Bytes, Floats, Ints
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.transforms import apply
from objrec_ros.model.keyframe_pose import Anchor

UNMEASURED_RELIEF = 0.3  # radii: how far a solid's surface typically lies off a plane through it
_STEP = 2.0**-14
_UNTESTED = [0.001] * 3 + [0.005] * 3  # metres and radians: an arm's poses, until others bear them out
_RULER_ERROR = 0.004  # of a width that the user measured


@dataclass(frozen=True, eq=False)
class Relief:
    """Depth on a grid of rays, in units of the depth of the anchor's middle, so it outlasts a rescaling."""

    from_rays: Floats  # (3, 3) from a ray to a column and a row
    grey: Bytes  # (H, W) the example's picture on that grid
    mask: Bytes
    heights: Ints  # (H, W, 2) int16 steps: the depth less one, and its standard deviation

    @classmethod
    def of(cls, from_rays: Floats, grey: Bytes, mask: Bytes, depth: Floats, error: Floats) -> Relief:
        """Quantise (H, W) depths and their standard deviations."""
        steps = np.rint(np.dstack([depth - 1, error]) / _STEP)
        return cls(from_rays, grey, mask, np.clip(steps, -32767, 32767).astype(np.int16))

    @property
    def depth(self) -> Floats:
        """(H, W) at each cell."""
        return 1 + _STEP * self.heights[..., 0].astype(float)

    def at(self, rays: Floats) -> Floats:
        """Return the depth and its standard deviation along (N, 3) rays, as (2, N)."""
        places = (rays @ self.from_rays[:2].T).astype(np.float32)[None]
        steps = cv2.remap(self.heights, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return (steps[0] * _STEP + [1, 0]).T


@dataclass(frozen=True, eq=False)
class Surface:
    """All but the anchor is derived from the stored examples, and cached."""

    anchor: Anchor
    camera: Camera  # a nominal one if the example has none
    rim: Floats  # (K, 2) pixels on the region's convex hull
    inside: Floats  # (M, 2) pixels spread evenly over the region, clear of its edge
    spin: float  # radians: the root mean square of the turns that leave the example looking the same
    relief: Relief | None = None
    neighbours: tuple[int, ...] = ()  # ids of the examples that the relief was triangulated with

    def lift(self, pixels: Floats) -> tuple[Floats, Floats]:
        """Return the (N, 3) points that pixels show, and one standard deviation of each, as vectors."""
        rays = self.camera.rays(pixels) @ self.anchor.warp.T
        return self.along(rays / rays[:, 2:])

    def along(self, rays: Floats) -> tuple[Floats, Floats]:
        """Do what `lift` does for (N, 3) rays of the anchor's camera."""
        anchor = self.anchor
        if self.relief is not None and len(rays):
            depth, error = self.relief.at(rays) * anchor.middle[2]
        else:
            depth = (anchor.normal @ anchor.middle) / (rays @ anchor.normal)
            error = np.full(len(rays), anchor.solid * UNMEASURED_RELIEF * anchor.radius)
        rays = rays @ anchor.pose[:3, :3]
        return rays * depth[:, None] + anchor.to_object[:3, 3], rays * error[:, None]

    @property
    def is_flat(self) -> bool:
        """Whether it is taken to be a plane."""
        return self.relief is None and not self.anchor.solid

    @cached_property
    def middle(self) -> Floats:
        """(3,) the middle of the region, in the object's frame."""
        return apply(self.anchor.to_object, self.anchor.middle)

    @cached_property
    def probes(self) -> Floats:
        """(M, 3) the points at `inside`."""
        return self.lift(self.inside)[0]

    @cached_property
    def triangle(self) -> tuple[Floats, Floats]:
        """Three (3, 2) pixels near the middle, and their (3, 3) points on the plane that fits best."""
        steps = np.array([[0.0, 0], [1, 0], [0, 1]])
        pixels = (self.inside + steps[:, None]).reshape(-1, 2)  # never on one line, however thin the region
        points = self.lift(pixels)[0]
        middle, centre = pixels.mean(0), points.mean(0)
        slopes = np.linalg.lstsq(pixels - middle, points - centre, rcond=None)[0]
        return middle + steps, centre + steps @ slopes

    @cached_property
    def bounds(self) -> Floats:
        """(2, 3) the least and the greatest coordinates; of a triangulated relief, only where it is sure."""
        points, doubt = self.lift(np.concatenate([self.rim, self.inside]))
        if self.neighbours:
            errors = np.linalg.norm(doubt, axis=1)
            points = points[errors <= np.median(errors)]
        return np.array([points.min(0), points.max(0)])

    @property
    def width(self) -> float:
        """The distance from the region's left pixel edge to its right, as `learn` takes it."""
        (left, top), (right, bottom) = self.rim.min(0), self.rim.max(0)
        ends = np.array([[left - 0.5, (top + bottom) / 2], [right + 0.5, (top + bottom) / 2]])
        if self.relief is None:
            return float(np.linalg.norm(np.subtract(*self.lift(ends)[0])))
        return float(np.ptp(self.lift(self.rim)[0] @ self.anchor.pose[0, :3]))

    @property
    def width_error(self) -> float:
        """The relative standard deviation of a size given by `width`; a region is drawn to about a pixel."""
        return math.hypot(_RULER_ERROR, 1 / (np.ptp(self.rim[:, 0]) + 1))

    def to_bytes(self) -> bytes:
        """Pack all but the anchor."""
        file = io.BytesIO()
        relief = vars(self.relief) if self.relief else {}
        facts = json.dumps([self.camera.to_dict(), self.spin, self.neighbours]).encode()
        np.savez(file, facts=facts, rim=self.rim, inside=self.inside, **relief)  # type: ignore[arg-type]
        return file.getvalue()

    @classmethod
    def from_bytes(cls, packed: bytes, anchor: Anchor) -> Surface:
        """Undo `to_bytes`."""
        arrays = np.load(io.BytesIO(packed))
        camera, spin, neighbours = json.loads(arrays["facts"].item())
        relief = Relief(*(arrays[field.name] for field in fields(Relief))) if "heights" in arrays else None
        return cls(
            anchor, Camera.from_dict(camera), arrays["rim"], arrays["inside"], spin, relief, tuple(neighbours)
        )


Surfaces = dict[int, Surface]  # an object's, by example id, oldest first; never changed in place


@dataclass(frozen=True, eq=False)
class Shape:
    """All that is known of an object in space."""

    surfaces: Surfaces

    @property
    def unregistered(self) -> list[int]:
        """Ids of the examples that have no pose in the object's frame."""
        return [key for key, surface in self.surfaces.items() if surface.anchor.island]

    @cached_property
    def directions(self) -> Floats:
        """(K, 3) unit vectors from the object to the camera of each registered example."""
        return np.reshape([-s.anchor.sight for s in self.surfaces.values() if not s.anchor.island], (-1, 3))

    @property
    def coverage(self) -> float:
        """The share of all directions that lie within 30 degrees of an example's."""
        sphere = np.random.default_rng(0).normal(size=(2000, 3))
        cosines = sphere @ self.directions.T / np.linalg.norm(sphere, axis=1, keepdims=True)
        return float((cosines > math.cos(math.radians(30))).any(1).mean())

    @cached_property
    def discord(self) -> Floats:
        """(6,) standard deviations of a pose that rests on given ones, by how well those agree."""
        known = [s.anchor.discord for s in self.surfaces.values() if s.anchor.discord is not None]
        sizes = np.abs(np.array([*known, _UNTESTED]))
        # Each holds the errors of two examples, and was judged by fewer than there are now.
        across, along, turn = (np.quantile(sizes[:, axes], 0.4) for axes in ([0, 1], [2], [3, 4, 5]))
        return np.array([across, across, along, turn, turn, turn])

    @cached_property
    def box(self) -> Floats:
        """(2, 3) the centre and the size of the box round it, along its frame's axes."""
        sized = [s for s in self.surfaces.values() if s.anchor.size_from] or list(self.surfaces.values())
        island = min(surface.anchor.island for surface in sized)
        tied = [surface for surface in sized if surface.anchor.island == island]
        # A plane that merely stands in for a solid would poke out of it.
        measured = [surface for surface in tied if surface.relief is not None or surface.is_flat] or tied
        corners = np.concatenate([surface.bounds for surface in measured])
        return np.array([(corners.min(0) + corners.max(0)) / 2, np.ptp(corners, axis=0)])


def frame_record(surfaces: Surfaces) -> list[dict[str, Any]]:
    """Return the durable part of an object's surfaces, which `anchors_in` reads."""
    return [surface.anchor.record for surface in surfaces.values()]
