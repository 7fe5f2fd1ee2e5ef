"""Whether a tracked instance is known well enough, and has held still long enough, to act on."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.detection import Detection
from objrec_ros.geometry.transforms import difference

_LEAST_FRAMES = 3  # two may agree by chance


def error_bounds(covariance: Floats) -> tuple[float, float]:
    """Return two standard deviations of a pose along its worst axis: in metres, and in radians."""
    shift, turn = (np.linalg.eigvalsh(block)[-1] for block in (covariance[:3, :3], covariance[3:, 3:]))
    return 2 * math.sqrt(shift), 2 * math.sqrt(turn)


@dataclass
class Steadiness:
    """Remembers each instance since it was last missed. A tolerance of 0 asks nothing."""

    metres: float
    radians: float
    seconds: float
    _seen: dict[int, deque[tuple[float, Detection]]] = field(default_factory=dict)  # with stamps, by id

    def see(self, detections: Sequence[Detection], stamp: float) -> None:
        self._seen = {each.id: self._seen.get(each.id, deque()) for each in detections}
        for detection in detections:
            seen = self._seen[detection.id]
            seen.append((stamp, detection))
            while len(seen) > _LEAST_FRAMES and stamp - seen[1][0] >= self.seconds:
                seen.popleft()

    def shortfall(self, detection: Detection) -> str | None:
        """Say what one of the last frame's detections lacks, after its name; None if nothing."""
        if lack := self._vagueness(detection):
            return lack
        seen = self._seen[detection.id]
        if self.seconds and (len(seen) < _LEAST_FRAMES or seen[-1][0] - seen[0][0] < self.seconds):
            return "has only just been seen"
        if self.seconds and any(self._has_moved(earlier, detection) for _, earlier in seen):
            return "is moving"
        return None

    def _vagueness(self, detection: Detection) -> str | None:
        if not (self.metres or self.radians):
            return None
        if detection.covariance is None:
            return "has no pose"
        metres, radians = error_bounds(detection.covariance)
        if 0 < self.metres < metres:
            return f"is placed only to {metres:.3g} m, and position_tolerance is {self.metres:g}"
        if 0 < self.radians < radians:
            return f"is oriented only to {radians:.2g} rad, and angle_tolerance is {self.radians:g}"
        return None

    def _has_moved(self, earlier: Detection, now: Detection) -> bool:
        if earlier.pose is None or now.pose is None:
            return bool(self.metres or self.radians)
        change = difference(now.pose, earlier.pose)
        return 0 < self.metres / 2 < math.hypot(*change[:3]) or 0 < self.radians / 2 < math.hypot(*change[3:])
