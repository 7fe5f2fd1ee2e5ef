"""The shelf holds each view's own rows, in whatever batches they came."""

import numpy as np
import pytest

import scenes
from objrec_ros import Recognizer
from objrec_ros.search import shelf as shelf_module
from objrec_ros.search.shelf import Shelf


@pytest.fixture(scope="module")
def recognizer():
    recognizer = Recognizer()
    for seed in range(12):
        example = scenes.plain(seed) if seed % 3 == 0 else (scenes.textured(seed, (90 + 9 * seed, 90)), None)
        recognizer.learn(str(seed), *example)
    return recognizer


@pytest.mark.parametrize("seed", range(3))
def test_rows_hold_their_views_as_the_shelf_grows(recognizer, seed):
    rng, shelf, catalogue = np.random.default_rng(seed), Shelf(), recognizer.catalogue
    keys = catalogue.slots["key"].tolist()
    for count in (1, 2, 7):
        shelf.rows(rng.choice(keys, count).tolist(), catalogue.load_probes)
    *rows, gone = shelf.rows([*keys, 999], catalogue.load_probes)
    assert gone == -1 and sorted(rows) == list(range(len(keys)))
    for key, row in zip(keys, rows):
        view, header = catalogue.view(key), shelf.stock.views[row]
        assert np.array_equal(header["starts"] - header["starts"][0], view.starts)
        assert np.array_equal(shelf.stock.features[header["starts"][0] : header["starts"][-1]], view.features)
        assert np.array_equal(shelf.stock.patches[header["patches"] :][: len(view.patches)], view.patches)
        assert np.array_equal(shelf.outlines[row], view.members[0].view_outline)


def test_a_full_shelf_is_replaced_and_results_stay(recognizer, monkeypatch):
    scene = scenes.showing(*scenes.plain(3))
    (before,), old = recognizer.recognize(scene), recognizer.catalogue.shelf()
    monkeypatch.setattr(shelf_module, "_MAX_FEATURES", 10)
    (after,) = recognizer.recognize(scene)
    assert recognizer.catalogue.shelf() is not old
    assert (after.name, after.log_odds) == ("3", before.log_odds)
