"""The inverted file, against brute force."""

import numpy as np
import pytest

from objrec_ros.features.descriptors import to_bytes
from objrec_ros.features.vocabulary import squared_distances, vocabulary
from objrec_ros.model.keys import KEY
from objrec_ros.search.index import Index

WORDS = vocabulary("keypoints")
ALL_ALIVE = np.ones(100, bool)


def keys(count, seed, cells=slice(None)):
    """Keys scattered round the vocabulary's own words, numbered in their frames."""
    rng, made = np.random.default_rng(seed), np.zeros(count, KEY)
    words = rng.choice(WORDS.leaves.reshape(-1, WORDS.leaves.shape[2])[cells], count)
    made["descriptor"] = to_bytes(words + rng.normal(0, 5, words.shape))
    made["cell"] = WORDS.cells_of(np.ascontiguousarray(made["descriptor"]))
    made["frame"][:, 0], made["frame"][:, 1] = seed, np.arange(count)
    return made


def added(index, new, slot, alive=ALL_ALIVE):
    return index.added(new, np.full(len(new), slot), alive)


def near(made, noise=2):
    return to_bytes(made["descriptor"] + np.random.default_rng(0).normal(0, noise, made["descriptor"].shape))


def answers(index, queries, alive=ALL_ALIVE):
    """Each neighbour's two numbers and squared distance."""
    rows, distances = index.nearest(queries, alive)
    return np.dstack([np.where(rows[..., None] < 0, -1, index.entries["frame"][rows, :2]), distances])


def test_distances_are_exact_over_the_whole_range_of_a_byte():
    rows = np.random.default_rng(0).integers(-127, 128, (50, WORDS.branches.shape[1]), np.int8)
    rows[0], rows[1], distances = 127, -127, np.empty(50, np.int32)
    squared_distances(rows[0], rows, distances)
    assert np.array_equal(distances, ((rows.astype(int) - 127) ** 2).sum(1))


@pytest.mark.parametrize("cells", [slice(None), slice(3)], ids=["spread", "crowded"])
def test_it_finds_what_brute_force_finds(cells):
    stored = keys(3000, 1, cells)
    queries = near(stored[:200])
    found = answers(added(Index.empty(WORDS), stored, 0), queries)
    exact = ((queries[:, None].astype(np.int32) - stored["descriptor"]) ** 2).sum(2)
    assert np.mean(found[:, 0, 1] == exact.argmin(1)) > 0.95
    there = found[..., 1] >= 0
    assert np.array_equal(found[..., 2][there], np.take_along_axis(exact, found[..., 1], 1)[there])
    assert (np.diff(found[..., 2]) >= 0).all()


def test_too_few_entries_give_fewer_neighbours():
    one, empty = keys(1, 1), Index.empty(WORDS)
    assert (empty.nearest(near(one), ALL_ALIVE)[0] == -1).all()
    rows, _ = added(empty, one, 0).nearest(near(one), ALL_ALIVE)
    assert rows[0, 0] >= 0 and (rows[0, 1:] == -1).all()


def test_answers_depend_on_what_is_in_a_snapshot_and_not_on_what_came_before_or_after():
    rng, views = np.random.default_rng(0), [keys(300, slot, slice(40)) for slot in range(30)]
    queries = near(np.concatenate([view[:3] for view in views]))
    index, alive, snapshots = Index.empty(WORDS), np.zeros(len(views), bool), []
    for slot, view in enumerate(views):
        alive = alive.copy()
        if slot % 3 == 2:
            gone = rng.choice(np.flatnonzero(alive))
            index, alive[gone] = index.removed(views[gone]["cell"]), False
        alive[slot] = True
        index = added(index, view, slot, alive)
        snapshots.append((index, alive))
    for index, alive in snapshots:
        slots = np.flatnonzero(alive)
        at_once = np.concatenate([views[slot] for slot in slots]).astype(KEY)
        fresh = Index.empty(WORDS).added(at_once, np.repeat(slots, 300), alive)
        assert np.array_equal(answers(index, queries, alive), answers(fresh, queries, alive))
