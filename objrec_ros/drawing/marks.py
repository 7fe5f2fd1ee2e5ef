"""What a view has learned, in a form that can be drawn over one of its examples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.homography import local_scale, transform
from objrec_ros.model.view import PATCH_RESOLUTIONS, PATCH_SIDE, View

_PATCH_LAYER = 3  # the size at which patches are mostly sought
_STROKE = 0.03  # units: half the line that stands for an edge point


@dataclass(frozen=True, eq=False)
class Marks:
    """N features of one kind, in an example's pixels."""

    kind: str
    xy: Floats  # (N, 2)
    direction: Floats  # (N, 2): half of an edge point's stretch of edge, or half a patch's side
    covariance: Floats  # (N, 2, 2) of the position
    presence: Floats  # (N,)


def depict(view: View, example_id: int) -> list[Marks]:
    """The view's patches and edge points."""
    to_example = next(member.from_view for member in view.members if member.example_id == example_id)
    layer = int(view.patches["layer"][view.patches["layer"] <= _PATCH_LAYER].max(initial=0))
    kinds = (
        (
            "patches",
            view.patches[view.patches["layer"] == layer],
            [PATCH_SIDE / 2 / PATCH_RESOLUTIONS[layer], 0],
        ),
        ("edges", view.edge_points, view.edge_points["normal"][:, ::-1] * (-_STROKE, _STROKE)),
    )
    marks = []
    for kind, features, along in kinds:
        places = np.c_[features["x"], features["y"]]
        xy = transform(to_example, places)
        covariance = features["variance"][:, None, None] * local_scale(to_example) ** 2 * np.eye(2)
        if len(features):
            marks.append(
                Marks(kind, xy, transform(to_example, places + along) - xy, covariance, features["presence"])
            )
    return marks
