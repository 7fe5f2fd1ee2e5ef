"""Random surfaces: plain, banded or printed, and matt, glossy or metal."""

from typing import NamedTuple

import cv2
import numpy as np

SIDE = 80  # pixels of a print


class Material(NamedTuple):
    print: np.ndarray  # (SIDE, SIDE, 3) uint8 BGR
    gloss: float  # the strength of highlights
    mirror: float  # the share of its colour that is a reflection of the room


def colour(rng, photographs):
    """Household things are often white, grey or black, and so are most rooms."""
    if (kind := rng.random()) < 0.35:
        return np.clip(rng.choice([30, 60, 130, 200, 235]) * np.exp(rng.normal(0, [0.04] * 3)), 0, 255)
    if kind < 0.6:
        picture = photographs[rng.integers(len(photographs))]
        return picture[rng.integers(picture.shape[0]), rng.integers(picture.shape[1])].astype(float)
    hsv = np.uint8([[[rng.integers(180), rng.integers(70, 250), rng.integers(80, 256)]]])
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0].astype(float)


def cutting(rng, pictures, size, least=0.25):
    """A random part of one of `pictures`, resized."""
    picture = pictures[rng.integers(len(pictures))]
    height, width = (np.array(picture.shape[:2]) * rng.uniform(least, 1)).astype(int)
    y, x = rng.integers(picture.shape[0] - height + 1), rng.integers(picture.shape[1] - width + 1)
    twice = cv2.resize(picture[y : y + height, x : x + width], (2 * size[0], 2 * size[1]))
    return cv2.resize(twice, size)


def marked(surface, rng, prints, photographs):
    """The surface with a band of another colour, a label or a line of text."""
    surface, kind = surface.copy(), rng.integers(3)
    top, height = rng.integers(0, 0.6 * SIDE), rng.integers(0.15 * SIDE, 0.7 * SIDE)
    top = SIDE - height if rng.random() < 0.3 else top
    band = surface[top : top + height]
    if kind == 0:
        band[:] = colour(rng, photographs)
    elif kind == 1:
        band[:] = cutting(rng, prints, band.shape[1::-1])
    else:
        ink, size = colour(rng, photographs).tolist(), rng.uniform(0.3, 0.9)
        for y in range(int(22 * size), len(band) + 1, int(30 * size)):
            text = "".join(map(chr, rng.integers(65, 91, 12)))
            cv2.putText(band, text, (3, y), 0, size, ink, int(1 + 1.5 * size), cv2.LINE_AA)
    return surface


def material(rng, prints, photographs, printed=0.15):
    surface = np.full((SIDE, SIDE, 3), colour(rng, photographs), np.uint8)
    if (kind := rng.random()) < printed:
        surface = cutting(rng, prints, (SIDE, SIDE), 0.4)
    elif kind < printed + 0.25:
        surface = marked(surface, rng, prints, photographs)
    elif kind < printed + 0.37:  # mottled, as fruit and wood are
        share = rng.uniform(0.1, 0.35)
        surface = cv2.addWeighted(surface, 1 - share, cutting(rng, photographs, (SIDE, SIDE), 0.1), share, 0)
    return Material(surface, rng.choice([0, 0.15, 0.5]), rng.choice([0, 0.1, 0.6], p=[0.6, 0.28, 0.12]))


def restyled(old, rng, prints, photographs):
    """What a look-alike has instead: another hue or colour, another label, or the mirror image."""
    if (kind := rng.random()) < 0.3:
        hsv = cv2.cvtColor(old.print, cv2.COLOR_BGR2HSV)
        hsv[..., 0] = (hsv[..., 0] + rng.uniform(12, 168)) % 180
        return old._replace(print=cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR))
    if kind < 0.6:
        return old._replace(print=marked(old.print, rng, prints, photographs))
    if kind < 0.7:
        return old._replace(print=old.print[:, ::-1].copy())
    return old._replace(print=material(rng, prints, photographs, 0.3).print)
