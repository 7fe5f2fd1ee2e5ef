"""A view reduced to the few edge points and colours that a sweep adds up."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array

EDGE_POINTS, COLOUR_POINTS = 48, 16
POINTS = EDGE_POINTS + COLOUR_POINTS
PALETTE_STEP = np.array([0.4, 0.13, 0.16])  # colours are rounded to it, so that views share maps

TEMPLATE = np.dtype(
    [
        ("places", "f4", (POINTS, 2)),  # view coordinates; edge points first
        ("normals", "f4", EDGE_POINTS),  # radians
        ("colours", "i1", (COLOUR_POINTS, 3)),  # in steps of the palette
        ("resolutions", "f4", 2),  # the fewest and most pixels per unit as taught
    ]
)


def spread_out(points: Array, count: int, worth: Array | float = 1.0) -> list[int]:
    """Indices of up to `count` points, each as far as can be from those before it, scaled by its worth."""
    if not len(points):
        return []
    places = points[:, 0] + 1j * points[:, 1]
    chosen, gaps = [], 1e9 - abs(places - places.mean())
    for _ in range(min(count, len(points))):
        chosen.append(int((gaps * worth).argmax()))
        gaps = np.minimum(gaps, abs(places - places[chosen[-1]]))
    return chosen


def make_template(edges: Array, colours: Array, resolutions: tuple[float, float]) -> Array:
    """One TEMPLATE record from a view's features, or none if it has no edges."""
    template = np.zeros(min(len(edges), len(colours), 1), TEMPLATE)
    if len(template):
        # Faint inner edges are lost at the sweep's coarse resolution.
        clear = np.where(edges["silhouette"], 1.0, np.minimum(edges["attributes"][:, 3] / 50, 1) ** 0.5)
        edges = _chosen(edges, EDGE_POINTS, clear * edges["presence"])
        colours = _chosen(
            colours, COLOUR_POINTS, colours["presence"] / (0.6 + np.hypot(colours["x"], colours["y"]))
        )
        template["places"] = np.r_[np.c_[edges["x"], edges["y"]], np.c_[colours["x"], colours["y"]]]
        template["normals"] = np.arctan2(edges["attributes"][:, 1], edges["attributes"][:, 0])
        template["colours"] = np.rint(colours["attributes"][:, :3] / PALETTE_STEP)
        template["resolutions"] = resolutions
    return template


def _chosen(features: Array, count: int, worth: Array) -> Array:
    return features[np.resize(spread_out(np.c_[features["x"], features["y"]], count, worth), count)]
