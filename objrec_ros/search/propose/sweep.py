"""Seeds for textureless views: add up a template's evidence at every place, rotation and size, in bytes."""

from __future__ import annotations

import math

import numpy as np

from objrec_ros.arrays import Array, concatenate, u1, u2
from objrec_ros.features.edges import DIRECTIONS
from objrec_ros.features.evidence_maps import EDGE_MAPS, PAD, evidence_maps
from objrec_ros.features.frame import Frame
from objrec_ros.kernel import kernel
from objrec_ros.model.template import EDGE_POINTS, PALETTE_STEP, POINTS
from objrec_ros.search.records import Record

_RESOLUTION = 7.0  # cells per unit
_ROTATIONS = 28  # at most 32
_SIZE_STEP = 2 ** (1 / 3)
_SIZES = (0.62, 1.55)  # of the taught size
_SMALLEST = 19.0  # pixels per unit
_NEAR = 0.14  # of the image's side, per unit: an object taught larger is also sought as if taught at this
_CHANCE = 17 * POINTS  # about the best score that clutter gives
_PEAKS = 24  # kept of each view at each size

PEAK = np.dtype([(name, "f8") for name in ("score", "x", "y", "rotation", "size")] + [("template", "i8")])


def _size_levels(frame: Frame, templates: Array) -> tuple[Array, Array]:
    """The first and last size at which each template is sought, as powers of _SIZE_STEP."""
    height, width = frame.picture.shape[:2]
    least, most = templates["resolutions"].T / frame.to_image[0, 0]
    low = np.maximum(_SIZES[0] * np.minimum(least, _NEAR * math.sqrt(height * width)), _SMALLEST)
    high = np.minimum(_SIZES[1] * np.maximum(most, _SMALLEST), 0.5 * min(height, width))
    first, last = (np.rint(np.log(size) / np.log(_SIZE_STEP)).astype(int) for size in (low, high))
    return first, last


def cost_of(frame: Frame, templates: Array) -> Array:
    """The cells that each template would be tried at."""
    first, last = _size_levels(frame, templates)
    sizes = np.maximum(_SIZE_STEP ** (-2.0 * first) - _SIZE_STEP ** (-2.0 * last - 2), 0) / (
        1 - _SIZE_STEP**-2
    )
    costs: Array = frame.picture.shape[0] * frame.picture.shape[1] * _RESOLUTION**2 * sizes
    return costs


def sweep(frame: Frame, templates: Array, coloured: bool) -> Array:
    """PEAK records: where each template fits best."""
    (first, last), lifted, (height, width) = (
        _size_levels(frame, templates),
        frame.lifted,
        frame.picture.shape[:2],
    )

    def at_size(level: int) -> Array:
        which, size = np.flatnonzero((first <= level) & (level <= last)), _SIZE_STEP**level
        colours = templates["colours"][which].astype(np.int64) * [1, coloured, coloured]
        _, unique, channels = np.unique(colours @ [65536, 256, 1], return_index=True, return_inverse=True)
        shape = max(round(height * _RESOLUTION / size), 2), max(round(width * _RESOLUTION / size), 2)
        source = next((p for p in reversed(lifted) if len(p) >= 2.4 * shape[0]), lifted[0])
        maps = evidence_maps(
            source, frame.picture, shape, colours.reshape(-1, 3)[unique] * PALETTE_STEP, coloured
        )
        peaks: Array = np.zeros((len(which), _PEAKS), PEAK)
        sums = np.empty((2, shape[0] * maps.shape[2]), np.uint16)
        channels, offsets = channels.reshape(len(which), -1), np.empty(POINTS, np.int64)
        _sweep_all(
            templates[which], channels, maps.ravel(), (maps.shape[1], maps.shape[2]), offsets, sums, peaks
        )
        peaks["template"], peaks["size"] = which[:, None], size
        peaks["x"] = (peaks["x"] + 0.25) * width / shape[1] - 0.5
        peaks["y"] = (peaks["y"] + 0.25) * height / shape[0] - 0.5
        return peaks[peaks["score"] > 0]

    levels = sorted({level for sizes in zip(first, last + 1) for level in range(*sizes)})
    return concatenate([np.empty(0, PEAK), *frame.workers.map(at_size, levels)])


@kernel
def _sweep_all(
    templates: Array,
    channels: Array,
    maps: Array,
    shape: tuple[int, int],
    offsets: Array,
    work: Array,
    peaks: Array,
) -> None:
    total, best = work[0], work[1]
    for n in range(len(templates)):
        best[:] = 0
        for rotation in range(_ROTATIONS):
            _place_points(templates[n], channels[n], rotation * math.tau / _ROTATIONS, shape, offsets)
            total[:] = 0
            for k in range(0, POINTS, 8):
                _add_eight(maps, offsets[k:], total)
            for i in range(len(best)):  # the turn rides in the low bits
                best[i] = max(best[i], u2(total[i] * 32 + rotation))
        _keep_peaks(best, shape[1], peaks[n])


@kernel
def _place_points(
    template: Record, channels: Array, rotation: float, shape: tuple[int, int], offsets: Array
) -> None:
    """Where each point reads, for the template at the first cell. Points beyond the padding are drawn in."""
    cos, sin = 2 * _RESOLUTION * math.cos(rotation), 2 * _RESOLUTION * math.sin(rotation)
    for k in range(POINTS):
        u, v = template.places[k, 0], template.places[k, 1]
        x = int(min(max(u * cos - v * sin + 2 * PAD + 0.5, 0), 4 * PAD))
        y = int(min(max(u * sin + v * cos + 2 * PAD + 0.5, 0), 4 * PAD))
        if k < EDGE_POINTS:
            direction = (
                int((template.normals[k] + rotation) * DIRECTIONS / math.pi + DIRECTIONS + 0.5) % DIRECTIONS
            )
            plane = (y % 2 * 2 + x % 2) * DIRECTIONS + direction
        else:
            plane = EDGE_MAPS + channels[k - EDGE_POINTS]
        offsets[k] = max((plane * shape[0] + y // 2) * shape[1] + x // 2 - PAD // 2, 0)


@kernel
def _add_eight(maps: Array, at: Array, total: Array) -> None:
    """Eight values of at most 31 fit a byte."""
    a, b, c, d = maps[at[0] :], maps[at[1] :], maps[at[2] :], maps[at[3] :]
    e, f, g, h = maps[at[4] :], maps[at[5] :], maps[at[6] :], maps[at[7] :]
    for i in range(len(total)):
        total[i] += u1(a[i] + b[i] + c[i] + d[i] + e[i] + f[i] + g[i] + h[i])


@kernel
def _keep_peaks(best: Array, stride: int, peaks: Array) -> None:
    """The highest local maxima, best first."""
    highest = u2(0)
    for i in range(len(best)):
        highest = max(highest, best[i])
    floor = int(0.8 * min(highest, 32 * _CHANCE))  # a clear copy must not hide one that is half covered
    for i in range(stride, len(best) - stride):
        value = best[i]
        if value <= floor or i % stride >= stride - PAD:
            continue
        if (
            value > best[i - 1]
            and value >= best[i + 1]
            and value > best[i - stride]
            and value >= best[i + stride]
        ):
            k = len(peaks) - 1
            while k > 0 and peaks[k - 1].score < value // 32:
                peaks[k] = peaks[k - 1]
                k -= 1
            peaks[k].score, peaks[k].rotation, peaks[k].x, peaks[k].y = (
                value // 32,
                value % 32 * math.tau / _ROTATIONS,
                i % stride,
                i // stride,
            )
            floor = max(floor, int(peaks[-1].score) * 32 + 31)
