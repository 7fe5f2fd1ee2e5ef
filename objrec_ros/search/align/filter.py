"""The square root information filter over the eight terms of a view-to-image homography.

Every kind of feature reaches it the same way: as whitened rows, one for each direction in which
the feature was measured. Image coordinates are taken from `origin`, near the object's centre, so
that perspective barely touches the other terms.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.kernel import kernel

_MAX_ROWS = 256
_NEAREST = 0.2  # a point of the view stays at least this share of the centre's distance away

FILTER = np.dtype(
    [
        ("root", "f8", (8, 9)),  # [R | z], with R upper triangular
        ("terms", "f8", 8),  # the homography, row-major, less its final 1
        ("origin", "f8", 2),
        ("rows", "f8", (9, _MAX_ROWS)),  # transposed: measurements not yet absorbed
        ("pending", "i8"),
        ("work", "f8", 8),
        ("last", "f8", (3, 3)),  # the homography at the last `restart`
    ]
)
Filter = Any  # a record of FILTER


class Prior(NamedTuple):
    """Standard deviations of a homography, all relative to the object's size."""

    shift: float
    similarity: float  # rotation and scale
    stretch: float
    perspective: float
    kept: float  # the share of the present stretch and perspective to expect; 0 pulls towards a similarity


@kernel
def start(f: Filter, homography: Array, prior: Prior) -> None:
    """Forget all measurements, and believe in the (3, 3) `homography` as far as `prior` says."""
    x, y, g, h = homography[0, 2], homography[1, 2], homography[2, 0], homography[2, 1]
    a, b, d, e = (
        homography[0, 0] - x * g,
        homography[0, 1] - x * h,
        homography[1, 0] - y * g,
        homography[1, 1] - y * h,
    )
    size = math.sqrt(abs(a * e - b * d)) + 1e-3
    f.origin[0], f.origin[1], f.pending = x, y, 0
    f.root[:] = 0
    similarity, stretch = 0.5 / (prior.similarity * size), 0.5 / (prior.stretch * size)
    _add_prior(f, (0, 4), (similarity, similarity), (a + e) * similarity)
    _add_prior(f, (3, 1), (similarity, -similarity), (d - b) * similarity)
    _add_prior(f, (0, 4), (stretch, -stretch), prior.kept * (a - e) * stretch)
    _add_prior(f, (3, 1), (stretch, stretch), prior.kept * (d + b) * stretch)
    for term in (2, 5):
        f.root[term, term] = 1 / (prior.shift * size)
    for term, value in ((6, g), (7, h)):
        f.root[term, term], f.root[term, 8] = 1 / prior.perspective, prior.kept * value / prior.perspective
    absorb(f)
    f.terms[0], f.terms[1], f.terms[3], f.terms[4], f.terms[6], f.terms[7] = a, b, d, e, g, h


@kernel
def _add_prior(f: Filter, terms: tuple[int, int], weights: tuple[float, float], value: float) -> None:
    for term in range(8):
        f.rows[term, f.pending] = weights[0] if term == terms[0] else weights[1] if term == terms[1] else 0.0
    f.rows[8, f.pending] = value
    f.pending += 1


@kernel
def _add_row(
    f: Filter, x: float, y: float, one: float, wx: float, wy: float, depth: float, value: float
) -> None:
    if f.pending == _MAX_ROWS:
        absorb(f)
    row = (wx * x, wx * y, wx * one, wy * x, wy * y, wy * one, -depth * x, -depth * y, value)
    for term in range(9):
        f.rows[term, f.pending] = row[term]
    f.pending += 1


@kernel
def measure_point(f: Filter, x: float, y: float, seen_x: float, seen_y: float, wx: float, wy: float) -> None:
    """One row: view point (x, y) was seen here, with unit error along the vector (wx, wy)."""
    inverse_depth = 1 / max(f.terms[6] * x + f.terms[7] * y + 1, _NEAREST)
    along = (wx * (seen_x - f.origin[0]) + wy * (seen_y - f.origin[1])) * inverse_depth
    _add_row(f, x, y, 1.0, wx * inverse_depth, wy * inverse_depth, along, along)


@kernel
def measure_vector(f: Filter, u: float, v: float, seen_u: float, seen_v: float, weight: float) -> None:
    """Two rows: the view's vector (u, v) was seen as (seen_u, seen_v), each to within 1 / `weight`."""
    _add_row(f, u, v, 0.0, weight, 0.0, 0.0, weight * seen_u)
    _add_row(f, u, v, 0.0, 0.0, weight, 0.0, weight * seen_v)


@kernel
def absorb(f: Filter) -> None:
    """Fold the pending rows into R by Householder reflections, and solve for the terms."""
    root, rows, count = f.root, f.rows, f.pending
    for j in range(8):
        squares = 0.0
        for i in range(count):
            squares += rows[j, i] * rows[j, i]
        if squares < 1e-30:
            continue
        diagonal = -math.copysign(math.sqrt(squares + root[j, j] ** 2), root[j, j])
        pivot = root[j, j] - diagonal
        for k in range(j + 1, 9):
            product = pivot * root[j, k]
            for i in range(count):
                product += rows[j, i] * rows[k, i]
            product /= diagonal * pivot
            root[j, k] += product * pivot
            for i in range(count):
                rows[k, i] += product * rows[j, i]
        root[j, j] = diagonal
    f.pending = 0
    for j in range(7, -1, -1):
        value = root[j, 8]
        for k in range(j + 1, 8):
            value -= root[j, k] * f.terms[k]
        f.terms[j] = value / root[j, j]


@kernel
def predict(f: Filter, x: float, y: float) -> tuple[float, float, tuple[float, float, float, float]]:
    """Where a view point should be, and the row-major derivative of that."""
    t = f.terms
    inverse_depth = 1 / max(t[6] * x + t[7] * y + 1, _NEAREST)
    u, v = (t[0] * x + t[1] * y + t[2]) * inverse_depth, (t[3] * x + t[4] * y + t[5]) * inverse_depth
    a, b, c, d = t[0] - u * t[6], t[1] - u * t[7], t[3] - v * t[6], t[4] - v * t[7]
    return (
        u + f.origin[0],
        v + f.origin[1],
        (a * inverse_depth, b * inverse_depth, c * inverse_depth, d * inverse_depth),
    )


@kernel
def uncertainty(f: Filter, x: float, y: float) -> float:
    """The variance of `predict` in square pixels: the mean over both directions."""
    u, v, _ = predict(f, x, y)
    u, v, total = u - f.origin[0], v - f.origin[1], 0.0
    for row in ((x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y), (0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y)):
        for j in range(8):  # solve Rᵀ w = row
            value = row[j]
            for k in range(j):
                value -= f.root[k, j] * f.work[k]
            f.work[j] = value / f.root[j, j]
            total += f.work[j] ** 2
    return total / 2


@kernel
def scale_of(axes: tuple[float, float, float, float]) -> float:
    """Pixels per unit, from a derivative of `predict`."""
    return math.sqrt(abs(axes[0] * axes[3] - axes[1] * axes[2])) + 1e-9


@kernel
def size_of(f: Filter) -> float:
    """Pixels per unit at the view's origin."""
    return scale_of(predict(f, 0.0, 0.0)[2])


@kernel
def write_homography(f: Filter, homography: Array) -> None:
    """The present estimate as a (3, 3) homography into the image's own pixels."""
    homography[2, 0], homography[2, 1], homography[2, 2] = f.terms[6], f.terms[7], 1.0
    for i in range(2):
        for j in range(3):
            homography[i, j] = f.terms[3 * i + j] + f.origin[i] * homography[2, j]


@kernel
def restart(f: Filter, prior: Prior) -> None:
    """Forget all measurements, and believe in the present estimate as far as `prior` says."""
    write_homography(f, f.last[:])
    start(f, f.last[:], prior)
