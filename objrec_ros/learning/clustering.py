"""Sort an object's examples into characteristic views."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objrec_ros.errors import NothingToLearn
from objrec_ros.features.frame import Frame
from objrec_ros.geometry.homography import affine
from objrec_ros.model.canvas import own_coordinates
from objrec_ros.model.description import describe_example
from objrec_ros.model.example import Example
from objrec_ros.model.milieu import Milieu
from objrec_ros.model.view import COLOUR_LAYER, View
from objrec_ros.search.catalogue import Catalogue
from objrec_ros.search.hypotheses import Hypotheses
from objrec_ros.search.interpretation import Interpretation
from objrec_ros.search.match import Match
from objrec_ros.search.report import to_match
from objrec_ros.workers import Workers


@dataclass(frozen=True, eq=False)
class Placement:
    """Where an example went."""

    joined: int | None  # the view that `view` replaces; None if it founded one
    view: View
    novel: bool  # False if it showed nothing new
    matches: Sequence[Match] = ()  # of the earlier views in the example, best first


def place_example(example: Example, views: Sequence[View], workers: Workers) -> Placement:
    view = describe_example(example, own_coordinates(example), workers)
    if view.starts[COLOUR_LAYER] < 12:
        raise NothingToLearn(
            "The region has no pattern and no outline. Show the object against a contrasting backdrop."
        )
    return Placement(None, view, True)


def match_example(example: Example, views: Sequence[View], workers: Workers) -> list[Match]:
    frame = Frame(example.pixels, workers, 400)
    frame.to_image = affine(1.0, *example.offset) @ frame.to_image
    hypotheses = Hypotheses(
        frame, Catalogue(views.__getitem__).changed((i, "", v.keys) for i, v in enumerate(views))
    )
    hypotheses.seek(None)
    interpretation, best = Interpretation(hypotheses, Milieu()), {}
    for index in np.argsort(-interpretation.alone, kind="stable").tolist():
        best.setdefault(hypotheses.records["slot"][index], index)
    return [to_match(interpretation.verdict_alone(index), hypotheses) for index in best.values()]
