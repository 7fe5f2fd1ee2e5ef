"""Describe one example as a view, with the shared densities as all that is known of each feature."""

from __future__ import annotations

import zlib

import cv2
import numpy as np

from objrec_ros.arrays import Array, Floats, concatenate
from objrec_ros.features.frame import to_grey
from objrec_ros.geometry.homography import transform
from objrec_ros.model.canvas import Canvas, draw_canvas, hull_of
from objrec_ros.model.densities import with_priors
from objrec_ros.model.example import Example
from objrec_ros.model.keys import keypoint_keys, window_key
from objrec_ros.model.portrait import make_portrait
from objrec_ros.model.template import own_edges
from objrec_ros.model.view import (
    EDGE_POINT,
    EDGE_RESOLUTION,
    LAYER_SIZES,
    MOST_EDGE_POINTS,
    PATCH,
    PATCH_RESOLUTIONS,
    PATCH_SIDE,
    Member,
    View,
    ViewKeys,
)
from objrec_ros.workers import Workers

_FAINTEST_CORNER = 2.0  # grey levels per pixel, in a patch's weaker direction
_TEXTURE_LAYERS = (2, 3, 4)  # the sizes at which objects are mostly seen
_ENOUGH_TEXTURE = 90  # clear patches in those layers
_EDGE_SPACING = 2.5  # pixels at EDGE_RESOLUTION, at least
# Faint, short contours are shading and noise. A contour's worth is the sum of its contrasts, in grey levels,
# each up to _AMPLE, and twice that on the outline.
_AMPLE, _WORTHWHILE = 20.0, 125.0
_FAINTEST_OUTLINE, _FAINTEST_INSIDE = 3.0, 5.0  # grey levels
_LINE_DIRECTIONS, _LINE_DISTANCES, _LINE_WIDTH = 8, 16, 0.25  # bins, bins, and units


def digest_of(example: Example) -> int:
    """The same number for the same picture and region."""
    return zlib.crc32(example.mask.tobytes(), zlib.crc32(example.pixels.tobytes(), sum(example.offset)))


def describe_example(
    example: Example, to_view: Floats, workers: Workers, textureless: bool | None = None
) -> View:
    """The view whose one member is `example`. Its patches decide if it is `textureless`, unless given."""
    canvas = draw_canvas(example, to_view)
    detail = max(min(1.3 * canvas.taught_resolution, canvas.resolution + 1), PATCH_RESOLUTIONS[0])
    layers = np.flatnonzero(detail >= PATCH_RESOLUTIONS).tolist()
    patches = concatenate(workers.map(lambda layer: _patches(canvas, layer), layers))
    textureless = _lacks_texture(patches, example) if textureless is None else textureless
    edge_points: Array = np.empty(0, EDGE_POINT)
    if textureless:
        edge_points = _edge_points(canvas.resized(min(EDGE_RESOLUTION, canvas.taught_resolution)), example)
        edge_points["signed"] &= example.colours != "none"  # a rendering's shading is not the scene's
    member = Member(example.id, to_view, hull_of(example), digest_of(example))
    keys = ViewKeys(keypoint_keys(canvas, workers), window_key(example, to_view), textureless)
    return View(
        (member,), with_priors(patches), with_priors(edge_points), make_portrait(example, to_view), keys
    )


def _lacks_texture(patches: Array, example: Example) -> bool:
    gradients = patches["gradient"][np.isin(patches["layer"], _TEXTURE_LAYERS)]
    enough = _ENOUGH_TEXTURE / 3 if example.region == "whole" else _ENOUGH_TEXTURE  # its outline is a guess
    return bool(np.clip(gradients / (2 * _FAINTEST_CORNER) - 0.5, 0, 1).sum() < enough)


def _features(kind: np.dtype, places: Floats) -> Array:
    features = np.zeros(len(places), kind)
    features["taught"], features["seen"], features["sought"] = places, 1, 1
    features["x"], features["y"] = places.T
    return features


def _patches(canvas: Canvas, layer: int) -> Array:
    """The best corners that lie wholly on the object."""
    small, side, count = canvas.resized(PATCH_RESOLUTIONS[layer]), PATCH_SIDE, LAYER_SIZES[layer]
    grey = cv2.GaussianBlur(to_grey(small.picture).astype(np.float32), (0, 0), 0.6)
    inside = cv2.erode(small.mask, np.ones((side, side)), borderType=cv2.BORDER_CONSTANT, borderValue=0)
    spacing = max(3.0, 0.75 * np.sqrt(np.count_nonzero(inside) / count))
    found = cv2.goodFeaturesToTrack(grey, count, 1e-4, spacing, mask=inside, blockSize=side - 2)
    x, y = np.reshape([] if found is None else found, (-1, 2)).astype(int).T
    offsets = np.arange(side) - side // 2
    pixels = grey[y[:, None, None] + offsets[:, None], x[:, None, None] + offsets]
    down, across = np.gradient(pixels, axis=(1, 2))
    xx, yy, xy = (product.mean((1, 2)) for product in (across**2, down**2, across * down))
    gradient = np.sqrt(np.maximum((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy), 0))
    kept = gradient > _FAINTEST_CORNER
    pixels = pixels[kept].reshape(-1, side**2)
    pixels -= pixels.mean(1, keepdims=True)
    length = np.linalg.norm(pixels, axis=1)
    patches = _features(PATCH, transform(small.to_view, np.c_[x, y][kept] - 0.5))
    patches["layer"], patches["gradient"], patches["roughness"] = (
        layer,
        gradient[kept],
        gradient[kept] * side / length,
    )
    patches["pixels"] = np.rint(255 * pixels / length[:, None]).clip(-127, 127)
    return patches


def _edge_points(canvas: Canvas, example: Example) -> Array:
    """Evenly spaced points along the object's longer and clearer contours."""
    edges = own_edges(canvas, example)
    worth = np.bincount(edges.contour, np.minimum(edges.contrasts, _AMPLE) * (1 + edges.silhouette))
    clear = edges.contrasts > np.where(edges.silhouette, _FAINTEST_OUTLINE, _FAINTEST_INSIDE)
    kept = np.flatnonzero(clear & (worth[edges.contour] > _WORTHWHILE))
    spacing = max(_EDGE_SPACING, len(kept) / MOST_EDGE_POINTS)
    kept = kept[np.arange(0, len(kept) - 0.5, spacing).astype(int)][:MOST_EDGE_POINTS]
    points, angles = _features(EDGE_POINT, edges.places[kept]), edges.angles[kept]
    points["normal"], points["contrast"] = np.c_[np.cos(angles), np.sin(angles)], edges.contrasts[kept]
    points["silhouette"], points["signed"] = edges.silhouette[kept], ~edges.silhouette[kept]
    points["length"], points["line"] = 1.1 * spacing / canvas.resolution, _lines(edges.places[kept], angles)
    return points


def _lines(places: Floats, angles: Floats) -> Array:
    """Bins of direction and of distance from the origin. Upright and level lines lie in the middle of one."""
    half_a_bin = np.pi / _LINE_DIRECTIONS / 2
    angles = (angles + half_a_bin) % np.pi
    distances = places[:, 0] * np.cos(angles - half_a_bin) + places[:, 1] * np.sin(angles - half_a_bin)
    across = (distances / _LINE_WIDTH + _LINE_DISTANCES / 2).astype(int).clip(0, _LINE_DISTANCES - 1)
    lines: Array = (angles / half_a_bin / 2).astype(int) % _LINE_DIRECTIONS * _LINE_DISTANCES + across
    return lines
