"""Feeds the kernels what no camera should send. test_kernels.py runs it with Numba's bounds checks on."""

import sys
import warnings
from contextlib import suppress

import cv2
import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

import scenes
from objrec_ros import Recognizer
from objrec_ros.detection import detection_in_image
from objrec_ros.errors import BadInput, NothingToLearn
from objrec_ros.model.match import Hint

SHAPES = [(1, 2), (1, 300), (300, 1), (2, 2), (3, 17), (11, 12), (16, 16), (13, 700), (47, 61), (150, 201)]


def patterns(shape, rng):
    y, x = np.indices(shape)
    period = rng.integers(1, 9)
    yield rng.integers(0, 256, (*shape, 3), np.uint8)
    yield np.uint8(x // period % 2 * 255)
    yield np.uint8((x // period + y // period) % 2 * 255)
    yield np.uint8(np.hypot(x - shape[1] / 2, y - shape[0] / 2) // period % 2 * 255)
    yield np.full((*shape, 3), rng.choice([0, 255]), np.uint8)


def thin_masks(shape, rng):
    for thickness in (1, 2, 5, 12):
        a, b = (rng.integers(0, shape[::-1]).tolist() for _ in range(2))
        yield cv2.line(np.zeros(shape, np.uint8), a, b, 255, thickness)
        yield cv2.circle(np.zeros(shape, np.uint8), a, 60, 255, thickness)
    yield np.uint8(rng.random(shape) < 0.02)
    yield np.uint8(rng.random(shape) < 0.7)


def wild_homographies(rng):
    for _ in range(60):
        homography = scenes.similarity(np.zeros((1, 1)), rng.uniform(-60, 260, 2), rng.uniform(0, 360), 50)
        homography[2, :2] = rng.normal(0, 1e-3, 2)
        yield homography * np.where(rng.random((3, 3)) < 0.25, rng.normal(0, 10 ** rng.uniform(-6, 6)), 1)
    yield from (np.diag([size, size, 1]) for size in (1e-9, 1e30, np.nan, np.inf))


def check(detections):
    for found in detections:
        assert np.isfinite([found.log_odds, *found.outline.ravel(), *found.homography.ravel()]).all()
        assert 0 <= found.visible_fraction <= 1


def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("objrec_ros")]
    kernels = [each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)]
    return {(kernel.__name__, str(types)) for kernel in kernels for types in kernel.signatures}


def main(seed):
    assert numba.config.BOUNDSCHECK
    rng, recognizer = np.random.default_rng(seed), Recognizer()
    recognizer.learn("poster", scenes.textured(1))
    at_start = compiled()
    recognizer.learn("part", *scenes.textureless(1))
    warnings.simplefilter("error", RuntimeWarning)  # NumPy's word for a NaN in the making

    for shape in SHAPES:
        for number, image in enumerate(patterns(shape, rng)):
            with suppress(BadInput, NothingToLearn):
                recognizer.learn(f"pattern {number}", image)
            check(recognizer.recognize(image, min_probability=0))
    image = scenes.textured(2)
    for mask in thin_masks(image.shape[:2], rng):
        with suppress(BadInput, NothingToLearn):
            recognizer.learn("thin", image, mask)
        check(recognizer.recognize(image, min_probability=0))
    check(recognizer.explain(image))

    keys = [key for name in ("poster", "part") for key in recognizer.database.keys_of(name)]
    hints = [Hint(key, wild, 10 ** rng.uniform(-3, 4)) for wild in wild_homographies(rng) for key in keys]
    with np.errstate(all="ignore"):
        for frame in (image, image[:3], scenes.textureless(1)[0]):
            check(map(detection_in_image, recognizer.observe(frame, None, None).follow(hints, 0)))
    assert compiled() == at_start, f"compiled after the warm-up: {compiled() - at_start}"


if __name__ == "__main__":
    main(int(sys.argv[1]))
