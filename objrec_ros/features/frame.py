"""One image, and its features. Each is built when first needed, and only once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.features.descriptors import Features, describe
from objrec_ros.features.keypoints import find_blobs, strongest
from objrec_ros.features.pyramid import Pyramid, build_pyramid
from objrec_ros.features.scale_space import ScaleSpace, build_scale_space
from objrec_ros.features.windows import Windows, find_windows
from objrec_ros.geometry.homography import affine, resizing
from objrec_ros.limits import Box
from objrec_ros.workers import Workers, chunks

Value = TypeVar("Value")

_VGA_SIDE = np.sqrt(640 * 480)  # pixels; the numbers of features that are kept follow an image's side
_VGA_BLOBS = 1200
_TILES = 7  # across the image: blobs are spread over them
_BLOBS_PER_JOB = 300
_FIRST_LARGE = 5  # the level of the pyramid whose windows show objects from about 80 pixels across


def to_grey(image: Bytes) -> Bytes:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


class _feature(Generic[Value]):
    """Like `functools.cached_property`, which before Python 3.12 makes all instances share one lock."""

    def __init__(self, build: Callable[[Any], Value]) -> None:
        self._build, self.__doc__ = build, build.__doc__

    def __get__(self, frame: Frame, _: type) -> Value:
        value = frame.__dict__[self._build.__name__] = self._build(frame)
        return value


class Frame:
    """A uint8 BGR or grey image. Features are in the pixels of `picture`: its `region`, perhaps shrunk."""

    def __init__(
        self, image: Bytes, workers: Workers, max_size: int = 1280, region: Box | None = None
    ) -> None:
        self.workers, self.image_size = workers, (image.shape[1], image.shape[0])
        zoom = min(max_size / max(self.image_size), 1)
        left, top, width, height = region or (0, 0, *self.image_size)
        picture = image = image[top : top + height, left : left + width]
        height, width = (max(round(side * zoom), 2) for side in image.shape[:2])
        while picture.shape[0] >= 2 * height and picture.shape[1] >= 2 * width:
            picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2))
        if min(picture.shape[:2]) < 2:  # kernels interpolate between pixels, and old OpenCV misreads 1 × 1
            picture = picture.repeat(2, 0).repeat(2, 1)
        if picture.shape[:2] != (height, width):
            picture = cv2.resize(picture, (width, height))
        # Kernels are compiled for writable, contiguous arrays alone.
        self.picture: Bytes = np.require(picture, requirements=["C", "W"])
        self.to_image = affine(1.0, left, top) @ resizing(self.picture.shape, image.shape)
        self.depth: Floats | None = None  # of the whole image: metres, NaN where missing
        self.focal_length = 0.0  # in the picture's pixels; 0 if not known

    def with_depth(self, depth: Floats | None, focal_length: float) -> Frame:
        """Give it the image's depth, and the focal length in the image's pixels."""
        self.depth, self.focal_length = depth, focal_length / self.to_image[0, 0]
        return self

    @_feature
    def grey(self) -> bool:
        """Whether it comes from a grey camera, which may send three equal channels."""
        sample = np.atleast_3d(self.picture[::8, ::8])
        return bool((sample == sample[..., :1]).all())

    @_feature
    def pyramid(self) -> Pyramid:
        return build_pyramid(self.picture)

    @_feature
    def space(self) -> ScaleSpace:
        return build_scale_space(to_grey(self.picture))

    @_feature
    def blobs(self) -> Array:
        """(N, 4) x, y, sigma and contrast of the keypoints-to-be."""
        side = float(np.sqrt(self.picture.shape[0] * self.picture.shape[1]))
        return strongest(
            find_blobs(self.space, self.workers), round(_VGA_BLOBS * side / _VGA_SIDE), side / _TILES
        )

    @_feature
    def keypoints(self) -> list[Features]:
        """In parts, which threads can take up one at a time."""
        space, blobs = self.space, self.blobs
        return self.workers.map(lambda part: describe(space, blobs[part]), chunks(len(blobs), _BLOBS_PER_JOB))

    @_feature
    def windows(self) -> Windows:
        return find_windows(self.pyramid, self.grey, self.workers)

    @_feature
    def large_windows(self) -> Windows:
        """Those of the coarser levels alone, which take a quarter of the time."""
        return find_windows(
            self.pyramid, self.grey, self.workers, range(_FIRST_LARGE, len(self.pyramid.levels))
        )
