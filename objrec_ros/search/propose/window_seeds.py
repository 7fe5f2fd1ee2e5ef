"""Hypotheses from windows: the screen looks at the best matches, moves them into place, and passes a few."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.features.frame import Frame
from objrec_ros.geometry.depth import read_at
from objrec_ros.geometry.homography import transform
from objrec_ros.search.compare.screen import screen
from objrec_ros.search.hypotheses import Aligner, Hypotheses
from objrec_ros.search.propose.window_matches import WindowIndex, best_apart, match_windows, similarities
from objrec_ros.search.records import FROM_WINDOW, seeds_at

_MATCHES = 60, 25, 280  # that are screened: at least, more for each example, and at most
_PASSED, _CROWD = 0.125, (3, 6)  # the share that passes, and how many at one place: of one object, and of all
_HOPELESS, _LIKELY = -5.0, 1.0  # the screen's log odds
# While there are fewer matches than this for each likely place, their number is raised by a factor.
_MATCHES_PER_PLACE, _GROWTH, _MOST_MATCHES = 12, 4, 1400
_PROPOSAL_WEIGHT = 0.4  # of a match's own score, beside the screen's log odds
# Where textureless examples are fewer than this share of the views, they must not slow every frame much. They
# are then sought only where they are large, and with less effort.
_FEW, _EFFORT_FOR_FEW = 0.005, 0.3
_SPREAD = 0.05  # units: the error that the screen leaves
_ROUND_THE_MIDDLE = 0.25 * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])  # window units


def from_windows(aligner: Aligner, wanted: Array, effort: float) -> Hypotheses:
    """Hypotheses of the textureless views among the `wanted` slots."""
    frame, index = aligner.frame, aligner.database.window_index
    if not (rows := wanted[index.slots]).any():
        return Hypotheses.joined([])
    index = index if rows.all() else index.of_rows(rows)
    few = len(index.slots) < _FEW * np.count_nonzero(wanted)
    windows, effort = (frame.large_windows, effort * _EFFORT_FOR_FEW) if few else (frame.windows, effort)
    count = round(effort * min(_MATCHES[0] + _MATCHES[1] * len(index.slots), _MATCHES[2]))
    metres = _metres_of(windows.places, frame)
    while True:
        seeds, matches, likely = _screened(
            aligner, index, match_windows(windows, index, count, frame.workers, metres)
        )
        places = len(best_apart(matches[likely], index.objects, count, (1, 1)))
        if places * _MATCHES_PER_PLACE < count or count > _MOST_MATCHES / _GROWTH:
            break
        count *= _GROWTH  # a tray of parts: there may be many more
    return aligner.align(
        seeds.take(best_apart(matches, index.objects, max(round(_PASSED * count), 2 * places), _CROWD))
    )


def _screened(aligner: Aligner, index: WindowIndex, matches: Array) -> tuple[Array, Array, Array]:
    """The seeds and the matches as the screen leaves them, and which of them it believes."""
    examples = matches["example"]
    homographies = similarities(matches) @ index.from_view[examples]
    seeds = seeds_at(FROM_WINDOW, index.slots[examples], homographies, _SPREAD)
    seeds["portrait"] = index.portraits[examples]
    seeds = aligner.loaded(seeds)
    odds, seeds["homography"] = screen(aligner, seeds)
    matches = _as_moved(matches[np.isin(index.slots[examples], seeds["slot"])], seeds, index)
    matches["score"] = np.where(odds > _HOPELESS, odds + _PROPOSAL_WEIGHT * matches["score"], -np.inf)
    return seeds, matches, odds > _LIKELY


def _as_moved(matches: Array, seeds: Array, index: WindowIndex) -> Array:
    """The matches at the places, sizes and rotations that their seeds now have."""
    moved, (xx, xy, x, yx, yy, y) = (
        matches.copy(),
        (seeds["homography"] @ index.to_view[matches["example"]]).reshape(-1, 9).T[:6],
    )
    moved["x"], moved["y"], moved["rotation"] = x, y, np.arctan2(yx - xy, xx + yy)
    moved["size"] = np.sqrt(abs(xx * yy - xy * yx))
    return moved


def _metres_of(places: Array, frame: Frame) -> Array | None:
    """The length of each window's unit at the depth of its middle; NaN where that is missing or uneven."""
    if frame.depth is None or not frame.focal_length or not len(places):
        return None
    points = np.c_[places["x"], places["y"]][:, None] + places["size"][:, None, None] * _ROUND_THE_MIDDLE
    depths = np.sort(
        read_at(frame.depth, transform(frame.to_image, points.reshape(-1, 2))).reshape(len(places), -1)
    )
    metres: Array = depths[:, 2] * places["size"] / frame.focal_length  # NaN sorts last
    return np.where(depths[:, 2] < 1.25 * depths[:, 0], metres, np.nan)
