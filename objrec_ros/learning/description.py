"""Describe one example as a view, with the shared densities as all that is known of each feature."""

from __future__ import annotations

import zlib

import cv2
import numpy as np

from objrec_ros.arrays import Array, Floats, concatenate
from objrec_ros.features.colour import colours_at, strictness_of, tint_at, with_channels
from objrec_ros.features.contours import link_contours
from objrec_ros.features.edges import find_edges, lifted_pyramid
from objrec_ros.features.frame import to_grey
from objrec_ros.geometry.homography import transform
from objrec_ros.model.canvas import Canvas, draw_canvas, hull_of
from objrec_ros.model.densities import with_priors
from objrec_ros.model.example import Example
from objrec_ros.model.keys import KEY, grouping_keys, keypoint_keys
from objrec_ros.model.template import make_template, spread_out
from objrec_ros.model.view import (
    COLOUR_LAYER,
    EDGE_LAYER,
    EDGE_RESOLUTION,
    FEATURE,
    LAYER_SIZES,
    PATCH_RESOLUTIONS,
    PATCH_SIDE,
    Member,
    View,
    ViewKeys,
    resolutions_of,
)
from objrec_ros.workers import Workers

_FAINTEST_CORNER = 2.0  # grey levels per pixel, in a patch's weaker direction
_TEXTURE_LAYERS = (2, 3, 4)
_ENOUGH_TEXTURE = 90  # clear patches in those layers
_EDGE_SPACING = 2.5  # pixels at EDGE_RESOLUTION, at least


def describe_example(
    example: Example, to_view: Floats, workers: Workers, textureless: bool | None = None
) -> View:
    """The view whose one member is `example`. Its patches decide if it is `textureless`, unless given."""
    canvas = draw_canvas(example, to_view)
    detail = max(min(1.3 * canvas.taught_resolution, canvas.resolution + 1), PATCH_RESOLUTIONS[0])
    layers = workers.map(lambda n: _patches(canvas, n), np.flatnonzero(detail >= PATCH_RESOLUTIONS).tolist())
    patches, pixels = (np.concatenate(column) for column in zip(*layers))
    features = [patches, _colour_samples(canvas.resized(EDGE_RESOLUTION))]
    groupings = np.empty(0, KEY)
    if _lacks_texture(patches, example) if textureless is None else textureless:
        groupings = grouping_keys(canvas, workers)
        features.insert(
            1, _edge_points(canvas.resized(min(EDGE_RESOLUTION, canvas.taught_resolution)), workers)
        )
    digest = zlib.crc32(example.mask.tobytes(), zlib.crc32(example.pixels.tobytes(), sum(example.offset)))
    member = Member(example.id, to_view, hull_of(example), digest)
    keys = keypoint_keys(canvas, workers), groupings
    return assemble((member,), with_priors(concatenate(features)), pixels, *keys)


def assemble(
    members: tuple[Member, ...], features: Array, patches: Array, keypoints: Array, groupings: Array
) -> View:
    """A view, with all that follows from its features."""
    first, last = np.searchsorted(features["layer"], [EDGE_LAYER, COLOUR_LAYER])
    edges, colours = features[first:last], features[last:]
    _relate_edges(edges, colours)
    template = make_template(edges, colours, resolutions_of(members))
    return View(members, features, patches, ViewKeys(keypoints, groupings, template))


def _relate_edges(edges: Array, colours: Array) -> None:
    """Give each edge point its line, by direction and distance from the origin, and its nearest colour."""
    # Upright and level lines are common, so they lie in the middle of a bin.
    rotation = (
        np.arctan2(edges["attributes"][:, 1], edges["attributes"][:, 0]) + np.pi / 16
    ) % np.pi - np.pi / 16
    distance = edges["x"] * np.cos(rotation) + edges["y"] * np.sin(rotation)
    edges["line"] = (rotation * 8 / np.pi + 0.5).astype(int) % 8 * 16 + (4 * distance + 8).astype(int).clip(
        0, 15
    )
    gaps = np.hypot(edges["x"][:, None] - colours["x"], edges["y"][:, None] - colours["y"])
    edges["beside"] = gaps.argmin(1) if len(colours) else 0


def _lacks_texture(patches: Array, example: Example) -> bool:
    """Whether there are few clear patches at the sizes at which objects are mostly seen."""
    corners = patches["attributes"][np.isin(patches["layer"], _TEXTURE_LAYERS), 1]
    if example.region == "whole":  # it has no outline, so edges would add little
        return len(corners) < _ENOUGH_TEXTURE / 3
    return bool(np.clip(corners / (2 * _FAINTEST_CORNER) - 0.5, 0, 1).sum() < _ENOUGH_TEXTURE)


def _features(canvas: Canvas, points: Array, layer: int, *attributes: Array) -> Array:
    features = np.zeros(len(points), FEATURE)
    features["taught"] = transform(canvas.to_view, points)
    features["x"], features["y"] = features["taught"].T
    features["layer"], features["seen"], features["sought"] = layer, 1, 1
    features["attributes"][:, : len(attributes)] = np.column_stack(attributes)
    return features


def _patches(canvas: Canvas, layer: int) -> tuple[Array, Array]:
    """Features and pixels of the best corners that lie wholly on the object."""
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
    corner = np.sqrt(np.maximum((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy), 0))
    kept = corner > _FAINTEST_CORNER
    pixels = pixels[kept].reshape(-1, side**2)
    pixels -= pixels.mean(1, keepdims=True)
    length = np.linalg.norm(pixels, axis=1)
    roughness = corner[kept] * side / length
    points, picture = np.c_[x, y][kept] - 0.5, with_channels(small.picture)
    tints = np.reshape([tint_at(picture, u, v, 1.0) for u, v in points.tolist()], (-1, 2))
    features = _features(small, points, layer, roughness, corner[kept], *tints.T)
    return features, np.rint(255 * pixels / length[:, None]).clip(-127, 127).astype(np.int8)


def _edge_points(canvas: Canvas, workers: Workers) -> Array:
    """Evenly spaced points along the object's longer and clearer contours."""
    points, starts = link_contours(find_edges(lifted_pyramid(canvas.picture, 1), workers).picture(0), 6)
    depth = cv2.distanceTransform(canvas.mask, cv2.DIST_L2, 3) - cv2.distanceTransform(
        ~canvas.mask, cv2.DIST_L2, 3
    )

    def depth_at(shift: Array | float) -> Array:
        x, y = np.rint(points[:, :2] + shift).astype(int).T
        return depth[y.clip(0, depth.shape[0] - 1), x.clip(0, depth.shape[1] - 1)]

    normals = np.c_[np.cos(points[:, 2]), np.sin(points[:, 2])]
    outwards = (depth_at(-2 * normals) - depth_at(2 * normals)) / 4  # 1 if the gradient points straight out
    silhouette = (depth_at(0) < 4.5) & (abs(outwards) > 0.5)
    contour = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    own = (depth_at(0) > 2.5) | (silhouette & (depth_at(0) > -2.5))
    # Faint, short contours are shading and noise. Those on the outline are worth more.
    worth = np.bincount(contour, own * np.minimum(points[:, 3], 40) * (1 + silhouette))[contour]
    kept = np.flatnonzero(own & (worth > 250) & (points[:, 3] > np.where(silhouette, 6, 10)))
    spacing = max(_EDGE_SPACING, len(kept) / LAYER_SIZES[EDGE_LAYER])
    kept = kept[np.arange(0, len(kept) - 0.5, spacing).astype(int)][: LAYER_SIZES[EDGE_LAYER]]
    normals[silhouette & (outwards < 0)] *= -1
    features = _features(
        canvas,
        points[kept, :2],
        EDGE_LAYER,
        *normals[kept].T,
        np.full(len(kept), 1.1 * spacing / canvas.resolution),
        points[kept, 3],
    )
    features["silhouette"] = silhouette[kept]
    return features


def _colour_samples(canvas: Canvas) -> Array:
    """Colours spread over the object, away from its outline and, where there is a choice, from its edges."""
    depth = cv2.distanceTransform(canvas.mask, cv2.DIST_L2, 3)
    y, x = np.nonzero(depth[::2, ::2] >= min(4.5, depth.max() / 2))
    points = 2.0 * np.c_[x, y]
    near, far = (colours_at(canvas.picture, points, reach) for reach in (1, 3))
    wander = np.abs(near - far).sum(1)
    even = np.flatnonzero(wander <= max(0.06, np.quantile(np.r_[wander, 0], 0.65)))
    # Parts of an unusual hue are sampled more densely: they tell look-alikes apart.
    unusual = np.abs(near[even, 1:] - near[:, 1:].sum(0) / max(len(near), 1)).sum(1)
    chosen = even[spread_out(points[even], LAYER_SIZES[COLOUR_LAYER], 1 + np.minimum(2 * unusual, 1.5))]
    strictness = np.array([strictness_of(*hue) for hue in near[chosen, 1:]])
    return _features(canvas, points[chosen], COLOUR_LAYER, *near[chosen].T, strictness)
