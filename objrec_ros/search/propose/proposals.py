"""The three sources of seeds: keypoints and groupings through their indexes, and the sweep."""

from __future__ import annotations

import numpy as np

from objrec_ros.arrays import Array, concatenate
from objrec_ros.features.descriptors import describe
from objrec_ros.features.frame import Frame
from objrec_ros.features.groupings import describe_nodes
from objrec_ros.search.propose.pairs import find_pairs
from objrec_ros.search.propose.seeds import seeds_at
from objrec_ros.search.propose.sweep import cost_of, sweep
from objrec_ros.search.records import GROUPINGS, KEYPOINTS, PAIR
from objrec_ros.search.view_database import ViewDatabase
from objrec_ros.workers import chunks

NO_PAIRS = np.empty(0, PAIR)
_BLOBS_PER_JOB = 300
_GRAPH_SIDES = (110, 340)  # pixels: the levels of edges that are grouped
_SWEEP_BUDGET = 4.5e6  # cells a frame: some 130 views
_SWEPT_OF_ONE = 56  # seeds of one object, at most; objects get equal shares


def keypoint_pairs(frame: Frame, database: ViewDatabase) -> Array:
    blobs = frame.blobs

    def pairs_of(part: slice) -> Array:
        keypoints = describe(frame.space, blobs[part])
        return find_pairs(keypoints, KEYPOINTS, database.indexes[KEYPOINTS], database.alive)

    return concatenate([NO_PAIRS, *frame.workers.map(pairs_of, chunks(len(blobs), _BLOBS_PER_JOB))])


def grouping_pairs(frame: Frame, database: ViewDatabase, fine: bool) -> Array:
    """Unless `fine`, only of coarse edges: enough for objects that are nearer than the sweep looks."""
    sides, space = np.sqrt(frame.edges.levels["width"] * frame.edges.levels["height"]), frame.space
    largest = _GRAPH_SIDES[1] if fine else _GRAPH_SIDES[1] / 2
    levels = np.flatnonzero((sides <= largest) & (sides >= min(_GRAPH_SIDES[0], sides[0] / 2.5)))

    def pairs_of(level: int) -> Array:
        groupings = describe_nodes(frame.nodes(level), space, frame.picture)
        return find_pairs(groupings, GROUPINGS, database.indexes[GROUPINGS], database.alive)

    return concatenate([NO_PAIRS, *frame.workers.map(pairs_of, levels.tolist())])


def fits_the_sweep(frame: Frame, database: ViewDatabase, wanted: Array) -> bool:
    """Whether the `wanted` slots' textureless views are few enough to leave to the sweep."""
    templates = database.templates[wanted[database.slots["textureless"]]]
    return bool(cost_of(frame, templates).sum() < _SWEEP_BUDGET / 4)


def swept_seeds(frame: Frame, database: ViewDatabase, wanted: Array, pairs: Array, most: int) -> Array:
    """The `most` best places of the `wanted` textureless views. Of too many views, pairs choose some."""
    slots = np.flatnonzero(database.slots["textureless"])
    slots, templates = slots[wanted[slots]], database.templates[wanted[slots]]
    beliefs = np.zeros(len(wanted), np.float32)
    paired, firsts = np.unique(pairs["slot"], return_index=True)  # each view's first pair is its best
    beliefs[paired] = pairs["belief"][firsts]
    likeliest = np.argsort(-beliefs[slots], kind="stable")
    costs = cost_of(frame, templates)[likeliest]
    chosen = np.sort(likeliest[np.cumsum(costs) - costs < _SWEEP_BUDGET])
    peaks = sweep(frame, templates[chosen], frame.coloured)
    slots = slots[chosen][peaks["template"]]
    objects = database.slots["object"][slots]
    order = np.lexsort((-peaks["score"], objects))
    ranks = np.arange(len(order)) - np.searchsorted(objects[order], objects[order])
    count = min(most, np.count_nonzero(ranks < _SWEPT_OF_ONE))
    best = order[np.argsort(ranks, kind="stable")[:count]]
    peaks, homographies = peaks[best], np.zeros((len(best), 9))
    cos, sin = peaks["size"] * np.cos(peaks["rotation"]), peaks["size"] * np.sin(peaks["rotation"])
    homographies[:, :6], homographies[:, 8] = (
        np.column_stack([cos, -sin, peaks["x"], sin, cos, peaks["y"]]),
        1,
    )
    return seeds_at(slots[best], homographies.reshape(-1, 3, 3), 0.1, 0.0)
