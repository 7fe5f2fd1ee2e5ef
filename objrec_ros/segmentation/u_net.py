"""A small U-Net that weighs the cues of a window. `benchmarks/fit_segmenter.py` fits its weights."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Floats
from objrec_ros.features.network import Layer, forward, make_layer
from objrec_ros.fitted import tables

LEVELS = 4  # each has half the resolution of the one before


def u_net(cues: Any, layer: Callable[[str, Any], Any], doubled: Callable[[Any], Any]) -> tuple[Any, Any]:
    """The wiring, for any kind of array, so that the fitting script shares it.

    `layer` applies a named convolution, and `doubled` repeats each row and column.
    """
    maps, skips = cues, []
    for level in range(LEVELS):
        maps = layer(f"down{level}", maps)
        maps = maps + layer(f"across{level}", maps) if level else maps
        skips.append(maps)
    maps = maps + layer("whole", maps)
    quality = layer("out_quality", layer("judge", maps))
    for level in reversed(range(LEVELS - 1)):
        maps = skips[level] + doubled(layer(f"narrow{level}", maps))
        maps = maps + layer(f"up{level}", maps)
    return layer("out_mask", maps), quality


def weigh(cues: Floats) -> tuple[Floats, float]:
    """Return each cell's log odds of being the object, and the overlap with a whole object to be expected."""
    quarters, quality = u_net(cues, _layer, lambda maps: maps.repeat(2, axis=0).repeat(2, axis=1))
    half = len(quarters)  # each of its places holds 2 x 2 cells
    log_odds = quarters.reshape(half, half, 2, 2).swapaxes(1, 2).reshape(2 * half, -1)
    return log_odds, float(expit(quality.mean()))


def _layer(name: str, maps: Floats) -> Floats:
    """Convolve (H, W, C) maps."""
    layer, outputs = _fitted_layer(name)
    rim = (layer.padding,) * 2
    return forward([layer], np.pad(maps.astype(np.float32), (rim, rim, (0, 0)))[None])[0, ..., :outputs]


@cache
def _fitted_layer(name: str) -> tuple[Layer, int]:
    """A layer and its number of outputs. `down` halves the maps, and `out` does not rectify."""
    weights, bias = tables("segmenter")[name], tables("segmenter")[f"{name}_bias"]
    geometry = len(weights), 2 if name.startswith("down") else 1, 1, (len(weights) - 1) // 2
    return make_layer(weights.reshape(-1, len(bias)).T, bias, geometry, not name.startswith("out")), len(bias)
