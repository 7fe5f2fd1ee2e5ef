"""The one pose refiner: robust Gauss-Newton over point, edge and depth residuals.

It works in the model's own units, about the model's origin, which should lie amid the points. A sensed point
is compared with the model's tangent plane, under a free scale. So depth fixes the pose and *measures* the
model's size; what to make of that size is the caller's business.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, Floats
from objrec_ros.geometry.transforms import rigid, rotation_between, unit
from objrec_ros.geometry.vectors import Vector, cross, dot, rotated
from objrec_ros.kernel import allocating_kernel, kernel

# By kind of residual: patch, edge point, depth.
_EDGE, _DEPTH = 1, 2
_NOISE = (1.0, 1.0, 0.005)  # expected, before the residuals tell better; that of depth is relative
_TAILS = (3.0, 3.0, 1.0)  # degrees of freedom of Student's t; depth also shows walls and hands
# Neighbouring measurements share their errors: however many there are, they count as at most this many.
_INDEPENDENT = (20.0, 10.0, 30.0)
_NARROW = 1.5  # how much Student's t understates the variance of what is really Gaussian
_IMAGINED = 4  # residuals of the expected size, which keep a handful of points from claiming a perfect fit
_STEPS = 30
_SETTLED_NOISE = 0.1  # the relative change in a variance, and
_SETTLED_POSE = 0.05  # the squared Mahalanobis length of a step, at which the descent ends
_LONGEST_STEP = 0.25  # radians, and share of the distance: the linearisation holds no further
_NO_POINTS = np.zeros((0, 3))


class Evidence(NamedTuple):
    """N model points with where they were seen, and M with where a depth camera found the surface."""

    points: Floats  # (N, 3)
    deviations: Floats  # (N, 3): one standard deviation of each point, along the ray that it was taught on
    seen: Floats  # (N, 3) rays, at z = 1
    whitening: Floats  # (N, 2, 2) for `seen`; an edge point's second row is zero
    direction: Floats  # (3,) in which the model was looked at when it was taught
    direction_spread: float  # radians: how far from that it tends to be recognised
    probes: Floats = _NO_POINTS  # (M, 3)
    normals: Floats = _NO_POINTS  # (M, 3) of the model, at the probes
    sensed: Floats = _NO_POINTS  # (M, 3) metres, in the camera


@dataclass(frozen=True, eq=False)
class Fit:
    """A local optimum."""

    pose: Floats  # (4, 4) camera-from-model
    log_scale: float  # of metres per model unit, by the depths; 0 without any
    covariance: Floats  # (7, 7): the pose's six numbers, then log_scale
    cost: float  # negative log posterior, comparable between fits to the same evidence


class _Sums(NamedTuple):
    """What one pass over the evidence needs and gathers. The last three are by kind of residual."""

    system: Floats  # (7, 8) the normal equations, with their right side as the last column
    share: Floats  # of a residual's weight that counts
    variance: Floats
    squares: Floats  # the sum of the squared residuals, each times its trust


def refine(evidence: Evidence, start: Floats) -> Fit | None:
    """Descend from the pose `start`. Return None if that leads behind the camera."""
    pose, log_scale, covariance = start.copy(), np.zeros(1), np.empty((7, 7))
    if len(evidence.probes):
        ratios = evidence.sensed[:, 2] / np.maximum(evidence.probes @ pose[2, :3] + pose[2, 3], 1e-9)
        log_scale[0] = math.log(np.sort(ratios)[len(ratios) // 2])
    cost = _descend(evidence, pose, log_scale, covariance)
    return Fit(pose, float(log_scale[0]), covariance, cost) if math.isfinite(cost) else None


def mirror_poses(triangle: Floats, rays: Floats) -> list[Floats]:
    """Return the two poses, tilted opposite ways, in which a small (3, 3) triangle is seen along `rays`."""
    direction = unit(rays[0])
    to_camera = rotation_between(
        np.array([0.0, 0.0, 1.0]), direction
    )  # from a camera that looks straight at it
    ahead = rays @ to_camera
    sides = triangle[1:] - triangle[0]
    across = unit(sides[0])
    up = unit(sides[1] - (sides[1] @ across) * across)
    plane = np.array([across, up, np.cross(across, up)])
    # Seen from afar, the plane's map to the image is the upper left 2x2 of the rotation, over the distance.
    (a, b), (c, d) = (ahead[1:, :2] / ahead[1:, 2:]).T @ np.linalg.inv(plane[:2] @ sides.T)
    distance = 2 / (math.hypot(a + d, b - c) + math.hypot(a - d, b + c))
    a, b, c, d = a * distance, b * distance, c * distance, d * distance
    e = math.sqrt(max(1 - a * a - c * c, 0))
    f = math.copysign(math.sqrt(max(1 - b * b - d * d, 0)), -(a * b + c * d))
    poses = []
    for sign in (1, -1):
        x, y = (a, c, sign * e), (b, d, sign * f)
        rotation = to_camera @ np.array([x, y, np.cross(x, y)]).T @ plane
        poses.append(rigid(rotation, distance * direction - rotation @ triangle[0]))
    return poses


@allocating_kernel
def _descend(evidence: Evidence, pose: Array, log_scale: Array, covariance: Array) -> float:
    """Update `pose` and `log_scale`, fill `covariance`, and return the cost.

    Each kind's noise is estimated along the way, by expectation maximisation under Student's t.
    """
    counts, step = np.zeros(3), np.empty(7)
    sums = _Sums(np.empty((7, 8)), np.empty(3), np.empty(3), np.empty(3))
    for i in range(len(evidence.points)):
        counts[_kind(evidence.whitening, i)] += 1
    counts[_DEPTH] = len(evidence.probes)
    for kind in range(3):
        sums.share[kind] = 1 / (_NARROW + counts[kind] / _INDEPENDENT[kind])
        sums.variance[kind] = _NOISE[kind] ** 2
    cost, converged = np.inf, False
    for _ in range(_STEPS):
        sums.system.fill(0.0)
        sums.squares.fill(0.0)
        cost = _add_image(evidence, pose, sums) + _add_depth(evidence, pose, log_scale[0], sums)
        cost += _add_prior(evidence.direction, evidence.direction_spread, pose, sums.system)
        if not (cost < np.inf and _invert(sums.system, covariance)):
            return np.inf
        settled = True
        for kind in range(3):
            rows, variance = counts[kind] * (2 if kind == 0 else 1), sums.variance[kind]
            freedom, imagined = max(rows - 6, 0.0) + _IMAGINED, _IMAGINED * _NOISE[kind] ** 2
            cost += 0.5 * sums.share[kind] * (freedom * np.log(variance) + imagined / variance)
            sums.variance[kind] = (sums.squares[kind] + imagined) / freedom
            settled &= abs(sums.variance[kind] / variance - 1) < _SETTLED_NOISE
        if converged:
            break
        gain = 0.0
        for j in range(7):
            step[j] = 0.0
            for k in range(7):
                step[j] += covariance[j, k] * sums.system[k, 7]
            gain += step[j] * sums.system[j, 7]
        _move(pose, step)
        log_scale[0] += step[6]
        converged = settled and gain < _SETTLED_POSE
    return cost


@kernel
def _kind(whitening: Array, i: int) -> int:
    return _EDGE if whitening[i, 1, 0] == 0 and whitening[i, 1, 1] == 0 else 0


@kernel
def _add_row(system: Array, weight: float, residual: float, g: Vector, p: Vector, by_scale: float) -> None:
    """Add a residual whose prediction has the gradient `g` at the point `p` from the model's origin."""
    row = (*g, *cross(p, g), by_scale, residual)
    for j in range(7):
        for k in range(8):
            system[j, k] += weight * row[j] * row[k]


@kernel
def _add_image(evidence: Evidence, pose: Array, sums: _Sums) -> float:
    points, deviations, whitening, cost = evidence.points, evidence.deviations, evidence.whitening, 0.0
    for i in range(len(points)):
        point = rotated(pose, (points[i, 0], points[i, 1], points[i, 2]))
        depth, kind = point[2] + pose[2, 3], _kind(whitening, i)
        if not depth > 0:
            return np.inf
        u, v, variance = (point[0] + pose[0, 3]) / depth, (point[1] + pose[1, 3]) / depth, sums.variance[kind]
        a, b, c, d = whitening[i, 0, 0], whitening[i, 0, 1], whitening[i, 1, 0], whitening[i, 1, 1]
        # The point may slide along its taught ray, so residuals in that direction count for less.
        dx, dy, dz = rotated(pose, (deviations[i, 0], deviations[i, 1], deviations[i, 2]))
        du, dv = (dx - u * dz) / depth, (dy - v * dz) / depth
        p, q = a * du + b * dv, c * du + d * dv
        stretch = np.sqrt(1 + (p * p + q * q) / variance)
        shrink = 1 / (variance * stretch * (stretch + 1))
        along_u, along_v = shrink * (p * a + q * c), shrink * (p * b + q * d)
        a, b, c, d = a - p * along_u, b - p * along_v, c - q * along_u, d - q * along_v

        du, dv = evidence.seen[i, 0] - u, evidence.seen[i, 1] - v
        first, second = a * du + b * dv, c * du + d * dv
        square, freedom = first * first + second * second, _TAILS[kind] + 2 - kind
        surprise = 1 + square / (variance * _TAILS[kind])
        trust = freedom / (_TAILS[kind] * surprise)
        sums.squares[kind] += trust * square
        cost += sums.share[kind] * (
            0.5 * freedom * np.log(surprise) + (np.log(stretch) if stretch > 1 else 0.0)
        )
        weight = sums.share[kind] * trust / (variance * depth * depth)
        _add_row(sums.system, weight, first * depth, (a, b, -a * u - b * v), point, 0.0)
        if kind != _EDGE:
            _add_row(sums.system, weight, second * depth, (c, d, -c * u - d * v), point, 0.0)
    return cost


@kernel
def _add_depth(evidence: Evidence, pose: Array, log_scale: float, sums: _Sums) -> float:
    """Add how far each sensed point lies off its probe's tangent plane, as a share of the distance."""
    probes, normals, sensed, cost = evidence.probes, evidence.normals, evidence.sensed, 0.0
    tail, variance, per_metre = _TAILS[_DEPTH], sums.variance[_DEPTH], np.exp(-log_scale)
    for i in range(len(probes)):
        point = rotated(pose, (probes[i, 0], probes[i, 1], probes[i, 2]))
        ahead = point[0] + pose[0, 3], point[1] + pose[1, 3], point[2] + pose[2, 3]
        if not ahead[2] > 0:
            return np.inf
        x, y, z = rotated(pose, (normals[i, 0], normals[i, 1], normals[i, 2]))
        normal = x / ahead[2], y / ahead[2], z / ahead[2]
        residual = per_metre * dot(normal, (sensed[i, 0], sensed[i, 1], sensed[i, 2])) - dot(normal, ahead)
        surprise = 1 + residual * residual / (variance * tail)
        trust = (tail + 1) / (tail * surprise)
        sums.squares[_DEPTH] += trust * residual * residual
        cost += sums.share[_DEPTH] * 0.5 * (tail + 1) * np.log(surprise)
        _add_row(
            sums.system, sums.share[_DEPTH] * trust / variance, residual, normal, point, dot(normal, ahead)
        )
    return cost


@kernel
def _add_prior(direction: Array, spread: float, pose: Array, system: Array) -> float:
    """Draw the viewing direction towards the taught one, and keep what nothing measures finite."""
    distance = np.sqrt(pose[0, 3] ** 2 + pose[1, 3] ** 2 + pose[2, 3] ** 2)
    taught = rotated(pose, (direction[0], direction[1], direction[2]))
    now = pose[0, 3] / distance, pose[1, 3] / distance, pose[2, 3] / distance
    pull = cross(taught, now)
    for j in range(3):
        system[3 + j, 7] += pull[j] / spread**2
        for k in range(3):
            system[3 + j, 3 + k] += ((j == k) - taught[j] * taught[k]) / spread**2
        system[j, j] += 1 / distance**2
        system[3 + j, 3 + j] += 3 / np.pi**2  # an angle that could be anything
    system[6, 6] += 1.0
    return (1 - dot(taught, now)) / spread**2


@kernel
def _invert(system: Array, result: Array) -> bool:
    """Invert the positive definite left 7x7 by Gauss-Jordan, which compiles far quicker than LAPACK's."""
    for j in range(7):
        for k in range(7):
            result[j, k] = system[j, k]
    for pivot in range(7):
        if not result[pivot, pivot] > 0:
            return False
        scale = 1 / result[pivot, pivot]
        result[pivot, pivot] = 1.0
        for k in range(7):
            result[pivot, k] *= scale
        for j in range(7):
            if j != pivot:
                factor, result[j, pivot] = result[j, pivot], 0.0
                for k in range(7):
                    result[j, k] -= factor * result[pivot, k]
    return True


@kernel
def _move(pose: Array, step: Array) -> None:
    """Take the step, or as much of it as stays where the linearisation holds."""
    length = max(np.sqrt(step[3] ** 2 + step[4] ** 2 + step[5] ** 2), abs(step[2]) / pose[2, 3])
    part = _LONGEST_STEP / max(length, _LONGEST_STEP)
    a, b, c = 0.5 * part * step[3], 0.5 * part * step[4], 0.5 * part * step[5]
    scale = 2 / (1 + a * a + b * b + c * c)  # Cayley's formula: exactly a rotation, with no sines
    for j in range(3):
        x, y, z = pose[0, j], pose[1, j], pose[2, j]
        u, v, w = b * z - c * y, c * x - a * z, a * y - b * x
        pose[0, j] += scale * (u + b * w - c * v)
        pose[1, j] += scale * (v + c * u - a * w)
        pose[2, j] += scale * (w + a * v - b * u)
        pose[j, 3] += part * step[j]
