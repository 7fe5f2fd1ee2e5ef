"""The view cache holds each view's own rows, in whatever batches they came."""

import numpy as np
import pytest

import scenes
from objrec_ros import Recognizer
from objrec_ros.search import view_cache as view_cache_module
from objrec_ros.search.view_cache import ViewCache


@pytest.fixture(scope="module")
def recognizer():
    recognizer = Recognizer()
    for seed in range(12):
        example = (
            scenes.textureless(seed) if seed % 3 == 0 else (scenes.textured(seed, (90 + 9 * seed, 90)), None)
        )
        recognizer.learn(str(seed), *example)
    return recognizer


@pytest.mark.parametrize("seed", range(3))
def test_rows_hold_their_views_as_the_view_cache_grows(recognizer, seed):
    rng, view_cache, database = np.random.default_rng(seed), ViewCache(), recognizer.database
    keys = database.slots["key"].tolist()
    for count in (1, 2, 7):
        view_cache.rows(rng.choice(keys, count).tolist(), database.load_probes)
    *rows, gone = view_cache.rows([*keys, 999], database.load_probes)
    assert gone == -1 and sorted(rows) == list(range(len(keys)))
    for key, row in zip(keys, rows):
        view, header = database.view(key), view_cache.cached.views[row]
        assert np.array_equal(header["starts"] - header["starts"][0], view.starts)
        assert np.array_equal(
            view_cache.cached.features[header["starts"][0] : header["starts"][-1]], view.features
        )
        assert np.array_equal(
            view_cache.cached.patches[header["patches"] :][: len(view.patches)], view.patches
        )
        assert np.array_equal(view_cache.outlines[row], view.members[0].view_outline)


def test_a_full_view_cache_is_replaced_and_results_stay(recognizer, monkeypatch):
    scene = scenes.showing(*scenes.textureless(3))
    (before,), old = recognizer.recognize(scene), recognizer.database.view_cache()
    monkeypatch.setattr(view_cache_module, "_MAX_FEATURES", 10)
    (after,) = recognizer.recognize(scene)
    assert recognizer.database.view_cache() is not old
    assert (after.name, after.log_odds) == ("3", before.log_odds)
