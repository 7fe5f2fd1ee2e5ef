"""Find a printed, four-sided face, such as a book's: it shares colours with any room, but not its outline."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.segmentation.boxes import shrunk, widened
from objrec_ros.segmentation.colour_models import to_lab

_SIDE = 450  # pixels of the working picture
_LINES = 80
_EDGE = 2.0  # change of colour per pixel
_STEP = 12.0  # change of colour from one side of an outline to the other
_GAP_PRICE = 4.0  # a pixel of outline off an edge undoes this many on one
_PRINTED = 0.1  # share of the face's pixels that lie on edges


def printed_face(image: Bytes, allowed: Array, least_side: float, least_support: float) -> Array | None:
    """Return the mask of the best such face round the middle of a BGR `image`, if there is one.

    It lies within the mask `allowed`, and each of its sides is `least_side` pixels long or more,
    and lies on an edge for the share `least_support` of its length.
    """
    small = shrunk(image, _SIDE)
    scale = np.divide(small.shape[1::-1], image.shape[1::-1])
    middle = (np.array(small.shape[1::-1]) - 1) / 2
    lab = cv2.GaussianBlur(to_lab(small), (0, 0), 0.7)
    dx, dy = (cv2.Sobel(lab, -1, x, 1 - x, scale=1 / 8) for x in (1, 0))
    # The structure tensor's xx, xy and yy: an edge's strength and direction, whatever its colours.
    tensor = np.dstack([np.einsum("ijk,ijk->ij", a, b) for a, b in ((dx, dx), (dx, dy), (dy, dy))])
    room = cv2.resize(allowed.view(np.uint8), small.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0
    tensor[~widened(room, 2)] = 0

    least_side *= scale.mean()
    angle, distance = _lines(tensor, middle, least_side)
    if len(angle) < 4:
        return None
    on_edge = _support(lab, tensor, middle, angle, distance)
    corners = _best_quadrilateral(angle, distance, on_edge, least_side, least_support)
    if corners is None:
        return None
    inner = widened(_polygon(corners + middle, small.shape), -4)
    if np.count_nonzero(tensor[inner][:, ::2].sum(axis=1) > (2 * _EDGE) ** 2) <= _PRINTED * inner.sum():
        return None  # a textureless thing is better cut by its colour, which keeps its handles
    return _polygon((corners + middle + 0.5) / scale - 0.5, image.shape) & allowed


def _lines(tensor: Floats, middle: Floats, least_side: float) -> tuple[Floats, Floats]:
    """Return the outward normals' angles, and distances from `middle`, of the best lines."""
    xx, xy, yy = cv2.split(tensor)
    energy = xx + yy
    peak_in_x, peak_in_y = (energy >= cv2.dilate(energy, np.ones(shape)) for shape in ((1, 3), (3, 1)))
    y, x = np.nonzero(np.where(xx > yy, peak_in_x, peak_in_y) & (energy > _EDGE**2))
    normal = np.arctan2(2 * xy[y, x], xx[y, x] - yy[y, x])[:, None] / 2
    right, down = x[:, None] - middle[0], y[:, None] - middle[1]
    outward = normal + np.pi * (right * np.cos(normal) + down * np.sin(normal) < 0)
    # Each edge pixel votes for the lines through it near its own direction, in half degrees.
    turn = (np.rint(np.degrees(outward) * 2).astype(int) + np.arange(-12, 13)) % 720
    angles = np.radians(np.arange(720) / 2)
    reach = int(np.hypot(*middle)) + 2
    far = np.rint(np.abs(right * np.cos(angles)[turn] + down * np.sin(angles)[turn])).astype(int)
    votes = np.bincount((turn * reach + far).ravel(), minlength=720 * reach).reshape(720, reach)
    wrapped = cv2.GaussianBlur(np.pad(votes.astype(np.float32), ((8, 8), (0, 0)), "wrap"), (3, 3), 0)
    peaks = np.where(wrapped >= cv2.dilate(wrapped, np.ones((13, 5), np.uint8)), wrapped, 0)[8:-8]
    peaks[:, : int(least_side / 5)] = 0
    turn, far = np.nonzero(peaks > least_side / 8)
    best = np.argsort(-peaks[turn, far], kind="stable")[:_LINES]
    return angles[turn[best]], far[best].astype(float)


def _support(lab: Floats, tensor: Floats, middle: Floats, angle: Floats, distance: Floats) -> Array:
    """Return (lines, 2 reach + 1): whether an edge runs along each line, pixel by pixel from its foot."""
    reach = int(np.hypot(*middle)) + 2
    along, cos, sin = np.arange(-reach, reach + 1), np.cos(angle)[:, None], np.sin(angle)[:, None]

    def beside(image: Floats, shift: float) -> Array:
        far = distance[:, None] + shift
        x, y = middle[0] + far * cos - along * sin, middle[1] + far * sin + along * cos
        return np.moveaxis(
            cv2.remap(image, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR), 2, 0
        )

    on_edge = np.zeros((len(angle), len(along)), bool)
    for shift in (-0.7, 0, 0.7):
        xx, xy, yy = beside(tensor, shift)
        across = xx * cos**2 + 2 * xy * cos * sin + yy * sin**2
        on_edge |= (across > _EDGE**2) & (across > 0.75 * (xx + yy))
    # A crease or a seam has the same colour on both sides.
    return on_edge & (np.linalg.norm(beside(lab, 2.5) - beside(lab, -2.5), axis=0) > _STEP)


def _best_quadrilateral(
    angle: Floats, distance: Floats, on_edge: Array, least_side: float, least_support: float
) -> Floats | None:
    """Return the (4, 2) corners, from the middle, of the four lines that close the best outline."""
    turn = angle - angle[:, None]  # from the row's line to the column's
    follows = np.sin(turn) > np.cos(np.radians(30))  # a right angle, in perspective
    # Where along the row's line the column's line crosses it.
    crossing = (distance - distance[:, None] * np.cos(turn)) / np.where(follows | follows.T, np.sin(turn), 1)
    reach = on_edge.shape[1] // 2
    index = np.rint(crossing + reach).astype(int).clip(0, 2 * reach)
    covered = np.take_along_axis(on_edge.cumsum(axis=1), index, axis=1)
    # Indexed by the line before a side, its own, and the line after.
    length, supported = (a[None] - a.T[..., None] for a in (crossing, covered))
    good = follows[..., None] & follows & (length >= least_side) & (supported >= least_support * length)
    merit = np.where(good, supported - _GAP_PRICE * (length - supported), -np.inf)
    sides = np.argwhere(good)
    a, b, c = sides[np.argsort(-merit[good], kind="stable")[:5000]].T
    total = merit[a, b, c][:, None] + merit[b, c] + merit[c, :, a] + merit[:, a, b].T
    if not (total > 0).any():
        return None
    row, d = np.unravel_index(total.argmax(), total.shape)
    lines = np.array([a[row], b[row], c[row], d])
    far, along = distance[lines], crossing[lines, np.roll(lines, -1)]
    cos, sin = np.cos(angle[lines]), np.sin(angle[lines])
    return np.c_[far * cos - along * sin, far * sin + along * cos]


def _polygon(corners: Floats, shape: tuple[int, ...]) -> Array:
    """Return the pixels whose centres lie inside. OpenCV's polygons are half a pixel wider."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    inside = np.ones(shape[:2], bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, axis=0)):
        inside &= (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0)
    return inside
