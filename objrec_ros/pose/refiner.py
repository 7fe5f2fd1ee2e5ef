"""The one pose refiner: robust Gauss-Newton over point, edge and depth residuals.

It works in the model's own units, about the model's origin, which should lie amid the points. Depth is
compared as a logarithm with a free offset, so it fixes tilt and *measures* the model's scale; what to make
of that scale is the caller's business.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array, Floats
from objrec_ros.geometry.transforms import rigid, rotation_between, unit
from objrec_ros.kernel import allocating_kernel, kernel

Vector = tuple[float, float, float]

# By kind of residual: patch, edge point, depth.
_NOISE = np.array([1.0, 1.0, 0.005])  # expected, before the residuals tell better
_TAILS = np.array([3.0, 3.0, 1.0])  # degrees of freedom of Student's t; depth also shows walls and hands
# Neighbouring measurements share their errors: however many there are, they count as at most this many.
_INDEPENDENT = np.array([20.0, 10.0, 30.0])
_NARROW = 1.5  # how much Student's t understates the variance of what is really Gaussian
_IMAGINED = 4  # residuals of the expected size, which keep a handful of points from claiming a perfect fit


@dataclass(frozen=True, eq=False)
class Evidence:
    """N model points with where they were seen, and M with how far away they were measured."""

    points: Floats  # (N, 3)
    doubt: Floats  # (N, 3): one standard deviation of each point, along the ray that it was taught on
    seen: Floats  # (N, 2) rays, at z = 1
    whitening: Floats  # (N, 2, 2) for `seen`; an edge point's second row is zero
    probes: Floats  # (M, 3)
    log_depths: Floats  # (M,)
    sight: Floats  # (3,) the direction in which the model was looked at when it was taught
    sight_spread: float  # radians: how far from that it tends to be recognised


@dataclass(frozen=True, eq=False)
class Fit:
    """A local optimum."""

    pose: Floats  # (4, 4) camera-from-model
    log_scale: float  # of metres per model unit, by the depths; 0 without any
    covariance: Floats  # (7, 7): the pose's six numbers, then log_scale
    cost: float  # negative log posterior, comparable between fits to the same evidence


def refine(evidence: Evidence, start: Floats) -> Fit | None:
    """Descend from the pose `start`. Return None if that leads behind the camera."""
    e, pose, log_scale = evidence, start.copy(), np.zeros(1)
    if len(e.probes):
        offsets = e.log_depths - np.log(np.maximum(e.probes @ pose[2, :3] + pose[2, 3], 1e-9))
        log_scale[0] = np.sort(offsets)[len(offsets) // 2]
    covariance = np.empty((7, 7))
    cost = _descend(
        *(e.points, e.doubt, e.seen, e.whitening, e.probes, e.log_depths, e.sight, e.sight_spread),
        *(_NOISE, _TAILS, _INDEPENDENT, pose, log_scale, covariance),
    )
    return Fit(pose, float(log_scale[0]), covariance, cost) if math.isfinite(cost) else None


def mirror_poses(triangle: Floats, rays: Floats) -> list[Floats]:
    """Return the two poses, tilted opposite ways, in which a small (3, 3) triangle is seen along `rays`."""
    sight = unit(rays[0])
    to_camera = rotation_between(np.array([0.0, 0.0, 1.0]), sight)  # from a camera that looks straight at it
    ahead = rays @ to_camera
    sides = triangle[1:] - triangle[0]
    across = unit(sides[0])
    up = unit(sides[1] - (sides[1] @ across) * across)
    plane = np.array([across, up, _cross(across, up)])
    # Seen from afar, the plane's map to the image is the upper left 2x2 of the rotation, over the distance.
    (a, b), (c, d) = (ahead[1:, :2] / ahead[1:, 2:]).T @ np.linalg.inv(plane[:2] @ sides.T)
    distance = 2 / (math.hypot(a + d, b - c) + math.hypot(a - d, b + c))
    a, b, c, d = a * distance, b * distance, c * distance, d * distance
    e = math.sqrt(max(1 - a * a - c * c, 0))
    f = math.copysign(math.sqrt(max(1 - b * b - d * d, 0)), -(a * b + c * d))
    poses = []
    for sign in (1, -1):
        x, y = (a, c, sign * e), (b, d, sign * f)
        rotation = to_camera @ np.array([x, y, _cross(x, y)]).T @ plane
        poses.append(rigid(rotation, distance * sight - rotation @ triangle[0]))
    return poses


def _cross(p: Array | Vector, q: Array | Vector) -> Vector:  # np.cross takes twenty times as long
    return p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]


@allocating_kernel
def _descend(
    points: Array,
    doubt: Array,
    seen: Array,
    whitening: Array,
    probes: Array,
    log_depths: Array,
    sight: Array,
    sight_spread: float,
    expected_noise: Array,
    tails: Array,
    independent: Array,
    pose: Array,
    log_scale: Array,
    covariance: Array,
) -> float:
    """Update `pose` and `log_scale`, fill `covariance`, and return the cost.

    Each kind's noise is estimated along the way, by expectation maximisation under Student's t.
    """
    counts, share, variance = np.zeros(3), np.empty(3), np.empty(3)
    for i in range(len(points)):
        counts[_kind(whitening, i)] += 1
    counts[2] = len(probes)
    for kind in range(3):
        share[kind] = 1 / (_NARROW + counts[kind] / independent[kind])
        variance[kind] = expected_noise[kind] ** 2
    system, squares, step = np.empty((7, 8)), np.empty(3), np.empty(7)
    cost, converged = np.inf, False
    for _ in range(30):
        system.fill(0.0)
        squares.fill(0.0)
        cost = _add_image(points, doubt, seen, whitening, pose, variance, tails, share, system, squares)
        cost += _add_depth(probes, log_depths, pose, log_scale[0], variance, tails, share, system, squares)
        cost += _add_prior(sight, sight_spread, pose, system)
        if not (cost < np.inf and _invert(system, covariance)):
            return np.inf
        settled = True
        for kind in range(3):
            rows = counts[kind] * (2 if kind == 0 else 1)
            freedom, imagined = max(rows - 6, 0.0) + _IMAGINED, _IMAGINED * expected_noise[kind] ** 2
            cost += 0.5 * share[kind] * (freedom * np.log(variance[kind]) + imagined / variance[kind])
            estimate = (squares[kind] + imagined) / freedom
            settled &= abs(estimate / variance[kind] - 1) < 0.1
            variance[kind] = estimate
        if converged:
            break
        gain = 0.0
        for j in range(7):
            step[j] = 0.0
            for k in range(7):
                step[j] += covariance[j, k] * system[k, 7]
            gain += step[j] * system[j, 7]
        _move(pose, step)
        log_scale[0] += step[6]
        converged = settled and gain < 0.05
    return cost


@kernel
def _kind(whitening: Array, i: int) -> int:
    return 1 if whitening[i, 1, 0] == 0 and whitening[i, 1, 1] == 0 else 0


@kernel
def _rotated(pose: Array, x: float, y: float, z: float) -> Vector:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@kernel
def _add_row(
    system: Array,
    weight: float,
    residual: float,
    gx: float,
    gy: float,
    gz: float,
    x: float,
    y: float,
    z: float,
    by_scale: float,
) -> None:
    """Add a residual whose prediction has gradient g at the point x, y, z from the model's origin."""
    row = (gx, gy, gz, y * gz - z * gy, z * gx - x * gz, x * gy - y * gx, by_scale, residual)
    for j in range(7):
        for k in range(8):
            system[j, k] += weight * row[j] * row[k]


@kernel
def _add_image(
    points: Array,
    doubt: Array,
    seen: Array,
    whitening: Array,
    pose: Array,
    variance: Array,
    tails: Array,
    share: Array,
    system: Array,
    squares: Array,
) -> float:
    cost = 0.0
    for i in range(len(points)):
        x, y, z = _rotated(pose, points[i, 0], points[i, 1], points[i, 2])
        depth = z + pose[2, 3]
        if not depth > 0:
            return np.inf
        u, v, kind = (x + pose[0, 3]) / depth, (y + pose[1, 3]) / depth, _kind(whitening, i)
        a, b, c, d = whitening[i, 0, 0], whitening[i, 0, 1], whitening[i, 1, 0], whitening[i, 1, 1]
        # The point may slide along its taught ray, so residuals in that direction count for less.
        dx, dy, dz = _rotated(pose, doubt[i, 0], doubt[i, 1], doubt[i, 2])
        du, dv = (dx - u * dz) / depth, (dy - v * dz) / depth
        p, q = a * du + b * dv, c * du + d * dv
        stretch = np.sqrt(1 + (p * p + q * q) / variance[kind])
        shrink = 1 / (variance[kind] * stretch * (stretch + 1))
        along_u, along_v = shrink * (p * a + q * c), shrink * (p * b + q * d)
        a, b, c, d = a - p * along_u, b - p * along_v, c - q * along_u, d - q * along_v

        du, dv = seen[i, 0] - u, seen[i, 1] - v
        first, second = a * du + b * dv, c * du + d * dv
        square, freedom = first * first + second * second, tails[kind] + 2 - kind
        surprise = 1 + square / (variance[kind] * tails[kind])
        trust = freedom / (tails[kind] * surprise)
        squares[kind] += trust * square
        cost += share[kind] * (0.5 * freedom * np.log(surprise) + (np.log(stretch) if stretch > 1 else 0.0))
        weight = share[kind] * trust / (variance[kind] * depth * depth)
        _add_row(system, weight, first * depth, a, b, -a * u - b * v, x, y, z, 0.0)
        if kind == 0:
            _add_row(system, weight, second * depth, c, d, -c * u - d * v, x, y, z, 0.0)
    return cost


@kernel
def _add_depth(
    probes: Array,
    log_depths: Array,
    pose: Array,
    log_scale: float,
    variance: Array,
    tails: Array,
    share: Array,
    system: Array,
    squares: Array,
) -> float:
    cost = 0.0
    for i in range(len(probes)):
        x, y, z = _rotated(pose, probes[i, 0], probes[i, 1], probes[i, 2])
        depth = z + pose[2, 3]
        if not depth > 0:
            return np.inf
        residual = log_depths[i] - log_scale - np.log(depth)
        surprise = 1 + residual * residual / (variance[2] * tails[2])
        trust = (tails[2] + 1) / (tails[2] * surprise)
        squares[2] += trust * residual * residual
        cost += share[2] * 0.5 * (tails[2] + 1) * np.log(surprise)
        _add_row(system, share[2] * trust / variance[2], residual, 0.0, 0.0, 1 / depth, x, y, z, 1.0)
    return cost


@kernel
def _add_prior(sight: Array, spread: float, pose: Array, system: Array) -> float:
    """Draw the line of sight towards the taught one, and keep what nothing measures finite."""
    distance = np.sqrt(pose[0, 3] ** 2 + pose[1, 3] ** 2 + pose[2, 3] ** 2)
    x, y, z = _rotated(pose, sight[0], sight[1], sight[2])
    u, v, w = pose[0, 3] / distance, pose[1, 3] / distance, pose[2, 3] / distance
    pull = (y * w - z * v, z * u - x * w, x * v - y * u)
    taught = (x, y, z)
    for j in range(3):
        system[3 + j, 7] += pull[j] / spread**2
        for k in range(3):
            system[3 + j, 3 + k] += ((j == k) - taught[j] * taught[k]) / spread**2
        system[j, j] += 1 / distance**2
        system[3 + j, 3 + j] += 3 / np.pi**2  # a turn that could be anything
    system[6, 6] += 1.0
    return (1 - x * u - y * v - z * w) / spread**2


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
    part = 1 / max(
        1.0, 4 * np.sqrt(step[3] ** 2 + step[4] ** 2 + step[5] ** 2), 4 * abs(step[2]) / pose[2, 3]
    )
    a, b, c = 0.5 * part * step[3], 0.5 * part * step[4], 0.5 * part * step[5]
    scale = 2 / (1 + a * a + b * b + c * c)  # Cayley's formula: exactly a rotation, with no sines
    for j in range(3):
        x, y, z = pose[0, j], pose[1, j], pose[2, j]
        u, v, w = b * z - c * y, c * x - a * z, a * y - b * x
        pose[0, j] += scale * (u + b * w - c * v)
        pose[1, j] += scale * (v + c * u - a * w)
        pose[2, j] += scale * (w + a * v - b * u)
        pose[j, 3] += part * step[j]
