"""What is derived from an example in its own camera. All of it is a cache, and none depends on the frame.

Rays here are those of `Surface.camera`, before any correction by registration.
"""

from __future__ import annotations

import io
import json
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats, Ints
from objrec_ros.geometry.camera import Camera

_STEP = 2.0**-14  # of the middle's depth: 0.03 mm at half a metre, and 16 bits reach three times as far


@dataclass(frozen=True, eq=False)
class DepthMap:
    """Depth on a grid of rays, in units of the depth of the keyframe's middle, so it outlasts a rescaling."""

    from_rays: Floats  # (3, 3) from a ray to a column and a row
    grey: Bytes  # (H, W) the example's picture on that grid
    mask: Bytes
    heights: Ints  # (H, W, 2) int16 steps: the depth less one, and its standard deviation

    @classmethod
    def of(cls, from_rays: Floats, grey: Bytes, mask: Bytes, depth: Floats, error: Floats) -> DepthMap:
        """Quantise (H, W) depths and their standard deviations."""
        steps = np.rint(np.dstack([depth - 1, error]) / _STEP)
        return cls(from_rays, grey, mask, np.clip(steps, -32767, 32767).astype(np.int16))

    @property
    def depth(self) -> Floats:
        """(H, W) at each cell."""
        return 1 + _STEP * self.heights[..., 0].astype(float)

    @property
    def error(self) -> Floats:
        """(H, W) the standard deviation of `depth`."""
        return _STEP * self.heights[..., 1].astype(float)

    def at(self, rays: Floats) -> Floats:
        """Return the depth and its standard deviation along (N, 3) rays, as (2, N)."""
        places = (rays @ self.from_rays[:2].T).astype(np.float32)[None]
        steps = cv2.remap(self.heights, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return (steps[0] * _STEP + [1, 0]).T


@dataclass(frozen=True, eq=False)
class Features:
    """N keypoints of the region, strongest first, by which other examples are registered to it."""

    rays: Floats  # (N, 3)
    errors: Floats  # (N,) the standard deviation of each ray's x and y
    descriptors: Bytes  # (N, 128) RootSIFT


@dataclass(frozen=True, eq=False)
class Tracks:
    """Landmarks of one example, and M observations of them in others. Rows of one landmark are adjacent."""

    landmark: Ints  # (M,) rising
    rays: Floats  # (M, 3) the landmark in its own example
    other: Ints  # (M,) the id of the example that observes it
    seen: Floats  # (M, 3) its ray there
    errors: Floats  # (M,) the standard deviation of `seen`

    @classmethod
    def none(cls) -> Tracks:
        return cls(np.empty(0, int), np.empty((0, 3)), np.empty(0, int), np.empty((0, 3)), np.empty(0))

    @cached_property
    def measured(self) -> Tracks:
        """The rows that pair keypoints. The others, with negative numbers, stand for a fitted pose."""
        return self[self.landmark >= 0]

    @property
    def columns(self) -> tuple[Array, ...]:
        return self.landmark, self.rays, self.other, self.seen, self.errors

    def __len__(self) -> int:
        return len(self.landmark)

    def __getitem__(self, rows: Any) -> Tracks:
        return Tracks(*(column[rows] for column in self.columns))

    def __add__(self, more: Tracks) -> Tracks:
        both = Tracks(*map(np.concatenate, zip(self.columns, more.columns)))
        return both[np.argsort(both.landmark, kind="stable")]


@dataclass(frozen=True, eq=False)
class Surface:
    """An example's region, as far as pose and registration need it."""

    camera: Camera  # a guessed one, with a `focal_error`, if the example has none
    rim: Floats  # (K, 2) pixels on the region's convex hull
    contour: Floats  # (K, 2) pixels on its outline
    inside: Floats  # (M, 2) pixels spread evenly over the region, clear of its edge
    spin: float  # radians: the root mean square of the rotations that leave the picture looking the same
    colours: str  # as `Example.colours`
    is_scan: bool  # a picture given whole: flat and face on
    is_cut_off: bool  # the region reaches the picture's edge, so its outline is not the object's
    tracks: Tracks
    given_pose: Floats | None = None  # (4, 4) as the user gave it
    distance: float | None = None  # metres to the middle, along z, if depth was sensed or rendered
    depth_map: DepthMap | None = None
    features: Features | None = None  # not made while the object has only this example

    @property
    def is_rendering(self) -> bool:
        """Whether it shows a mesh, so that its depth and pose are exact."""
        return self.colours != "camera"

    @cached_property
    def rim_rays(self) -> Floats:
        """(K, 3) the rays of `rim`."""
        return self.camera.rays(self.rim)

    @cached_property
    def middle_ray(self) -> Floats:
        """(3,) through the middle of the region's bounding rectangle."""
        return self.camera.rays((self.rim.min(0) + self.rim.max(0)) / 2)[0]

    @cached_property
    def ray_radius(self) -> float:
        """How far the region reaches from `middle_ray`, at z = 1."""
        return float(np.linalg.norm(self.rim_rays - self.middle_ray, axis=1).max())

    @cached_property
    def ray_area(self) -> float:
        """The area inside `rim_rays`, at z = 1."""
        return cv2.contourArea(self.rim_rays[:, :2].astype(np.float32))

    def to_bytes(self) -> bytes:
        facts, arrays = {"camera": self.camera.to_dict()}, {}
        for name, value in ((each.name, getattr(self, each.name)) for each in fields(self)):
            if isinstance(value, np.ndarray):
                arrays[name] = value
            elif is_dataclass(value):
                arrays |= {f"{name}.{part.name}": getattr(value, part.name) for part in fields(value)}
            elif name != "camera":
                facts[name] = value
        file = io.BytesIO()
        np.savez(file, facts=json.dumps(facts).encode(), **arrays)  # type: ignore[arg-type]
        return file.getvalue()

    @classmethod
    def from_bytes(cls, packed: bytes) -> Surface:
        arrays = dict(np.load(io.BytesIO(packed)))
        facts = json.loads(arrays.pop("facts").item())
        facts["camera"] = Camera.from_dict(facts["camera"])
        for name, kind in (("depth_map", DepthMap), ("features", Features), ("tracks", Tracks)):
            if parts := [
                arrays.pop(key) for each in fields(kind) if (key := f"{name}.{each.name}") in arrays
            ]:
                facts[name] = kind(*parts)
        return cls(**facts, **arrays)
