"""`objrec recognize`, `learn` and `adapt` on real MCAP and SQLite bags."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml

import recorder
import scenes
from command import TEA, assert_near, records
from objrec_ros import BadInput, Recognizer
from objrec_ros.frames.bags import Bag, Topics
from objrec_ros.frames.files import Video
from objrec_ros.frames.tf_tree import Instant, TfTree

MOUNT = scenes.pose((0.01, 0.02, 0.03), (180, 0, 5))  # the camera on the hand
TEA_IN_BASE = MOUNT @ scenes.pose((0.02, 0, 0.45), (10, 15, 5))
STAMPS = [100.05, 100.15, 100.25]
TINY = np.zeros((4, 6, 3), np.uint8)


def hand_at(stamp):
    return scenes.pose((0.1 * (stamp - 100), 0, 0), (180, 0, 10 * (stamp - 100)))


def tea_in_camera(stamp):
    return np.linalg.inv(hand_at(stamp) @ MOUNT) @ TEA_IN_BASE


@pytest.fixture(scope="module")
def messages():
    """Depth comes late, CameraInfo once and later still, and TF only between the images."""
    rows = [(100.3, "/cam/color/camera_info", recorder.camera_info(0))]
    rows.append((100.3, "/tf_static", recorder.tf(0, "hand", "optical", MOUNT)))
    rows += [(t, "/tf", recorder.tf(t, "base", "hand", hand_at(t))) for t in (100.0, 100.2, 100.4)]
    for stamp in STAMPS:
        homography = scenes.projection(TEA, 0.2, tea_in_camera(stamp))
        picture = scenes.photograph(scenes.paste(scenes.backdrop(), TEA, homography))
        depth = np.where(
            scenes.footprint(TEA, homography) > 0.5, scenes.plane_depth(tea_in_camera(stamp)), 0.8
        )
        rows.append((stamp, "/cam/color/image_raw", recorder.image(stamp, picture)))
        rows.append((stamp + 0.13, "/cam/aligned/image_raw", recorder.image(stamp, np.uint16(1000 * depth))))
        rows.append((stamp, "/cam/depth/image_raw", recorder.image(stamp, np.ones((4, 6), np.uint16), "ir")))
    return rows


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_every_frame_is_searched_with_its_calibration_depth_and_tf(objrec, messages, storage):
    recorder.write_bag("run", messages, storage)
    os.rename("run", "run #1? 50%")
    objrec("learn tea.png")  # without a width, so that only depth can give a position
    frames = records(objrec("recognize 'run #1? 50%' --json --target-frame /base --draw out"))
    assert Video(Path("out/run #1? 50%_detections.mp4")).rate == 10
    assert [frame["stamp"] for frame in frames] == pytest.approx(STAMPS)
    for frame in frames:
        (found,) = frame["detections"]
        assert (frame["frame_id"], found["id"]) == ("base", 1)
        assert_near(np.array(found["pose"]), TEA_IN_BASE)


def test_a_lone_file_of_humble_without_type_definitions_is_read(objrec, messages):
    recorder.write_bag("run", messages, "SQLITE3")
    with closing(sqlite3.connect(shutil.copy("run/run.db3", "humble.db3"))) as db:
        db.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    objrec("learn tea.png --width 0.2")
    frames = records(objrec("recognize humble.db3 --json --no-depth"))
    assert [frame["frame_id"] for frame in frames] == ["optical"] * 3
    assert_near(np.array(frames[0]["detections"][0]["pose"]), tea_in_camera(STAMPS[0]))


def test_a_topic_is_read_though_the_metadata_states_another_qos(tmp_path):
    recorder.write_bag(tmp_path / "run", [(1, "/image", recorder.image(1, TINY))])
    metadata = yaml.safe_load((tmp_path / "run/metadata.yaml").read_text())
    never = {"sec": 0, "nsec": 0}
    qos = dict.fromkeys(["history", "depth", "reliability", "durability", "liveliness"], 1)
    qos |= dict.fromkeys(["deadline", "lifespan", "liveliness_lease_duration"], never)
    (topic,) = metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
    topic["topic_metadata"]["offered_qos_profiles"] = [qos | {"avoid_ros_namespace_conventions": False}]
    (tmp_path / "run/metadata.yaml").write_text(yaml.safe_dump(metadata))
    with closing(Bag(tmp_path / "run")) as bag:
        assert bag.first("/image").width == 6


def test_a_bag_teaches_with_poses_from_tf_and_adapts(objrec, messages):
    recorder.write_bag("tea.v2", messages)
    assert "in view in 3 of 3 frames" in objrec("learn tea.v2 --pose-frame base --pose 0 0 0.1 0 0 0 1")
    assert "3 frames" in objrec("adapt tea.v2")
    with Recognizer("ros_home/objrec/library.db") as recognizer:
        first = recognizer.example("tea.v2")
    assert first.camera == scenes.CAMERA and first.depth is not None
    in_base = hand_at(STAMPS[0]) @ MOUNT @ first.pose
    np.testing.assert_allclose(in_base, scenes.pose((0, 0, 0.1), (180, 0, 0)), atol=1e-6)


def test_several_cameras_are_listed_and_a_broken_image_costs_one_frame(objrec):
    broken = recorder.compressed(2, TEA)
    broken.data = broken.data[:9]
    rows = [(t, "/left/image/compressed", recorder.compressed(t, scenes.showing(TEA))) for t in (1, 3)]
    recorder.write_bag("run", [*rows, (2, rows[0][1], broken), (1, "/right/image", recorder.image(1, TINY))])
    objrec("learn tea.png")
    assert "--image: /left/image/compressed (3 frames), /right/image" in objrec("recognize run", status=1)
    frames = records(objrec("recognize run --image left/image --json"))
    assert [(frame["frame"], len(frame["detections"])) for frame in frames] == [(0, 1), (2, 1)]
    assert "1 of 3 images cannot be decoded" in objrec.said and "No poses" in objrec.said


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("recognize run --image /nope", "no image topic /nope. It has: /image"),
        ("recognize run --target-frame map", "TF lacks 'map'"),
        ("recognize scene.png --target-frame map", "--target-frame is for a bag"),
        ("adapt cut.mcap", "cut short"),
        ("adapt junk.db3", "cannot be read as a bag"),
        ("adapt old.bag", "ROS 1"),
    ],
)
def test_a_bag_that_will_not_do_says_why(objrec, line, cause):
    recorder.write_bag("run", [(1, "/image", recorder.image(1, TINY))])
    Path("cut.mcap").write_bytes(Path("run/run.mcap").read_bytes()[:-50])
    for name in ("junk.db3", "old.bag"):
        Path(name).write_text("junk" * 99)
    objrec("learn tea.png")
    assert cause in objrec(line, status=1)


def test_without_rosbags_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags.rosbag2", None)
    with pytest.raises(BadInput, match="pip install rosbags"):
        Bag(tmp_path)


def test_each_image_gets_its_own_depth_or_none(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for number in range(200):
        stamp = number / 10
        rows.append((stamp + 1, "/image", recorder.image(stamp, TINY)))
        if number % 7:
            depth = recorder.image(stamp + 0.004, np.full((4, 6), number, np.uint16))
            rows.append((stamp + 1 + rng.uniform(-0.6, 0.6), "/depth", depth))
    recorder.write_bag(tmp_path / "run", rows)
    with closing(Bag(tmp_path / "run")) as bag:
        depths = [
            each.pair.depth and each.pair.depth.data[0]
            for each in bag.images(Topics("/image", "/depth", None))
        ]
    assert depths == [number if number % 7 else None for number in range(200)]


def test_tf_is_interpolated_within_one_run_and_never_extrapolated():
    tree, other = TfTree(), scenes.pose((1, 2, 3), (10, 20, 30))
    tree.add(recorder.tf(0, "base", "table", other), 9, is_static=True)
    for run in (0, 1):  # the simulator is reset, and its arm starts elsewhere
        for stamp in (100, 101):
            tree.add(
                recorder.tf(stamp, "/base", "hand", hand_at(stamp + run)), stamp + 2 * run, is_static=False
            )
    for run in (0, 1):
        found = tree.look_up("table", "hand", Instant(100.25, 100.3 + 2 * run))
        np.testing.assert_allclose(found, np.linalg.inv(other) @ hand_at(100.25 + run), atol=1e-9)
    with pytest.raises(BadInput, match=r"'hand' to 'table' at 101\.500"):
        tree.look_up("table", "hand", Instant(101.5, 101.5))
