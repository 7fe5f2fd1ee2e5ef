"""The image in colour at falling resolutions, and crops of it under homographies."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, f4, i4, u1, u8
from objrec_ros.kernel import kernel

_SMALLEST = 12  # pixels: a level with a shorter side is the last

# `start` is in bytes, and `step` is the image's pixels to one of the level's.
COLOUR_LEVEL = np.dtype([("start", "i8"), ("width", "i8"), ("height", "i8"), ("step", "f8")])


class Pyramid(NamedTuple):
    """Levels shrink by √2. Pixel p of a level is at (p + 0.5) * step - 0.5 in the image."""

    pixels: Array  # uint8 BGR: all levels, end to end
    levels: Array  # COLOUR_LEVEL

    def picture(self, level: int) -> Bytes:
        start, width, height, _ = self.levels[level].item()
        return self.pixels[start : start + 3 * width * height].reshape(height, width, 3)


def build_pyramid(picture: Bytes) -> Pyramid:
    """The pyramid of a BGR or grey picture, which is at least 2 pixels each way."""
    pictures = [picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)]
    while min(pictures[-1].shape[:2]) >= _SMALLEST:
        source, zoom = (pictures[0], 0.5**0.5) if len(pictures) == 1 else (pictures[-2], 0.5)
        pictures.append(cv2.resize(source, None, fx=zoom, fy=zoom))
    starts = np.cumsum([0] + [each.size for each in pictures])
    levels = [(starts[n], each.shape[1], each.shape[0], 2 ** (n / 2)) for n, each in enumerate(pictures)]
    return Pyramid(np.concatenate([each.reshape(-1) for each in pictures]), np.array(levels, COLOUR_LEVEL))


@kernel
def level_for(levels: Array, step: float) -> int:
    """The coarsest level whose pixels are no wider than about `step` pixels of the image."""
    level = 0
    while level < len(levels) - 1 and levels[level + 1].step < 1.1 * step:
        level += 1
    return level


@kernel
def interpolate(pixels: Array, width: int, x: float, y: float) -> tuple[float, float, float]:
    """Blue, green and red between the pixels of one level. The point must lie before the last of them."""
    column, row = i4(x), i4(y)
    right, down = f4(x) - f4(column), f4(y) - f4(row)
    top = u8(3) * (u8(row) * u8(width) + u8(column))
    low = top + u8(3) * u8(width)
    d = right * down
    a, b, c = f4(1) - right - down + d, right - d, down - d
    return (
        a * f4(pixels[top]) + b * f4(pixels[top + u8(3)]) + c * f4(pixels[low]) + d * f4(pixels[low + u8(3)]),
        a * f4(pixels[top + u8(1)])
        + b * f4(pixels[top + u8(4)])
        + c * f4(pixels[low + u8(1)])
        + d * f4(pixels[low + u8(4)]),
        a * f4(pixels[top + u8(2)])
        + b * f4(pixels[top + u8(5)])
        + c * f4(pixels[low + u8(2)])
        + d * f4(pixels[low + u8(5)]),
    )


def crops_of(pyramid: Pyramid, homographies: Array, side: int) -> Bytes:
    """(N, side, side, 4): BGR, then 255 inside the image and 0 outside it.

    Each of the (N, 3, 3) `homographies` takes the square from -1 to 1 to the image's pixels.
    """
    crops = np.empty((len(homographies), side, side, 4), np.uint8)
    _crop_all(pyramid, np.ascontiguousarray(homographies, float), crops)
    return crops


@kernel
def _crop_all(pyramid: Pyramid, homographies: Array, crops: Array) -> None:
    for n in range(len(crops)):
        h = homographies[n]
        xx, xy = h[0, 0] * h[2, 2] - h[0, 2] * h[2, 0], h[0, 1] * h[2, 2] - h[0, 2] * h[2, 1]
        yx, yy = h[1, 0] * h[2, 2] - h[1, 2] * h[2, 0], h[1, 1] * h[2, 2] - h[1, 2] * h[2, 1]
        step = np.sqrt(abs(xx * yy - xy * yx)) / h[2, 2] ** 2 * 2 / crops.shape[1]
        crop_level(pyramid, level_for(pyramid.levels, step), h, crops[n])


@kernel
def crop_level(pyramid: Pyramid, number: int, homography: Array, crop: Array) -> None:
    """Fill one crop from one level. Outside the image, its border is repeated."""
    level, h, side = pyramid.levels[number], homography, len(crop)
    pixels, zoom, half = pyramid.pixels[level.start :], f4(1 / level.step), f4(0.5)
    right, bottom, zero, pitch = f4(level.width - 1.01), f4(level.height - 1.01), f4(0), 2 / side
    x_step, y_step, w_step = f4(h[0, 0] * pitch), f4(h[1, 0] * pitch), f4(h[2, 0] * pitch)
    for row in range(side):
        u, v = pitch / 2 - 1, (row + 0.5) * pitch - 1
        x0, y0 = f4(h[0, 0] * u + h[0, 1] * v + h[0, 2]), f4(h[1, 0] * u + h[1, 1] * v + h[1, 2])
        w0 = f4(h[2, 0] * u + h[2, 1] * v + h[2, 2])
        for column in range(side):
            inverse = f4(1) / (w0 + f4(column) * w_step)
            x = ((x0 + f4(column) * x_step) * inverse + half) * zoom - half
            y = ((y0 + f4(column) * y_step) * inverse + half) * zoom - half
            inside = (x > -half) & (x < right + half) & (y > -half) & (y < bottom + half)
            x, y = x if x > zero else zero, y if y > zero else zero  # NaN too
            blue, green, red = interpolate(pixels, level.width, min(x, right), min(y, bottom))
            out = crop[row, column]
            out[0], out[1], out[2] = u1(i4(blue + half)), u1(i4(green + half)), u1(i4(red + half))
            out[3] = 255 if inside else 0
