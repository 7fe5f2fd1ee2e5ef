"""A node whose frames fail or hang on request, which lacks cv_bridge, and has a stand-in for tf2_ros."""

import os
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Transform, TransformStamped, Vector3
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

import scenes
from objrec_ros.node.messages import pose_message, xyz
from objrec_ros.node.rig import capture, image_message, wait_for
from station import CARD, POSE, SCENE, WIDTH, Station, at, has_box, scene, unposed

BASE_FROM_CAMERA = scenes.pose((1, 2, 0.5), (90, 0, 90))


@pytest.fixture(scope="module")
def station(rig):
    path = f"{Path(__file__).with_name('mishaps')}{os.pathsep}{os.environ['PYTHONPATH']}"
    station = Station(
        rig, rig.start("/frail", env={"PYTHONPATH": path, "MISHAPS": str(rig.folder)}), "/frail/image"
    )
    station.teach()
    station.plug_in()
    station.show(SCENE, at(POSE))
    return station


@pytest.fixture(scope="module")
def mounted(rig):
    """The robot says where its camera is."""
    mount = Transform(
        translation=xyz(Vector3, BASE_FROM_CAMERA[:3, 3]), rotation=pose_message(BASE_FROM_CAMERA).orientation
    )
    message = TFMessage(
        transforms=[
            TransformStamped(header=Header(frame_id="base"), child_frame_id="camera", transform=mount)
        ]
    )
    publisher = rig.node.create_publisher(TFMessage, "/tf", 100)
    rig.node.create_timer(0.1, lambda: publisher.publish(message))


def test_without_cv_bridge_only_the_pictures_are_missing(station):
    assert station.call("learn", name="card", capture=capture(CARD), dry_run=True).success
    station.says("pictures", "cv_bridge")
    assert at(POSE)(station.show(SCENE))


def test_an_error_in_one_frame_is_reported_and_the_next_is_processed(station, rig):
    (rig.folder / "fail").touch()
    station.driver.send(SCENE)
    station.says("recognition", "ZeroDivisionError: on purpose")
    (rig.folder / "fail").unlink()
    assert has_box(station.result_of(station.driver.send(SCENE)))
    assert "Traceback" in station.remote.log


def test_slow_recognition_skips_to_the_newest_frame_and_blocks_no_call(station, rig):
    station.show(SCENE)
    (rig.folder / "hang").touch()
    station.results.clear()
    slow = station.driver.send(SCENE)
    wait_for((rig.folder / "hanging").exists)
    for _ in range(3):
        received = station.counts()["received"]
        newest = station.driver.send(SCENE)
        wait_for(lambda received=received: station.counts()["received"] > received)
    assert has_box(station.call("recognize", capture=capture(SCENE)).result)
    skipped = station.counts()["skipped"]
    (rig.folder / "hang").unlink()
    station.result_of(newest)
    assert [result.header for result in station.results] == [slow, newest]
    wait_for(lambda: station.counts()["skipped"] > skipped)


def test_a_pose_taught_in_another_frame_is_looked_up(station, mounted):
    tea, offset = scenes.textured(3), scenes.pose((0.05, 0, 0), (180, 0, 90))
    mask = np.uint8(scenes.footprint(tea, scenes.projection(tea, WIDTH, scenes.pose())) > 0.5)
    pose = PoseStamped(
        header=Header(frame_id="base"), pose=pose_message(BASE_FROM_CAMERA @ scenes.pose() @ offset)
    )
    with station.streaming(scene(scenes.pose(), picture=tea)):
        reply = station.call("learn", name="tea", mask=image_message(mask), width=WIDTH, pose=pose)
        assert reply.success, reply.message
        pose.header.frame_id = "moon"
        assert "'moon'" in station.call("learn", name="tea", pose=pose).message
    station.show(scene(POSE, picture=tea), at(POSE @ offset, "tea"))


def test_target_frame_moves_poses_and_covariances_or_withholds_them(station, mounted):
    picture = capture(SCENE, scenes.CAMERA)
    picture.image.header.frame_id = "camera"
    [in_camera] = station.call("recognize", capture=picture).result.detections
    station.set(target_frame="base")
    assert station.show(SCENE, at(BASE_FROM_CAMERA @ POSE)).header.frame_id == "base"
    [in_base] = station.call("recognize", capture=picture).result.detections
    order = np.abs(BASE_FROM_CAMERA[:3, :3]).argmax(axis=1)  # the mount swaps axes
    assert in_base.pose.covariance[::7] == pytest.approx(
        in_camera.pose.covariance[::7][[*order, *order + 3]], rel=1e-6
    )

    station.set(target_frame="moon")
    assert station.show(SCENE, unposed()).detections[0].child_frame_id == ""
    station.says("poses", "'camera' to 'moon'")
    station.set(target_frame="")
