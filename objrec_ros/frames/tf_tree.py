"""A recording's TF messages, in which transforms are looked up as tf2 does it, without ROS."""

from __future__ import annotations

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Floats
from objrec_ros.errors import BadInput
from objrec_ros.frames.synchronizer import seconds
from objrec_ros.geometry.transforms import difference, inverse, moved, rigid

_QUATERNION_SLACK = 0.01  # tf2 drops a transform whose quaternion's squared length is further from 1
_SAMPLE = np.dtype([("stamp", "f8"), ("recorded", "f8"), ("position", "f8", 3), ("quaternion", "f8", 4)])


class Instant(NamedTuple):
    """Seconds. A simulator that is reset repeats its stamps, so the time of recording tells runs apart."""

    stamp: float
    recorded: float


@dataclass
class _Link:
    """All that was said of one frame's pose in its parent, in order of recording."""

    parents: list[str] = field(default_factory=list)
    numbers: array[float] = field(default_factory=lambda: array("d"))  # a _SAMPLE for each
    is_static: bool = False

    def at(self, instant: Instant) -> tuple[str, Floats] | None:
        """Return the parent and parent-from-child, interpolated. Nothing is extrapolated."""
        samples: Array = np.frombuffer(self.numbers, _SAMPLE)
        stamps, is_open = samples["stamp"], np.full(len(samples), True)
        if not self.is_static:
            is_open = (stamps == instant.stamp) | (
                (stamps < instant.stamp) & np.r_[stamps[1:] > instant.stamp, False]
            )
        if not is_open.any():
            return None
        delays = instant.recorded - samples["recorded"]
        if self.is_static:  # the latest so far, or else the first
            first = max(np.count_nonzero(delays >= 0) - 1, 0)
        else:
            first = int(np.where(is_open, np.abs(delays), np.inf).argmin())
        parent, pose = self.parents[first], _matrix(samples[first])
        if self.is_static or stamps[first] == instant.stamp or self.parents[first + 1] != parent:
            return parent, pose
        share = (instant.stamp - stamps[first]) / (stamps[first + 1] - stamps[first])
        return parent, moved(pose, share * difference(_matrix(samples[first + 1]), pose))


class TfTree:
    """Frames are named without a leading slash, which tf2 ignores too."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = defaultdict(_Link)  # by child frame

    @property
    def frames(self) -> set[str]:
        return set(self._links).union(*(link.parents for link in self._links.values()))

    def add(self, message: Any, recorded: float, is_static: bool) -> None:
        """Take in a tf2_msgs/TFMessage."""
        for stamped in message.transforms:
            t, q = stamped.transform.translation, stamped.transform.rotation
            if abs(q.x**2 + q.y**2 + q.z**2 + q.w**2 - 1) < _QUATERNION_SLACK and np.isfinite(
                t.x + t.y + t.z
            ):
                link = self._links[stamped.child_frame_id.lstrip("/")]
                link.parents.append(stamped.header.frame_id.lstrip("/"))
                link.numbers.extend((seconds(stamped), recorded, t.x, t.y, t.z, q.x, q.y, q.z, q.w))
                link.is_static = is_static

    def look_up(self, target: str, source: str, instant: Instant) -> Floats:
        """Return (4, 4) target-from-source."""
        above_target = self._ancestors(target.lstrip("/"), instant)
        above_source = self._ancestors(source.lstrip("/"), instant)
        for frame, from_source in above_source.items():
            if frame in above_target:
                return inverse(above_target[frame]) @ from_source
        raise BadInput(f"TF has no transform from {source!r} to {target!r} at {instant.stamp:.3f} s.")

    def _ancestors(self, frame: str, instant: Instant) -> dict[str, Floats]:
        """Return ancestor-from-frame for the frame itself, its parent, and so on as far as they are known."""
        poses = {frame: np.eye(4)}
        while frame in self._links and (step := self._links[frame].at(instant)) and step[0] not in poses:
            poses[step[0]] = step[1] @ poses[frame]
            frame = step[0]
        return poses


def _matrix(sample: Any) -> Floats:
    return rigid(Rotation.from_quat(sample["quaternion"]).as_matrix(), sample["position"])
