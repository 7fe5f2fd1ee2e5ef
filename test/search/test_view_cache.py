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
        view, header = database.view(key), view_cache.views.headers[row]
        assert np.array_equal(header["layers"] - header["layers"][0], view.probes.headers["layers"][0])
        for field, cached, own in zip(
            ("layers", "edge_points", "portraits"), view_cache.views[1:], view.probes[1:]
        ):
            assert cached[header[field][0] : header[field][-1]].tobytes() == own.tobytes()


def test_a_full_view_cache_is_replaced_and_results_stay(recognizer, monkeypatch):
    scene = scenes.showing(*scenes.textureless(3))
    (before,), old = recognizer.recognize(scene), recognizer.database.view_cache()
    monkeypatch.setattr(view_cache_module, "_MAX_BYTES", 10)
    (after,) = recognizer.recognize(scene)
    assert recognizer.database.view_cache() is not old
    assert (after.name, after.log_odds) == ("3", before.log_odds)
