"""The node on a robot: a TF tree that moves and restarts, the workspace, and grasps."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ament_index_python import get_package_prefix
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

import scenes
from fixture import EMPTY, POSE, SCENE, WIDTH, WITH_TF2, Fixture, at, names, scene, transform, unposed
from harness import CameraDriver, capture, image_message, wait_for
from objrec_ros.node.messages import pose_matrix, pose_message, rigid_matrix
from objrec_ros.node.subscription import LATCHED

BASE_FROM_HEAD, HEAD_FROM_CAMERA = (
    scenes.pose((1, 2, 0.4), (90, 0, 0)),
    scenes.pose((0, 0.1, 0), (180, 0, 90)),
)
BASE_FROM_CAMERA = BASE_FROM_HEAD @ HEAD_FROM_CAMERA
GRASP = scenes.pose((0.08, 0.02, 0.03), (0, 0, 30))  # in the object's frame
LEFT, RIGHT = scenes.pose((-0.15, 0, 0.5)), scenes.pose((0.2, 0, 0.7))


def stamped(frame, matrix):
    return PoseStamped(header=Header(frame_id=frame), pose=pose_message(matrix))


def is_near(pose, matrix):
    shift, turn = scenes.pose_error(pose_matrix(pose), matrix)
    return shift < 0.01 and turn < 3


class Robot:
    """A camera fixed to a head on a joint, and a gripper that is held at GRASP on an object at POSE."""

    def __init__(self, node):
        self._node, self._joints = node, node.create_publisher(TFMessage, "/tf", 100)
        mount = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        mount.publish(TFMessage(transforms=[transform("head", "camera", HEAD_FROM_CAMERA)]))
        self.clock = node.create_timer(0.04, lambda: self.send(node.get_clock().now().to_msg()))

    def send(self, stamp, head=BASE_FROM_HEAD):
        joints = {"head": head, "gripper": BASE_FROM_CAMERA @ POSE @ GRASP}
        self._joints.publish(
            TFMessage(transforms=[transform("base_link", *joint, stamp) for joint in joints.items()])
        )


@pytest.fixture(scope="module")
def robot(harness):
    return Robot(harness.node)


def test_a_pose_taught_in_another_frame_is_looked_up(fixture, robot):
    tea, offset = scenes.textured(3), scenes.pose((0.05, 0, 0), (180, 0, 90))
    mask = np.uint8(scenes.footprint(tea, scenes.projection(tea, WIDTH, scenes.pose())) > 0.5)
    pose = PoseStamped(
        header=Header(frame_id="base_link"), pose=pose_message(BASE_FROM_CAMERA @ scenes.pose() @ offset)
    )
    with fixture.streaming(scene(scenes.pose(), picture=tea)):
        reply = fixture.call("learn", name="tea", mask=image_message(mask), width=WIDTH, pose=pose)
        assert reply.success, reply.message
        pose.header.frame_id = "moon"
        assert "'moon'" in fixture.call("learn", name="tea", pose=pose).message
    fixture.show(scene(POSE, picture=tea), at(POSE @ offset, "tea"))


def test_target_frame_moves_poses_and_covariances_or_withholds_them(fixture, robot):
    picture = capture(SCENE, scenes.CAMERA)
    picture.image.header.frame_id = "camera"
    flat = fixture.listen(Detection2DArray, "detections_2d")
    [in_camera] = fixture.call("recognize", capture=picture).result.detections
    fixture.set(target_frame="base_link")
    assert fixture.show(SCENE, at(BASE_FROM_CAMERA @ POSE)).header.frame_id == "base_link"
    flat.clear()
    fixture.show(SCENE, lambda _: flat)
    assert flat[-1].header.frame_id == flat[-1].detections[0].header.frame_id == "camera"
    assert pose_matrix(flat[-1].detections[0].results[0].pose.pose) == pytest.approx(POSE, abs=0.03)
    [in_base] = fixture.call("recognize", capture=picture).result.detections
    order = np.abs(BASE_FROM_CAMERA[:3, :3]).argmax(axis=1)  # the mount swaps axes
    assert in_base.pose.covariance[::7] == pytest.approx(
        in_camera.pose.covariance[::7][[*order, *order + 3]], rel=1e-6
    )

    fixture.set(target_frame="moon")
    assert fixture.show(SCENE, unposed()).detections[0].child_frame_id == ""
    fixture.says("poses", "'camera' to 'moon'")


def test_the_first_call_has_poses_and_so_has_the_first_after_time_ran_back(harness, robot):
    remote = harness.start("/idle", env=WITH_TF2, enabled=False, target_frame="base_link")
    idle = Fixture(harness, remote, "/idle/image")
    idle.teach()
    idle.driver = CameraDriver(harness.node, idle.image_topic)
    with idle.streaming(SCENE):
        assert at(BASE_FROM_CAMERA @ POSE)(idle.call("recognize").result)

    robot.clock.cancel()
    try:
        for start, height in [(130, 0.5), (100, 0.6), (99, 0.7)]:  # the last is within tf2's cache time
            for step in (0, 1):
                head = scenes.pose((1, 2, height + 0.2 * (step - 0.5)), (90, 0, 0))
                robot.send(idle.driver.header(start + step).stamp, head)
            picture = capture(SCENE, scenes.CAMERA)
            picture.image.header = idle.driver.header(start + 0.5)
            expected = scenes.pose((1, 2, height), (90, 0, 0)) @ HEAD_FROM_CAMERA @ POSE
            wait_for(lambda p=picture, e=expected: at(e)(idle.call("recognize", capture=p).result), timeout=5)
    finally:
        robot.clock.reset()
    assert remote.stop() == 0 and "TF_OLD_DATA" not in remote.log


def box_round(pose, reach):
    centre = (BASE_FROM_CAMERA @ pose)[:3, 3]
    return np.concatenate([centre - reach, centre + reach]).tolist()


def test_a_box_in_the_robots_frame_and_a_region_of_the_image_limit_what_is_found(fixture, robot):
    both = scene(LEFT, RIGHT)
    fixture.show(both, lambda array: names(array) == ["box", "box"])
    fixture.set(workspace_frame="base_link", workspace_box=box_round(RIGHT, 0.15))
    fixture.show(both, at(RIGHT, metres=0.02, degrees=10))
    with fixture.streaming(both):
        assert at(RIGHT, metres=0.02, degrees=10)(fixture.call("recognize").result)
    assert len(fixture.call("recognize", capture=capture(both)).result.detections) == 2

    for elsewhere in [(0.4, 0, 1.4), (0, 0, -1)]:  # behind the object, and behind the camera
        fixture.set(workspace_box=box_round(scenes.pose(elsewhere), 0.2))
        assert not fixture.show(both).detections
    fixture.set(workspace_box="", workspace_region="[0, 0, 320.0, 480]")
    fixture.show(both, at(LEFT, degrees=10))


def test_a_workspace_without_a_place_is_not_taken_for_an_empty_one(fixture, robot):
    fixture.set(workspace_frame="moon", workspace_box=box_round(POSE, 1))
    with fixture.streaming(SCENE):
        reply = fixture.call("recognize")
        fixture.says("recognition", "workspace_box.*'moon'")
    assert (reply.success, "'moon'" in reply.message) == (False, True)


def test_a_named_frame_is_published_under_each_instance_until_it_is_removed(fixture):
    reply = fixture.call("set_frame", name="box", frame="top grasp", pose=stamped("", GRASP))
    [stored] = reply.object.frames
    assert stored.name == "top grasp" and pose_matrix(stored.pose) == pytest.approx(GRASP)
    sent = fixture.harness.listen(TFMessage, "/tf")
    fixture.show(scene(LEFT, RIGHT), lambda _: any(len(message.transforms) == 4 for message in sent))
    transforms = next(message.transforms for message in sent if len(message.transforms) == 4)
    grasps = {each.header.frame_id: each for each in transforms if each.header.frame_id != "camera"}
    assert set(grasps) == {"box", "box_2"}
    for parent, grasp in grasps.items():
        assert re.fullmatch(rf"{parent}/top_grasp_\w+", grasp.child_frame_id)
        assert rigid_matrix(grasp.transform.translation, grasp.transform.rotation) == pytest.approx(GRASP)
    assert is_near(fixture.show(SCENE, at(POSE)).detections[0].frames[0].pose, POSE @ GRASP)
    assert fixture.call("set_frame", name="box", frame="top grasp", remove=True).success
    assert not fixture.show(SCENE, at(POSE)).detections[0].frames


def test_a_gripper_that_hides_the_object_teaches_a_frame_by_where_that_was_before(fixture, robot):
    held = {"name": "box", "frame": "grasp", "pose": stamped("gripper", np.eye(4))}
    with fixture.streaming(EMPTY):
        reply = fixture.call("set_frame", **held)
    assert (reply.success, "object_pose" in reply.message, reply.object.frames) == (False, True, [])
    reply = fixture.call("set_frame", object_pose=stamped("base_link", BASE_FROM_CAMERA @ POSE), **held)
    assert pose_matrix(reply.object.frames[0].pose) == pytest.approx(GRASP, abs=1e-6)


def test_the_example_teaches_a_grasp_and_prints_the_goal_for_the_moved_object(fixture, robot):
    command = [sys.executable, "-u", Path(get_package_prefix("objrec_ros"), "lib/objrec_ros/teach_grasp.py")]
    elsewhere = scenes.pose((-0.1, 0.05, 0.45), (-15, 20, 100))
    with subprocess.Popen([*command, "box", "gripper"], stdin=-1, stdout=-1, text=True, bufsize=1) as example:
        with fixture.streaming(scene(POSE, scenes.pose((-0.3, -0.2, 0.7)))):  # the nearer copy is meant
            example.stdin.write("\n")
            assert any("somewhere else" in line for line in example.stdout)
        with fixture.streaming(scene(elsewhere)):
            printed = example.communicate("\n", timeout=60)[0]
    position = re.search(r"Move gripper to \((.*)\) m in base_link", printed)[1].split(",")
    assert np.float64(position) == pytest.approx((BASE_FROM_CAMERA @ elsewhere @ GRASP)[:3, 3], abs=0.01)
