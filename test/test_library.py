"""What is taught is kept: across restarts, releases, other processes and failing disks."""

import dataclasses
import gc
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest

import scenes
from objrec_ros import BadInput, LibraryError, NothingToLearn, Recognizer, Tracker, UnknownObject, fitted
from objrec_ros.geometry.homography import transform
from objrec_ros.library.version import cache_version

HERE = Path(__file__).parent
POSTERS = {name: scenes.textured(seed) for seed, name in enumerate(["a", "b", "c"], 1)}
GRASP = scenes.pose((0.03, -0.02, 0.01), (0, 90, 20))
SCENE = scenes.clutter(0)
for poster, x in zip(POSTERS.values(), (-0.21, 0, 0.21)):
    SCENE = scenes.paste(
        SCENE, poster, scenes.projection(poster, 0.2, scenes.pose((x, x / 2, 0.55), (10, 15, 5)))
    )
SCENE = scenes.photograph(SCENE)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A library of three posters, and what it found in SCENE before it was closed."""
    path = tmp_path_factory.mktemp("taught") / "objects.db"
    with Recognizer(path) as recognizer:
        for name, poster in POSTERS.items():
            recognizer.learn(name, poster, width=0.2)
        recognizer.learn("a", POSTERS["a"][10:, 10:] // 2 + 40)
        recognizer.adapt([scenes.clutter(7, (320, 240))])
        return path, recognizer.recognize(SCENE, scenes.CAMERA)


@pytest.fixture
def path(taught):
    with tempfile.TemporaryDirectory() as folder:  # not tmp_path, which only its owner can enter
        yield Path(shutil.copy(taught[0], folder))


def names_in(recognizer, image=SCENE):
    return sorted(detection.name for detection in recognizer.recognize(image))


def assert_finds_the_same(recognizer, before):
    after = recognizer.recognize(SCENE, scenes.CAMERA)
    assert sorted(detection.name for detection in before) == ["a", "b", "c"]
    assert all(detection.pose is not None for detection in before)
    np.testing.assert_equal([*map(dataclasses.asdict, after)], [*map(dataclasses.asdict, before)])


def make_stale(path):
    """Leave a cache that another release wrote, and that this one cannot read."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            """UPDATE learned SET version = 'other', summary = '{"unknown": 1}';
            UPDATE views SET keys = x'00', view = x'00';
            UPDATE shapes SET shape = x'00';
            UPDATE milieu SET version = 'other', milieu = x'00';"""
        )


@contextmanager
def read_only(path):
    path.chmod(0o444)
    path.parent.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anything
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_restart_changes_no_result(taught, path):
    with Recognizer(path) as recognizer:
        assert_finds_the_same(recognizer, taught[1])
        assert recognizer.objects["a"].example_ids == [1, 4]


def test_a_stale_cache_is_rebuilt_once_and_gives_what_teaching_gave(taught, path, caplog):
    make_stale(path)
    for _ in range(2):
        with Recognizer(path) as recognizer:
            assert_finds_the_same(recognizer, taught[1])
    assert caplog.text.count("Rebuilding 3 objects") == 1


@pytest.mark.parametrize("stale", [False, True])
def test_a_read_only_library_recognises_and_refuses_changes(taught, path, stale):
    if stale:
        make_stale(path)
    before = path.read_bytes()
    with read_only(path), Recognizer(path) as recognizer:
        for change in (lambda: recognizer.learn("d", scenes.textured(4)), lambda: recognizer.forget("a")):
            with pytest.raises(LibraryError, match=r"objects\.db is read-only"):
                change()
        assert_finds_the_same(recognizer, taught[1])
    assert path.read_bytes() == before


def test_a_full_disk_refuses_the_change_and_loses_nothing(taught, path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Recognizer(path) as recognizer:
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 8192, limits[1]))
        try:
            with pytest.raises(LibraryError, match=r"objects\.db.*full"):
                recognizer.learn("a", cv2.resize(POSTERS["a"], (480, 360)), replace=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert_finds_the_same(recognizer, taught[1])
        assert recognizer.learn("d", scenes.textured(4)).example_id == 5


def test_what_learn_confirmed_survives_100_kills(tmp_path):
    command = [sys.executable, HERE / "killed_teacher.py", tmp_path / "objects.db", "100"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    confirmed = [line.split() for line in lines if line != "killed"]
    assert lines.count("killed") == 100 and len(confirmed) >= 20
    with Recognizer(tmp_path / "objects.db") as recognizer:
        stored = {
            example.id: (name, example)
            for name in recognizer.objects
            for example in recognizer.examples(name)
        }
        for name, example_id in confirmed:
            assert stored[int(example_id)][0] == name
            assert np.array_equal(stored[int(example_id)][1].pixels, scenes.textured(int(name), (96, 72)))
        for name, known in recognizer.objects.items():
            views = map(recognizer.database.view, recognizer.database.keys_of(name))
            assert {member.example_id for view in views for member in view.members} <= {*known.example_ids}
            assert known.views > 0
    with closing(sqlite3.connect(tmp_path / "objects.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_each_user_of_a_library_sees_the_others_changes_at_its_next_call(path):
    with Recognizer(path) as one, Recognizer(path) as other:
        one.forget("a")
        one.edit("b", new_name="bee")
        assert names_in(other) == ["bee", "c"]
        other.learn("b", POSTERS["a"])
        other.forget("c")
        assert names_in(one) == ["b", "bee"] and one.objects == other.objects


def test_writers_take_turns_while_a_reader_goes_on(path):
    with Recognizer(path) as one, Recognizer(path) as other, ThreadPoolExecutor(3) as pool:
        lessons = [
            pool.submit((one, other)[i % 2].learn, "d", scenes.textured(10 + i, (96, 72))) for i in range(6)
        ]
        while not all(lesson.done() for lesson in lessons):
            assert names_in(one) == ["a", "b", "c"]
        ids = sorted(lesson.result().example_id for lesson in lessons)
        assert ids == one.objects["d"].example_ids == [5, 6, 7, 8, 9, 10]


def test_a_change_by_another_release_is_not_misread(path):
    with Recognizer(path) as running, Recognizer(path) as other:
        other.edit("b", new_name="bee")
        make_stale(path)
        with pytest.raises(LibraryError, match="Another release"):
            running.recognize(SCENE)


def test_the_first_format_still_opens(tmp_path):
    """Never regenerate this file: it stands for the libraries that users have."""
    with Recognizer(shutil.copy(HERE / "format-1.db", tmp_path)) as recognizer:
        assert {name: known.example_ids for name, known in recognizer.objects.items()} == {
            "thé vert": [1, 4],
            "card": [3],
        }
        tea, card = next(recognizer.examples("thé vert")), next(recognizer.examples("card"))
        assert tea.width == 0.1 and card.camera == scenes.CAMERA and card.depth.shape == card.mask.shape
        truth = scenes.pose((0.02, 0, 0.4), (10, 20, 30))
        scene = scenes.paste(scenes.clutter(0), tea.pixels, scenes.projection(tea.pixels, 0.1, truth))
        (found,) = recognizer.recognize(scenes.photograph(scene), scenes.CAMERA)
    grasp = truth @ [[0, -1, 0, 0.03], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]  # where `edit` put the frame
    metres, degrees = scenes.pose_error(found.pose, grasp)
    assert found.name == "thé vert" and metres < 0.005 and degrees < 3


def test_the_second_format_still_opens(tmp_path):
    """Never regenerate this file either. It has no cache, which every later release would discard."""
    with Recognizer(shutil.copy(HERE / "format-2.db", tmp_path)) as recognizer:
        held = {name: (k.example_ids, k.ignored, k.has_mesh) for name, k in recognizer.objects.items()}
        assert held == {
            "thé vert": ([1], False, False),
            "not this": ([2], True, False),
            "block": ([3], False, True),
        }
        # The block is 60 x 40 x 20 mm, and its origin was moved to its lower face.
        np.testing.assert_allclose(
            recognizer.mesh("block").box, [[0, 0, 0.01], [0.06, 0.04, 0.02]], atol=1e-6
        )
        assert (
            recognizer.example("block").colours == "none"
            and len([*recognizer.library.store.surroundings()]) == 1
        )
        assert names_in(recognizer, scenes.showing(recognizer.example("not this").pixels)) == []
        tea, truth = recognizer.example("thé vert").pixels, scenes.pose((0.02, 0, 0.35), (10, 20, 30))
        scene = scenes.paste(scenes.backdrop(), tea, scenes.projection(tea, 0.1, truth))
        (found,) = recognizer.recognize(scenes.photograph(scene), scenes.CAMERA, only=["thé vert"])
        grasp = found.pose @ recognizer.objects["thé vert"].frames["top grasp"]
    metres, degrees = scenes.pose_error(grasp, truth @ scenes.pose((0, 0.02, 0.01), (180, 0, 0)))
    assert metres < 0.005 and degrees < 3


def durable_rows(path):
    with closing(sqlite3.connect(path)) as db:
        tables = {"objects": "id, name", "examples": "*", "surroundings": "*"}
        return [db.execute(f"SELECT {columns} FROM {table}").fetchall() for table, columns in tables.items()]


def test_the_first_format_is_migrated_whole_and_takes_named_frames(tmp_path):
    path = shutil.copy(HERE / "format-1.db", tmp_path)
    before = durable_rows(path)
    with Recognizer(path) as recognizer:
        assert not any(known.ignored or known.frames for known in recognizer.objects.values())
        recognizer.set_frame("card", "grasp", GRASP)
    with Recognizer(path) as recognizer:
        np.testing.assert_array_equal(recognizer.objects["card"].frames["grasp"], GRASP)
    assert durable_rows(path) == before


def test_a_read_only_library_of_the_first_format_opens_and_stays_as_it_is(path):
    shutil.copy(HERE / "format-1.db", path)
    with read_only(path), Recognizer(path) as recognizer:
        assert set(recognizer.objects) == {"thé vert", "card"}
        with pytest.raises(LibraryError, match="read-only"):
            recognizer.set_frame("card", "grasp", GRASP)
    assert path.read_bytes() == (HERE / "format-1.db").read_bytes()


def test_a_named_frame_stays_at_its_spot_on_the_object(path):
    def in_camera(name):
        (found,) = recognizer.recognize(SCENE, scenes.CAMERA, only=[name])
        return found.pose @ recognizer.objects[name].frames["top grasp"]

    with Recognizer(path) as recognizer:
        recognizer.set_frame("b", "top grasp", GRASP)
        before = in_camera("b")
        recognizer.edit("b", origin=scenes.pose((0.05, 0.01, 0), (0, 30, 90)), new_name="bee")
        np.testing.assert_allclose(in_camera("bee"), before, atol=1e-3)
        recognizer.edit("bee", width=0.4)  # twice as large, so twice as far along the same ray
        before[:3, 3] *= 2
        np.testing.assert_allclose(in_camera("bee"), before, atol=2e-3)
        recognizer.learn("bee", POSTERS["b"], replace=True)
        recognizer.remove_frame("bee", "top grasp")
        assert recognizer.objects["bee"].frames == {}


def test_an_ignored_look_alike_takes_its_place_and_is_never_reported():
    look_alike = POSTERS["a"].copy()
    look_alike[:, 190:] = POSTERS["b"][:, 190:]
    scene = scenes.showing(look_alike)
    with Recognizer() as recognizer:
        recognizer.learn("a", POSTERS["a"])
        recognizer.learn("not a", look_alike, ignore=True)
        assert recognizer.recognize(scene) == recognizer.recognize(scene, only=["a"]) == []
        tracker = Tracker(recognizer)
        assert not any(tracker.update(scene, 0.1 * i, only=["a"]) for i in range(3))
        assert names_in(recognizer, scenes.showing(POSTERS["a"])) == ["a"]
        assert "never reported" in recognizer.learn("not a", look_alike).advice[-1]
        recognizer.edit("not a", ignore=False)
        assert names_in(recognizer, scene) == ["not a"]


def test_a_refit_changes_the_version_of_the_cache(tmp_path):
    folder = shutil.copytree(fitted.FOLDER, tmp_path / "same")
    assert cache_version(folder) == cache_version()
    for file in [*folder.glob("*.json"), *folder.glob("*.npz")]:
        refitted = shutil.copytree(folder, tmp_path / file.name)
        (refitted / file.name).write_bytes(file.read_bytes() + b" ")
        assert cache_version(refitted) != cache_version()


def test_front_and_back_are_one_object_and_a_repeated_picture_doubles_nothing():
    front, back = POSTERS["a"], POSTERS["b"]
    with Recognizer() as recognizer:
        recognizer.learn("box", front)
        recognizer.learn("box", back)
        assert list(recognizer.objects) == ["box"] and names_in(recognizer, scenes.showing(back)) == ["box"]
        (once,) = recognizer.recognize(scenes.showing(front))
        assert not recognizer.learn("box", front).novel
        (twice,) = recognizer.recognize(scenes.showing(front))
        assert recognizer.objects["box"].views == 2 and twice.log_odds == pytest.approx(once.log_odds)


def test_one_example_can_be_forgotten_and_all_can_be_replaced():
    with Recognizer() as recognizer:
        ids = [recognizer.learn("box", POSTERS[side]).example_id for side in "ab"]
        recognizer.forget("box", ids[1])
        assert recognizer.objects["box"].example_ids == ids[:1] and names_in(recognizer) == ["box"]
        assert names_in(recognizer, scenes.showing(POSTERS["b"])) == []
        assert recognizer.learn("box", POSTERS["a"][8:], replace=True).example_id == 3
        assert recognizer.objects["box"].example_ids == [3]
        recognizer.forget("box", 3)
        assert not recognizer.objects and names_in(recognizer) == []


def test_forgetting_one_of_many_examples_reads_few_and_old_views_leave_memory(monkeypatch):
    for module in ("learning.forgetting", "library.draft"):
        monkeypatch.setattr(f"objrec_ros.{module}.MOST_RELEARNED", 3)
    front, back = (scenes.textured(seed, (120, 90)) for seed in (1, 2))
    with Recognizer() as recognizer:
        recognizer.learn("box", back)
        editions = []
        for shift in range(10):
            recognizer.learn("box", scenes.photograph(front[:, shift:], seed=shift))
            editions.append(weakref.ref(recognizer.database.view(recognizer.database.keys_of("box")[-1])))
        gc.collect()
        assert recognizer.objects["box"].views == 2 and sum(view() is not None for view in editions) <= 3

        read, example = [], recognizer.library.store.example
        monkeypatch.setattr(recognizer.library.store, "example", lambda key: read.append(key) or example(key))
        recognizer.forget("box", 2)  # which founded the front's view
        assert len(set(read)) <= 3
        recognizer.forget("box", 1)
        (view,) = map(recognizer.database.view, recognizer.database.keys_of("box"))
        assert sorted(member.example_id for member in view.members) == list(range(3, 12))
        for member in view.members:  # example n was cut n - 2 pixels from the left, and example 3 by one
            corner = transform(view.members[0].from_view @ member.to_view, np.zeros((1, 2)))
            np.testing.assert_allclose(corner, [[member.example_id - 3, 0]], atol=1)
        assert names_in(recognizer, scenes.showing(front)) == ["box"]
        assert names_in(recognizer, scenes.showing(back)) == []


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda r: r.learn(" ", POSTERS["a"]), BadInput, "empty"),
        (lambda r: r.learn("x" * 201, POSTERS["a"]), BadInput, "at most 200"),
        (lambda r: r.learn("a\0b", POSTERS["a"]), BadInput, "control character"),
        (lambda r: r.learn("d", None), BadInput, "imread"),
        (lambda r: r.learn("a", np.full((99, 99), 128, np.uint8), replace=True), NothingToLearn, "blank"),
        (lambda r: r.recognize(np.broadcast_to(np.uint8(0), (9000, 9000, 3))), BadInput, "Scale it down"),
        (lambda r: r.recognize(SCENE / 255), BadInput, "uint8"),
        (lambda r: r.recognize(SCENE, min_probability=50), BadInput, "between 0 and 1"),
        (lambda r: r.recognize(SCENE, only=["z"]), UnknownObject, "'z'"),
        (lambda r: r.forget("z"), UnknownObject, "'z'"),
        (lambda r: r.forget("a", 2), UnknownObject, "no example 2"),
        (lambda r: r.edit("a", new_name="b"), BadInput, "Another object"),
        (lambda r: r.learn("a", POSTERS["a"][8:], ignore=True), BadInput, "another name"),
        (lambda r: r.set_frame("a", "grasp", 2 * GRASP), BadInput, "4x4"),
        (lambda r: r.set_frame("a", "", GRASP), BadInput, "empty"),
        (lambda r: r.set_frame("z", "grasp", GRASP), UnknownObject, "'z'"),
        (lambda r: r.remove_frame("a", "grasp"), UnknownObject, "no frame 'grasp'"),
        (lambda r: r.adapt([SCENE[:9, :9]] * 501), BadInput, "at most 500"),
    ],
)
def test_a_refused_call_says_why_and_changes_nothing(path, call, error, cause):
    before = path.read_bytes()
    with Recognizer(path) as recognizer, pytest.raises(error, match=cause):
        call(recognizer)
    assert path.read_bytes() == before


def test_examples_past_the_limit_are_refused(path, monkeypatch):
    monkeypatch.setattr("objrec_ros.library.draft.MAX_EXAMPLES", 2)
    with Recognizer(path) as recognizer, pytest.raises(BadInput, match="the limit"):
        recognizer.learn("a", POSTERS["a"])


def test_a_dry_run_and_a_picture_that_adds_nothing_need_not_be_stored(path):
    before = path.read_bytes()
    with Recognizer(path) as recognizer:
        assert recognizer.learn("d", scenes.textured(4), dry_run=True).example_id == 0
        assert recognizer.learn("b", POSTERS["b"], if_novel=True).example_id == 0
    assert path.read_bytes() == before
