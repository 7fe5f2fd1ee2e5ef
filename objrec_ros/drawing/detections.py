"""Drawing results on a copy of a picture."""

from __future__ import annotations

import colorsys
import unicodedata
import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.detection import Detection
from objrec_ros.geometry.camera import Camera

Colour = tuple[int, int, int]  # BGR

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_TAUGHT = (80, 230, 80)
_AXES = ((60, 60, 255), (60, 220, 60), (255, 120, 40))  # x red, y green, z blue, as in RViz
_SHIFT = 4  # bits of subpixel precision
_FAR = 1e6  # pixels: OpenCV's fixed point overflows not far beyond


def draw_detections(image: Array, detections: Sequence[Detection], camera: Camera | None = None) -> Bytes:
    """Return a BGR copy with each outline, name and probability; given the camera, each pose's axes."""
    picture = canvas(image)
    for detection in reversed(detections):
        draw_line(picture, detection.outline, colour_of(detection.name), closed=True)
        if camera is not None and detection.pose is not None and detection.has_orientation:
            _draw_axes(picture, detection.pose, max(detection.box_size) / 2, camera.for_image(image.shape))
    for detection in reversed(detections):  # labels go on top of all lines, the most probable last
        name = f"{detection.name} #{detection.id}" if detection.id else detection.name
        text = f"{name} {percent(detection.probability)}"
        if detection.pose is not None:
            text += f" {np.linalg.norm(detection.pose[:3, 3]):.2f} m"
        draw_label(picture, text, top_of(detection.outline), colour_of(detection.name))
    return picture


def draw_taught(image: Array, outline: Floats, text: str = "") -> Bytes:
    """Return a BGR copy in which all but the taught region is dimmed."""
    picture = canvas(image)
    inside = np.zeros(picture.shape[:2], np.uint8)
    cv2.fillPoly(inside, [_fixed(outline)], 255, shift=_SHIFT)
    picture[inside == 0] //= 3
    draw_line(picture, outline, _TAUGHT, closed=True)
    if text:
        draw_label(picture, text, top_of(outline), _TAUGHT)
    return picture


def canvas(image: Array) -> Bytes:
    """Return a BGR copy to draw on."""
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image[..., :3].copy()


def colour_of(name: str) -> Colour:
    """Return a bright colour that stays the same from run to run."""
    red, green, blue = colorsys.hsv_to_rgb(zlib.crc32(name.encode()) * 0.618034 % 1, 0.65, 255)
    return int(blue), int(green), int(red)


def percent(probability: float) -> str:
    """Spell a probability without rounding it up to certainty."""
    return ">99%" if probability > 0.99 else f"{probability:.0%}"


def top_of(outline: Floats) -> Floats:
    return outline[np.argmin(outline[:, 1] + outline[:, 0] / 4)]


def draw_line(picture: Bytes, points: Array, colour: Colour, closed: bool = False, weight: float = 2) -> None:
    """Join (N, 2) pixels. `weight` is the thickness on a VGA picture."""
    thickness = max(1, round(weight * _zoom(picture)))
    cv2.polylines(picture, [_fixed(points)], closed, colour, thickness, cv2.LINE_AA, _SHIFT)


def draw_label(picture: Bytes, text: str, above: Array, colour: Colour) -> None:
    """Write on a coloured tag above a point, moved if need be to stay inside the picture."""
    # OpenCV 4's fonts have ASCII alone: drop accents, and mark what else they lack.
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    text = letters.encode("ascii", "replace").decode()
    zoom = _zoom(picture)
    size, thickness, pad = 0.5 * zoom, round(zoom), round(4 * zoom)
    (width, height), _ = cv2.getTextSize(text, _FONT, size, thickness)
    width, height = width + 2 * pad, height + 2 * pad
    x = int(max(0, min(above[0], picture.shape[1] - width)))
    y = int(max(0, min(above[1] - height, picture.shape[0] - height)))
    cv2.rectangle(picture, (x, y), (x + width, y + height), colour, cv2.FILLED)
    cv2.putText(picture, text, (x + pad, y + height - pad), _FONT, size, (0, 0, 0), thickness, cv2.LINE_AA)


def _draw_axes(picture: Bytes, pose: Floats, length: float, camera: Camera) -> None:
    origin = pose[:3, 3]
    points = np.vstack([origin, origin + (length or origin[2] / 10) * pose[:3, :3].T])
    if points[:, 2].min() > 0:
        start, *ends = camera.project(points)
        for end, colour in zip(ends, _AXES):
            draw_line(picture, np.array([start, end]), colour)


def _zoom(picture: Bytes) -> float:
    return max(1.0, max(picture.shape[:2]) / 900)


def _fixed(points: Array) -> Array:
    return np.rint(np.clip(np.nan_to_num(points), -_FAR, _FAR) * 2**_SHIFT).astype(np.int32)
