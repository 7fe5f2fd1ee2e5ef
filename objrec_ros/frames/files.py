"""Pictures, depth images and videos, as people have them on disk."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from objrec_ros.arrays import Array, Bytes
from objrec_ros.errors import BadInput
from objrec_ros.frames.encodings import BitDepth
from objrec_ros.limits import check_image_size

# HEIC cannot be read. It is listed so that a folder of them is refused by name, not passed over.
PICTURE_SUFFIXES = {".bmp", ".heic", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm"}
_FORMATS = ("BMP", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # of Pillow's; some others run outside programs
_USUAL_RATE = 30.0  # frames a second, for a video that does not say
_LOSSY_SUFFIXES = {".jpeg", ".jpg", ".webp"}
_LEAST_WHITE = 64  # a mask that looks black all over holds the numbers of labels
_ORIENTATION = 0x0112  # the EXIF tag. Its values from 5 on swap rows and columns;
_FLIPS = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}  # these axes are then reversed

_log = logging.getLogger("objrec_ros")


class Picture(NamedTuple):
    image: Bytes  # (H, W, 3) BGR or (H, W) grey
    mask: Bytes | None  # (H, W), 255 where opaque; None if nothing is transparent


def read_picture(path: Path) -> Picture:
    """Return a picture as a viewer shows it: upright, in 8 bits, and transparent parts as a backdrop."""
    samples = read_samples(path)
    if samples.dtype.kind == "f":
        raise BadInput(f"{path} holds floats, as a depth image does. Save a picture with 8 or 16 bits.")
    if samples.ndim == 2 or samples.shape[2] == 3:
        return Picture(BitDepth().to_bytes(samples), None)
    image = BitDepth().to_bytes(samples[..., :3].copy())
    opacity = samples[..., 3] / np.iinfo(samples.dtype).max
    if (opaque := opacity >= 0.5).all():
        return Picture(image, None)
    # What lies under transparent pixels is arbitrary, and often black. An outline needs contrast.
    backdrop = np.full_like(image, 0 if opaque.any() and image[opaque].mean() > 128 else 255)
    weight = opacity.astype(np.float32)
    return Picture(cv2.blendLinear(image, backdrop, weight, 1 - weight), opaque.astype(np.uint8) * 255)


def read_mask(path: Path, picture: Path | None = None) -> Bytes:
    """Return 255 on the object: the opaque part of a cut-out, or else what is not black.

    Given the `picture` that it is for, a mask that was drawn on its stored pixels is turned upright with it.
    """
    samples = _upright_with(picture, path)
    if samples.shape[2:] == (4,):
        opaque = samples[..., 3] > samples[..., 3].max() / 2
        if opaque.any() and not opaque.all():
            return opaque.astype(np.uint8) * 255
    level = np.maximum.reduce(cv2.split(samples)[:3])
    darkest = level.max() if path.suffix.lower() in _LOSSY_SUFFIXES else _darkest_label(level)
    on = level > darkest / 2  # half way, for JPEG's ripples and soft edges
    return np.where(on, 255, 0).astype(np.uint8)


def _darkest_label(level: Array) -> float:
    """Return the lowest level that fills areas, as a label does and a soft edge does not, black aside."""
    if level.dtype.kind == "f":
        return float(level.max())
    if level.max() < _LEAST_WHITE:
        return 1
    black = level.min() if level.min() < level.max() / 8 else 0  # a backdrop may be painted nearly black
    counts = np.bincount(level.ravel())
    flat = np.bincount(level[cv2.erode(level, None) == cv2.dilate(level, None)], minlength=len(counts))
    labels = np.flatnonzero(flat > counts / 2)
    return float(black) + float(labels[labels > black].min(initial=level.max()))


def read_depth(path: Path, picture: Path | None = None) -> Array:
    """Return the uint16 millimetres of a PNG, PGM or TIFF, or the float metres of a TIFF.

    `picture` is as for `read_mask`.
    """
    depth = _upright_with(picture, path)
    if depth.ndim != 2 or depth.dtype == np.uint8:
        raise BadInput(f"{path} is an ordinary picture. Depth is one channel: 16-bit mm, or float metres.")
    return depth


def _upright_with(picture: Path | None, path: Path) -> Array:
    """Return the samples of a picture's mask or depth. Many tools ignore the picture's EXIF rotation."""
    samples = read_samples(path)
    if picture is None:
        return samples
    with _opened(picture) as opened:
        stored, orientation = opened.size[::-1], opened.getexif().get(_ORIENTATION, 1)
    if orientation not in range(2, 9) or samples.shape[:2] != stored:
        return samples
    if orientation >= 5 and stored[0] != stored[1]:
        return np.ascontiguousarray(np.flip(samples.swapaxes(0, 1), _FLIPS.get(orientation, ())))
    _log.warning(
        f"{picture} is turned or mirrored by its EXIF tag, and {path} is taken to fit it as a viewer "
        "shows it. If that was made for the stored pixels, turn it likewise."
    )
    return samples


def read_samples(path: Path) -> Array:
    """Return a file's own values, turned upright: grey, BGR or BGRA; uint8, uint16 or float32."""
    with _opened(path) as picture:
        check_image_size(*picture.size)
        if picture.mode in ("RGB", "RGBA") and ";16" in str(picture.tile):
            picture.load()  # which finds damage, but keeps only the high bytes
            return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith("I"):
            return np.array(upright).clip(0, 65535).astype(np.uint16)
        if upright.mode.endswith(("A", "a")) or "transparency" in upright.info:
            return cv2.cvtColor(np.asarray(upright.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
        if upright.mode in ("1", "L", "F"):
            return np.array(upright.convert("L") if upright.mode == "1" else upright)
        return cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR)


def write_picture(path: Path, samples: Array) -> None:
    """Write grey or BGR samples in the format that the suffix names."""
    if not cv2.haveImageWriter(path.suffix):
        raise BadInput(f"{path} does not name a picture format. End it in .png or .jpg.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, samples)[1].tobytes())  # imwrite hides why it fails


class Video:
    """A video file, or a webcam by its number. Iterating gives (seconds, BGR image)."""

    def __init__(self, source: Path | int) -> None:
        if isinstance(source, Path):
            source.open("rb").close()  # OpenCV does not say why it cannot open a file
        # An absolute path, because FFmpeg takes "name:..." for a protocol.
        self._capture = cv2.VideoCapture(source if isinstance(source, int) else str(source.absolute()))
        self._name = f"Webcam {source}" if isinstance(source, int) else str(source)
        if not self._capture.isOpened():
            raise BadInput(f"{self._name} cannot be opened: it is missing, damaged, in use or no video.")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones film sideways
        get = self._capture.get
        check_image_size(int(get(cv2.CAP_PROP_FRAME_WIDTH)), int(get(cv2.CAP_PROP_FRAME_HEIGHT)))
        self.rate = get(cv2.CAP_PROP_FPS) if 0 < get(cv2.CAP_PROP_FPS) < 1000 else _USUAL_RATE
        self.length = max(0, int(get(cv2.CAP_PROP_FRAME_COUNT)))  # frames; 0 if unknown
        self._is_live = isinstance(source, int)

    def __iter__(self) -> Iterator[tuple[float, Bytes]]:
        count, start = 0, cv2.getTickCount()
        try:
            while (frame := self._capture.read())[0]:
                elapsed = (cv2.getTickCount() - start) / cv2.getTickFrequency()
                yield elapsed if self._is_live else count / self.rate, frame[1]
                count += 1
        finally:
            self._capture.release()
        if count == 0:
            raise BadInput(f"{self._name} has no frame that can be decoded. Convert it to H.264.")


class VideoWriter:
    """An MP4 file, which takes its size from the first frame."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate, self._writer = path, rate, cv2.VideoWriter()

    def write(self, image: Bytes) -> None:
        if not self._writer.isOpened():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            codec, size = cv2.VideoWriter.fourcc(*"mp4v"), image.shape[1::-1]
            if not self._writer.open(str(self._path.absolute()), codec, self._rate, size):
                raise BadInput(f"{self._path} cannot be written. Check its folder's permissions.")
        self._writer.write(image)

    def close(self) -> None:
        self._writer.release()


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about odd EXIF fields, and sizes that our own limit refuses
        try:
            yield Image.open(file, formats=_FORMATS)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from error
        except UnidentifiedImageError as error:
            raise BadInput(f"{path} is not a picture that can be read. Save it as JPEG or PNG.") from error
        except Image.DecompressionBombError as error:
            raise BadInput(f"{path} claims a huge number of pixels. Scale it down.") from error
        except (OSError, SyntaxError, ValueError) as error:
            raise BadInput(f"{path} is damaged or cut short ({error}).") from error
