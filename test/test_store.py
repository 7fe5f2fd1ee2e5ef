"""The library file by itself: exact round trips, and refusing what it cannot trust."""

import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import scenes
from objrec_ros import BadInput, Camera, LibraryError
from objrec_ros.library.codec import facts_of, seal
from objrec_ros.library.database import default_path
from objrec_ros.library.tables import Store, Update
from objrec_ros.limits import check_name
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe_pose import KeyframePose

finite = st.floats(-1e3, 1e3)


@st.composite
def examples(draw):
    shape = draw(st.tuples(st.integers(1, 9), st.integers(1, 9)))
    lens = st.builds(Camera, st.just(scenes.CAMERA.k), st.just((640, 480)), arrays(float, 5, elements=finite))
    return Example(
        id=draw(st.integers(1, 2**31)),
        pixels=draw(arrays(np.uint8, shape) | arrays(np.uint8, (*shape, 3))),
        offset=draw(st.tuples(st.integers(0, 600), st.integers(0, 400))),
        image_size=(640, 480),
        mask=draw(arrays(np.uint8, shape, elements=st.sampled_from([0, 255]))),
        region=draw(st.sampled_from(["whole", "mask", "roi", "auto"])),
        roi=draw(st.none() | st.tuples(*[st.integers(0, 999)] * 4)),
        depth=draw(st.none() | arrays(np.float32, shape)),
        camera=draw(st.none() | lens),
        pose=draw(st.none() | arrays(float, (4, 4), elements=finite)),
        width=draw(st.none() | finite),
    )


def poster(example_id):
    image = scenes.textured(example_id)
    return Example(example_id, image, (0, 0), (240, 180), np.full((180, 240), 255, np.uint8), "whole")


def save(store, name, example, frame=None):
    with store.reserved():
        store.save(Update(name, frame, [example.id], [example], "v", {}, [(b"keys", b"view")], {}), name)


@pytest.fixture
def path(tmp_path):
    with closing(Store(tmp_path / "my objects.db")) as store:
        save(store, "a", poster(1))
        save(store, "b", poster(2))
    return store.path


@given(examples(), st.lists(st.lists(finite)))
def test_an_example_and_a_frame_come_back_exactly(example, frame):
    with closing(Store(None)) as store:
        save(store, "a", example, frame)
        back = store.example(example.id)
        assert store.frame("a") == frame
    assert facts_of(back) == facts_of(example)
    for field in ("pixels", "mask", "depth", "pose"):
        np.testing.assert_array_equal(getattr(back, field), getattr(example, field))


@given(
    st.text(min_size=1) | st.sampled_from(["'; DROP TABLE objects; --", "../../a", "007", "1e3", "%", "?"])
)
def test_a_name_is_refused_or_stays_the_same_text(name):
    try:
        check_name(name)
    except BadInput:
        assert not name.strip() or not name.isprintable() or len(name) > 200
        return
    with closing(Store(None)) as store:
        save(store, name, poster(1))
        assert store.names() == [name] and store.entry(name).example_ids == (1,)
        assert store.entry(name + " ") is None


def test_a_stored_pose_stays_rigid_however_often_its_frame_is_restored():
    truth = scenes.pose((0.1, 0, 0.5), (10, 20, 30))
    keyframe = KeyframePose(truth, truth[:3, 3], truth[:3, 2], 0.1)
    for _ in range(200):
        keyframe = keyframe.reframed(keyframe.to_object @ keyframe.pose)
    np.testing.assert_allclose(keyframe.pose, truth, atol=1e-9)


def test_ids_are_not_given_out_twice_and_forgotten_pixels_leave_the_file(path):
    with closing(Store(path)) as store:
        with store.reading() as db:
            sample = db.execute("SELECT pixels FROM examples WHERE id = 2").fetchone()[0][-300:-260]
        assert sample in path.read_bytes()
        with store.reserved():
            store.delete("b")
        assert store.next_example_id() == 3
    assert sample not in path.read_bytes()


def test_a_change_that_fails_half_way_is_not_made(path):
    with closing(Store(path)) as store:
        before = store.changes(0)
        with pytest.raises(TypeError), store.reserved():
            store.save(Update("a", None, [3], [poster(3)], "v", {}, [(b"keys", None)], {}), "a")
        assert store.entry("a").example_ids == (1,) and store.changes(0) == before


def test_a_writer_outwaits_a_run_of_changes_but_not_a_stuck_one(path, monkeypatch):
    with closing(Store(path)) as busy:
        monkeypatch.setattr("objrec_ros.library.database._PATIENCE", 0.6)
        with closing(Store(path)) as waiting, ThreadPoolExecutor(1) as pool:
            with busy.reserved(), pytest.raises(LibraryError, match="Another process is busy"):
                save(waiting, "c", poster(3))
            with busy.reserved():
                turn = pool.submit(save, waiting, "c", poster(3))
                busy.delete("a")
            for _ in range(40):
                with busy.reserved():
                    time.sleep(0.02)
                    busy.delete("a")
            turn.result()
        assert busy.names() == ["b", "c"]


def test_a_library_that_is_deleted_or_replaced_while_in_use_says_so(path):
    with closing(Store(path)) as store:
        path.unlink()
        with pytest.raises(LibraryError, match="Restart"):
            store.names()
        Store(path).close()
        with pytest.raises(LibraryError, match="Restart"):
            save(store, "c", poster(3))


def run_sql(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as db:
            db.execute(statement)

    return spoil


def overwrite(start, count):
    def spoil(path):
        with path.open("r+b") as file:
            file.seek(start)
            file.write(b"\xa5" * count)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: os.truncate(path, path.stat().st_size // 2), "damaged"),
        (lambda path: os.truncate(path, path.stat().st_size - 1), "cut short"),
        (lambda path: os.truncate(path, 1), "cut short"),
        (lambda path: path.write_text("shopping list\n" * 100), "not a database"),
        (overwrite(6 * 16384, 8192), "damaged"),
        (run_sql("PRAGMA user_version = 3"), "format 3.*Upgrade"),
        (run_sql("PRAGMA application_id = 0"), "another program"),
    ],
    ids=["half", "last byte", "one byte", "text", "overwritten", "newer", "foreign"],
)
def test_a_bad_file_is_refused_by_name_and_left_untouched(path, spoil, cause):
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(LibraryError, match=f"my objects.db.*{cause}"):
        Store(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_a_flipped_byte_is_caught_when_it_is_read(path):
    path.write_bytes(path.read_bytes().replace(seal(b"view"), seal(b"view").capitalize()))
    with closing(Store(path)) as store, pytest.raises(LibraryError, match=r"my objects\.db.*checksum"):
        store.views([1])


@pytest.mark.parametrize("name", [":memory:", "file:a?mode=ro", "100% #1.db", "new/folder/é.db"])
def test_a_path_is_only_a_path(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Store(name).close()
    assert (tmp_path / name).stat().st_size > 0


def test_a_folder_is_no_library(tmp_path):
    with pytest.raises(LibraryError, match="Check the path"):
        Store(tmp_path)


def test_the_default_library_is_under_ros_home(monkeypatch):
    monkeypatch.setenv("HOME", "/home/robot")
    monkeypatch.setenv("ROS_HOME", "/data")
    assert str(default_path()) == "/data/objrec/library.db"
    monkeypatch.delenv("ROS_HOME")
    assert str(default_path()) == "/home/robot/.ros/objrec/library.db"
