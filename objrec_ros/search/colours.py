"""Probe colours: are they the taught ones, under one change of light, and unlike their surroundings?"""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.colour import colour_at
from objrec_ros.kernel import kernel
from objrec_ros.search.filter import Filter, predict, scale_of
from objrec_ros.search.records import FOUND, MISSED, OUTSIDE

SAMPLES = 64  # of the whole image: the background density is a sum of kernels round them
_NOISE = (0.25, 0.07, 0.09)  # brightness, redness, blueness
_LIGHT = (0.6, 0.15, 0.25)  # how far exposure and white balance move them
_UNSEEN = 0.004  # background density of a colour that no sample has


@kernel
def likeness(a: float, b: float, c: float) -> float:
    """The kernel of both densities: 1 for no difference, with Student's heavy tails."""
    f4 = np.float32
    squared = (
        (f4(a) * f4(1 / _NOISE[0])) ** 2 + (f4(b) * f4(1 / _NOISE[1])) ** 2 + (f4(c) * f4(1 / _NOISE[2])) ** 2
    )
    root = f4(1) / (f4(1) + squared * f4(1 / 5))
    return root * root * root


@kernel
def _change_of_light(features: Array, probes: Array, chroma: float) -> tuple[float, float, float]:
    """The shift of all three channels that most samples agree on, held near none."""
    a = b = c = 0.0
    for width in (2.5, 1.5, 1.0):
        total = sum_a = sum_b = sum_c = 0.0
        for i in range(len(features)):
            if probes[i].state != OUTSIDE:
                seen, taught = probes[i].measures, features[i].attributes
                da, db, dc = (
                    seen[0] - taught[0],
                    chroma * (seen[1] - taught[1]),
                    chroma * (seen[2] - taught[2]),
                )
                weight = likeness((da - a) / width, (db - b) / width, (dc - c) / width)
                total, sum_a, sum_b, sum_c = (
                    total + weight,
                    sum_a + weight * da,
                    sum_b + weight * db,
                    sum_c + weight * dc,
                )
        total += 1e-3 + 0.02 * total
        a, b, c = sum_a / total, sum_b / total, sum_c / total
    return a, b, c


@kernel
def probe_colours(
    f: Filter, features: Array, picture: Array, background: Array, coloured: bool, probes: Array
) -> None:
    """`background` is (3, SAMPLES). Unless `coloured`, brightness alone counts."""
    height, width, _ = picture.shape
    chroma = 1.0 if coloured else 0.0
    for i in range(len(features)):
        x, y, axes = predict(f, np.float64(features[i].x), np.float64(features[i].y))
        probe = probes[i]
        probe.x, probe.y, probe.ratio = x, y, 0.0
        probe.state = MISSED if 0 <= x < width and 0 <= y < height else OUTSIDE
        probe.measures[0], probe.measures[1], probe.measures[2] = colour_at(
            picture, x, y, 0.025 * scale_of(axes)
        )
    a, b, c = _change_of_light(features, probes, chroma)
    unusual = 0.5 * ((a / _LIGHT[0]) ** 2 + (b / _LIGHT[1]) ** 2 + (c / _LIGHT[2]) ** 2)
    for i in range(len(features)):
        probe, seen, taught, chance = probes[i], probes[i].measures, features[i].attributes, np.float32(0)
        if probe.state == OUTSIDE:
            continue
        for k in range(SAMPLES):
            redder, bluer = seen[1] - background[1, k], seen[2] - background[2, k]
            chance += likeness(np.float64(seen[0] - background[0, k]), chroma * redder, chroma * bluer)
        fit = likeness(
            seen[0] - taught[0] - a, chroma * (seen[1] - taught[1]) - b, chroma * (seen[2] - taught[2]) - c
        )
        ratio = fit * math.exp(-unusual) / (chance / SAMPLES + (_UNSEEN if coloured else 0.1))
        probe.ratio = math.log(features[i].presence * ratio + 1 - features[i].presence)
        probe.state = FOUND if fit > 0.2 else MISSED
