"""An example's own edges, and the few of their points that a sweep adds up."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Array, Floats
from objrec_ros.features.contours import link_contours
from objrec_ros.features.edges import find_edges
from objrec_ros.geometry.homography import transform
from objrec_ros.model.canvas import Canvas, draw_canvas
from objrec_ros.model.example import Example

TEMPLATE_POINTS = 48
_RESOLUTION = 24.0  # pixels per window unit: finer edges are lost in a sweep's maps
_REACH = 1.75  # window units from the middle; the maps are padded for it
_SHORTEST = 4  # pixels of a contour
_OUTLINE_BAND = 0.09  # units on either side of the mask's border in which the outline is expected
_CLEAR_OUTLINE, _CLEAR_INSIDE = 6.0, 25.0  # grey levels of contrast from which an edge is sure to be seen


class OwnEdges(NamedTuple):
    """The N edge pixels of an object, contour by contour."""

    places: Floats  # (N, 2) view coordinates
    angles: Floats  # (N,) of the gradient
    contrasts: Floats  # (N,) grey levels across two pixels
    silhouette: Array  # (N,) bool
    contour: Array  # (N,) the number of each one's contour


def own_edges(canvas: Canvas, example: Example) -> OwnEdges:
    """The edges inside the mask, and those that run along its border."""
    picture = canvas.picture
    if example.region == "whole":  # it shows no surroundings, and is taken to be cut along its outline
        picture = picture.copy()
        picture[canvas.mask == 0] = 0 if picture.mean() > 127 else 255
    points, starts = link_contours(find_edges(picture), _SHORTEST)
    inside, outside = (cv2.distanceTransform(mask, cv2.DIST_L2, 3) for mask in (canvas.mask, ~canvas.mask))
    depth, band = np.minimum(inside, 1e3) - outside, max(_OUTLINE_BAND * canvas.resolution, 2.5)

    def depth_at(shift: Array | float) -> Array:
        x, y = np.rint(points[:, :2] + shift).astype(int).T
        return depth[y.clip(0, depth.shape[0] - 1), x.clip(0, depth.shape[1] - 1)]

    normals = np.c_[np.cos(points[:, 2]), np.sin(points[:, 2])]
    # On a thin part the far side is near too, so the slope is taken outside the point as well as across it.
    slope = (
        np.max([abs(depth_at(a * normals) - depth_at((a + 2) * normals)) for a in (-2, -1, 0)], axis=0) / 2
    )
    silhouette = (depth_at(0) < band) & (depth_at(0) > -0.65 * band) & (slope > 0.6)
    own = silhouette | (depth_at(0) > 0.55 * band)
    contour = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return OwnEdges(
        transform(canvas.to_view, points[own, :2]),
        points[own, 2],
        points[own, 3],
        silhouette[own],
        contour[own],
    )


def make_template(example: Example, window_frame: Floats) -> Array:
    """(3, TEMPLATE_POINTS): x, y and the normal's angle of clear edge points, spread over the object."""
    canvas = draw_canvas(example, np.linalg.inv(window_frame), _RESOLUTION)
    edges = own_edges(canvas, example)
    places = edges.places @ [1, 1j]
    worth = np.minimum(edges.contrasts / np.where(edges.silhouette, _CLEAR_OUTLINE, _CLEAR_INSIDE), 1) ** 0.7
    near = np.flatnonzero(abs(places) < _REACH)
    if not len(near):
        return np.zeros((3, TEMPLATE_POINTS))
    chosen = np.resize(near[_spread_out(places[near], worth[near])], TEMPLATE_POINTS)
    return np.array([places[chosen].real, places[chosen].imag, edges.angles[chosen]])


def _spread_out(places: Array, worth: Array) -> list[int]:
    """Indices of complex places, each as far as can be from those before it, scaled by its worth."""
    chosen, gaps = [], np.full(len(places), 2 * _REACH)
    for _ in range(min(TEMPLATE_POINTS, len(places))):
        chosen.append(int((gaps * worth).argmax()))
        gaps = np.minimum(gaps, abs(places - places[chosen[-1]]))
    return chosen
