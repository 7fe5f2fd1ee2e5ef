"""One image, and its features as they come to be needed."""

from __future__ import annotations

from functools import cached_property

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes
from objrec_ros.features.colour import colours_at, is_coloured
from objrec_ros.features.edges import Edges, find_edges, lifted_pyramid
from objrec_ros.features.groupings import graph_of
from objrec_ros.features.keypoints import find_blobs, strongest
from objrec_ros.features.scale_space import ScaleSpace, build_scale_space
from objrec_ros.geometry.homography import affine, resizing
from objrec_ros.limits import Box
from objrec_ros.workers import Workers

_VGA_BLOBS = 1200  # kept in a 640 × 480 image; the number follows the length of the sides
_SEGMENTS_PER_PIXEL = 0.8  # of the side of a level
_TILES = 7  # across the image
_GRID = (np.indices((16, 16)).reshape(2, -1).T + 0.5) / 16


def to_grey(image: Bytes) -> Bytes:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


class Frame:
    """A uint8 BGR or grey image. Features are in the pixels of `picture`, which may be smaller."""

    def __init__(
        self, image: Bytes, workers: Workers, max_size: int = 1280, region: Box | None = None
    ) -> None:
        self.workers, self.image_size = workers, (image.shape[1], image.shape[0])
        zoom = min(max_size / max(self.image_size), 1)
        left, top, width, height = region or (0, 0, *self.image_size)
        image = image[top : top + height, left : left + width]
        height, width = (max(round(side * zoom), 2) for side in image.shape[:2])
        picture = image
        while picture.shape[0] >= 2 * height and picture.shape[1] >= 2 * width:
            picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2))
        if min(picture.shape[:2]) < 2:  # kernels interpolate between pixels, and old OpenCV misreads 1 × 1
            picture = picture.repeat(2, 0).repeat(2, 1)
        if picture.shape[:2] != (height, width):
            picture = cv2.resize(picture, (width, height))
        # Kernels are compiled for writable, contiguous arrays alone.
        self.picture: Bytes = np.require(picture, requirements=["C", "W"])
        self.to_image = affine(1.0, left, top) @ resizing(self.picture.shape, image.shape)

    @cached_property
    def space(self) -> ScaleSpace:
        return build_scale_space(to_grey(self.picture))

    @cached_property
    def blobs(self) -> Array:
        """(N, 4) x, y, sigma and contrast of the keypoints-to-be."""
        side = np.sqrt(self.picture.shape[0] * self.picture.shape[1])
        count = round(_VGA_BLOBS * side / np.sqrt(640 * 480))
        return strongest(find_blobs(self.space, self.workers), count, float(side) / _TILES)

    @cached_property
    def palette(self) -> Array:
        """(5, N) float32: the three channels of a colour, then x and y, on a grid over the picture."""
        points = _GRID * self.picture.shape[1::-1]
        return np.vstack([colours_at(self.picture, points, 2).T, points.T]).astype(np.float32, order="C")

    @cached_property
    def coloured(self) -> bool:
        return is_coloured(self.palette[:3].T)

    def nodes(self, level: int) -> Array:
        """The image graph's NODE records at one level of `edges`."""
        height, width = self.edges.picture(level).shape
        return graph_of(self.edges, level, round(_SEGMENTS_PER_PIXEL * np.sqrt(height * width)))[1]

    @cached_property
    def lifted(self) -> list[Bytes]:
        return lifted_pyramid(self.picture)

    @cached_property
    def edges(self) -> Edges:
        return find_edges(self.lifted, self.workers)
