"""Adjust keyframes together: state their evidence as a bundle, solve it, and read the keyframes back."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from objrec_ros.arrays import Array, Floats
from objrec_ros.geometry.depth import SENSOR_BIAS
from objrec_ros.geometry.transforms import difference, rigid
from objrec_ros.model.keyframe import Keyframe, Keyframes
from objrec_ros.model.keyframe_pose import SizeFrom
from objrec_ros.model.keyframe_surface import Tracks
from objrec_ros.model.shape import Shape
from objrec_ros.pose.frontier_points import frontier_tracks
from objrec_ros.shape.bundle import CAMERA, POSE, Observations, Prior, adjust
from objrec_ros.shape.landmarks import Landmarks, refitted

INLIER = 9.0  # the most that a true observation's squared residual is, in standard deviations

_SCAN_ERROR = 0.001  # relative, of a depth on a picture given whole
_SCAN_ZOOM = 0.1  # by which its size may be off, once it is registered to another
_GUESSES = 4  # a keyframe's guessed depths, however many, count as so many that are each a radius off
_ROAMING = 0.3  # radians: keeps what the evidence leaves open near where it started
_PRINCIPAL_POINT = 0.5  # a guessed camera's error there, as a share of that in its focal length
# Residuals take no account of what keypoints err in together: light, foreshortening and calibration.
# That matters more where few views check each other: so many times, at so many radians of fitted error.
_SHARED_ERRORS, _WEAKLY_CHECKED = (2.0, 3.0), (0.002, 0.005)
# Keyframes that stay, but whose tracks reach moving ones: only so many count, the newest. Pictures of one
# side all choose the same few partners, so that otherwise each adjustment would take in every one of them.
_ONLOOKERS = 32
_CHECKED = 0.25  # the share of a given pose's variance that the rest must remove, to be a test of it
_SHIFT_PER_RADIAN = 0.5  # radii by which a surface is off, for a radian by which its camera is


class Adjustment:
    """The best poses for the `moving` keyframes of one component, while its others stay.

    `outlines` gives for some of them the partners with which frontier points count too.
    """

    def __init__(
        self, keyframes: Keyframes, moving: Collection[int], outlines: Mapping[int, Sequence[int]], steps: int
    ) -> None:
        self._keyframes, first = keyframes, keyframes[min(moving)]
        self._tracks = _tracks_of(keyframes, moving)
        self._measured = len(self._tracks)
        self._tracks += frontier_tracks(keyframes, outlines)
        self._ids = np.unique(
            np.concatenate([[*moving], *([key, *each.other] for key, each in self._tracks)])
        )
        # Rotations are about the object's middle, where they are nearly independent of shifts.
        self._centred = rigid(np.eye(3), first.centre)
        self._poses = np.array([keyframes[key].pose for key in self._ids]) @ self._centred
        self._observations = self._observed()
        self._host = np.repeat(self._observations.host, np.diff(self._observations.starts))
        self._believed = self._prior(moving)
        self._result = adjust(self._observations, self._poses, self._believed, steps)
        # Outlines count for as much as they agree, so a worse agreement must not come free.
        self.cost = self._result.cost + sum(
            np.log(each.errors).sum() for _, each in self._tracks[self._measured :]
        )

    def squares(self, key: int) -> tuple[Tracks, Floats]:
        """Return the tracks of a keyframe that were used, and their squared residuals."""
        start = 0
        for host, tracks in self._tracks[: self._measured]:
            if host == key:
                return tracks, self._result.squares[start : start + len(tracks)]
            start += len(tracks)
        return Tracks.none(), np.empty(0)

    def posed(self) -> Keyframes:
        """Return the keyframes with their new poses and lenses, but their surfaces as they were."""
        changed, state = dict(self._keyframes), self._result.state
        poses = state.poses @ np.linalg.inv(self._centred)
        for row in np.flatnonzero(self._result.free.any(1)):
            keyframe, (zoom, x, y) = changed[self._ids[row]], state.lenses[row]
            lens = np.array([[1 + zoom, 0, x], [0, 1 + zoom, y], [0, 0, 1]])
            middle, radius = lens @ keyframe.middle, keyframe.radius * (1 + zoom)
            moved = replace(
                keyframe, pose=poses[row], warp=lens @ keyframe.warp, middle=middle, radius=radius
            )
            if keyframe.surface.distance is None and not keyframe.surface.is_scan:
                z = poses[row, 2] @ np.append(keyframe.centre, 1)
                moved = moved.at_distance(z) if z > 0 else moved
            changed[self._ids[row]] = moved
        return changed

    def finished(self) -> Keyframes:
        """Return the keyframes with new poses, their errors, and surfaces that follow the landmarks."""
        changed, variances = self.posed(), self._result.variances()
        for row, key in enumerate(self._ids.tolist()):
            if self._result.free[row, 0] and changed[key].fixture is None:
                changed[key] = _with_errors(changed[key], variances[row], self._held[row])
            elif self._result.free[row, 0]:
                changed[key] = self._with_residual(changed[key], row, variances[row])
        for key, landmarks in self._landmarks():
            partners = [changed[other] for other in landmarks.partners]
            changed[key] = refitted(changed[key], self._keyframes[key].middle[2], landmarks, partners)
        return changed

    def _with_residual(self, keyframe: Keyframe, row: int, variances: Floats) -> Keyframe:
        """Note how a given pose differs from what all the rest says, if that says enough."""
        checked = 1 - variances[:POSE] / self._believed.deviations[row, :POSE] ** 2
        if checked[3:].min() < _CHECKED:
            return keyframe
        moved = difference(self._result.state.poses[row], self._believed.poses[row])
        return replace(keyframe, residual=moved / np.maximum(checked, _CHECKED))

    def _observed(self) -> Observations:
        tracks = [each for _, each in self._tracks] or [Tracks.none()]
        _, rays, other, seen, errors = map(np.concatenate, zip(*(each.columns for each in tracks)))
        host = np.searchsorted(self._ids, np.repeat([key for key, _ in self._tracks], [*map(len, tracks)]))
        observer = np.searchsorted(self._ids, other)
        is_first = np.concatenate([np.diff(each.landmark, prepend=np.nan) != 0 for each in tracks])
        host, rays, seen = host[is_first], rays[is_first], seen.copy()
        self._is_keypoint = np.concatenate(
            [(each.landmark >= 0) & (n < self._measured) for n, each in enumerate(tracks)]
        )
        prior, seen_depth = np.zeros((len(host), 2)), np.zeros((len(seen), 2))
        for row, key in enumerate(self._ids):
            keyframe, own, observed = self._keyframes[key], host == row, observer == row
            prior[own] = _depth_prior(keyframe, rays[own])
            if keyframe.surface.distance is not None or keyframe.surface.is_scan:
                seen_depth[observed] = _depth_prior(keyframe, seen[observed])
            rays[own], seen[observed] = keyframe.corrected(rays[own]), keyframe.corrected(seen[observed])
        seen[:, 2] = 1 / errors
        starts = np.append(np.flatnonzero(is_first), len(seen))
        return Observations(host, rays[:, :2].copy(), prior, starts, observer, seen, seen_depth)

    def _prior(self, moving: Collection[int]) -> Prior:
        """Also choose which keyframes are held: one in each piece that the evidence leaves adrift."""
        members = [self._keyframes[key] for key in self._ids]
        poses, lenses, deviations = (
            self._poses.copy(),
            np.zeros((len(members), 3)),
            np.zeros((len(members), CAMERA)),
        )
        given_error, is_placed = Shape(self._keyframes).given_pose_error, np.ones(len(members), bool)
        for row, keyframe in enumerate(members):
            if self._ids[row] not in moving or keyframe.surface.is_rendering:
                continue
            if keyframe.given_pose is not None:
                # Until they give the size, poses may be out of scale with the rest.
                is_usable = keyframe.size_from >= SizeFrom.POSES
                poses[row], deviations[row, :POSE] = (
                    keyframe.given_pose @ self._centred,
                    given_error * is_usable,
                )
                continue
            is_placed[row], roaming = False, _ROAMING * math.sqrt(len(moving))
            deviations[row, :POSE] = roaming * np.repeat([keyframe.middle[2], 1], 3)
            if keyframe.surface.distance is None:
                error = max(keyframe.surface.camera.focal_error, _SCAN_ZOOM * keyframe.surface.is_scan)
                deviations[row, POSE:] = error * np.array([1, _PRINCIPAL_POINT, _PRINCIPAL_POINT])
                lenses[row] = 1 / keyframe.warp[0, 0] - 1, *(-keyframe.warp[:2, 2] / keyframe.warp[0, 0])

        graph = coo_matrix(
            (np.ones(len(self._host)), (self._host, self._observations.observer)), [len(members)] * 2
        )
        count, pieces = connected_components(graph, directed=False)
        self._held: list[Keyframe | None] = [None] * len(members)  # whose error each one's adds to
        for rows in (np.flatnonzero(pieces == piece) for piece in range(count)):
            held = rows[is_placed[rows]]
            if not len(held):
                held = rows[:1]
                deviations[held, : CAMERA if members[rows[0]].surface.is_scan else POSE] = 0
            for row in rows:
                self._held[row] = min((members[each] for each in held), key=lambda each: each.rotation_error)
        return Prior(poses, lenses, deviations)

    def _landmarks(self) -> list[tuple[int, Landmarks]]:
        """Return for each keyframe the keypoints that it shares with others, in its own camera."""
        result, observations = self._result, self._observations
        landmark = np.repeat(np.arange(len(observations.host)), np.diff(observations.starts))
        good = self._is_keypoint & (result.squares < INLIER)
        landmark, host, observer = landmark[good], self._host[good], observations.observer[good]
        lenses = result.state.lenses[observations.host]
        after = self._points(
            result.state.poses,
            observations.rays * (1 + lenses[:, :1]) + lenses[:, 1:],
            result.state.log_depths,
        )
        before = self._points(self._poses, observations.rays, result.first_log_depths)
        found = []
        for row, key in enumerate(self._ids.tolist()):
            shared = (host == row) | (observer == row)
            own = np.unique(landmark[shared])
            partners = self._ids[np.unique(host[shared] + observer[shared] - row)].tolist()
            points, earlier = after[own] @ result.state.poses[row, :3].T, before[own] @ self._poses[row, 2]
            found.append((key, Landmarks(points, earlier, result.depth_information[own] ** -0.5, partners)))
        return found

    def _points(self, poses: Floats, rays: Floats, log_depths: Floats) -> Floats:
        """Return the (L, 4) homogeneous landmarks in the centred frame."""
        hosts, ones = poses[self._observations.host], np.ones((len(rays), 1))
        relative = np.hstack([rays, ones]) * np.exp(log_depths)[:, None] - hosts[:, :3, 3]
        return np.hstack([np.einsum("li,lij->lj", relative, hosts[:, :3, :3]), ones])


def _tracks_of(keyframes: Keyframes, moving: Collection[int]) -> list[tuple[int, Tracks]]:
    """Return by host the tracks within the component that bear on the moving keyframes."""
    component = keyframes[min(moving)].component
    members = {key: each for key, each in keyframes.items() if each.component == component}
    ids, moving, found = np.array(list(members)), set(moving), []
    onlookers = [
        key
        for key, keyframe in members.items()
        if key not in moving and not moving.isdisjoint(keyframe.surface.tracks.other.tolist())
    ]
    hosts = moving.union(onlookers[-_ONLOOKERS:])
    for key, keyframe in members.items():
        tracks = keyframe.surface.tracks
        if key in hosts:
            inside = ids.take(np.searchsorted(ids, tracks.other), mode="clip") == tracks.other
            found += [(key, tracks[inside])] if inside.any() else []
    return found


def _depth_prior(keyframe: Keyframe, rays: Floats) -> Array:
    """Return (N, 2): the log depth along each ray, and one over its standard deviation."""
    depth, error = keyframe.depths(rays)
    depth = np.maximum(depth, keyframe.middle[2] / 4)  # a steep plane passes behind the camera
    if keyframe.surface.distance is not None:
        deviation = np.hypot(error / depth, SENSOR_BIAS)
    elif keyframe.surface.is_scan:
        deviation = np.full(len(rays), _SCAN_ERROR)
    else:
        deviation = np.full(len(rays), keyframe.radius / keyframe.middle[2] * math.sqrt(len(rays) / _GUESSES))
    return np.column_stack([np.log(depth), 1 / deviation])


def _with_errors(keyframe: Keyframe, variances: Floats, held: Keyframe | None) -> Keyframe:
    rotation = math.sqrt(variances[3:POSE].mean())
    if held is None or rotation > _ROAMING / 2:  # the evidence says little: registration's own error stands
        return keyframe
    inflation = float(np.interp(rotation, _WEAKLY_CHECKED, _SHARED_ERRORS))
    rotation *= inflation
    shift, size = _SHIFT_PER_RADIAN * rotation * keyframe.radius, keyframe.size_error
    if keyframe.size_from == SizeFrom.POSES:  # otherwise the variances of shifts hold that of a free scale
        shift = max(shift, inflation * math.sqrt(variances[:2].mean()))
        size = math.hypot(math.sqrt(variances[2]) / keyframe.middle[2], rotation)
    return replace(
        keyframe,
        rotation_error=math.hypot(rotation, held.rotation_error),
        shift_error=math.hypot(shift, held.shift_error),
        size_error=size,
    )
