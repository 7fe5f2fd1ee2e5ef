"""From the arguments of `learn` to an example: check them, resolve the region, crop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.errors import BadInput, NothingToLearn
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import to_metres
from objrec_ros.limits import Box, check_box, check_image
from objrec_ros.model.example import Example
from objrec_ros.segmentation.boxes import bounds, grown, window, without_specks
from objrec_ros.segmentation.choice import find_object
from objrec_ros.segmentation.cues import Picture, as_bgr
from objrec_ros.segmentation.cut import Cut

Roi = Sequence[float] | Literal["auto"]

# Of the region's size, kept on each side. Edges and keypoints are measured across the outline, and what
# matches together with these surroundings, while the middle does not, is only the backdrop.
_MARGIN = 0.25
_LEAST_MARGIN = 12  # pixels, for thin things
_LEAST_AREA = 200  # pixels: less holds hardly two patches
_BLANK = 6  # grey levels: a smoothed picture that spans less shows only noise
_LONE = 0.1  # of the root of a mask's area: a speck this far from the rest is a slip of the brush
_MOST_RECENT = 4  # frames that are compared: more add time, and no evidence
_SHORTEST, _LONGEST = 1e-6, 1e4  # metres: from a microscope's field to an aerial view
_ROTATION_SLACK = 0.02  # passes a matrix typed with two or three decimals


def make_example(
    image: Array,
    *,
    mask: Array | None = None,
    roi: Roi | None = None,
    point: Sequence[float] | None = None,
    width: float | None = None,
    depth: Array | None = None,
    camera: Camera | None = None,
    pose: Array | None = None,
    recent: Sequence[Array] = (),
) -> Example:
    """Return the example that these arguments of `Recognizer.learn` describe, with id 0.

    Given both `mask` and a box as `roi`, the object is the part of the mask inside the box.
    """
    image = check_image(image)
    size = image.shape[1], image.shape[0]
    metres = None if depth is None else to_metres(depth, image.shape)
    camera, width = _checked_camera(camera, image), checked_width(width)
    if pose is not None:
        if camera is None:
            raise BadInput("A pose needs the camera's calibration too. Give `camera`, or leave out `pose`.")
        pose = checked_transform(pose)
    box = _checked_box(roi, size)
    pixel = None if point is None else _checked_point(point, box or (0, 0, *size))
    if mask is not None and pixel is not None:
        raise BadInput("A mask already says where the object is. Give a mask or a point, not both.")

    kind: Literal["whole", "mask", "roi", "point", "auto"]
    if mask is not None:
        given = _checked_mask(mask, size, box)
        kind, cut = "mask", Cut(without_specks(given, math.ceil(_LONE * math.sqrt(given.sum()))), 1.0)
    elif roi is None and pixel is None:
        kind, cut = "whole", Cut(np.ones(image.shape[:2], bool), 1.0)
    else:
        kind = "roi" if box else "point" if pixel else "auto"
        cut = find_object(Picture(as_bgr(image), metres), box, pixel, _checked_frames(recent, image))

    region, certainty = cut.mask, cut.certainty
    crop = grown(bounds(region), _MARGIN, image.shape, at_least=_LEAST_MARGIN)
    pixels, region = image[window(crop)].copy(), region[window(crop)] * np.uint8(255)
    _refuse_if_bare(pixels, region)
    cropped_depth = None if metres is None else metres[window(crop)].copy()
    return Example(
        0, pixels, crop[:2], size, region, kind, box, cropped_depth, camera, pose, width, certainty=certainty
    )


def _refuse_if_bare(pixels: Bytes, region: Bytes) -> None:
    if (area := cv2.countNonZero(region)) < _LEAST_AREA:
        raise NothingToLearn(
            f"The region is too small to recognise: {area} pixels, and it takes {_LEAST_AREA}. "
            "Bring the object closer, or give a larger region."
        )
    # A textureless object is known by its outline, so the pixels just outside it count too.
    near = cv2.dilate(region, np.ones((7, 7), np.uint8))
    channels = cv2.split(cv2.blur(pixels, (5, 5)))
    if max(np.ptp(cv2.minMaxLoc(channel, near)[:2]) for channel in channels) < _BLANK:
        raise NothingToLearn(
            "The region is blank: it shows no pattern and no outline. "
            "Check the light and the region, and show a textureless object against a contrasting backdrop."
        )


def _checked_mask(mask: Array, size: tuple[int, int], box: Box | None) -> Array:
    """Return the mask as booleans."""
    mask = np.asarray(mask)
    if mask.dtype.kind not in "biuf" or mask.ndim not in (2, 3) or mask.shape[1::-1] != size:
        raise BadInput(
            f"The mask ({mask.dtype}, shape {mask.shape}) does not fit the {size[0]}x{size[1]} image. "
            "Give an array of the image's height and width that is non-zero on the object."
        )
    if mask.dtype.kind == "f" and np.isnan(mask).any():
        raise BadInput("The mask holds NaN. Make it zero off the object and non-zero on it.")
    on = mask != 0 if mask.ndim == 2 else np.asarray(mask[..., :3].any(axis=2))  # a fourth channel is opacity
    region = np.zeros(on.shape, bool)
    inside = window(box or (0, 0, *size))
    region[inside] = on[inside]
    if not region.any():
        where = " inside the roi" if box else ""
        raise BadInput(f"The mask is zero everywhere{where}. Make it non-zero on the object.")
    return region


def _checked_frames(recent: Sequence[Array], image: Bytes) -> list[Bytes]:
    frames = [check_image(frame) for frame in list(recent)[-_MOST_RECENT:]]
    if any(frame.shape != image.shape for frame in frames):
        raise BadInput(f"The recent frames must be of the same camera, and of shape {image.shape} too.")
    return [as_bgr(frame) for frame in frames]


def _checked_box(roi: Roi | None, size: tuple[int, int]) -> Box | None:
    """Return the part of `roi` that lies in the image, or None if it is no box."""
    if isinstance(roi, str) and roi != "auto":
        raise BadInput(f'A roi is (x, y, width, height) in pixels, or "auto"; {roi!r:.80} is neither.')
    return None if roi is None or isinstance(roi, str) else check_box(roi, size, "roi")


def _checked_point(point: Sequence[float], within: Box) -> tuple[int, int]:
    malformed = BadInput(f"A point is (x, y) in pixels, not {point!r:.80}.")
    try:
        numbers = np.array(point, float)
    except (TypeError, ValueError, OverflowError):
        raise malformed from None
    if numbers.shape != (2,) or not np.isfinite(numbers).all():
        raise malformed
    (x, y), (left, top, w, h) = (round(number) for number in numbers.tolist()), within
    if not (left <= x < left + w and top <= y < top + h):
        raise BadInput(
            f"The point {x, y} lies outside the image or the roi: x runs from {left} to {left + w - 1}, "
            f"and y from {top} to {top + h - 1}. Give a pixel on the object, counted from the top left."
        )
    return x, y


def checked_width(width: float | None) -> float | None:
    """Return a width in metres as a float."""
    if width is None:
        return None
    try:
        metres = float(width)
    except (TypeError, ValueError, OverflowError):
        metres = math.nan
    if not _SHORTEST <= metres <= _LONGEST:
        raise BadInput(
            f"The width must be a positive number of metres, from {_SHORTEST:g} to {_LONGEST:g}, "
            f"or left out, not {width!r:.80}."
        )
    return metres


def _checked_camera(camera: Camera | None, image: Bytes) -> Camera | None:
    if camera is None:
        return None
    if not isinstance(camera, Camera):
        raise BadInput(f"The camera must be a Camera(k, size), not a {type(camera).__name__}.")
    return camera.for_image(image.shape)


def checked_transform(transform: Array) -> Floats:
    """Return a 4x4 rigid transform with its rotation made exact."""
    malformed = BadInput(
        "A pose is a 4x4 matrix: a rotation, a translation in metres in the last column, "
        "and a last row of 0, 0, 0, 1."
    )
    try:
        matrix = np.array(transform, float)
    except (TypeError, ValueError, OverflowError):
        raise malformed from None
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or not np.allclose(matrix[3], [0, 0, 0, 1]):
        raise malformed
    if np.abs(matrix[:3, 3]).max() > _LONGEST:
        raise BadInput(f"A pose's translation is in metres, {_LONGEST:g} at most, not {matrix[:3, 3]}.")
    u, stretch, vt = np.linalg.svd(matrix[:3, :3])
    if np.abs(stretch - 1).max() > _ROTATION_SLACK or np.linalg.det(u @ vt) < 0:
        raise malformed
    if np.abs(stretch - 1).max() > 1e-12:  # an exact pose comes back bit for bit
        matrix[:3, :3] = u @ vt
    return matrix
