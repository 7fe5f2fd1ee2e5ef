"""Poses by voting with pairs of oriented points (Drost et al. 2010), with edges as partners too.

If a point of the scene is a certain point of the object, their normals fix all of the pose but the
rotation about the normal. Each neighbour, described as seen from that point, votes for the object's
points that have such a neighbour, and for the rotation that brings the two together.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Floats, Ints
from objrec_ros.geometry.transforms import unit
from objrec_ros.kernel import kernel
from objrec_ros.search.depth.oriented_points import OrientedPoints

REACH = 12  # spacings between the points of a pair, at most
_ANGLES = 32  # steps of the rotation about a normal; a power of two
_LEVELS = 5  # of each component of a partner's direction: about 30 degrees apart
_KEYS = 2 * (REACH + 1) * (2 * REACH + 1) * _LEVELS**3
_PARALLEL = math.cos(math.radians(25))


class PairTable(NamedTuple):
    """An object's pairs, by their description."""

    frames: Floats  # (M, 4, 4) object-from-local, for each of its surface points
    starts: Ints  # (_KEYS + 1,) where each description's entries begin
    entries: Array  # uint32: the first point's number * _ANGLES + the partner's angle about it


def local_frames(points: OrientedPoints) -> Floats:
    """Return (N, 4, 4) frames at the points, each with its direction as z."""
    frames, z = np.zeros((len(points.places), 4, 4)), points.directions
    x = unit(np.cross(z, np.eye(3)[np.abs(z).argmin(1)]))
    frames[:, :3], frames[:, 3, 3] = np.stack([x, np.cross(z, x), z, points.places], axis=2), 1
    return frames


def pair_table(points: OrientedPoints, together: Array, spacing: float) -> PairTable:
    """Tabulate the pairs of an object's N points that are seen `together`, an (N, N) array of bool."""
    firsts = np.flatnonzero(~points.on_edge)
    frames, codes = local_frames(points.chosen(firsts)), []
    described = np.empty(len(points.places), np.int64)
    for number, first in enumerate(firsts):
        count = _describe(frames[number], points.chosen(together[first]), spacing, described)
        key, angle = np.divmod(np.unique(described[:count]), _ANGLES)
        codes.append(key << 32 | number * _ANGLES + angle)
    ordered = np.sort(np.concatenate(codes))
    starts = np.searchsorted(ordered >> 32, np.arange(_KEYS + 1)).astype(np.int32)
    return PairTable(frames, starts, ordered.astype(np.uint32))


def vote(table: PairTable, scene: OrientedPoints, firsts: Ints, spacing: float) -> Floats:
    """Return the best camera-from-object pose, (N, 4, 4), by each of the scene's `firsts`."""
    frames, peaks = local_frames(scene.chosen(firsts)), np.empty(len(firsts), np.int64)
    tally, described = np.empty(len(table.frames) * _ANGLES, np.uint16), np.empty(len(scene.places), np.int64)
    _vote(table, scene, frames, spacing, (tally, described), peaks)
    point, angle = np.divmod(peaks, _ANGLES)
    about_normal: Floats = np.tile(np.eye(4), (len(firsts), 1, 1))
    cos, sin = np.cos(2 * np.pi * angle / _ANGLES), np.sin(2 * np.pi * angle / _ANGLES)
    about_normal[:, :2, :2] = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1)
    poses: Array = frames @ about_normal @ np.linalg.inv(table.frames[point])
    return poses


@kernel
def _in_axes(frame: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        frame[0, 0] * x + frame[1, 0] * y + frame[2, 0] * z,
        frame[0, 1] * x + frame[1, 1] * y + frame[2, 1] * z,
        frame[0, 2] * x + frame[1, 2] * y + frame[2, 2] * z,
    )


@kernel
def _describe(frame: Floats, partners: OrientedPoints, spacing: float, described: Ints) -> int:
    """Write key * _ANGLES + angle for each partner within reach of `frame`, and return their number.

    The key holds what a rotation about the normal leaves alone: the partner's kind, its distance from
    the normal, its height along it, and its direction.
    """
    places, directions, count = partners.places, partners.directions, 0
    for i in range(len(places)):
        x, y, z = places[i, 0] - frame[0, 3], places[i, 1] - frame[1, 3], places[i, 2] - frame[2, 3]
        if x * x + y * y + z * z > (REACH * spacing) ** 2:
            continue
        x, y, height = _in_axes(frame, x, y, z)
        u, v, up = _in_axes(frame, directions[i, 0], directions[i, 1], directions[i, 2])
        radius = math.sqrt(x * x + y * y)
        in_same_plane = not partners.on_edge[i] and up > _PARALLEL and abs(height) < spacing
        if radius < spacing or in_same_plane:  # the first has no angle, and the second fits any plane
            continue
        key = int(partners.on_edge[i]) * (REACH + 1) + int(radius / spacing + 0.5)
        key = key * (2 * REACH + 1) + int(height / spacing + REACH + 0.5)
        for component in ((u * x + v * y) / radius, (v * x - u * y) / radius, up):
            key = key * _LEVELS + int((component + 1) * (_LEVELS - 1) / 2 + 0.5)
        described[count] = key * _ANGLES + int((math.atan2(y, x) / (2 * math.pi) + 1) * _ANGLES) % _ANGLES
        count += 1
    return count


@kernel
def _vote(
    table: PairTable,
    scene: OrientedPoints,
    frames: Floats,
    spacing: float,
    scratch: tuple[Array, Ints],
    peaks: Ints,
) -> None:
    """Write the fullest cell of each frame's tally to `peaks`."""
    tally, described = scratch
    low = np.uint32(_ANGLES - 1)
    for number in range(len(frames)):
        tally[:] = 0
        for i in range(_describe(frames[number], scene, spacing, described)):
            key, angle = described[i] // _ANGLES, np.uint32(described[i] % _ANGLES)
            for entry in table.entries[table.starts[key] : table.starts[key + 1]]:
                tally[np.uint32((entry & ~low) | ((entry - angle) & low))] += 1
        most = 0
        for cell in range(len(tally)):
            most = max(most, tally[cell])
        cell = 0
        while tally[cell] < most:
            cell += 1
        peaks[number] = cell
