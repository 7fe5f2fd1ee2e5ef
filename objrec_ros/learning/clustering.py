"""Sort an object's examples into characteristic views: each joins one, or founds one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.errors import NothingToLearn
from objrec_ros.features.frame import Frame
from objrec_ros.geometry.homography import affine
from objrec_ros.learning.description import describe_example
from objrec_ros.learning.generalisation import generalise, with_member
from objrec_ros.model.canvas import own_coordinates
from objrec_ros.model.example import Example
from objrec_ros.model.match import Hint, Match
from objrec_ros.model.milieu import Milieu
from objrec_ros.model.view import COLOUR_LAYER, View
from objrec_ros.search.align.probing import probe_everything
from objrec_ros.search.claims import ALL, FOR
from objrec_ros.search.hypotheses import Hypotheses
from objrec_ros.search.interpretation import Interpretation, Verdict, overlap
from objrec_ros.search.records import EDGES, OUTLINE, PATCHES
from objrec_ros.search.report import to_match
from objrec_ros.search.scene import scene_of
from objrec_ros.search.view_database import ViewDatabase
from objrec_ros.workers import Workers

# The description length of a view, as a share of the evidence that it gives for its own example:
# features cost in proportion to what they say.
DESCRIPTION_PRICE = 0.5
_NOTHING_NEW = 0.06  # a view that falls short of a new one by less than this share already knows the example
_CLOSER = 1.4  # an example with this much more resolution adds finer patches
_SAME_OUTLINE = 0.7  # intersection over union; less, and the two show different parts
_EDGE_WORTH = 30.0  # a unit of edge evidence, in that of patches
_FEWEST_FEATURES = 12
_WORKING_RESOLUTION = 110.0  # pixels per unit at which an example is searched, at most


@dataclass(frozen=True, eq=False)
class Assignment:
    """Where an example went."""

    joined: int | None  # the view that `view` replaces; None if it founded one
    view: View
    novel: bool  # False if it showed nothing new
    matches: Sequence[Match] = ()  # of the earlier views in the example, best first


def place_example(example: Example, views: Sequence[View], workers: Workers) -> Assignment:
    """Take the choice with the higher posterior.

    A view fits its own example perfectly, so the example is scored before it is merged, in discounted
    evidence, and a new view has to pay for its description.
    """
    own = describe_example(example, own_coordinates(example), workers)
    if own.starts[COLOUR_LAYER] < _FEWEST_FEATURES:
        raise NothingToLearn(
            "The region has no pattern and no outline. Show the object against a contrasting backdrop."
        )
    if not views:
        return Assignment(None, own, True)
    hypotheses, verdicts = _aligned(example, [*views, own], workers, sought=len(views))
    itself = verdicts.pop(len(views), None)
    matches = [to_match(verdict, hypotheses) for verdict in verdicts.values()]
    for number, view in enumerate(views):
        if twin := next((m for m in view.members if m.digest == own.members[0].digest), None):
            return Assignment(number, with_member(view, own, twin.to_view), False, matches)
    shares = {number: _share(verdict, itself) for number, verdict in verdicts.items()} if itself else {}
    number = max(shares, key=shares.__getitem__, default=-1)
    if number < 0 or shares[number] < 1 - DESCRIPTION_PRICE:
        return Assignment(None, own, True, matches)
    best, frame = verdicts[number], hypotheses.frame
    view, record = views[number], hypotheses.records[best.index]
    from_frame: Floats = np.linalg.inv(record["homography"])
    to_view: Floats = from_frame @ np.linalg.inv(frame.to_image)
    closer = own.resolutions[1] > _CLOSER * view.resolutions[1]
    if shares[number] > 1 - _NOTHING_NEW and not closer:
        return Assignment(number, with_member(view, own, to_view), False, matches)
    probes = probe_everything(record, hypotheses.probes, hypotheses.view_cache.cached, scene_of(frame, False))
    addition = describe_example(example, to_view, workers, view.keys.textureless)
    return Assignment(number, generalise(view, addition, probes, from_frame), True, matches)


def _share(known: Verdict, new: Verdict) -> float:
    """A known view's evidence for an example, as a share of what a view of its own would give."""
    if known.log_odds < 0 or overlap(known.outline, new.outline)[0] < _SAME_OUTLINE:
        return 0.0
    textureless, needs_edges = (bool(verdict.tally[EDGES:, ALL].any()) for verdict in (known, new))
    if needs_edges and not textureless:
        return 0.0
    worth = [1.0, _EDGE_WORTH * needs_edges, _EDGE_WORTH * needs_edges]
    own, its = (verdict.tally[[PATCHES, EDGES, OUTLINE], FOR] @ worth for verdict in (new, known))
    return float(its / max(own, 1))


def match_example(example: Example, views: Sequence[View], workers: Workers) -> list[Match]:
    """Each view's best match in the example, best first. `Match.view` is its place in `views`."""
    hypotheses, verdicts = _aligned(example, views, workers, sought=len(views))
    return [to_match(verdict, hypotheses) for verdict in verdicts.values()]


def _aligned(
    example: Example, views: Sequence[View], workers: Workers, sought: int
) -> tuple[Hypotheses, dict[int, Verdict]]:
    """Lay every view on the example's region, and search for the first `sought` as in any scene."""
    from_view = np.linalg.inv(own_coordinates(example))
    size = max(example.pixels.shape[:2]) * min(_WORKING_RESOLUTION / from_view[0, 0], 1)
    frame = Frame(example.pixels, workers, int(size))
    frame.to_image = affine(1.0, *example.offset) @ frame.to_image
    names = ["known"] * sought + ["new"] * (len(views) - sought)
    hypotheses = Hypotheses(
        frame, ViewDatabase(views.__getitem__).changed(zip(range(len(views)), names, (v.keys for v in views)))
    )
    hypotheses.seek(["known"])  # first, or the new view's perfect match would leave it nothing to explain
    hypotheses.follow([Hint(number, from_view, 0.06 * from_view[0, 0]) for number in range(len(views))])
    interpretation = Interpretation(hypotheses, Milieu())
    best: dict[int, int] = {}
    for index in np.argsort(-interpretation.alone, kind="stable").tolist():
        best.setdefault(int(hypotheses.records["slot"][index]), index)
    return hypotheses, {slot: interpretation.verdict_alone(index) for slot, index in best.items()}
