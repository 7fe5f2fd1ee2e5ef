"""A picture's colours, and how common each is in a part of it."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.cluster.vq import vq

from objrec_ros.arrays import Array, Bytes, Floats

_COLOURS = 48
_GRID = 8  # cells a side: a backdrop is one colour on the left and another on the right
_UNSEEN = 0.05  # of a density, spread over all colours
_AXES = np.array([1, 2, 2], np.float32)  # light and shade change L, so it tells less than a and b
_DEEPEST_SHADOW = 0.8  # natural logarithm of lit over shaded, in the camera's own grey levels

_CELLS = np.indices((_GRID, _GRID)).reshape(2, -1).T
_NEARNESS = np.exp(-((_CELLS[:, None] - _CELLS) ** 2).sum(axis=2) / 8) + 0.05


def to_lab(bgr: Bytes) -> Floats:
    """Return colours whose distances tell an object from its backdrop: CIELAB with its hue stressed."""
    return cv2.cvtColor(bgr * np.float32(1 / 255), cv2.COLOR_BGR2Lab) * _AXES


def hue_of(bgr: Bytes) -> Floats:
    """Return (..., 3) colours that are the same in light and shade. One paint spans about 0.2."""
    log_bgr = np.log(bgr + np.float32(8))
    return log_bgr - log_bgr.mean(axis=-1, keepdims=True)


class Palette:
    """A picture reduced to a few colours of its own, so that white on white gets fine ones."""

    def __init__(self, lab: Floats) -> None:
        self._colours = _typical(lab.reshape(-1, 3))
        height, width = lab.shape[:2]
        rows, columns = np.ogrid[:height, :width]
        cell = rows * _GRID // height * _GRID + columns * _GRID // width
        self._bin = cell * _COLOURS + vq(lab.reshape(-1, 3), self._colours)[0].reshape(cell.shape)
        gaps = np.linalg.norm(self._colours[:, None] - self._colours, axis=2)
        bandwidth = np.sort(gaps, axis=1)[:, 2:3].clip(min=2)
        self._blur = np.exp(-0.5 * (gaps / bandwidth) ** 2)
        self._blur /= self._blur.sum(axis=1, keepdims=True)

    def log_ratio(self, these: Array, those: Array, novelty: float = 0.0) -> Floats:
        """Return, per pixel, how much commoner its colour is under the weights `these` than `those`.

        `novelty` is the chance that `those` go on in colours that they have not shown.
        """
        return self._per_pixel(np.log(self._density(these) / (self._density(those) + novelty / _COLOURS)))

    def shade_of(self, lit: Array) -> Floats:
        """Return, per pixel and from 0 to 1, how well its colour passes for that of `lit` in shadow."""
        log_bgr = np.log(cv2.cvtColor((self._colours / _AXES)[None], cv2.COLOR_Lab2BGR)[0] + 0.03)
        change = log_bgr[:, None] - log_bgr  # from the row's colour to the column's
        dimming = change.mean(axis=2)
        tint = np.linalg.norm(change - dimming[..., None], axis=2)
        # The deeper a shadow, the more it is tinted by the light that still reaches it.
        untinted = np.exp(-0.5 * (tint / (0.04 + 0.15 * dimming.clip(min=0))) ** 2)
        shades = untinted * ((dimming > -0.03) & (dimming < _DEEPEST_SHADOW))
        return self._per_pixel(np.minimum(4 * self._density(lit) @ shades, 1))

    def _density(self, weights: Array) -> Floats:
        """Return the share of each colour (column) among the weighted pixels near each cell (row)."""
        counts = np.bincount(self._bin.ravel(), weights.ravel(), _GRID**2 * _COLOURS)
        near = _NEARNESS @ counts.reshape(-1, _COLOURS) @ self._blur
        return near / (near.sum(axis=1, keepdims=True) + 1e-9) + _UNSEEN / _COLOURS

    def _per_pixel(self, table: Floats) -> Floats:
        return table.astype(np.float32).ravel()[self._bin]


def _typical(colours: Floats) -> Floats:
    """k-means++ on a sample. OpenCV's draws on a generator that every caller in the thread shares."""
    rng = np.random.default_rng(0)
    sample = colours[rng.integers(len(colours), size=2000)]
    centres = np.repeat(sample[:1], _COLOURS, axis=0)
    gap = np.full(len(sample), np.inf)
    for i in range(1, _COLOURS):
        gap = np.minimum(gap, ((sample - centres[i - 1]) ** 2).sum(axis=1))
        centres[i] = sample[np.searchsorted(total := gap.cumsum(), rng.random() * total[-1])]
    for _ in range(3):
        members = np.eye(_COLOURS, dtype=np.float32)[vq(sample, centres)[0]].T
        count = members.sum(axis=1, keepdims=True)
        np.divide(members @ sample, count, out=centres, where=count > 0)
    return centres
