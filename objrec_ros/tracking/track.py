"""One instance of an object, from frame to frame."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from objrec_ros.arrays import Floats
from objrec_ros.detection import Detection, Sighting
from objrec_ros.model.match import Hint
from objrec_ros.tracking.smoothing import SmoothedPose

_PATIENCE = 1.5, 3  # seconds and frames, both of which an instance must be missed for to lose its id
_MISFIT = 3.0  # beyond this cost, a sighting is another instance


class Track:
    """Remembers where an instance was and how it moved, only to look for it and to name it.

    Its probability is each frame's own. Frames of a scene share their errors, so many prove no more than one.
    """

    def __init__(self, number: int, sighting: Sighting, stamp: float) -> None:
        self.id, self.name = number, sighting.match.name
        self.last, self.missed = sighting, 0  # frames since then
        self._stamp = stamp
        self._velocity: Floats | None = None  # x, y, angle and log scale, per second
        self._pose = SmoothedPose()

    def expired(self, stamp: float) -> bool:
        # A stream whose stamps stand still must let go too.
        return self.missed > _PATIENCE[1] and not 0 < stamp - self._stamp <= _PATIENCE[0]

    def hints(self, stamp: float) -> list[Hint]:
        """Return where its view is expected at `stamp`, and those of its rivals."""
        x, y, angle, growth = self._motion(stamp)
        centre = self.last.detection.center_x, self.last.detection.center_y
        step = np.vstack([cv2.getRotationMatrix2D(centre, math.degrees(angle), math.exp(growth)), [0, 0, 1]])
        step[:2, 2] += x, y
        surprise = 0.05 if self._velocity is None or self.missed else 0.02
        spread = 1 + surprise * _size(self.last) + 0.2 * math.hypot(x, y)
        return [
            replace(hint, homography=step @ hint.homography, spread=spread)
            for hint in self.last.match.hints()
        ]

    def cost(self, sighting: Sighting, stamp: float) -> float:
        """Return about the negative log likelihood that `sighting` is this instance."""
        x, y, angle, growth = np.abs(_wrapped(self._change(sighting) - self._motion(stamp)))
        # The angle only breaks ties: a symmetric object may be matched at any of several.
        distance = math.hypot(x, y) / _size(self.last) + growth / 2 + 0.1 * min(angle, 1)
        spread = min(0.15 + 1.5 * (stamp - self._stamp), 2)  # in sizes of the object
        return distance / spread + 2 * math.log(spread)

    def see(self, sighting: Sighting, stamp: float) -> Detection:
        """Take in this frame's sighting, and return it with a smoothed pose and this track's id."""
        elapsed, detection = stamp - self._stamp, sighting.detection
        if elapsed > 0 and detection.example_id == self.last.detection.example_id:
            velocity = self._change(sighting) / elapsed
            velocity[2] *= abs(velocity[2] * elapsed) < 0.5  # more is a symmetry, and no motion
            self._velocity = velocity if self._velocity is None else 0.6 * velocity + 0.4 * self._velocity
        self.last, self._stamp, self.missed = sighting, stamp, 0
        return replace(self._pose.smoothed(sighting, elapsed), id=self.id)

    def _motion(self, stamp: float) -> Floats:
        if self._velocity is None:
            return np.zeros(4)
        # Turning and growing are damped: the match of a round object would echo a predicted spin for ever.
        elapsed = min(stamp - self._stamp, _PATIENCE[0])
        brief = 0.7 * min(elapsed, 0.2)
        return np.clip(
            self._velocity * [elapsed, elapsed, brief, brief], *np.outer([-1, 1], [1e4, 1e4, 1, 0.3])
        )

    def _change(self, sighting: Sighting) -> Floats:
        """Return the change in x, y, angle and log scale. Those of different examples cannot be compared."""
        now, then = (
            np.array([d.center_x, d.center_y, d.angle, math.log(d.scale)])
            for d in (sighting.detection, self.last.detection)
        )
        same = sighting.detection.example_id == self.last.detection.example_id
        return _wrapped(now - then) * [1, 1, same, same]


def associate(tracks: Sequence[Track], sightings: Sequence[Sighting], stamp: float) -> list[Track | None]:
    """Return the track of each sighting, or None for a newcomer."""
    costs = np.full((len(sightings), len(tracks)), _MISFIT)
    for row, column in np.ndindex(costs.shape):
        if sightings[row].match.name == tracks[column].name:
            costs[row, column] = min(tracks[column].cost(sightings[row], stamp), _MISFIT)
    owners: list[Track | None] = [None] * len(sightings)
    for row, column in zip(*linear_sum_assignment(costs)):
        if costs[row, column] < _MISFIT:
            owners[row] = tracks[column]
    return owners


def _size(sighting: Sighting) -> float:
    return max(math.sqrt(cv2.contourArea(sighting.match.outline.astype(np.float32))), 1.0)


def _wrapped(change: Floats) -> Floats:
    x, y, angle, growth = change
    return np.array([x, y, math.remainder(angle, math.tau), growth])
