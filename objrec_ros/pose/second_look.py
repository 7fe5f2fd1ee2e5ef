"""Pair a keyframe's surface with an image afresh, under a pose.

The search aligns a view by a homography, so it misses just those points whose parallax tells how a solid
is rotated. Here the image is warped onto the keyframe through its depth map, where only a small shift is
left. A photograph is paired by patches. A rendering's light is not the camera's, so it is paired by edges.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats, Ints
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.grid import Grid
from objrec_ros.geometry.homography import affine, resizing
from objrec_ros.geometry.transforms import rigid, unit
from objrec_ros.kernel import allocating_kernel
from objrec_ros.model.keyframe import Keyframe
from objrec_ros.model.keyframe_surface import DepthMap
from objrec_ros.pose.correlation import MARGIN, seek_edges, seek_patches
from objrec_ros.pose.refiner import Evidence, refine

COARSEST = 44  # cells across a keyframe
_PATCHES = 120
_FOUND = 0.6  # the correlation of a patch, or the score of an edge, that counts as found
_ROOM = 0.3  # of the object's size, resampled on each side of it, for the poses that are tried later
_CREASE = 5.0  # grey levels a cell: the slope of a rendering's shading that makes an edge
_OUTLINE = 200  # grey levels that stand for the step at a rendering's outline
_DEPTH_STEP = 8.0  # grey levels that a step in depth of one cell's width is worth


@dataclass(frozen=True, eq=False)
class Capture:
    """What a camera gave at one moment."""

    image: Bytes
    camera: Camera
    depth: Floats | None = None  # float32 metres, NaN where missing


class Look(NamedTuple):
    """The patches or edges that were found, in the terms of the refiner's `Evidence`."""

    points: Floats
    deviations: Floats
    seen: Floats
    whitening: Floats
    similarity: float  # the mean score above that which counts, over all that were sought


class Level(NamedTuple):
    """A keyframe's picture at one resolution, with a margin."""

    from_grid: Floats  # (3, 3) from a column and a row to a ray
    grey: Floats  # (H, W)
    weights: Floats  # (H, W): 1 on the object and on the cells that complete its outline
    cells: Floats  # (H, W, 3) column, row and inverse depth
    places: Array  # (N, 2) columns and rows of what is sought
    normals: Floats | None  # (N, 2), if those are edges
    points: Floats  # (N, 3) at the places, in the keyframe's camera and in units of its middle's depth
    errors: Floats  # (N,) the relative standard deviation of their depths
    middle: Floats  # (3,) their mean


class SecondLook:
    """Looks at one object in a capture. The picture round it is resampled once, and then shrunk."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._resampled: dict[int, tuple[Floats, list[Floats]]] = {}

    def finer_sides(self, keyframe: Keyframe, pose: Floats) -> list[int]:
        """Return the cells across the keyframe at which to look after the coarsest."""
        depth_map, distance = keyframe.surface.depth_map, abs(pose[2, :3] @ keyframe.centre + pose[2, 3])
        assert depth_map is not None
        # The finest is the keyframe's resolution or the image's, whichever is lower; in steps, for the cache.
        zoom = self._capture.camera.k[0, 0] / depth_map.from_rays[0, 0] * keyframe.middle[2] / distance
        finest = max(round(max(depth_map.grey.shape) * 2 ** min(round(2 * math.log2(zoom)) / 2, 0)), COARSEST)
        between = [round(math.sqrt(finest * COARSEST))] if finest > 2.5 * COARSEST else []
        return [*between, finest]

    def at(self, keyframe: Keyframe, pose: Floats, side: int = COARSEST) -> Look:
        """Seek the keyframe's surface round where `pose` puts it, on a grid `side` cells across."""
        level = level_of(keyframe, side)
        motion, distance = pose @ keyframe.to_object, keyframe.middle[2]
        rotation, shift = motion[:3, :3] @ keyframe.warp, motion[:3, 3] / distance
        ahead, to_rays = level.points @ rotation.T + shift, rotation @ level.from_grid
        typical = rotation @ level.middle + shift
        per_cell = (to_rays[:2, :2] - typical[:2, None] / typical[2] * to_rays[2, :2]) / typical[2]
        (a, b), (c, d) = per_cell.tolist()
        longest = (math.hypot(a + d, b - c) + math.hypot(a - d, b + c)) / 2

        if not self._resampled:
            finest = self.finer_sides(keyframe, pose)[-1]
            self._resample(ahead, longest * side / finest, finest, keyframe.surface.is_rendering)
        from_rays, layers = self._layers(side)
        to_layers = from_rays @ np.column_stack([to_rays[:, :2], shift, to_rays[:, 2]])
        sources = cv2.perspectiveTransform(level.cells, to_layers)
        warped = [
            cv2.remap(each, sources, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for each in layers
        ]
        if level.normals is None:
            peaks = seek_patches(level.grey, level.weights, warped[0], level.places)
        else:
            peaks = seek_edges(np.array(warped), level.places, level.normals)

        to_object = distance * keyframe.warp.T @ keyframe.pose[:3, :3]
        return Look(
            *_found(
                peaks,
                ahead,
                per_cell,
                level.points @ to_object,
                level.errors,
                keyframe.to_object[:3, 3].copy(),
            )
        )

    def _layers(self, side: int) -> tuple[Floats, list[Floats]]:
        """Return the map from rays to cells, and the capture's layers, for a keyframe `side` cells across."""
        if side not in self._resampled:
            (finest, (from_rays, layers)), *_ = self._resampled.items()
            shape = layers[0].shape
            size = [max(round(length * min(side / finest, 1)), 1) for length in shape]
            kinds = cv2.INTER_AREA, cv2.INTER_NEAREST_EXACT  # depths must not be blended
            smaller = [cv2.resize(each, size[::-1], interpolation=kind) for each, kind in zip(layers, kinds)]
            self._resampled[side] = resizing(shape, tuple(size)) @ from_rays, smaller
        return self._resampled[side]

    def _resample(self, ahead: Floats, cell: float, side: int, with_depth: bool) -> None:
        """Resample the capture round (N, 3) points `ahead`, with cells that are about `cell` rays wide."""
        image, camera, depth = self._capture.image, self._capture.camera, self._capture.depth
        grid = Grid.round(ahead[:, :2] / ahead[:, 2:], 1 / cell, round(_ROOM * side), at_most=2 * side)
        layers = [grid.grey(image, camera).astype(np.float32)]
        if depth is not None and with_depth:
            sensed = cv2.remap(depth, grid.pixels(camera), None, cv2.INTER_NEAREST, borderValue=np.nan)
            layers.append(np.log(sensed) * np.float32(_DEPTH_STEP / cell))
        self._resampled[side] = grid.from_rays, layers


def level_of(keyframe: Keyframe, side: int = COARSEST) -> Level:
    """Return the picture of a keyframe that has a depth map, `side` cells across."""
    return _level(keyframe.surface.depth_map, side, keyframe.surface.is_rendering)


def exercise() -> None:
    """Run the kernels of pairing and of the refiner, for `warm_up`."""
    blank, nothing, nowhere = np.zeros((1, 1), np.float32), np.zeros((0, 3)), np.zeros((0, 2), int)
    _found(seek_patches(blank, blank, blank, nowhere), nothing, np.eye(2), nothing, np.zeros(0), np.zeros(3))
    seek_edges(blank[None], np.zeros((0, 2)), np.zeros((0, 2)))
    refine(
        Evidence(nothing, nothing, nothing, np.zeros((0, 2, 2)), np.ones(3), 1.0),
        rigid(np.eye(3), np.ones(3)),
    )


@lru_cache(maxsize=384)
def _level(depth_map: DepthMap, side: int, by_edges: bool) -> Level:
    shape = depth_map.grey.shape
    rows, columns = (max(round(length * side / max(shape)), 1) for length in shape)

    def shrunk(image: Array, border: int = cv2.BORDER_REPLICATE) -> Floats:
        small = cv2.resize(image.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
        return cv2.copyMakeBorder(small, *[MARGIN] * 4, border)

    grey, cover = shrunk(depth_map.grey), shrunk(depth_map.mask, cv2.BORDER_CONSTANT)
    inside = (cover > cover.max() / 2).astype(np.uint8)
    from_grid = np.linalg.inv(
        affine(1.0, MARGIN, MARGIN) @ resizing(shape, (rows, columns)) @ depth_map.from_rays
    )
    cells = cv2.merge([*np.indices(grey.shape, np.float32)[::-1], 1 / shrunk(depth_map.depth)])
    places: Array
    if by_edges:
        places, normals = _edges(grey, cover / 255)
    else:
        contrast = cv2.blur(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3))), (3, 3))
        places, normals = _best_of_tiles(contrast, inside, math.sqrt(inside.sum() / _PATCHES)), None
    rays = (np.column_stack([places, np.ones(len(places))]) @ from_grid.T).astype(float)
    depth, error = depth_map.at(rays)
    weights = cv2.dilate(inside, np.ones((3, 3))).astype(np.float32)
    points = rays * depth[:, None]
    return Level(from_grid, grey, weights, cells, places, normals, points, error / depth, points.mean(0))


@allocating_kernel
def _found(
    peaks: Array, ahead: Array, per_cell: Array, from_eye: Array, errors: Array, eye: Array
) -> tuple[Array, Array, Array, Array, float]:
    """Turn the peaks that count into a `Look`. `per_cell` is how far a ray moves with a column and a row."""
    size, count, total = len(peaks), 0, 0.0
    points, deviations, seen, whitening = (
        np.empty((size, 3)),
        np.empty((size, 3)),
        np.ones((size, 3)),
        np.empty((size, 2, 2)),
    )
    a, b, c, d = per_cell[0, 0], per_cell[0, 1], per_cell[1, 0], per_cell[1, 1]
    for n in range(size):
        if peaks[n, 0] > _FOUND and ahead[n, 2] > 0:
            for k in range(3):
                points[count, k], deviations[count, k] = eye[k] + from_eye[n, k], errors[n] * from_eye[n, k]
            for k in range(2):
                seen[count, k] = (
                    ahead[n, k] / ahead[n, 2] + per_cell[k, 0] * peaks[n, 1] + per_cell[k, 1] * peaks[n, 2]
                )
                x, y = peaks[n, 3 + 2 * k] / (a * d - b * c), peaks[n, 4 + 2 * k] / (a * d - b * c)
                whitening[count, k, 0], whitening[count, k, 1] = x * d - y * c, y * a - x * b
            count, total = count + 1, total + peaks[n, 0] - _FOUND
    return points[:count], deviations[:count], seen[:count], whitening[:count], total / size


def _edges(grey: Floats, cover: Floats) -> tuple[Floats, Floats]:
    """Return (N, 2) places exactly on a rendering's outline and creases, and their normals."""
    clear = cv2.erode(np.uint8(cover > 0.99), np.ones((3, 3))) > 0
    layers = np.array([_OUTLINE * cover, np.where(cover > 0.99, grey, np.nan)], np.float32)
    slopes = np.dstack(
        [
            np.where(clear, *(cv2.Sobel(each, -1, dx, 1 - dx) / 8 for each in (grey, layers[0])))
            for dx in (1, 0)
        ]
    )
    strength = np.linalg.norm(slopes, axis=2)
    is_edge = (strength > _CREASE) & (cover > 0)
    places = _best_of_tiles(strength, is_edge, is_edge.sum() / (2 * _PATCHES))  # an edge is two cells wide
    normals = unit(slopes[places[:, 1], places[:, 0]].astype(float))
    return places + seek_edges(layers, places.astype(float), normals)[:, 1:3], normals


def _best_of_tiles(worth: Floats, allowed: Array, side: float) -> Ints:
    """Return the (N, 2) column and row of the worthiest allowed cell in each tile."""
    y, x = np.nonzero(
        allowed if allowed.any() else np.pad(np.ones(np.subtract(worth.shape, 2 * MARGIN)), MARGIN)
    )
    order, side = np.argsort(-worth[y, x], kind="stable"), max(side, 2)
    chosen = order[np.unique((y // side * worth.shape[1] + x // side)[order], return_index=True)[1]]
    return np.column_stack([x[chosen], y[chosen]])
