"""Where an example sits in its object's frame. Keyframe poses are durable: they *are* the frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.errors import LibraryError
from objrec_ros.geometry.transforms import apply, inverse, rigid, unit

Self = TypeVar("Self", bound="KeyframePose")

_SHAPES: dict[str, tuple[int, ...]] = {
    "pose": (4, 4),
    "fixture": (4, 4),
    "warp": (3, 3),
    "middle": (3,),
    "normal": (3,),
    "residual": (6,),
    **dict.fromkeys(["radius", "ruler", "size_error", "rotation_error", "shift_error"], ()),
}
_FORMAT_1_NAMES = {"island": "component", "turn_error": "rotation_error", "discord": "residual"}


class SizeFrom(IntEnum):
    """What gave the metric size. A higher source overrules a lower."""

    NOTHING = 0
    WIDTH = 1
    POSES = 2
    DEPTH = 3


class StereoPair(NamedTuple):
    """Another example that a depth map was swept against, as it stood then. A rebuild repeats the sweep."""

    other: int  # its id
    # (3, 4) from a ray of one's own and the inverse depth on it, 1 at the middle, to a ray of the other
    projection: Floats
    angle: float  # radians between the two viewing directions


@dataclass(frozen=True, eq=False)
class KeyframePose:
    """An example's camera and region in space, and how well they are known.

    Lengths are in metres, or in an arbitrary unit shared by the component while `size_from` is NOTHING.
    """

    pose: Floats  # (4, 4) the example's camera-from-object
    middle: Floats  # (3,) the middle of the region, in that camera
    normal: Floats  # (3,) of the plane through `middle` that stands in for a missing depth map
    radius: float  # of the region, about `middle`
    size_from: SizeFrom = SizeFrom.NOTHING
    size_error: float = 0.0  # relative standard deviation
    # Examples that are registered to each other form a connected component. Component 0 has the object's
    # frame; each other has a frame of its own, until an example bridges the gap.
    component: int = 0
    flat: bool = False  # whether the plane is known to be the surface
    # (3, 3) from the rays of a guessed camera to those of `pose`: the calibration that registration found
    warp: Floats = field(default_factory=lambda: np.eye(3))
    fixture: Floats | None = None  # (4, 4) from the object's frame to that of the pose given, if one was
    ruler: float | None = None  # the region's width in metres, if that is what gives the component its size
    rotation_error: float = 0.0  # radians: standard deviation about each axis through `middle`
    shift_error: float = 0.0
    side_unsure: bool = False  # no keypoints registered it, so it may be off by a symmetry of the shape
    # (6,) how the given pose differs, at `middle`, from the one that the earlier examples make of the picture
    residual: Floats | None = None
    stereo: tuple[StereoPair, ...] = ()

    @cached_property
    def to_object(self) -> Floats:
        """(4, 4) object-from-camera."""
        return inverse(self.pose)

    @cached_property
    def projection(self) -> Floats:
        """(3, 4) from the object's frame to rays of the example's own camera, before `warp`."""
        return np.linalg.solve(self.warp, self.pose[:3])

    @cached_property
    def centre(self) -> Floats:
        """(3,) `middle` in the object's frame."""
        return apply(self.to_object, self.middle)

    @cached_property
    def viewing_direction(self) -> Floats:
        """(3,) from the camera to the region, in the object's frame."""
        return unit(self.middle) @ self.pose[:3, :3]

    def reframed(self: Self, origin: Floats) -> Self:
        """Return this for a new object frame, whose pose in the present one is `origin`."""
        fixture = None if self.fixture is None else self.fixture @ origin
        # An origin is often made of poses, so their rounding errors would multiply with each example taught.
        pose = self.pose @ origin
        pose[:3, :3] += (np.eye(3) - pose[:3, :3] @ pose[:3, :3].T) @ pose[:3, :3] / 2  # towards a rotation
        return replace(self, pose=pose, fixture=fixture)

    def scaled(self: Self, factor: float) -> Self:
        """Return this for an object `factor` times as large, its origin at the same spot."""
        return replace(
            self,
            pose=rigid(self.pose[:3, :3], factor * self.pose[:3, 3]),
            middle=factor * self.middle,
            radius=factor * self.radius,
            shift_error=factor * self.shift_error,
        )

    def at_distance(self: Self, z: float) -> Self:
        """Return this with the region slid along its rays."""
        factor = z / self.middle[2]
        return replace(self, middle=factor * self.middle, radius=factor * self.radius)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """Each field of a keyframe pose, by name."""
        return {each.name: getattr(self, each.name) for each in fields(KeyframePose)}


def frame_record(poses: Mapping[int, KeyframePose]) -> list[dict[str, Any]]:
    """Return an object's keyframe poses as plain values, fit for JSON.

    Examples refer to each other by their place in the list, since an import gives them new ids.
    """
    places = {key: place for place, key in enumerate(poses)}
    return [
        {name: np.asarray(value).tolist() for name, value in each.facts.items() if name != "stereo"}
        | {"stereo": [[places[other], matrix.tolist(), angle] for other, matrix, angle in each.stereo]}
        for each in poses.values()
    ]


def keyframe_poses_in(frame: Any, example_ids: Sequence[int]) -> dict[int, KeyframePose]:
    """Undo `frame_record`, of this format or the first."""
    try:
        return {key: _read(record, example_ids) for key, record in zip(example_ids, frame, strict=True)}
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise LibraryError(
            f"An object's frame record is damaged ({error}). Restore it from a copy."
        ) from error


def is_format_1(frame: Any) -> bool:
    """Whether a frame record is of the first format, whose poses were never adjusted."""
    return "component" not in frame[0]


def _read(record: dict[str, Any], example_ids: Sequence[int]) -> KeyframePose:
    record = {_FORMAT_1_NAMES.get(name, name): value for name, value in record.items()}
    numbers: dict[str, Any] = {
        name: np.array(record[name], float).reshape(shape)[()]
        for name, shape in _SHAPES.items()
        if record.get(name) is not None
    }
    stereo = tuple(
        StereoPair(example_ids[place], np.array(matrix, float).reshape(3, 4), float(angle))
        for place, matrix, angle in record.get("stereo", ())
    )
    values = [*numbers.values(), *(value for pair in stereo for value in pair)]
    if not all(np.isfinite(value).all() for value in values) or not numbers["middle"][2] > 0:
        raise ValueError("a number is out of range")
    return KeyframePose(
        **numbers,
        size_from=SizeFrom(record["size_from"]),
        component=int(record["component"]),
        flat=bool(record.get("flat")),
        side_unsure=bool(record.get("side_unsure")),
        stereo=stereo,
    )
