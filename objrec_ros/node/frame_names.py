"""TF frames for objects: valid whatever the name, and distinct among objects and their copies."""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Collection, Container, Sequence

from objrec_ros.detection import Detection

# A frame has one parent, so an object of such a name would tear the robot's own tree apart.
_ROBOT_FRAMES = {"earth", "world", "map", "odom", "base_link", "base_footprint"}


def frame_of(name: str, prefix: str, reserved: Container[str]) -> str:
    """Return the frame of an object's first instance. It does not depend on what else is taught."""
    safe = re.sub(r"[^\w-]+", "_", name)
    frame = prefix + safe
    if safe == name and frame not in reserved and frame not in _ROBOT_FRAMES:
        return frame
    return f"{prefix}{safe.strip('_') or 'object'}_{zlib.crc32(name.encode()):08x}"


class CopyNumbers:
    """Numbers the copies of each object from 1. An instance keeps its number while it is tracked."""

    def __init__(self) -> None:
        self._held: dict[int, tuple[str, int]] = {}  # by the instance's id

    def assign(
        self, detections: Sequence[Detection], tracked: Collection[int], names: Container[str], limit: int = 0
    ) -> list[int]:
        """Return each detection's number. `tracked` includes hidden instances, `names` all objects.

        With a `limit` of copies, those that are hidden or beyond it free their numbers: the one box is `box`.
        """
        visible = {detection.id for detection in detections}
        if limit:
            tracked, self._held = (), {id_: held for id_, held in self._held.items() if held[1] <= limit}
        self._held = {id_: held for id_, held in self._held.items() if id_ in visible or id_ in tracked}
        # If all that are seen of an object are new, they are most likely the hidden ones after a jump.
        jumped = {d.name for d in detections} - {d.name for d in detections if d.id in self._held}
        self._held = {id_: held for id_, held in self._held.items() if held[0] not in jumped}
        for detection in detections:
            name = detection.name
            if self._held.get(detection.id, ("", 0))[0] == name:
                continue
            taken = set(self._held.values())
            free = (n for n in itertools.count(1) if (name, n) not in taken)
            self._held[detection.id] = name, next(n for n in free if n == 1 or f"{name}_{n}" not in names)
        return [self._held[detection.id][1] for detection in detections]
