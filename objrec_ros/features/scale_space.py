"""The Gaussian scale space of a grey image, from which keypoints and patches are both sampled."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, f4, i4, u8
from objrec_ros.kernel import kernel

INTERVALS = 2  # levels per doubling of blur
OCTAVE_LEVELS = INTERVALS + 3
CAMERA_BLUR = 0.5  # pixels
FIRST_BLUR = 0.9  # little enough to find small keypoints without doubling the image
SMALLEST_OCTAVE = 12  # pixels

# `step` and `blur` are in the image's pixels.
LEVEL = np.dtype([("start", "i8"), ("width", "i8"), ("height", "i8"), ("step", "f8"), ("blur", "f8")])


class ScaleSpace(NamedTuple):
    """Level 0 is the image itself; each octave then has OCTAVE_LEVELS."""

    pixels: Array  # float32: all levels, end to end
    levels: Array  # LEVEL

    def picture(self, level: int) -> Array:
        start, width, height, _, _ = self.levels[level].item()
        return self.pixels[start : start + width * height].reshape(height, width)


def build_scale_space(grey: Bytes) -> ScaleSpace:
    """Blur and halve `grey`, which is at least 2 pixels each way."""
    blurs = [FIRST_BLUR * 2 ** (i / INTERVALS) for i in range(OCTAVE_LEVELS)]
    height, width = grey.shape
    levels, end, step = [(0, width, height, 1.0, CAMERA_BLUR)], grey.size, 1.0
    while min(height, width) >= SMALLEST_OCTAVE:
        for blur in blurs:
            levels.append((end, width, height, step, blur * step))
            end += width * height
        height, width, step = (height + 1) // 2, (width + 1) // 2, step * 2
    space = ScaleSpace(np.empty(end, np.float32), np.array(levels, LEVEL))
    pictures = [space.picture(i) for i in range(len(levels))]
    pictures[0][:] = grey
    for i in range(1, len(levels)):
        step = levels[i][3]
        if step > levels[i - 1][3]:
            pictures[i][:] = pictures[i - OCTAVE_LEVELS + INTERVALS][::2, ::2]
        else:
            more = math.sqrt(levels[i][4] ** 2 - levels[i - 1][4] ** 2) / step
            taps = cv2.getGaussianKernel(2 * round(2.8 * more) + 1, more, cv2.CV_32F)
            cv2.sepFilter2D(pictures[i - 1], -1, taps, taps, pictures[i], borderType=cv2.BORDER_REPLICATE)
    return space


@kernel
def nearest_level(levels: Array, blur: float) -> int:
    """The level whose blur is nearest to `blur` pixels; of equals, the one with most pixels."""
    best, least = 0, np.inf
    for i in range(len(levels)):
        misfit = max(levels[i].blur / blur, blur / levels[i].blur)
        if misfit < least - 1e-6:
            best, least = i, misfit
    return best


@kernel
def sample_grid(
    space: ScaleSpace,
    blur: float,
    centre: tuple[float, float],
    axes: tuple[float, float, float, float],
    side: int,
    out: Array,
    stride: int,
) -> None:
    """Interpolate side × side samples into rows of flat `out`, repeating the image's border.

    `axes` is the row-major matrix that takes a step of the grid to pixels.
    """
    level = space.levels[nearest_level(space.levels, blur)]
    pixels, width, one = space.pixels[level.start :], u8(level.width), u8(1)
    zoom, half = 1 / level.step, (side - 1) / 2
    right, bottom, zero = f4(level.width - 1.01), f4(level.height - 1.01), f4(0)
    x_step, y_step = f4(axes[0] * zoom), f4(axes[2] * zoom)
    for j in range(side):
        x = f4((centre[0] - half * axes[0] + (j - half) * axes[1]) * zoom)
        y = f4((centre[1] - half * axes[2] + (j - half) * axes[3]) * zoom)
        row = out[j * stride :]
        for i in range(side):
            u, v = x + f4(i) * x_step, y + f4(i) * y_step
            u, v = u if u > zero else zero, v if v > zero else zero  # NaN too
            u, v = u if u < right else right, v if v < bottom else bottom
            column, line = i4(u), i4(v)
            at = u8(line) * width + u8(column)
            u, v = u - f4(column), v - f4(line)
            top = pixels[at] + u * (pixels[at + one] - pixels[at])
            low = pixels[at + width] + u * (pixels[at + width + one] - pixels[at + width])
            row[i] = top + v * (low - top)
