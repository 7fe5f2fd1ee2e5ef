"""An example as the networks see it: a small picture for the comparer, and a smaller one for proposals."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.features.network import forward, layers_of
from objrec_ros.features.opponent import NEUTRAL, opponent_planes
from objrec_ros.features.windows import WINDOW_RESOLUTION, WINDOW_SIDE
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import read_at
from objrec_ros.geometry.homography import affine, local_scale, resizing, transform
from objrec_ros.model.canvas import hull_of, own_coordinates
from objrec_ros.model.example import Example

PORTRAIT_SIDE = 48  # pixels
_MARGIN = 0.28  # units of surroundings round the object
_MOST_STRETCH = 2.5  # a thin object is widened to fill its square, but by no more than this
CELLS = 12  # across a portrait: each has one depth, and the comparer gives it one state
CELL_CENTRES = (np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T + 0.5) * 2 / CELLS - 1  # x, y, row by row

# One example of a view, drawn in the square from -1 to 1.
PORTRAIT = np.dtype(
    [
        ("picture", "u1", (PORTRAIT_SIDE, PORTRAIT_SIDE, 4)),  # BGR and the mask
        ("thumbnail", "u1", (PORTRAIT_SIDE // 2, PORTRAIT_SIDE // 2, 4)),
        ("to_view", "f8", (3, 3)),  # from the square
        ("from_view", "f8", (3, 3)),
        ("member", "i8"),
        ("distrust", "f4"),  # see DISTRUST
        ("cover", "f4", CELLS**2),  # the share of each cell that is the object
        ("depth", "f4", CELLS**2),  # metres, as sensed on the object; NaN elsewhere
        ("metres", "f4"),  # the side of a square of the same area as this one, at that depth; 0 without
    ],
    align=True,
)
_MOSTLY = 0.7  # the cover of a cell whose depth is surely the object's own

ROTATIONS = 16  # at which an example has a code
_WINDOW_REACH = 1.55  # window units from the centroid to the object's farthest point, at most
_OVERSAMPLING = 1.5  # a window is drawn this much finer before it is rotated

# What the networks are told of an example's colours: 0 to take them as they are, 1 for a bare shape.
DISTRUST = {"camera": 0.0, "scan": 1 / 3, "grey": 2 / 3, "none": 1.0}
HUELESS, SHAPE_ONLY = 0.5, 0.9  # above these, a portrait's hues mean nothing, and then its brightness


def distrust_of(example: Example) -> float:
    pixels = example.pixels
    grey = example.colours != "none" and (pixels.ndim == 2 or bool((pixels == pixels[..., :1]).all()))
    return DISTRUST["grey" if grey else example.colours]


def make_portrait(example: Example, to_view: Floats) -> Array:
    """One PORTRAIT record, for a view that `to_view` takes the example's pixels to."""
    portrait: Array = np.zeros(1, PORTRAIT)
    frame = portrait_frame(example)
    portrait["picture"], portrait["to_view"] = draw_portrait(example, frame), to_view @ frame
    portrait["thumbnail"], portrait["from_view"] = halved(portrait["picture"]), np.linalg.inv(to_view @ frame)
    cover = cv2.resize(portrait["picture"][0, ..., 3], (CELLS, CELLS), interpolation=cv2.INTER_AREA) / 255
    portrait["distrust"], portrait["cover"], portrait["depth"] = distrust_of(example), cover.ravel(), np.nan
    if example.depth is not None:
        depth = read_at(example.depth, transform(frame, CELL_CENTRES) - example.offset)
        portrait["depth"] = np.where(cover.ravel() > _MOSTLY, depth, np.nan)
    portrait["metres"] = 2 * local_scale(frame) * pixel_size(example)
    return portrait


def pixel_size(example: Example) -> float:
    """Metres across one pixel at the object's sensed depth; 0 if that is not known."""
    if example.depth is None or example.camera is None:
        return 0.0
    depths = example.depth[(example.mask > 0) & np.isfinite(example.depth)]
    enough = len(depths) > cv2.countNonZero(example.mask) / 4
    return float(np.median(depths)) / focal_length(example.camera) if enough else 0.0


def focal_length(camera: Camera) -> float:
    """In pixels: the mean over both directions."""
    return float(np.sqrt(camera.k[0, 0] * camera.k[1, 1]))


def portrait_frame(example: Example) -> Floats:
    """(3, 3) from the square between -1 and 1 to example pixels: the tightest box, with a margin."""
    (x, y), sides, degrees = cv2.minAreaRect(hull_of(example).astype(np.float32))
    halves = (np.array(sides) + 1) / 2 + _MARGIN / own_coordinates(example)[0, 0]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return affine(
        np.array([[cos, -sin], [sin, cos]]) * np.maximum(halves, halves.max() / _MOST_STRETCH), x, y
    )


def draw_portrait(example: Example, frame: Floats, side: int = PORTRAIT_SIDE) -> Bytes:
    """(side, side, 4): the BGR picture and the mask in a `frame`. Unknown surroundings are neutral."""
    to_example = affine(1.0, *np.negative(example.offset)) @ frame @ affine(2 / side, *[1 / side - 1] * 2)
    pixels = example.pixels if example.pixels.ndim == 3 else cv2.cvtColor(example.pixels, cv2.COLOR_GRAY2BGR)
    source = np.dstack([pixels, example.mask])
    if (step := local_scale(to_example)) > 1.2:  # a warp alone would alias
        size = [max(round(length / step), 1) for length in source.shape[1::-1]]
        source = cv2.resize(source, size, interpolation=cv2.INTER_AREA)
        to_example = resizing(pixels.shape, source.shape) @ to_example
    flags, unknown = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (NEUTRAL, NEUTRAL, NEUTRAL, 0)
    portrait: Bytes = cv2.warpAffine(source, to_example[:2], (side, side), flags=flags, borderValue=unknown)
    return portrait


def window_frame(example: Example) -> Floats:
    """(3, 3) from window units to example pixels. They are the view's units, but larger for a long object."""
    own = own_coordinates(example)
    reach = np.hypot(*transform(own, hull_of(example)).T).max()
    frame: Floats = np.linalg.inv(own) @ affine(max(reach / _WINDOW_REACH, 1.0))
    return frame


def draw_cutout(example: Example, frame: Floats) -> Array:
    """(S, S, 4) float32: the object's colours and its mask in a `window_frame`, and zeros round it."""
    side = round(_OVERSAMPLING * WINDOW_SIDE)
    portrait = draw_portrait(example, frame @ affine(WINDOW_SIDE / WINDOW_RESOLUTION / 2), side)
    cutout: Array = opponent_planes(portrait[..., :3], 1.0) * (portrait[..., 3:] / np.float32(255))
    return cutout


def rotated_windows(cutout: Array, angles: Floats, distrust: float) -> Array:
    """(N, side + 2, side + 2, 5): a cutout at each rotation in radians, and `distrust`, in a rim of zeros."""
    windows = np.zeros((len(angles), WINDOW_SIDE + 2, WINDOW_SIDE + 2, 5), np.float32)
    middle = (len(cutout) - 1) / 2
    for window, angle in zip(windows[:, 1:-1, 1:-1], angles.tolist()):
        warp = cv2.getRotationMatrix2D((middle, middle), -np.degrees(angle), WINDOW_SIDE / len(cutout))
        warp[:, 2] += (WINDOW_SIDE - 1) / 2 - middle
        window[..., :4], window[..., 4] = cv2.warpAffine(cutout, warp, (WINDOW_SIDE, WINDOW_SIDE)), distrust
    return windows


def window_codes(example: Example, frame: Floats) -> Array:
    """(ROTATIONS, CODE) float32. Its product with a window's code is about a log likelihood ratio."""
    angles = np.arange(ROTATIONS) * 2 * np.pi / ROTATIONS
    windows = rotated_windows(draw_cutout(example, frame), angles, distrust_of(example))
    codes: Array = forward(layers_of("proposer", "cutout"), windows)[:, 0, 0] / 2
    return codes


def halved(portraits: Bytes) -> Bytes:
    """(N, S, S, 4) portraits or crops at half their side."""
    count, side = portraits.shape[:2]
    tall = cv2.resize(portraits.reshape(-1, side, 4), (side // 2, count * side // 2))
    return tall.reshape(count, side // 2, side // 2, 4)
