"""Sort an object's examples into characteristic views: each joins one, or founds one.

As in Pope & Lowe, the shorter description wins. A view of its own fits an example perfectly, but each of its
features has to be written down. A known view costs only the features that it lacks, and fits less well.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.errors import NothingToLearn
from objrec_ros.features.frame import Frame
from objrec_ros.geometry.homography import affine
from objrec_ros.geometry.polygons import intersection_over_union
from objrec_ros.learning.description import describe_example
from objrec_ros.learning.generalisation import generalise, with_member
from objrec_ros.model.canvas import own_coordinates
from objrec_ros.model.example import Example
from objrec_ros.model.match import Hint, Match
from objrec_ros.model.view import View
from objrec_ros.search.align.alignment import probe_all_patches
from objrec_ros.search.candidates import Candidates
from objrec_ros.search.hypotheses import Aligner
from objrec_ros.search.interpretation import Verdict
from objrec_ros.search.propose.hint_seeds import from_hints
from objrec_ros.search.records import EDGES, FOUND, PATCHES
from objrec_ros.search.report import to_match
from objrec_ros.search.view_database import ViewDatabase
from objrec_ros.workers import Workers

# The price of writing down a feature, as a share of the nats that it saves on its own example. It is below 1
# because a feature also serves the pictures that are still to come.
FEATURE_PRICE = 0.62
ONE_OBJECT = 0.15  # the effort of a search in a picture that shows little else
_TELLING = 6.0  # the comparer's log odds against clutter that an object should reach in its own picture
_NOTHING_NEW = 0.9  # a view that saves this share of what a new one would already knows the example
_CLOSER = 1.4  # an example with this much more resolution adds finer patches
_SAME_OUTLINE = 0.7  # intersection over union; less, and the two show different parts
_MOST_PORTRAITS = 8  # of one view: each costs time whenever the view is compared
_FEWEST_FEATURES = 12
_WORKING_RESOLUTION = 110.0  # pixels per unit at which an example is searched, at most
_HARM = 0.35  # of what a missed feature costs the example, it costs each earlier one: its presence falls
_HINT_SPREAD = 0.1  # units by which the regions of two like examples may differ


@dataclass(frozen=True, eq=False)
class Assignment:
    """Where an example went."""

    own: View  # the example alone
    joined: int | None  # the view that `view` replaces; None if it founded one
    view: View
    novel: bool  # False if it showed nothing new
    matches: Sequence[Match] = ()  # of the earlier views in the example, best first


def place_example(example: Example, views: Sequence[View], workers: Workers) -> Assignment:
    """Join the view that describes the example most briefly, or found one if that is briefer still."""
    own = describe_example(example, own_coordinates(example), workers)
    if len(own.patches) + len(own.edge_points) < _FEWEST_FEATURES:
        raise NothingToLearn(
            "The region has no pattern and no outline. Show the object against a contrasting backdrop."
        )
    if not views:
        return Assignment(own, None, own, True)
    candidates, best = _sought_in(example, views, workers)
    matches = {number: _match(index, candidates) for number, index in best.items()}
    for number, view in enumerate(views):
        if twin := next((m for m in view.members if m.digest == own.members[0].digest), None):
            return Assignment(own, number, with_member(view, own, twin.to_view), False, [*matches.values()])
    itself = _probed_in_itself(own, candidates.aligner.frame)
    lengths = {
        number: _length_by(
            candidates.hypotheses.probes_of(best[number]), itself, len(views[number].portraits)
        )
        for number, match in matches.items()
        if _shows_the_same(match, views[number], own)
    }
    number = min(lengths, key=lengths.__getitem__, default=-1)
    if number >= 0 and lengths[number] < _length_alone(itself):
        view, probes = views[number], candidates.hypotheses.probes_of(best[number])
        to_view: Array = np.linalg.inv(matches[number].view_homography)
        closer = own.resolutions[1] > _CLOSER * view.resolutions[1]
        if _saved(probes) > _NOTHING_NEW * _saved(itself) and not closer:
            return Assignment(own, number, with_member(view, own, to_view), False, [*matches.values()])
        if len(view.portraits) < _MOST_PORTRAITS:
            addition = describe_example(example, to_view, workers, view.keys.textureless)
            patches = probe_all_patches(
                candidates.hypotheses.records[best[number]], candidates.aligner.scene()
            )
            measured = patches, probes[probes["kind"] >= EDGES]
            from_frame: Array = to_view @ candidates.aligner.frame.to_image
            return Assignment(
                own, number, generalise(view, addition, measured, from_frame), True, [*matches.values()]
            )
    return Assignment(own, None, own, True, [*matches.values()])


def match_example(example: Example, views: Sequence[View], workers: Workers) -> list[Match]:
    """Each view's best match in the example, best first. `Match.view` is its place in `views`."""
    candidates, best = _sought_in(example, views, workers)
    return [_match(index, candidates) for index in best.values()]


def is_ordinary(example: Example, own: View, workers: Workers) -> bool:
    """Whether clutter would fit the view of an example nearly as well as the example itself does."""
    if not own.keys.textureless:
        return False
    aligner = Aligner(
        frame_of(example, workers, _WORKING_RESOLUTION), ViewDatabase.of([own], [""]), keep_all=True
    )
    itself = Candidates(aligner, np.zeros(1, bool), [Hint(0, own.members[0].from_view, 1.0)])
    return bool(itself.terms["unlike clutter"][0] < _TELLING)


def frame_of(example: Example, workers: Workers, resolution: float) -> Frame:
    """An example as a scene, with at most `resolution` pixels per unit. Matches are in its own pixels."""
    zoom = min(resolution * own_coordinates(example)[0, 0], 1)
    frame = Frame(example.pixels, workers, round(zoom * max(example.pixels.shape[:2])))
    frame.to_image = affine(1.0, *example.offset) @ frame.to_image
    return frame


def _counted(probes: Array) -> Array:
    """The features that descriptions are measured in: one layer of patches, and the edge points."""
    return probes[(probes["kind"] == PATCHES) | (probes["kind"] >= EDGES)]


def _saved(probes: Array) -> float:
    """The nats that a view saves on a picture, beside describing the picture as clutter."""
    return float(_counted(probes)["ratio"].sum())


def _length_alone(itself: Array) -> float:
    """The description length of an example by a view of its own, less that as clutter."""
    return (FEATURE_PRICE - 1) * _saved(itself)


def _length_by(known: Array, itself: Array, examples: int) -> float:
    """The same by a view of so many `examples`. Its features cost nothing, and those it lacks are added."""
    explained, own = (np.count_nonzero(_counted(probes)["state"] == FOUND) for probes in (known, itself))
    harm = -_HARM * examples * float(np.minimum(_counted(known)["ratio"], 0).sum())
    return harm - _saved(known) + max(1 - explained / max(own, 1), 0) * _length_alone(itself)


def _shows_the_same(match: Match, view: View, own: View) -> bool:
    """Whether the comparer takes the example for this view, and for the same part of the object."""
    lacks_edges = own.keys.textureless and not view.keys.textureless
    overlap = intersection_over_union(match.outline, own.members[0].outline)
    return match.log_odds > 0 and overlap > _SAME_OUTLINE and not lacks_edges


def _match(index: int, candidates: Candidates) -> Match:
    return to_match(Verdict(index, float(candidates.log_odds[index]), []), candidates)


def _probed_in_itself(own: View, frame: Frame) -> Array:
    aligner = Aligner(frame, ViewDatabase.of([own], [""]), keep_all=True)
    return from_hints(aligner, [Hint(0, own.members[0].from_view, 1.0)]).probes


def _sought_in(
    example: Example, views: Sequence[View], workers: Workers
) -> tuple[Candidates, dict[int, int]]:
    """Search the example for the views, and lay each on its region. Also return each one's best, in order."""
    from_view = np.linalg.inv(own_coordinates(example))
    frame, database = (
        frame_of(example, workers, _WORKING_RESOLUTION),
        ViewDatabase.of(views, [""] * len(views)),
    )
    hints = [Hint(number, from_view, _HINT_SPREAD * from_view[0, 0]) for number in range(len(views))]
    candidates = Candidates(Aligner(frame, database), database.alive, hints, effort=ONE_OBJECT)
    best: dict[int, int] = {}
    for index in np.argsort(-candidates.merits, kind="stable").tolist():
        best.setdefault(int(candidates.hypotheses.records["slot"][index]), index)
    return candidates, best
