"""The inverted file, against brute force."""

import numpy as np
import pytest

from objrec_ros.features.descriptors import LENGTH, to_bytes
from objrec_ros.features.distance import squared_distances
from objrec_ros.features.vocabulary import vocabulary
from objrec_ros.model.keys import KEY
from objrec_ros.search.propose.index import Index

WORDS = vocabulary()
CENTRES = (WORDS.branches[:, None].astype(int) + WORDS.leaves).reshape(-1, LENGTH)
EMPTY = Index.empty(WORDS, reach=24)
FAR = 1000
ALL_ALIVE = np.ones(100, bool)


def keys(count, seed, cells=slice(None)):
    """Keys scattered round the vocabulary's own words, numbered in their frames."""
    rng, made = np.random.default_rng(seed), np.zeros(count, KEY)
    words = rng.choice(CENTRES[cells], count)
    made["descriptor"] = to_bytes(words + rng.normal(0, 5, words.shape))
    made["cell"] = WORDS.nearest_cells(np.ascontiguousarray(made["descriptor"]), 1)[:, 0]
    made["frame"][:, 0], made["frame"][:, 1] = seed, np.arange(count)
    return made


def added(index, new, slot, alive=ALL_ALIVE):
    return index.added([(new, np.full(len(new), slot))], alive)


def near(made, noise=2):
    return to_bytes(made["descriptor"] + np.random.default_rng(0).normal(0, noise, made["descriptor"].shape))


def answers(index, queries, alive=ALL_ALIVE):
    """Each neighbour's two numbers and distance."""
    rows, distances = index.nearest(queries, alive, FAR)
    return np.dstack([np.where(rows[..., None] < 0, -1, index.entries["frame"][rows, :2]), distances])


def test_distances_are_exact_over_the_whole_range_of_a_byte():
    rows = np.random.default_rng(0).integers(-127, 128, (50, LENGTH), np.int8)
    rows[0], rows[1], distances = 127, -127, np.empty(50, np.int32)
    squared_distances(rows[0], rows, distances)
    assert np.array_equal(distances, ((rows.astype(int) - 127) ** 2).sum(1))


def test_cells_come_nearest_first_also_for_the_longest_descriptors():
    queries = np.vstack([near(keys(40, 0), noise=4), np.int8(100 * np.eye(LENGTH))])
    cells = WORDS.nearest_cells(queries, 24)
    exact = np.array([((CENTRES - query) ** 2).sum(1) for query in queries])
    listed = np.take_along_axis(exact, cells.astype(int), 1)
    assert (np.diff(listed) >= 0).all() and all(len(set(row)) == 24 for row in cells)
    assert np.mean(listed[:, 0] == exact.min(1)) > 0.9


@pytest.mark.parametrize("cells", [slice(None), slice(3)], ids=["spread", "crowded"])
def test_it_finds_what_brute_force_finds(cells):
    stored = keys(3000, 1, cells)
    queries = near(stored[:200])
    found = answers(added(EMPTY, stored, 0), queries)
    exact = ((queries[:, None].astype(np.int32) - stored["descriptor"]) ** 2).sum(2)
    rows = found[..., 1].astype(int)
    assert np.mean(rows[:, 0] == exact.argmin(1)) > 0.95
    assert found[..., 2][rows >= 0] ** 2 == pytest.approx(
        np.take_along_axis(exact, rows, 1)[rows >= 0], rel=1e-5
    )
    assert (np.diff(found[..., 2]) >= 0).all()


def test_too_few_entries_give_fewer_neighbours():
    one = keys(1, 1)
    assert (EMPTY.nearest(near(one), ALL_ALIVE, FAR)[0] == -1).all()
    rows, _ = added(EMPTY, one, 0).nearest(near(one), ALL_ALIVE, FAR)
    assert rows[0, 0] >= 0 and (rows[0, 1:] == -1).all()
    rows, distances = added(EMPTY, one, 0).nearest(near(one), ALL_ALIVE, 3)
    assert (rows == -1).all() and (distances == 3).all()


def test_answers_depend_on_what_is_in_a_snapshot_and_not_on_what_came_before_or_after():
    rng, views = np.random.default_rng(0), [keys(300, slot, slice(40)) for slot in range(30)]
    queries = near(np.concatenate([view[:3] for view in views]))
    index, alive, snapshots = EMPTY, np.zeros(len(views), bool), []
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
        fresh = EMPTY.added([(views[slot], np.full(300, slot)) for slot in slots], alive)
        assert np.array_equal(answers(index, queries, alive), answers(fresh, queries, alive))
