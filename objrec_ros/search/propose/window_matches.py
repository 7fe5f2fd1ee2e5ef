"""Where textureless views might be: match the frame's windows with the examples, from coarse to fine.

Each step takes a fixed number of the best of the step before, so only the first grows with the library:
1. every window with every example's mean code, which is one matrix product;
2. the best of those pairs with the example's code at each rotation;
3. the best of those rotations with the example's template, swept round the window.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from objrec_ros.arrays import Array, f4
from objrec_ros.features.windows import Windows
from objrec_ros.kernel import kernel
from objrec_ros.model.portrait import ROTATIONS
from objrec_ros.search.propose.sweep import WINDOW_MATCH, at_all_sizes, sweep
from objrec_ros.workers import Workers, chunks

_PAIRS, _SWEPT = 36, 32  # that steps 2 and 3 take up, for each match that is wanted
_CONSIDERED = 8  # swept matches that are weighed for each that is wanted
_SAMPLED = 2000  # scores from which a threshold is read
_SWEPT_PER_JOB = 2000
# How much a size that differs from the expected one costs: the spread of its logarithm, and the most that it
# can cost. The expected size is that of teaching or, with depth, what the object's sensed size gives there.
_AS_TAUGHT, _AS_SENSED = (0.33, 3.5), (0.2, 8.0)
_SAME_PLACE, _SAME_SIZE = 0.4, 1.25  # in window units, and as a ratio: such matches show the same thing
_SAME_ROTATION = 0.6  # radians
_CROWD = 3, 12  # see best_apart
# Many things stand as they stood when they were taught. This is the log prior of each rotation.
_UPRIGHT = f4(2 * np.exp(4 * (np.cos(np.arange(ROTATIONS) * math.tau / ROTATIONS) - 1)))
_FAIRNESS, _SOFTNESS = 0.6, 2.0  # see _share_out


class WindowIndex(NamedTuple):
    """The WINDOW_KEY records of E examples, as columns."""

    codes: Array  # (E, ROTATIONS, CODE) float32
    mean_codes: Array  # (E, CODE)
    templates: Array  # see at_all_sizes
    from_view: Array  # (E, 3, 3) to window units
    to_view: Array
    log_sizes: Array  # (E, 2) float32: of the pixels and the metres to a window unit; NaN if not known
    slots: Array  # (E,) of each one's view
    portraits: Array  # (E,) its number in that view
    objects: Array  # (E,)

    @staticmethod
    def of(keys: Array, slots: Array, portraits: Array, objects: Array) -> WindowIndex:
        codes, sizes = f4(keys["codes"]), np.column_stack([keys["size"], keys["metres"]])
        from_view, log_sizes = (
            keys["from_view"].copy(),
            np.log(np.where(sizes > 0, sizes, np.nan), dtype=np.float32),
        )
        columns = (
            codes.mean(1),
            at_all_sizes(keys["template"]),
            from_view,
            np.linalg.inv(from_view),
            log_sizes,
        )
        return WindowIndex(codes, *columns, slots, portraits, objects)

    def of_rows(self, rows: Array) -> WindowIndex:
        return WindowIndex(*(column[rows] for column in self))


def match_windows(
    windows: Windows, index: WindowIndex, most: int, workers: Workers, metres: Array | None = None
) -> Array:
    """The `most` best WINDOW_MATCH records. `metres` is each window's unit by the depth there, or NaN."""
    sizes = np.column_stack(
        [windows.places["size"], np.full(len(windows.codes), np.nan) if metres is None else metres]
    )
    log_sizes, scores = np.log(sizes, dtype=np.float32), windows.codes @ index.mean_codes.T
    _add_size_priors(log_sizes, np.ascontiguousarray(index.log_sizes.T), scores)
    pairs = _best(scores, _PAIRS * most)
    by_rotation = np.empty((len(pairs), ROTATIONS), np.float32)
    _score_rotations(windows.codes, index.codes, scores, pairs, by_rotation)
    chosen = _best(by_rotation, _SWEPT * most)
    matches = np.empty(len(chosen), WINDOW_MATCH)
    matches["window"], matches["example"] = np.divmod(pairs[chosen // ROTATIONS], len(index.codes))
    matches["score"], matches["rotation"] = (
        by_rotation.ravel()[chosen],
        chosen % ROTATIONS * math.tau / ROTATIONS,
    )
    workers.map(
        lambda part: sweep(windows, index.templates, matches[part]), chunks(len(matches), _SWEPT_PER_JOB)
    )
    _share_out(matches, index.objects)
    return matches.take(best_apart(matches, index.objects, most, _CROWD))


def _share_out(matches: Array, objects: Array) -> None:
    """Lower the scores of an object that matches everywhere, by a share of their soft maximum."""
    owners = objects[matches["example"]]
    totals = np.bincount(owners, np.exp(matches["score"] / _SOFTNESS))
    matches["score"] -= _FAIRNESS * _SOFTNESS * np.log(totals[owners])


def best_apart(matches: Array, objects: Array, most: int, crowd: tuple[int, int]) -> Array:
    """The indices of the `most` best matches, best first. One clear object must not use them all up, so
    `crowd` is the most that are kept at one place: of one object, and of all.
    """
    best, kept = _best(matches["score"], _CONSIDERED * most), np.empty(most, np.int64)
    order = best[np.argsort(-matches["score"][best], kind="stable")]
    return kept[: _keep_apart(matches, objects, crowd, order, kept)]


def similarities(matches: Array) -> Array:
    """(N, 3, 3) from each match's window units to the image."""
    cos, sin = matches["size"] * np.cos(matches["rotation"]), matches["size"] * np.sin(matches["rotation"])
    zero = np.zeros(len(matches))
    return np.column_stack([cos, -sin, matches["x"], sin, cos, matches["y"], zero, zero, zero + 1]).reshape(
        -1, 3, 3
    )


def _best(scores: Array, count: int) -> Array:
    """The flat indices of about the `count` highest scores, in their order of storage."""
    if scores.size <= count:
        return np.arange(scores.size)
    # Steps of an irrational length sample all rows and columns evenly.
    sample = np.sort(scores.flat[(np.arange(_SAMPLED) * 0.6180339887 % 1 * scores.size).astype(int)])
    return np.flatnonzero(scores >= sample[-1 - _SAMPLED * count // scores.size])[: 2 * count]


@kernel
def _add_size_priors(seen: Array, taught: Array, scores: Array) -> None:
    for n in range(len(scores)):
        row, pixels, metres = scores[n], seen[n, 0], seen[n, 1]
        for e in range(len(row)):
            as_taught = min((pixels - taught[0, e]) ** 2 * f4(0.5 / _AS_TAUGHT[0] ** 2), f4(_AS_TAUGHT[1]))
            squared = (metres - taught[1, e]) ** 2 * f4(0.5 / _AS_SENSED[0] ** 2)
            row[e] -= min(squared, f4(_AS_SENSED[1])) if squared >= 0 else as_taught  # not NaN


@kernel
def _score_rotations(seen: Array, codes: Array, scores: Array, pairs: Array, by_rotation: Array) -> None:
    """Each pair's score at each rotation: as before on average, and with the same prior."""
    for n in range(len(pairs)):
        window, example = divmod(pairs[n], len(codes))
        code, out, mean = seen[window], by_rotation[n], f4(0)
        for rotation in range(ROTATIONS):
            total, own = f4(0), codes[example, rotation]
            for i in range(len(code)):
                total += own[i] * code[i]
            out[rotation], mean = total, mean + total / f4(ROTATIONS)
        for rotation in range(ROTATIONS):
            out[rotation] += scores[window, example] - mean + _UPRIGHT[rotation]


@kernel
def _keep_apart(matches: Array, objects: Array, crowd: tuple[int, int], order: Array, kept: Array) -> int:
    count = 0
    for index in order:
        match, of_its_object, of_all = matches[index], 0, 0
        if count == len(kept) or match.score == -np.inf:
            break
        for earlier in kept[:count]:
            other = matches[earlier]
            near = (other.x - match.x) ** 2 + (other.y - match.y) ** 2 < (_SAME_PLACE * match.size) ** 2
            if near and 1 / _SAME_SIZE < other.size / match.size < _SAME_SIZE:
                repeats = other.example == match.example
                repeats = repeats and math.cos(other.rotation - match.rotation) > math.cos(_SAME_ROTATION)
                of_its_object += crowd[0] if repeats else objects[other.example] == objects[match.example]
                of_all += 1
        if of_its_object < crowd[0] and of_all < crowd[1]:
            kept[count] = index
            count += 1
    return count
