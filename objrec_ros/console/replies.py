"""From the node's messages to what the page shows: JSON and JPEG."""

from __future__ import annotations

import base64
import math
from typing import Any

import cv2
import numpy as np

from objrec_ros.arrays import Bytes
from objrec_ros.frames.encodings import decode_image, decode_mask

PICTURE_SIZE = 960  # pixels: the longest side of a picture that fills the page's stage
_QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 80]
_EDGE = (150, 235, 80)  # BGR


def detection(message: Any, in_camera_frame: bool) -> dict[str, Any]:
    """The distance is from the camera, so a pose in a target frame gives none."""
    position, has_distance = message.pose.pose.position, message.has_position and in_camera_frame
    return {
        "name": message.name,
        "id": message.id,
        "probability": message.probability,
        "outline": outline(message.outline),
        "distance": math.hypot(position.x, position.y, position.z) if has_distance else None,
    }


def known_object(message: Any) -> dict[str, Any]:
    size = message.box_size
    return {
        "name": message.name,
        "examples": list(message.example_ids),
        "size": [size.x, size.y, size.z],
        "coverage": message.coverage,
        "ignored": message.ignored,
    }


def outline(polygon: Any) -> list[tuple[float, float]]:
    """JSON has no word for a corner at infinity."""
    return [(round(p.x, 1), round(p.y, 1)) for p in polygon.points if math.isfinite(p.x + p.y)]


def live_picture(message: Any) -> dict[str, Any]:
    """`size` is in the camera's pixels, like all coordinates of the page."""
    image = decode_image(message)
    scale = PICTURE_SIZE / max(image.shape[:2])
    size = image.shape[1], image.shape[0]
    if scale < 1:
        image = cv2.resize(image, [math.ceil(side * scale) for side in size], interpolation=cv2.INTER_AREA)
    return {"picture": data_url(_jpeg(image)), "size": size, "frame": message.header.frame_id}


def cut_picture(reply: Any) -> bytes:
    """Return a reply of ~/get_picture as a JPEG in which all but the object is dimmed."""
    image, inside = np.atleast_3d(decode_image(reply.image)), np.atleast_3d(decode_mask(reply.mask) > 0)
    picture = np.ascontiguousarray(np.where(inside, image, image // 2) * np.ones(3, np.uint8))
    if not inside.all():
        edges = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(picture, edges, -1, _EDGE, 2, cv2.LINE_AA)
    return _jpeg(picture)


def data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def _jpeg(image: Bytes) -> bytes:
    return bytes(cv2.imencode(".jpg", image, _QUALITY)[1])
