"""The bytes of ROS image messages as arrays, in every encoding that cameras send. Needs no ROS.

cv_bridge is not used for this: it lacks several YUV layouts, darkens 10- and 12-bit cameras, and
misreads padded rows on Humble.
"""

from __future__ import annotations

import io
import struct
from typing import Any, NamedTuple, Protocol, runtime_checkable

import cv2
import numpy as np
import PIL.Image

from objrec_ros.arrays import Array, Bytes
from objrec_ros.errors import BadInput
from objrec_ros.limits import check_image_size


class RawImage(Protocol):
    """The fields of `sensor_msgs/Image` that hold the picture."""

    encoding: str
    width: int
    height: int
    step: int  # bytes a row, padding included
    is_bigendian: int
    data: Any


@runtime_checkable
class CompressedImage(Protocol):
    """The fields of `sensor_msgs/CompressedImage` that hold the picture."""

    format: str
    data: Any


class _Layout(NamedTuple):
    sample: str  # NumPy's name for its type
    channels: int
    to_bgr: int | None = None  # OpenCV's conversion; None for what is grey or BGR already
    chroma_step: int = 0  # luma pixels from one chroma pair to the next, if they follow in a plane


_COLOURS = {
    "mono": (1, None),
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    # ROS names a Bayer pattern by its first 2x2 cell, OpenCV by the one a row and a column further.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
_BY_CHANNELS = {1: "mono", 3: "bgr", 4: "bgra"}  # what is meant where no colours are named
_SAMPLES = {8: "u1", 16: "u2"}
_LAYOUTS = {
    **{f"{name}{bits}": _Layout(s, *_COLOURS[name]) for name in _COLOURS for bits, s in _SAMPLES.items()},
    **{
        f"{bits}UC{channels}": _Layout(sample, *_COLOURS[name])
        for channels, name in _BY_CHANNELS.items()
        for bits, sample in _SAMPLES.items()
    },
    **dict.fromkeys(["uyvy", "yuv422"], _Layout("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(["yuyv", "yuv422_yuy2"], _Layout("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
    "nv12": _Layout("u1", 1, cv2.COLOR_YUV2BGR_NV12, chroma_step=2),
    "nv21": _Layout("u1", 1, cv2.COLOR_YUV2BGR_NV21, chroma_step=2),
    "nv24": _Layout("u1", 1, cv2.COLOR_YUV2BGR_NV12, chroma_step=1),
    "32FC1": _Layout("f4", 1),
    "64FC1": _Layout("f8", 1),
}
_DEPTH_ENCODINGS = ("16UC1", "mono16", "32FC1", "64FC1")
_DEPTH_HEADER = struct.Struct("<iff")  # of compressedDepth: a format, then A and B of A / (value - B)
_SENSOR_BITS = (8, 10, 12, 14, 16)
_HOT_SHARE = 1 / 256  # of the samples: a whole column of a small sensor may be stuck


class BitDepth:
    """How many of 16 bits one camera uses: 10- and 12-bit cameras leave the top empty, and do not say so."""

    def __init__(self) -> None:
        self._bits = _SENSOR_BITS[0]

    def to_bytes(self, samples: Array) -> Bytes:
        """Keep the eight highest bits that the camera uses. A darker frame stays darker."""
        if samples.dtype == np.uint8:
            return samples
        used = next(bits for bits in _SENSOR_BITS if _fit_in(samples, bits))
        if not self._bits - 4 < used < self._bits:  # 16 grey levels or fewer would be left: another camera
            self._bits = used
        return np.minimum(samples >> self._bits - 8, 255).astype(np.uint8)


def _fit_in(samples: Array, bits: int) -> bool:
    """Tell whether only hot pixels need more bits. Those are few, and unlike a highlight fill no patch."""
    over = (samples > 2**bits - 1).view(np.uint8)
    return np.count_nonzero(over) <= _HOT_SHARE * over.size and not cv2.erode(over, None).any()


def decode_image(message: RawImage | CompressedImage, bits: BitDepth | None = None) -> Bytes:
    """Return a picture as (H, W, 3) BGR or (H, W) grey bytes. The frames of one stream share their `bits`."""
    samples, layout = _unpack_file(message) if isinstance(message, CompressedImage) else _unpack_raw(message)
    if samples.dtype.kind == "f":
        raise BadInput("This image holds floats, as depth does. Give the camera's colour or grey image.")
    samples = (bits or BitDepth()).to_bytes(samples)
    if layout.to_bgr is None:
        return samples
    return cv2.cvtColor(samples, layout.to_bgr)


def decode_mask(message: RawImage) -> Array:
    """Return a mask's samples unscaled, so that a 1 stays non-zero."""
    return _unpack_raw(message)[0]


def decode_depth(message: RawImage | CompressedImage, scale: float = 0.0) -> Array:
    """Return depth as uint16 millimetres or float metres. `scale`, unless 0, gives the metres per unit."""
    if isinstance(message, CompressedImage):
        depth, name = _unpack_depth_file(message), message.format
    else:
        depth, name = _unpack_raw(message)[0], message.encoding
    if depth.ndim != 2 or depth.dtype == np.uint8:
        raise BadInput(f"Depth is encoded as one of {', '.join(_DEPTH_ENCODINGS)}, not as {name!r}.")
    return depth * np.float32(scale) if scale else depth


def _unpack_raw(message: RawImage) -> tuple[Array, _Layout]:
    """Return the samples without padding and in this machine's byte order."""
    encoding, width, height, step = message.encoding, message.width, message.height, message.step
    if (layout := _LAYOUTS.get(encoding)) is None:
        raise BadInput(f"Unknown image encoding {encoding!r}. Use bgr8, rgb8, mono8, or a Bayer or YUV one.")
    check_image_size(width, height)
    data = np.frombuffer(message.data, np.uint8)
    what = f"A {width}x{height} {encoding} image"
    if (width % 2 and (layout.chroma_step or layout.channels == 2)) or (height % 2 and layout.chroma_step):
        raise BadInput(f"{what} cannot be: this encoding has pixels in pairs. Check the driver.")
    if layout.chroma_step:
        return _planes(data, width, height, step, layout.chroma_step, what), layout
    sample = np.dtype(layout.sample)
    rows = _rows(data, height, width * layout.channels * sample.itemsize, step, what)
    samples = rows.view(sample.newbyteorder(">" if message.is_bigendian else "<")).astype(sample, copy=False)
    return samples.reshape(height, width, -1) if layout.channels > 1 else samples, layout


def _rows(data: Bytes, count: int, length: int, step: int, what: str) -> Bytes:
    if step < length:
        raise BadInput(f"{what} needs {length} bytes a row, but its step is {step}. Check the driver.")
    if data.size < count * step:
        raise BadInput(f"{what} with step {step} needs {count * step} bytes, but has {data.size}.")
    return np.ascontiguousarray(data[: count * step].reshape(count, step)[:, :length])


def _planes(data: Bytes, width: int, height: int, step: int, chroma_step: int, what: str) -> Bytes:
    """Return the luma rows, then half as many of chroma pairs, as OpenCV takes them."""
    share = 1 + 2 / chroma_step**2  # bytes a pixel
    if data.size < share * step * height and step >= share * width:
        step = width  # drivers from before the planes were defined count the chroma into the step
    rows = _rows(data, int(share * height), width, step, what)
    if chroma_step == 2:
        return rows
    chroma = _rows(data[height * step :], height, 2 * width, 2 * step, what).reshape(height, width, 2)
    return np.vstack([rows[:height], chroma[::2, ::2].reshape(-1, width)])


def _unpack_file(message: CompressedImage) -> tuple[Array, _Layout]:
    """Read a format like "rgb8; jpeg compressed bgr8": the camera's encoding, then the stored one."""
    original, _, rest = message.format.partition(";")
    if "compressedDepth" in rest:
        raise BadInput(f"This image is depth ({message.format!r}). Give the camera's colour or grey image.")
    samples = _read_file(bytes(message.data), message.format)
    channels = 1 if samples.ndim == 2 else samples.shape[2]
    unconverted = channels == 1 or "tiff" in rest  # the publisher stores Bayer mosaics and TIFF as they are
    stored = rest.split()[2:3] or [original if unconverted else ""]
    layout = _LAYOUTS.get(stored[0])
    if layout is None or layout.channels != channels or layout.chroma_step:
        layout = _LAYOUTS[f"8UC{channels}"]
    return samples, layout


def _unpack_depth_file(message: CompressedImage) -> Array:
    name, data = message.format, bytes(message.data)
    if "rvl" in name:
        raise BadInput(f"The rvl codec ({name!r}) is not supported. Set the publisher's format to png.")
    if "compressedDepth" not in name:
        return _read_file(data, name)
    values = _read_file(data[_DEPTH_HEADER.size :], name)
    if not name.startswith("32FC1"):
        return values
    _, a, b = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):  # what is not finite counts as missing
        return np.where(values > 0, np.float32(a) / (values.astype(np.float32) - np.float32(b)), np.nan)


def _read_file(data: bytes, name: str) -> Array:
    corrupt = BadInput(f"These {len(data)} bytes of format {name!r} are no JPEG, PNG or TIFF picture.")
    try:
        size = PIL.Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "TIFF"]).size  # reads the header only
    except PIL.Image.DecompressionBombError as error:
        raise BadInput(f"The compressed image is too large. {error}") from error
    except (OSError, ValueError) as error:
        raise corrupt from error
    check_image_size(*size)
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None or samples.dtype.kind == "i":
        raise corrupt
    return samples
