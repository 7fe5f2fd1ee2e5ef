"""Examples as plain values and lossless pictures, which any later release can read."""

from __future__ import annotations

import json
import zlib
from typing import Any

import cv2
import numpy as np

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.geometry.camera import Camera
from objrec_ros.library.database import Damage
from objrec_ros.model.example import Example


def facts_of(example: Example) -> dict[str, Any]:
    """Return all of an example but its id and its pictures, fit for JSON."""
    return {
        "offset": [int(value) for value in example.offset],
        "image_size": [int(value) for value in example.image_size],
        "region": example.region,
        "roi": None if example.roi is None else [int(value) for value in example.roi],
        "camera": None if example.camera is None else example.camera.to_dict(),
        "pose": None if example.pose is None else example.pose.tolist(),
        "width": None if example.width is None else float(example.width),
        "certainty": float(example.certainty),
        "colours": example.colours,
    }


def example_from(
    example_id: int, facts: dict[str, Any], pixels: Bytes, mask: Bytes, depth: Floats | None
) -> Example:
    """Undo `facts_of`."""
    return Example(
        id=example_id,
        pixels=pixels,
        offset=tuple(facts["offset"]),
        image_size=tuple(facts["image_size"]),
        mask=mask,
        region=facts["region"],
        roi=None if facts["roi"] is None else tuple(facts["roi"]),
        depth=depth,
        camera=None if facts["camera"] is None else Camera.from_dict(facts["camera"]),
        pose=None if facts["pose"] is None else np.array(facts["pose"], float),
        width=facts["width"],
        certainty=float(facts.get("certainty", 1.0)),  # format 1 has none
        colours=facts.get("colours", "camera"),  # format 1 has only photographs
    )


def parse(text: str) -> Any:
    try:
        return json.loads(text)
    except (TypeError, ValueError) as error:
        raise Damage("a record is not JSON") from error


def pack_picture(picture: Bytes) -> bytes:
    return seal(cv2.imencode(".png", picture)[1].tobytes())


def unpack_picture(sealed: bytes) -> Bytes:
    return cv2.imdecode(np.frombuffer(unseal(sealed), np.uint8), cv2.IMREAD_UNCHANGED)


def pack_depth(depth: Floats) -> bytes:
    return seal(zlib.compress(depth.astype("<f4").tobytes(), 1))


def unpack_depth(sealed: bytes, shape: tuple[int, ...]) -> Floats:
    return np.frombuffer(zlib.decompress(unseal(sealed)), "<f4").reshape(shape).astype(np.float32)


def seal(data: bytes) -> bytes:
    """Append a checksum. SQLite has none, and kernels trust the indices in a view."""
    return data + _checksum(data)


def unseal(sealed: bytes) -> bytes:
    data = sealed[:-4]
    if not isinstance(data, bytes) or sealed[-4:] != _checksum(data):
        raise Damage("a checksum is wrong")
    return data


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")
