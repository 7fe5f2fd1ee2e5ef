"""The keys by which a view is proposed: its keypoints, and the code of each of its examples."""

from __future__ import annotations

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.features.descriptors import LENGTH, Features, describe
from objrec_ros.features.frame import to_grey
from objrec_ros.features.keypoints import find_blobs
from objrec_ros.features.scale_space import build_scale_space
from objrec_ros.features.vocabulary import vocabulary
from objrec_ros.features.windows import CODE
from objrec_ros.geometry.homography import affine, local_scale, transform
from objrec_ros.model.canvas import Canvas
from objrec_ros.model.example import Example
from objrec_ros.model.portrait import ROTATIONS, pixel_size, window_codes, window_frame
from objrec_ros.model.template import TEMPLATE_POINTS, make_template
from objrec_ros.workers import Workers

FIXED_POINT = 2048  # steps per unit in a key's frame

# `frame` is x, y and a row-major 2 × 2 matrix: the feature's own axes in view coordinates.
KEY = np.dtype([("frame", "i2", 6), ("cell", "u2"), ("descriptor", "i1", LENGTH)])
WINDOW_KEY = np.dtype(
    [
        ("from_view", "f8", (3, 3)),  # to the example's window units
        ("metres", "f8"),  # to a window unit, as sensed; 0 if not known
        ("size", "f8"),  # pixels to a window unit, as taught
        ("template", "f4", (3, TEMPLATE_POINTS)),  # x and y in window units, and the normal's angle
        ("codes", "f2", (ROTATIONS, CODE)),
    ]
)

# Teaching can afford what a frame cannot: the object is also described as if tilted by about 50°.
_TILT, _TILT_DIRECTIONS, _TILTED_RESOLUTION = 1.65, 5, 72.0
_FACE_ON_BLOBS, _TILTED_BLOBS = 220, 55
_BEST_SIZE = 0.07  # sigma in units


def window_key(example: Example, to_view: Floats) -> Array:
    """One WINDOW_KEY record, for a view that `to_view` takes the example's pixels to."""
    frame = window_frame(example)
    fields = np.linalg.inv(to_view @ frame), local_scale(frame) * pixel_size(example), local_scale(frame)
    return np.array([(*fields, make_template(example, frame), window_codes(example, frame))], WINDOW_KEY)


def make_keys(features: Features, to_view: Floats) -> Array:
    """KEY records for `features`, which the affine map `to_view` takes to view coordinates."""
    frames, descriptors = features
    u, v = frames[:, 2], frames[:, 3]
    axes = to_view[:2, :2] @ np.stack([u, -v, v, u], 1).reshape(-1, 2, 2)
    keys = np.empty(len(frames), KEY)
    placed = np.hstack([transform(to_view, frames[:, :2]), axes.reshape(-1, 4)])
    keys["frame"] = np.rint(placed * FIXED_POINT).clip(-32767, 32767)
    keys["descriptor"], keys["cell"] = descriptors, vocabulary().nearest_cells(descriptors, 1)[:, 0]
    return keys


def keypoint_keys(canvas: Canvas, workers: Workers) -> Array:
    """Keypoints of the object face on, then of simulated tilts."""

    def keys_of(direction: int | None) -> Array:
        if direction is None:
            grey, mask, to_view, count = to_grey(canvas.picture), canvas.mask, canvas.to_view, _FACE_ON_BLOBS
        else:
            grey, mask, to_view = _tilted(small, np.pi * direction / _TILT_DIRECTIONS)
            count = _TILTED_BLOBS
        space = build_scale_space(grey)
        blobs = find_blobs(space, workers)
        depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)[blobs[:, 1].astype(int), blobs[:, 0].astype(int)]
        blobs, depth = blobs[depth > blobs[:, 2]], depth[depth > blobs[:, 2]]
        # Small blobs are gone when the object is far; large ones, and those at the rim, see the backdrop.
        size = blobs[:, 2] * local_scale(to_view) / _BEST_SIZE
        worth = np.sqrt(blobs[:, 3]) * np.minimum(size, 1 / size) ** 2 * np.minimum(depth / blobs[:, 2], 4)
        keypoints = describe(space, blobs[np.argsort(-worth, kind="stable")[:count]])
        return make_keys(keypoints, to_view)

    small = canvas.resized(min(canvas.resolution, _TILTED_RESOLUTION))
    return np.concatenate(workers.map(keys_of, [None, *range(_TILT_DIRECTIONS)]))


def _tilted(canvas: Canvas, angle: float) -> tuple[Bytes, Array, Floats]:
    """Grey picture, mask and map to the view, squeezed along one direction."""
    height, width = canvas.mask.shape
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ rotation.T
    turned = affine(rotation, *-corners.min(0))
    size = tuple(np.ptp(corners, axis=0).astype(int).tolist())

    def squeeze(source: Bytes, border: int) -> Bytes:
        source = cv2.warpAffine(source, turned[:2], size, borderMode=border)
        return cv2.resize(source, None, fx=1 / _TILT, fy=1, interpolation=cv2.INTER_AREA)

    to_view = canvas.to_view @ np.linalg.inv(turned) @ affine(np.diag([_TILT, 1]), (_TILT - 1) / 2)
    mask = squeeze(canvas.mask, cv2.BORDER_CONSTANT)
    return squeeze(to_grey(canvas.picture), cv2.BORDER_REPLICATE), mask // 128, to_view
