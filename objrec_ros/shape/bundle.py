"""Bundle adjustment: camera poses and landmark depths that together explain all observations.

Each landmark lies on a ray of its host camera, so it has one unknown, its log depth. The Schur complement
eliminates those, and leaves a sparse system in the cameras alone. A camera has the six numbers of
`geometry.transforms`, and three for its lens: a zoom, and a shift of the principal point.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_matrix
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Floats, Ints
from objrec_ros.geometry.vectors import cross, rotated, unrotated
from objrec_ros.kernel import allocating_kernel, kernel

POSE, CAMERA = 6, 9  # how many numbers each has
_DEPTH, _RESIDUAL = 2 * CAMERA, 2 * CAMERA + 1  # columns of a linearised row, after the host and the observer
_TAIL = 4.0  # squared standard deviations at which Cauchy's loss halves an observation's weight
_LOST = 1e4  # the squared residual that stands for a point behind a camera
_LONGEST_STEP = 0.2  # of a log depth
_FIRST_DAMPING = 1e-5
_SETTLED = 0.5  # a fall in the cost, which is half a chi-square, that is not worth another step


class Observations(NamedTuple):
    """L landmarks, and M observations of them, sorted by landmark. Cameras are given by their row."""

    host: Ints  # (L,)
    rays: Floats  # (L, 2) in the host, at z = 1
    depth_prior: Floats  # (L, 2) the expected log depth, and one over its standard deviation
    starts: Ints  # (L + 1,) each landmark's first observation
    observer: Ints  # (M,)
    seen: Floats  # (M, 3) x and y of the ray, and one over their standard deviation
    seen_depth: Floats  # (M, 2) as `depth_prior`, in the observer


class State(NamedTuple):
    """The unknowns."""

    poses: Floats  # (N, 4, 4) camera-from-object
    lenses: Floats  # (N, 3): a true ray is (1 + zoom) times the observed one, plus the shift
    log_depths: Floats  # (L,)


class Prior(NamedTuple):
    """What is believed of the N cameras apart from the observations."""

    poses: Floats  # (N, 4, 4)
    lenses: Floats  # (N, 3)
    deviations: Floats  # (N, 9) standard deviations; zero holds a number where it is


class _Normal(NamedTuple):
    """The normal equations of the cameras, and by-products."""

    matrix: Floats
    gradient: Floats
    squares: Floats  # (M,) each observation's squared residual in the image, in standard deviations
    depth_information: Floats  # (L,) one over the variance of each log depth, given the cameras


class Adjusted(NamedTuple):
    """A local optimum."""

    state: State
    first_log_depths: Floats  # (L,) as the starting poses had them
    cost: float
    squares: Floats
    depth_information: Floats
    information: Floats  # of the numbers that were free
    free: Array  # (N, 9) which those are

    def variances(self) -> Floats:
        """Return the (N, 9) marginal variances of the cameras' numbers."""
        variances = np.zeros(self.free.shape)
        variances[self.free] = np.abs(np.linalg.inv(self.information).diagonal())
        return variances


def adjust(observations: Observations, poses: Floats, prior: Prior, steps: int) -> Adjusted:
    """Descend from `poses` by the method of Levenberg and Marquardt."""
    free = prior.deviations > 0
    width = CAMERA if free[:, POSE:].any() else POSE
    columns = np.flatnonzero(free[:, :width])
    precision = prior.deviations[free] ** -2

    def evaluated(state: State, depth_steps: int) -> tuple[Adjusted, Floats]:
        size, counts = width * len(poses), (len(observations.observer), len(observations.host))
        normal = _Normal(np.zeros((size, size)), np.zeros(size), *map(np.zeros, counts))
        cost = _linearise(observations, state, normal, depth_steps)
        pull = _difference(prior, state)[free]
        information = normal.matrix[np.ix_(columns, columns)] + np.diag(precision)
        cost += float(precision @ pull**2) / 2
        result = Adjusted(state, first, cost, normal.squares, normal.depth_information, information, free)
        return result, normal.gradient[columns] + precision * pull

    first = observations.depth_prior[:, 0].copy()
    best, gradient = evaluated(State(poses, np.zeros((len(poses), 3)), first), depth_steps=5)
    damping = _FIRST_DAMPING
    for _ in range(steps if len(columns) and math.isfinite(best.cost) else 0):
        step = np.zeros(free.shape)
        damped = best.information + damping * np.diag(best.information.diagonal())
        step[free] = splu(csc_matrix(damped), diag_pivot_thresh=0).solve(gradient)
        if step[free] @ gradient / 2 < _SETTLED and damping <= _FIRST_DAMPING:
            break
        trial, trial_gradient = evaluated(_moved(best.state, step, observations.host), depth_steps=2)
        if trial.cost < best.cost:
            gain, best, gradient, damping = best.cost - trial.cost, trial, trial_gradient, damping / 10
            if gain < _SETTLED:
                break
        else:
            damping = 30 * max(damping, _FIRST_DAMPING)
    return best


def exercise() -> None:
    """Run the kernels, for `warm_up`."""
    rows, none = np.zeros(0, int), np.zeros((0, 2))
    empty = Observations(rows, none, none, np.zeros(1, int), rows, np.zeros((0, 3)), none)
    adjust(empty, np.eye(4)[None], Prior(np.eye(4)[None], np.zeros((1, 3)), np.ones((1, CAMERA))), 1)


def _difference(prior: Prior, state: State) -> Floats:
    """Return the (N, 9) numbers that lead from the state to the prior."""
    rotations = Rotation.from_matrix(prior.poses[:, :3, :3] @ state.poses[:, :3, :3].transpose(0, 2, 1))
    return np.hstack(
        [(prior.poses - state.poses)[:, :3, 3], rotations.as_rotvec(), prior.lenses - state.lenses]
    )


def _moved(state: State, step: Floats, hosts: Ints) -> State:
    """Take a step. Zoom and distance change by factors, since it is their ratio that a picture fixes."""
    poses, lenses = state.poses.copy(), state.lenses + step[:, POSE:]
    zoom, recession = 1 + state.lenses[:, 0], np.clip(step[:, 2] / np.abs(poses[:, 2, 3]), -1, 1)
    lenses[:, 0] = zoom * np.exp(np.clip(step[:, POSE] / zoom, -1, 1)) - 1
    poses[:, :3, :3] = Rotation.from_rotvec(step[:, 3:POSE]).as_matrix() @ poses[:, :3, :3]
    poses[:, :2, 3] += step[:, :2]
    poses[:, 2, 3] *= np.exp(recession)
    return State(poses, lenses, state.log_depths + recession[hosts])


@allocating_kernel
def _linearise(observations: Observations, state: State, normal: _Normal, depth_steps: int) -> float:
    """Triangulate each landmark afresh, add it to the normal equations, and return the cost."""
    width = len(normal.gradient) // len(state.poses)
    rows, coupling, cost = np.zeros((3, _RESIDUAL + 1)), np.zeros(len(normal.gradient)), 0.0
    for landmark in range(len(observations.host)):
        first, last = observations.starts[landmark], observations.starts[landmark + 1]
        for step in range(depth_steps + 1):
            expected, sharpness = observations.depth_prior[landmark, 0], observations.depth_prior[landmark, 1]
            residual = (expected - state.log_depths[landmark]) * sharpness
            trust = 1 / (1 + residual * residual / _TAIL)
            information, gradient = trust * sharpness * sharpness, trust * sharpness * residual
            for m in range(first, last):
                normal.squares[m] = _observe(observations, state, landmark, m, rows)
                depth_square = rows[2, _RESIDUAL] ** 2
                for k in range(3):
                    weight = 1 / (1 + (normal.squares[m] if k < 2 else depth_square) / _TAIL)
                    information += weight * rows[k, _DEPTH] ** 2
                    gradient += weight * rows[k, _DEPTH] * rows[k, _RESIDUAL]
                    if step == depth_steps and (k < 2 or observations.seen_depth[m, 1] > 0):
                        cameras = observations.host[landmark] * width, observations.observer[m] * width
                        _add_row(normal, coupling, rows[k], weight, cameras, width)
                if step == depth_steps:
                    cost += _TAIL / 2 * math.log((1 + normal.squares[m] / _TAIL) * (1 + depth_square / _TAIL))
            if step < depth_steps:
                state.log_depths[landmark] += min(max(gradient / information, -_LONGEST_STEP), _LONGEST_STEP)
        cost -= _TAIL / 2 * math.log(trust)
        normal.depth_information[landmark] = information
        _eliminate(observations, landmark, normal, coupling, gradient, width)
    return cost


@kernel
def _observe(observations: Observations, state: State, landmark: int, m: int, rows: Array) -> float:
    """Linearise observation `m` into three whitened rows: x, y and log depth. Return its squared residual."""
    host, observer = observations.host[landmark], observations.observer[m]
    a, b, own_lens, lens = (
        state.poses[host],
        state.poses[observer],
        state.lenses[host],
        state.lenses[observer],
    )
    depth, ray = math.exp(state.log_depths[landmark]), observations.rays[landmark]
    # The point in the host's camera (p), then about the object's origin in the host's axes (q), and
    # in the observer's (r).
    px = depth * (ray[0] * (1 + own_lens[0]) + own_lens[1])
    py = depth * (ray[1] * (1 + own_lens[0]) + own_lens[2])
    q = px - a[0, 3], py - a[1, 3], depth - a[2, 3]
    r = rotated(b, unrotated(a, q))
    z, zoom = r[2] + b[2, 3], 1 + lens[0]
    if not (z > 0 and zoom > 0):
        rows.fill(0.0)
        return _LOST
    u, v = (r[0] + b[0, 3]) / z, (r[1] + b[1, 3]) / z
    gain, depth_gain = observations.seen[m, 2] / zoom, observations.seen_depth[m, 1]
    # The gradient of each prediction by the point in the observer's camera.
    gradients = (gain / z, 0.0, -gain * u / z), (0.0, gain / z, -gain * v / z), (0.0, 0.0, depth_gain / z)
    for k in range(3):
        g, row = gradients[k], rows[k]
        h = rotated(a, unrotated(b, g))  # the same by the point in the host's
        by_host_rotation, by_rotation = cross(h, q), cross(r, g)
        for i in range(3):
            row[i], row[3 + i] = -h[i], by_host_rotation[i]
            row[CAMERA + i], row[CAMERA + 3 + i] = g[i], by_rotation[i]
        row[POSE] = depth * (h[0] * ray[0] + h[1] * ray[1])
        row[POSE + 1], row[POSE + 2] = depth * h[0], depth * h[1]
        row[_DEPTH] = h[0] * px + h[1] * py + h[2] * depth
    for k in range(2):
        predicted = ((u, v)[k] - lens[1 + k]) / zoom
        rows[k, CAMERA + POSE], rows[k, CAMERA + POSE + 1 + k] = -gain * predicted, -gain
        rows[k, _RESIDUAL] = observations.seen[m, 2] * (observations.seen[m, k] - predicted)
    rows[2, _RESIDUAL] = depth_gain * (observations.seen_depth[m, 0] - math.log(z)) if depth_gain else 0.0
    return rows[0, _RESIDUAL] ** 2 + rows[1, _RESIDUAL] ** 2


@kernel
def _add_row(
    normal: _Normal, coupling: Array, row: Array, weight: float, cameras: tuple[int, int], width: int
) -> None:
    """Add a row to the blocks that begin at `cameras`, and to their `coupling` with the landmark's depth."""
    for first in range(2):
        for i in range(width):
            at, weighted = cameras[first] + i, weight * row[first * CAMERA + i]
            normal.gradient[at] += weighted * row[_RESIDUAL]
            coupling[at] += weighted * row[_DEPTH]
            for second in range(2):
                for j in range(width):
                    normal.matrix[at, cameras[second] + j] += weighted * row[second * CAMERA + j]


@kernel
def _eliminate(
    observations: Observations, landmark: int, normal: _Normal, coupling: Array, gradient: float, width: int
) -> None:
    """Take a landmark's depth out of the normal equations, and clear its coupling."""
    first, last = observations.starts[landmark], observations.starts[landmark + 1]
    host = observations.host[landmark]
    for m in range(first - 1, last):
        row = width * (host if m < first else observations.observer[m])
        for i in range(row, row + width):
            share = coupling[i] / normal.depth_information[landmark]
            normal.gradient[i] -= share * gradient
            for n in range(first - 1, last):
                column = width * (host if n < first else observations.observer[n])
                for j in range(column, column + width):
                    normal.matrix[i, j] -= share * coupling[j]
    for m in range(first - 1, last):
        row = width * (host if m < first else observations.observer[m])
        for i in range(row, row + width):
            coupling[i] = 0.0
