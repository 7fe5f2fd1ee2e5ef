"""What the comparing networks are given: a portrait, the crop under it, and how they relate at each pixel."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, Bytes, f4, u8
from objrec_ros.features.opponent import opponent
from objrec_ros.kernel import kernel
from objrec_ros.model.portrait import HUELESS

CHANNELS = 16
_FAINT = 0.12  # the change across two pixels at which an edge counts half

# The planes that are worked on. The first CHANNELS are the result: both pictures' opponent colours, their
# difference on the object, the mask, what is out of frame, the clarity of each picture's edges, how the two
# agree, how the outline runs along the crop's edges, and the distrust.
_SEEN, _TAUGHT, _DIFFERENCE, _MASK, _OUTSIDE = 0, 3, 6, 9, 10
_SEEN_EDGE, _TAUGHT_EDGE, _AGREEMENT, _ALONG_OUTLINE, _DISTRUST = range(11, CHANNELS)
_XX, _XY, _YY, _SEEN_GAIN, _TAUGHT_GAIN, _PLANES = range(CHANNELS, CHANNELS + 6)


def pair_channels(crops: Bytes, portraits: Bytes, distrusts: Array) -> Array:
    """(N, S, S, CHANNELS) float32, for N crops and portraits of (S, S, 4)."""
    channels = np.empty((*crops.shape[:3], CHANNELS), np.float32)
    # Each plane has a rim that repeats its border. Its rows lie end to end, so that every loop is long.
    planes = np.zeros((_PLANES, (crops.shape[1] + 2) ** 2), np.float32)
    _pair_all(crops, portraits, np.ascontiguousarray(distrusts, np.float32), planes, channels)
    return channels


@kernel
def _pair_all(crops: Array, portraits: Array, distrusts: Array, planes: Array, channels: Array) -> None:
    side = crops.shape[1]
    for n in range(len(crops)):
        _fill(crops[n], f4(1), planes[_SEEN:_TAUGHT], planes[_OUTSIDE])
        _fill(portraits[n], f4(distrusts[n] < HUELESS), planes[_TAUGHT:_DIFFERENCE], planes[_MASK])
        _sum_gradients(planes, side + 2)
        _relate_edges(planes, side + 2)
        _relate_colours(planes)
        for y in range(side):
            row, first = channels[n, y], u8((y + 1) * (side + 2) + 1)
            for x in range(side):
                for channel in range(_DISTRUST):
                    row[x, channel] = planes[channel, first + u8(x)]
                row[x, _DISTRUST] = distrusts[n]


@kernel
def _fill(picture: Array, hues: float, colours: Array, fourth: Array) -> None:
    """The opponent colours, and the fourth channel from 0 to 1."""
    side, at = len(picture), u8(0)
    for y in range(-1, side + 1):
        row = picture[min(max(y, 0), side - 1)]
        for x in range(-1, side + 1):
            pixel = row[u8(min(max(x, 0), side - 1))]
            brightness, redness, blueness = opponent(pixel)
            colours[0, at], colours[1, at], colours[2, at] = brightness, hues * redness, hues * blueness
            fourth[at], at = f4(pixel[3]) * f4(1 / 255), at + u8(1)


@kernel
def _neighbours(plane: Array, stride: int) -> tuple[Array, Array, Array, Array]:
    """Right, left, down and up of each pixel from the first inside the rim on."""
    return plane[stride + 2 :], plane[stride:], plane[2 * stride + 1 :], plane[1:]


@kernel
def _sum_gradients(planes: Array, stride: int) -> None:
    """Sum over colours: the crop's structure tensor, the portrait's gradient energy, and their product."""
    inner = planes[:, stride + 1 : -stride - 1]
    xx, xy, yy = planes[_XX, stride + 1 :], planes[_XY, stride + 1 :], planes[_YY, stride + 1 :]
    energy, product = planes[_TAUGHT_EDGE, stride + 1 :], planes[_AGREEMENT, stride + 1 :]
    for colour in range(3):
        right, left, down, up = _neighbours(planes[_SEEN + colour], stride)
        own_right, own_left, own_down, own_up = _neighbours(planes[_TAUGHT + colour], stride)
        kept = f4(colour > 0)
        for i in range(inner.shape[1]):
            dx, dy = right[i] - left[i], down[i] - up[i]
            xx[i], yy[i] = kept * xx[i] + dx * dx, kept * yy[i] + dy * dy
        for i in range(inner.shape[1]):
            xy[i] = kept * xy[i] + (right[i] - left[i]) * (down[i] - up[i])
        for i in range(inner.shape[1]):
            energy[i] = kept * energy[i] + (own_right[i] - own_left[i]) ** 2 + (own_down[i] - own_up[i]) ** 2
        for i in range(inner.shape[1]):
            across = (right[i] - left[i]) * (own_right[i] - own_left[i])
            product[i] = kept * product[i] + across + (down[i] - up[i]) * (own_down[i] - own_up[i])


@kernel
def _relate_edges(planes: Array, stride: int) -> None:
    inside, seen_gain, own_gain = planes[_OUTSIDE], planes[_SEEN_GAIN], planes[_TAUGHT_GAIN]
    xx, yy, seen, own, agreement = (
        planes[_XX],
        planes[_YY],
        planes[_SEEN_EDGE],
        planes[_TAUGHT_EDGE],
        planes[_AGREEMENT],
    )
    for i in range(len(xx)):
        gain = inside[i] / np.sqrt(xx[i] + yy[i] + f4(_FAINT**2))
        seen_gain[i], seen[i] = gain, np.sqrt(xx[i] + yy[i]) * gain
    for i in range(len(xx)):
        gain = f4(1) / np.sqrt(own[i] + f4(_FAINT**2))
        own_gain[i], own[i] = gain, np.sqrt(own[i]) * gain
    for i in range(len(xx)):
        agreement[i] *= f4(2) * seen_gain[i] * own_gain[i]
    # An outline's contrast follows the backdrop, so only the direction of the crop's edge counts there.
    (right, left, down, up), first = _neighbours(planes[_MASK], stride), stride + 1
    xx, xy, yy, seen_gain, out = (
        xx[first:],
        planes[_XY, first:],
        yy[first:],
        seen_gain[first:],
        planes[_ALONG_OUTLINE, first:-first],
    )
    for i in range(len(out)):
        nx, ny = right[i] - left[i], down[i] - up[i]
        along = (nx * nx - ny * ny) * (xx[i] - yy[i]) + f4(4) * nx * ny * xy[i]
        out[i] = f4(2) * along * seen_gain[i] ** 2 / np.sqrt(nx * nx + ny * ny + f4(0.05))


@kernel
def _relate_colours(planes: Array) -> None:
    inside, mask = planes[_OUTSIDE], planes[_MASK]
    for colour in range(3):
        seen, taught, difference = (
            planes[_SEEN + colour],
            planes[_TAUGHT + colour],
            planes[_DIFFERENCE + colour],
        )
        for i in range(len(mask)):
            difference[i], seen[i] = f4(2) * inside[i] * mask[i] * (seen[i] - taught[i]), inside[i] * seen[i]
    for i in range(len(mask)):
        inside[i] = f4(1) - inside[i]
