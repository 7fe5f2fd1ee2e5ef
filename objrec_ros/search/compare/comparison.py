"""The full look: lay each hypothesis's portrait over the image, and gather what speaks for and against it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.pyramid import crops_of
from objrec_ros.model.portrait import CELLS, PORTRAIT_SIDE
from objrec_ros.search.compare.colour_fit import COLOUR_FIT, colour_fits
from objrec_ros.search.compare.depth_fit import depth_misfits
from objrec_ros.search.compare.networks import cell_states, consult
from objrec_ros.search.compare.screen import choose_portraits, distrusts_in
from objrec_ros.search.compare.tally import tally
from objrec_ros.search.hypotheses import Aligner, Hypotheses
from objrec_ros.workers import chunks

_PER_JOB = 8  # hypotheses
_IN_EACH_CELL = np.s_[PORTRAIT_SIDE // CELLS // 2 :: PORTRAIT_SIDE // CELLS]


class Comparisons(NamedTuple):
    """What was found out about N hypotheses."""

    squares: Array  # (N, 3, 3) from each portrait's square to the frame's picture
    explanations: Array  # (N, 3) the comparer's log likelihoods of the object, a stranger and clutter
    states: Array  # (N, CELLS², 4) the probability of each cell's AGREES, HIDDEN, CONTRADICTED and UNKNOWN
    cover: Array  # (N, CELLS²) the share of each cell that is the object
    distrusts: Array  # (N,) see DISTRUST
    colours: Array  # (N,) COLOUR_FIT
    depths: Array  # (N,) DEPTH_FIT
    tallies: Array  # (N, kinds) TALLY: the aligner's probes


def compare(aligner: Aligner, hypotheses: Hypotheses) -> Comparisons:
    frame, records = aligner.frame, hypotheses.records
    choose_portraits(aligner, records)
    portraits = aligner.views.portraits.take(aligner.portrait_rows(records))
    squares, distrusts = (
        records["homography"] @ portraits["to_view"],
        distrusts_in(frame, portraits["distrust"]),
    )

    def look_at(part: slice) -> tuple[Array, Array, Array]:
        crops = crops_of(frame.pyramid, squares[part], PORTRAIT_SIDE)
        opinions = consult("comparer", crops, portraits["picture"][part].copy(), distrusts[part])
        inside = crops[:, _IN_EACH_CELL, _IN_EACH_CELL, 3:] > 0
        states = np.concatenate([cell_states(opinions) * inside, ~inside], axis=3).reshape(len(crops), -1, 4)
        return opinions.explanations, states, colour_fits(crops, portraits[part], states, distrusts[part])

    none = np.empty((0, 3), np.float32), np.empty((0, CELLS**2, 4), np.float32), np.empty(0, COLOUR_FIT)
    looks = frame.workers.map(look_at, chunks(len(records), _PER_JOB))
    explanations, states, colours = map(np.concatenate, zip(none, *looks))
    depths = depth_misfits(frame, squares, portraits, states)
    tallies = tally(hypotheses, aligner.views, np.linalg.inv(squares), states)
    return Comparisons(
        squares, explanations, states, portraits["cover"].copy(), distrusts, colours, depths, tallies
    )
