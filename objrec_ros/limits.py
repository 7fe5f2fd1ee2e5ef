"""The stated limits, all well above real use, and the checks that hold input to them."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import numpy as np

from objrec_ros.arrays import Bytes
from objrec_ros.errors import BadInput

Box = tuple[int, int, int, int]  # x, y, width, height

MAX_IMAGE_SIDE = 16_384  # pixels
MAX_IMAGE_PIXELS = 64 * 2**20  # a 64-megapixel photograph fits
MAX_NAME_LENGTH = 200  # characters
MAX_EXAMPLES = 2_000  # of one object
MAX_FRAMES = 1_000  # named frames of one object
MAX_SURROUNDINGS = 500  # frames given to `adapt`
MAX_MESH_BYTES = 512 * 2**20  # of a mesh file, and of those that it names; a million triangles of text fit
MAX_TRIANGLES = 4_000_000
MAX_MESH_PARTS = 10_000


def check_image_size(width: int, height: int) -> None:
    """Refuse an empty or oversized picture. Call it on a header's claim, before decoding."""
    if min(width, height) < 1:
        raise BadInput(f"The image is empty: {width}x{height} pixels.")
    if max(width, height) > MAX_IMAGE_SIDE or width * height > MAX_IMAGE_PIXELS:
        raise BadInput(
            f"The image has {width}x{height} pixels; the limits are {MAX_IMAGE_SIDE} a side and "
            f"{MAX_IMAGE_PIXELS // 2**20} megapixels. Scale it down."
        )


def check_image(image: object) -> Bytes:
    """Return `image` as contiguous bytes, (H, W, 3) BGR or (H, W) grey. A fourth channel is dropped."""
    if not isinstance(image, np.ndarray):
        hint = " cv2.imread returns None for a file that it cannot read." if image is None else ""
        raise BadInput(f"An image must be a NumPy array, not {type(image).__name__}.{hint}")
    if image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise BadInput(f"An image's shape is (height, width) or (height, width, 3), not {image.shape}.")
    check_image_size(image.shape[1], image.shape[0])
    if image.dtype != np.uint8:
        raise BadInput(f"An image must be uint8, not {image.dtype}. Scale it to 0..255 and convert it.")
    if image.ndim == 3:
        image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
    return np.ascontiguousarray(image)


def check_mesh_bytes(count: int) -> None:
    if count > MAX_MESH_BYTES:
        raise BadInput(
            f"It takes {count / 2**20:.0f} MiB; the limit is {MAX_MESH_BYTES // 2**20}. "
            "Export it coarser, or as a binary file."
        )


def check_mesh_counts(triangles: int = 0, parts: int = 0) -> None:
    """Refuse an oversized mesh. Call it on a header's claim, before decoding."""
    if triangles > MAX_TRIANGLES:
        raise BadInput(f"It has {triangles:,} triangles; the limit is {MAX_TRIANGLES:,}. Export it coarser.")
    if parts > MAX_MESH_PARTS:
        raise BadInput(
            f"It has {parts:,} parts; the limit is {MAX_MESH_PARTS:,}. Join them, or export fewer."
        )


def check_name(name: object) -> str:
    """Return the name of an object or of a frame, which may be any one line of text."""
    if not isinstance(name, str):
        raise BadInput(f"A name must be text, not {type(name).__name__}.")
    if len(name) > MAX_NAME_LENGTH:
        raise BadInput(f"A name has at most {MAX_NAME_LENGTH} characters, not {len(name)}. Shorten it.")
    if not name.strip():
        raise BadInput("The name is empty. Give one.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise BadInput(f"The name {name!r} holds a control character or is not valid Unicode. Retype it.")
    return name


def check_min_probability(min_probability: float) -> None:
    if not 0 <= min_probability <= 1:
        raise BadInput(f"min_probability lies between 0 and 1, not {min_probability}.")


def check_box(box: object, size: Sequence[int], what: str) -> Box:
    """Return the part of (x, y, width, height) that lies in an image of `size`. `what` is the user's word."""
    malformed = BadInput(f"A {what} is (x, y, width, height) in pixels, not {box!r:.80}.")
    try:
        numbers = np.array(box, float)
    except (TypeError, ValueError, OverflowError):
        raise malformed from None
    if numbers.shape != (4,) or not np.isfinite(numbers).all():
        raise malformed
    x, y, w, h = (round(number) for number in numbers.tolist())
    if min(w, h) <= 0:
        raise BadInput(f"The {what}'s width and height must be at least a pixel, not {w} and {h}.")
    left, top, right, bottom = max(x, 0), max(y, 0), min(x + w, size[0]), min(y + h, size[1])
    if left >= right or top >= bottom:
        raise BadInput(
            f"The {what} {x, y, w, h} lies outside the {size[0]}x{size[1]} image. "
            "Give (x, y, width, height), counted from the top left."
        )
    return left, top, right - left, bottom - top
