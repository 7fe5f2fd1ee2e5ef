"""The square root information filter, against plain least squares."""

import numpy as np
import pytest

from objrec_ros.geometry.homography import transform
from objrec_ros.search.align import filter as srif

UNINFORMED = srif.Prior(1e4, 1e4, 1e4, 1e4, 1.0)
START = np.array([[50.0, 0, 200], [0, 50, 100], [0, 0, 1]])
TILTED = np.array([[62, -18, 204], [13, 46, 97], [0.08, -0.05, 1]])


def started(homography=START, prior=UNINFORMED):
    f = np.zeros(1, srif.FILTER)[0]
    srif.start(f, homography, prior)
    return f


def homography_of(f):
    homography = np.empty((3, 3))
    srif.write_homography(f, homography)
    return homography


def measure(f, points, seen, weights):
    for point, place, weight in zip(points, seen, weights):
        srif.measure_point(f, *point, *place, *weight)


def rows_of(points, seen, weights):
    """The same measurements as rows of a linear system, for a filter that stands at START."""
    along, ones = ((seen - START[:2, 2]) * weights).sum(1), np.c_[points, np.ones(len(points))]
    return np.c_[weights[:, :1] * ones, weights[:, 1:] * ones, -along[:, None] * points], along


def noisy_measurements(count, seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (count, 2))
    return points, transform(TILTED, points) + rng.normal(0, 0.5, (count, 2)), rng.normal(0, 2, (count, 2))


@pytest.mark.parametrize("count", [12, 200])
def test_it_gives_the_least_squares_solution(count):
    f, measurements = started(), noisy_measurements(count, count)
    measure(f, *measurements)
    srif.absorb(f)
    assert f["terms"] == pytest.approx(np.linalg.lstsq(*rows_of(*measurements), rcond=None)[0], abs=1e-5)


def test_its_uncertainty_is_that_of_least_squares():
    points, _, weights = noisy_measurements(40, 1)
    f, seen, place = started(), transform(START, points), np.array([[0.7, -1.5]] * 2)
    measure(f, points, seen, weights)
    srif.absorb(f)
    rows, _ = rows_of(points, seen, weights)
    derivative, _ = rows_of(place, transform(START, place), np.eye(2))
    variance = np.trace(derivative @ np.linalg.solve(rows.T @ rows, derivative.T)) / 2
    assert srif.uncertainty(f, *place[0]) == pytest.approx(variance, rel=1e-4)
    assert srif.uncertainty(f, 0.0, 0.0) < variance


def test_more_rows_than_it_can_hold_at_once_all_count():
    f, measurements = started(), noisy_measurements(1000, 2)
    measure(f, *measurements)
    srif.absorb(f)
    rows, values = rows_of(*measurements)
    assert f["terms"] == pytest.approx(np.linalg.lstsq(rows, values, rcond=None)[0], abs=0.05)
    assert np.linalg.norm(f["root"][:, 2]) == pytest.approx(np.linalg.norm(rows[:, 2]), rel=0.05)


def test_edge_points_of_one_row_each_lead_to_the_homography():
    rng, f = np.random.default_rng(3), started(prior=srif.Prior(0.3, 0.3, 0.3, 0.2, 1.0))
    points, turns = rng.uniform(-1, 1, (60, 2)), rng.uniform(0, 2 * np.pi, 60)
    normals = np.c_[np.cos(turns), np.sin(turns)]
    slid = transform(TILTED, points) + rng.normal(0, 5, (60, 1)) * normals[:, ::-1] * [1, -1]
    for part in np.split(np.arange(60), 20):
        measure(f, points[part], slid[part], 10 * normals[part])
        srif.absorb(f)
    assert transform(homography_of(f), points) == pytest.approx(transform(TILTED, points), abs=0.05)


def test_one_keypoint_gives_a_similarity():
    f, truth = started(prior=srif.Prior(2.0, 2.0, 0.01, 0.01, 0.0)), [[30, -40, 220], [40, 30, 90], [0, 0, 1]]
    measure(f, [(0.5, 0.0)] * 2, [(235.0, 110.0)] * 2, 10 * np.eye(2))
    srif.measure_vector(f, 0.1, 0.0, 3.0, 4.0, 100.0)
    srif.absorb(f)
    assert homography_of(f) == pytest.approx(np.array(truth), abs=0.05)


def test_without_measurements_it_predicts_as_its_homography_does():
    f, point, step = started(TILTED), np.array([0.6, -0.8]), 1e-5
    x, y, axes = srif.predict(f, *point)
    assert homography_of(f) == pytest.approx(TILTED)
    assert [x, y] == pytest.approx(transform(TILTED, point[None])[0])
    slopes = (transform(TILTED, point + step * np.eye(2)) - [x, y]) / step
    assert np.reshape(axes, (2, 2)) == pytest.approx(slopes.T, abs=1e-3)
