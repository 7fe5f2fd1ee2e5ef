"""The quick look: rate many seeds, move them into place, and choose among the portraits of a view."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.frame import Frame
from objrec_ros.features.pyramid import crops_of
from objrec_ros.model.portrait import DISTRUST
from objrec_ros.search.compare.networks import consult, object_odds
from objrec_ros.search.hypotheses import Aligner
from objrec_ros.search.records import FROM_WINDOW
from objrec_ros.workers import chunks

_PER_JOB = 40  # seeds: their maps then stay in a core's cache


def screen(aligner: Aligner, seeds: Array) -> tuple[Array, Array]:
    """The screen's log odds of each loaded seed or hypothesis, and its corrected homography."""
    frame, portraits, rows = aligner.frame, aligner.views.portraits, aligner.portrait_rows(seeds)
    squares, distrusts = (
        seeds["homography"] @ portraits["to_view"][rows],
        distrusts_in(frame, portraits["distrust"][rows]),
    )

    def look_at(part: slice) -> tuple[Array, Array]:
        thumbnails = portraits["thumbnail"][rows[part]]
        opinions = consult(
            "screen", crops_of(frame.pyramid, squares[part], thumbnails.shape[1]), thumbnails, distrusts[part]
        )
        return opinions.explanations, opinions.corrections

    none = np.empty((0, 3)), np.empty((0, 3, 3))
    explanations, corrections = map(
        np.concatenate, zip(none, *frame.workers.map(look_at, chunks(len(seeds), _PER_JOB)))
    )
    homographies = squares @ corrections @ portraits["from_view"][rows]
    return object_odds(explanations), homographies / homographies[:, 2:, 2:]


def distrusts_in(frame: Frame, own: Array) -> Array:
    """A grey camera makes the hues of every portrait meaningless."""
    distrusts: Array = np.maximum(own, np.float32(DISTRUST["grey"] * frame.grey))
    return distrusts


def choose_portraits(aligner: Aligner, hypotheses: Array) -> None:
    """Give each hypothesis that came without a portrait the one that fits best."""
    counts = np.diff(aligner.views.headers["portraits"][hypotheses["row"]])[:, 0]
    which = np.flatnonzero((counts > 1) & (hypotheses["source"] != FROM_WINDOW))
    if len(which):
        owners = np.repeat(which, counts[which])
        trials = hypotheses.take(owners)
        trials["portrait"] = np.arange(len(owners)) - np.searchsorted(owners, owners)
        order = np.lexsort((-screen(aligner, trials)[0], owners))
        hypotheses["portrait"][which] = trials["portrait"][order[np.searchsorted(owners, which)]]
