"""A node whose frames fail or hang on request, which lacks cv_bridge, and has a stand-in for tf2_ros."""

import os
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Transform, TransformStamped, Vector3
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

import scenes
from fixture import CARD, POSE, SCENE, WIDTH, Fixture, at, has_box, scene, unposed
from harness import capture, image_message, wait_for
from objrec_ros.node.messages import pose_message, xyz

BASE_FROM_CAMERA = scenes.pose((1, 2, 0.5), (90, 0, 90))


@pytest.fixture(scope="module")
def fixture(harness):
    path = f"{Path(__file__).with_name('faults')}{os.pathsep}{os.environ['PYTHONPATH']}"
    fixture = Fixture(
        harness,
        harness.start("/frail", env={"PYTHONPATH": path, "FAULTS": str(harness.folder)}),
        "/frail/image",
    )
    fixture.teach()
    fixture.plug_in()
    fixture.show(SCENE, at(POSE))
    return fixture


@pytest.fixture(scope="module")
def mounted(harness):
    """The robot says where its camera is."""
    mount = Transform(
        translation=xyz(Vector3, BASE_FROM_CAMERA[:3, 3]), rotation=pose_message(BASE_FROM_CAMERA).orientation
    )
    message = TFMessage(
        transforms=[
            TransformStamped(header=Header(frame_id="base"), child_frame_id="camera", transform=mount)
        ]
    )
    publisher = harness.node.create_publisher(TFMessage, "/tf", 100)
    harness.node.create_timer(0.1, lambda: publisher.publish(message))


def test_without_cv_bridge_only_the_pictures_are_missing(fixture):
    assert fixture.call("learn", name="card", capture=capture(CARD), dry_run=True).success
    fixture.says("pictures", "cv_bridge")
    assert at(POSE)(fixture.show(SCENE))


def test_an_error_in_one_frame_is_reported_and_the_next_is_processed(fixture, harness):
    (harness.folder / "fail").touch()
    fixture.driver.send(SCENE)
    fixture.says("recognition", "ZeroDivisionError: on purpose")
    (harness.folder / "fail").unlink()
    assert has_box(fixture.result_of(fixture.driver.send(SCENE)))
    assert "Traceback" in fixture.remote.log


def test_slow_recognition_skips_to_the_newest_frame_and_blocks_no_call(fixture, harness):
    fixture.show(SCENE)
    (harness.folder / "hang").touch()
    fixture.results.clear()
    slow = fixture.driver.send(SCENE)
    wait_for((harness.folder / "hanging").exists)
    for _ in range(3):
        received = fixture.counts()["received"]
        newest = fixture.driver.send(SCENE)
        wait_for(lambda received=received: fixture.counts()["received"] > received)
    assert has_box(fixture.call("recognize", capture=capture(SCENE)).result)
    skipped = fixture.counts()["skipped"]
    (harness.folder / "hang").unlink()
    fixture.result_of(newest)
    assert [result.header for result in fixture.results] == [slow, newest]
    wait_for(lambda: fixture.counts()["skipped"] > skipped)


def test_a_pose_taught_in_another_frame_is_looked_up(fixture, mounted):
    tea, offset = scenes.textured(3), scenes.pose((0.05, 0, 0), (180, 0, 90))
    mask = np.uint8(scenes.footprint(tea, scenes.projection(tea, WIDTH, scenes.pose())) > 0.5)
    pose = PoseStamped(
        header=Header(frame_id="base"), pose=pose_message(BASE_FROM_CAMERA @ scenes.pose() @ offset)
    )
    with fixture.streaming(scene(scenes.pose(), picture=tea)):
        reply = fixture.call("learn", name="tea", mask=image_message(mask), width=WIDTH, pose=pose)
        assert reply.success, reply.message
        pose.header.frame_id = "moon"
        assert "'moon'" in fixture.call("learn", name="tea", pose=pose).message
    fixture.show(scene(POSE, picture=tea), at(POSE @ offset, "tea"))


def test_target_frame_moves_poses_and_covariances_or_withholds_them(fixture, mounted):
    picture = capture(SCENE, scenes.CAMERA)
    picture.image.header.frame_id = "camera"
    [in_camera] = fixture.call("recognize", capture=picture).result.detections
    fixture.set(target_frame="base")
    assert fixture.show(SCENE, at(BASE_FROM_CAMERA @ POSE)).header.frame_id == "base"
    [in_base] = fixture.call("recognize", capture=picture).result.detections
    order = np.abs(BASE_FROM_CAMERA[:3, :3]).argmax(axis=1)  # the mount swaps axes
    assert in_base.pose.covariance[::7] == pytest.approx(
        in_camera.pose.covariance[::7][[*order, *order + 3]], rel=1e-6
    )

    fixture.set(target_frame="moon")
    assert fixture.show(SCENE, unposed()).detections[0].child_frame_id == ""
    fixture.says("poses", "'camera' to 'moon'")
    fixture.set(target_frame="")
