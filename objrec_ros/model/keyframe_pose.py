"""Where an example sits in its object's frame. Anchors are durable: they *are* the frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.errors import LibraryError
from objrec_ros.geometry.transforms import inverse, rigid, unit

_SHAPES: dict[str, tuple[int, ...]] = {
    "pose": (4, 4),
    "fixture": (4, 4),
    "warp": (3, 3),
    "middle": (3,),
    "normal": (3,),
    "discord": (6,),
    **dict.fromkeys(["radius", "size_error", "turn_error", "shift_error", "drift"], ()),
}


class SizeFrom(IntEnum):
    """What gave the metric size. A higher source overrules a lower."""

    NOTHING = 0
    WIDTH = 1
    POSES = 2
    DEPTH = 3


@dataclass(frozen=True, eq=False)
class Anchor:
    """Fixed when the example is taught, so that neither a rebuild nor another example's loss moves it.

    Lengths are in metres, or in an arbitrary unit shared by the island while `size_from` is NOTHING.
    """

    pose: Floats  # (4, 4) the example's camera-from-object
    middle: Floats  # (3,) the middle of the region, in that camera
    normal: Floats  # (3,) of the plane through `middle` that stands in for a surface not measured
    radius: float  # of the region, about `middle`
    size_from: SizeFrom
    size_error: float  # relative standard deviation
    # Examples tied to each other share an island. Island 0 is tied to the object's frame; the others have a
    # frame of their own until an example bridges the gap.
    island: int
    solid: bool = False  # not taken as flat, so its relief is worth finding from its neighbours
    # (3, 3) from the example's rays to those of `pose`. A further picture of a flat object borrows the
    # first one's camera, which takes no calibration and leaves no tilt to be guessed.
    warp: Floats = field(default_factory=lambda: np.eye(3))
    fixture: Floats | None = None  # (4, 4) from the object's frame to that of the pose given, if one was
    turn_error: float = 0.0  # radians, about `middle`, gathered along the ties that lead to the frame
    shift_error: float = 0.0
    drift: float = 0.0  # what a further tie adds to those a radian, where the relief rests on a guess
    # (6,) how the given pose differs, at `middle`, from the one that the earlier examples make of the picture
    discord: Floats | None = None

    @cached_property
    def to_object(self) -> Floats:
        """(4, 4) object-from-camera."""
        return inverse(self.pose)

    @cached_property
    def sight(self) -> Floats:
        """(3,) the direction in which the camera looked at the region, in the object's frame."""
        return unit(self.middle) @ self.pose[:3, :3]

    @cached_property
    def is_rectified(self) -> bool:
        """Whether `pose` is that of another example's camera."""
        return not np.array_equal(self.warp, np.eye(3))

    def reframed(self, origin: Floats) -> Anchor:
        """Return this anchor for a new object frame, whose pose in the present one is `origin`."""
        fixture = None if self.fixture is None else self.fixture @ origin
        return replace(self, pose=self.pose @ origin, fixture=fixture)

    def scaled(self, factor: float) -> Anchor:
        """Return this anchor for an object `factor` times as large, its origin at the same spot."""
        return replace(
            self.at_distance(factor * self.middle[2]),
            pose=rigid(self.pose[:3, :3], factor * self.pose[:3, 3]),
            shift_error=factor * self.shift_error,
        )

    def at_distance(self, z: float) -> Anchor:
        """Return this anchor with the region slid along its rays."""
        factor = z / self.middle[2]
        return replace(self, middle=factor * self.middle, radius=factor * self.radius)

    @cached_property
    def record(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        return {name: np.asarray(getattr(self, name)).tolist() for name in self.__dataclass_fields__}

    @classmethod
    def from_record(cls, fields: dict[str, Any]) -> Anchor:
        """Undo `record`. A field that an earlier release did not write takes its default."""
        given = {name: fields[name] for name in _SHAPES if fields.get(name) is not None}
        numbers: dict[str, Any] = {
            name: np.array(given[name], float).reshape(_SHAPES[name])[()] for name in given
        }
        if not all(np.isfinite(value).all() for value in numbers.values()) or not numbers["middle"][2] > 0:
            raise ValueError("a number is out of range")
        island, solid = int(fields["island"]), bool(fields["solid"])
        return cls(**numbers, size_from=SizeFrom(fields["size_from"]), island=island, solid=solid)


def anchors_in(frame: Any, example_ids: Sequence[int]) -> dict[int, Anchor]:
    """Read an object's frame record: a list of its examples' anchors, oldest first."""
    try:
        return {key: Anchor.from_record(fields) for key, fields in zip(example_ids, frame, strict=True)}
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise LibraryError(
            f"An object's frame record is damaged ({error}). Restore it from a copy."
        ) from error
