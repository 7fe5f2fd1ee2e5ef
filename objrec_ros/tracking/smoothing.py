"""Smooth a pose over frames, without trailing behind it.

Three things make a pose restless: two mirror poses that fit about equally, a turn that symmetry hides,
and noise.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.detection import Detection, Sighting
from objrec_ros.geometry.transforms import difference, moved
from objrec_ros.model.match import Pairings

_CONVINCED = 6.0  # summed log ratio by which the other mirror pose must lead before it is taken
_BIAS = 1.0  # log ratio that a frame's lead must pass to count: a slight one that lasts is a shared error
_HIDDEN = math.radians(10)  # a turn known no better than this is hidden by a symmetry
_FASTEST_ROTATION = 5.0  # radians a second
_AVERAGING = 0.25  # seconds over which the noise of an object at rest is averaged
_MOST_LAG = 1.0  # pixels by which a smoothed pose may trail the object in the image


class SmoothedPose:
    """The pose of one track."""

    def __init__(self) -> None:
        self._pose: Floats | None = None
        self._symmetry = np.eye(4)  # from the poses that the matches give to the one held to
        self._evidence_against = 0.0
        self._extent = np.zeros((4, 2))  # where the taught region lay in the image, averaged like the pose

    def smoothed(self, sighting: Sighting, elapsed: float) -> Detection:
        """Return the sighting's detection with a pose that goes on from that of `elapsed` seconds ago."""
        detection, last = sighting.detection, self._pose
        self._pose = detection.pose
        if detection.pose is None or detection.covariance is None or last is None:
            self._symmetry, self._evidence_against = np.eye(4), 0.0
            self._rest(sighting, 0.0)
            return detection

        axis = _hidden_axis(sighting.poses[0][2])
        if axis is None:
            self._symmetry = np.eye(4)
        pose = self._nearest_mirror(sighting, last, axis)
        if axis is not None:
            pose = self._without_hidden_rotation(pose, last, sighting, elapsed)
        lag = difference(last, pose)
        # A jump that the covariance does not allow is news: another mirror pose, new depth, an edit.
        allowed = np.abs(lag) <= 4 * np.sqrt(sighting.poses[0][2].diagonal())
        self._pose = moved(pose, lag * self._rest(sighting, math.exp(-elapsed / _AVERAGING) * allowed.all()))

        # The frames share their errors, so the covariance never shrinks; it grows to span this frame's pose.
        offset = difference(self._pose, detection.pose)
        return replace(detection, pose=self._pose, covariance=detection.covariance + np.outer(offset, offset))

    def _nearest_mirror(self, sighting: Sighting, last: Floats, axis: Floats | None) -> Floats:
        """Keep to the pose that was held, until the evidence against it has piled up (Page's test)."""
        weights, poses, _ = zip(*sighting.poses)
        telling = np.eye(3) if axis is None else axis @ poses[0][:3, :3]  # the object's axes that can be seen
        held = int(np.argmin([np.linalg.norm((pose - last)[:3, :3] @ telling) for pose in poses]))
        rival = max((weight for i, weight in enumerate(weights) if i != held), default=0.0)
        self._evidence_against = max(
            self._evidence_against + math.log((rival + 1e-9) / (weights[held] + 1e-9)) - _BIAS, 0.0
        )
        if self._evidence_against > _CONVINCED:
            held, self._evidence_against = 0, 0.0
        return poses[held]

    def _without_hidden_rotation(
        self, pose: Floats, last: Floats, sighting: Sighting, elapsed: float
    ) -> Floats:
        """Undo a jump between the like turns of a symmetric object, and any turn of a round one."""
        _, best, covariance = sighting.poses[0]
        # The widest direction is a turn about the axis, with the shift that it gives an origin off the axis.
        direction = covariance[:, 3:] @ np.linalg.eigh(covariance[3:, 3:])[1][:, -1]
        shift, axis = (direction / np.linalg.norm(direction[3:])).reshape(2, 3) @ best[:3, :3]
        on_axis = np.cross(axis, shift)
        pose = pose @ self._symmetry
        rotation = pose[:3, :3].T @ last[:3, :3]
        twist = math.atan2(
            axis @ (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]], rotation.trace() - axis @ rotation @ axis
        )
        if not _is_round(sighting.match.pairings):
            twist = _symmetry_near(twist, _HIDDEN + _FASTEST_ROTATION * elapsed)
        undo = moved(np.eye(4), np.r_[0, 0, 0, twist * axis])
        undo[:3, 3] = on_axis - undo[:3, :3] @ on_axis
        self._symmetry = self._symmetry @ undo
        return pose @ undo

    def _rest(self, sighting: Sighting, most: float) -> float:
        """Return the weight of the past: `most` at rest in the image, and nothing in motion."""
        extent = _extent(sighting.match.outline)
        travel = float(np.abs(extent - self._extent).max()) if most else math.inf
        weight = most * math.exp(-((travel / _MOST_LAG) ** 4))
        self._extent = extent + weight * (self._extent - extent)
        return weight


def _extent(outline: Floats) -> Floats:
    """Return (4, 2): how far an outline reaches both ways along four directions. A symmetry changes none."""
    reach = np.array([[1, 0], [0, 1], [0.7, 0.7], [0.7, -0.7]]) @ outline.T
    return np.c_[reach.min(axis=1), reach.max(axis=1)]


def _hidden_axis(covariance: Floats) -> Floats | None:
    """Return the one axis about which the turn is far less known than about the others, if there is one."""
    variances, axes = np.linalg.eigh(covariance[3:, 3:])
    return axes[:, -1] if variances[-1] > max(_HIDDEN**2, 9 * variances[-2]) else None


def _symmetry_near(angle: float, slack: float) -> float:
    """Return the simplest fraction of a full turn within `slack` of `angle`, or else `angle`."""
    for fold in range(1, 9):
        if abs(rest := math.remainder(angle, math.tau / fold)) < min(slack, math.pi / 4):
            return angle - rest
    return angle


def _is_round(pairings: Pairings) -> bool:
    """Whether some turn slides all paired points along their edges, so that none of them can tell of it."""
    x, y = (pairings.seen - pairings.seen.mean(axis=0)).T
    u, v = (pairings.taught - pairings.taught.mean(axis=0)).T
    # A turn of the taught picture, as the image shows it.
    turning = np.c_[-v, u] @ np.linalg.lstsq(np.c_[u, v], np.c_[x, y], rcond=None)[0]
    turned, grown = (
        np.einsum("nij,nj->ni", pairings.whitening, flow).ravel() for flow in (turning, np.c_[x, y])
    )
    shifts = pairings.whitening.reshape(-1, 2)
    left = turned - shifts @ np.linalg.lstsq(shifts, turned, rcond=None)[0]
    return bool(left @ left < 0.03 * grown @ grown)
