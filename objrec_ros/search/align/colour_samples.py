"""Probe colours: are they the taught ones, under one change of light, and unlike their surroundings?"""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, f4, f8
from objrec_ros.features.colour import colour_at
from objrec_ros.kernel import kernel
from objrec_ros.model.view import LAYER_SIZES, RING
from objrec_ros.search.align.filter import Filter, predict, size_of
from objrec_ros.search.records import FOUND, MISSED, OUTSIDE, Record

_NOISE = (0.4, 0.09, 0.11)  # brightness, redness, blueness
_LIGHT = (0.4, 0.075, 0.1)  # how far exposure and white balance move those of a grey
UNSEEN, _UNSEEN_GREY = 0.015, 0.1  # background density of a colour that is nowhere round the object

COLOURING = np.dtype(
    [
        ("seen", "f4", (3, LAYER_SIZES[-1])),
        ("around", "f4", (3, RING)),
        ("light", "f4", 3),  # what the scene's light adds to the taught colours
        ("chroma", "f4"),  # 1, or 0 if either picture is grey
    ]
)


@kernel
def similarity(a: float, b: float, c: float) -> float:
    """The kernel of both densities: 1 for no difference, with Student's heavy tails."""
    squared = (a * f4(1 / _NOISE[0])) ** 2 + (b * f4(1 / _NOISE[1])) ** 2 + (c * f4(1 / _NOISE[2])) ** 2
    root = f4(1) / (f4(1) + squared * f4(1 / 5))
    return root * root * root


@kernel
def _change(
    colouring: Record, seen: tuple[float, float, float], taught: Record
) -> tuple[float, float, float]:
    """How `seen` differs from a colour feature in the light as fitted so far."""
    light, own = colouring.light, taught.attributes
    return seen[0] - own[0] - light[0], seen[1] - own[1] - light[1], seen[2] - own[2] - light[2]


@kernel
def looks_like(colouring: Record, seen: tuple[float, float, float], taught: Record) -> float:
    """From 0 to 1: how like a colour feature `seen` is, in the scene's light."""
    (a, b, c), strict = _change(colouring, seen, taught), colouring.chroma * taught.attributes[3]
    return similarity(a, strict * b, strict * c)


@kernel
def _fit_light(features: Array, probes: Array, colouring: Record) -> float:
    """Find the shift of all three channels that most samples agree on. Return how unusual it is."""
    seen, light, strictness = colouring.seen, colouring.light, f4(0)
    light[:] = 0
    for sharpness in (f4(0.65), f4(1.1), f4(1.6)):
        total, sum_a, sum_b, sum_c, strictness = f4(1e-3), f4(0), f4(0), f4(0), f4(0)
        for i in range(len(features)):
            a, b, c = _change(colouring, (seen[0, i], seen[1, i], seen[2, i]), features[i])
            strict = colouring.chroma * features[i].attributes[3]
            weight = similarity(a * sharpness, b * strict * sharpness, c * strict * sharpness)
            weight *= f4(probes[i].state != OUTSIDE)
            total, strictness = total + weight, strictness + weight * strict
            sum_a, sum_b, sum_c = sum_a + weight * a, sum_b + weight * b, sum_c + weight * c
        light[0], light[1], light[2] = (
            light[0] + sum_a / total,
            light[1] + sum_b / total,
            light[2] + sum_c / total,
        )
        strictness /= total
    hue = (light[1] / _LIGHT[1]) ** 2 + (light[2] / _LIGHT[2]) ** 2
    return math.log1p((light[0] / _LIGHT[0]) ** 2 + hue * strictness**2)


@kernel
def probe_colours(
    f: Filter, view: Record, features: Array, picture: Array, colouring: Record, probes: Array
) -> None:
    """Leaves the fitted light in `colouring`."""
    (height, width, _), seen, around = picture.shape, colouring.seen, colouring.around
    reach, unseen = 0.025 * size_of(f), UNSEEN if colouring.chroma else _UNSEEN_GREY
    for k in range(RING):
        x, y, _ = predict(f, view.ring[k, 0], view.ring[k, 1])
        around[0, k], around[1, k], around[2, k] = colour_at(picture, x, y, reach)
    for i in range(len(features)):
        x, y, _ = predict(f, f8(features[i].x), f8(features[i].y))
        probes[i].x, probes[i].y = x, y
        probes[i].state = MISSED if 0 <= x < width and 0 <= y < height else OUTSIDE
        seen[0, i], seen[1, i], seen[2, i] = colour_at(picture, x, y, reach)
    unusual = _fit_light(features, probes, colouring)
    for i in range(len(features)):
        probe, (a, b, c), chance = probes[i], (seen[0, i], seen[1, i], seen[2, i]), f4(0)
        strict, presence = colouring.chroma * features[i].attributes[3], features[i].presence
        for k in range(RING):
            chance += similarity(a - around[0, k], strict * (b - around[1, k]), strict * (c - around[2, k]))
        fit = looks_like(colouring, (a, b, c), features[i])
        probe.ratio, probe.misfit = (
            math.log(presence * fit / (chance / RING + unseen) + 1 - presence),
            unusual,
        )
        if probe.state == MISSED and fit > 0.4:
            probe.state = FOUND
