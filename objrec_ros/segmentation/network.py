"""A small U-Net that weighs the cues of a window. `benchmarks/fit_segmenter.py` fits its weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from objrec_ros.arrays import Array, Floats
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
    """Convolve (H, W, C) maps. Layers named `down` halve them, and all but those named `out` rectify."""
    weights, bias = tables("segmenter")[name], tables("segmenter")[f"{name}_bias"]
    size, stride = len(weights), 2 if name.startswith("down") else 1
    border = ((size - 1) // 2,) * 2
    patches = sliding_window_view(np.pad(maps, (border, border, (0, 0))), weights.shape[:3])
    result: Array = np.tensordot(patches[::stride, ::stride, 0], weights.astype(np.float32), 3) + bias
    return result if name.startswith("out") else np.maximum(result, 0)
