"""What the running node publishes, and the parameters that choose it."""

import re
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from ament_index_python import get_package_prefix
from cv_bridge import CvBridge
from rcl_interfaces.srv import DescribeParameters, ListParameters
from sensor_msgs.msg import Image, PointCloud2
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

import scenes
from fixture import BOX, CARD, EMPTY, POSE, SCENE, WIDTH, at, has_box, names, scene
from harness import capture, wait_for
from objrec_ros import Recognizer
from objrec_ros.frames.encodings import decode_mask
from objrec_ros.node.messages import pose_matrix

BOTH = scenes.paste(scene(scenes.pose((-0.16, 0, 0.6))), CARD, scenes.similarity(CARD, (480, 240)))
LISTENER = """
import rclpy, sensor_msgs.msg, objrec_ros.msg
rclpy.init()
node = rclpy.create_node("stalled")
node.create_subscription(sensor_msgs.msg.Image, "/objrec/debug_image", lambda _: print(flush=True), 1)
node.create_subscription(objrec_ros.msg.DetectionArray, "/objrec/detections", lambda _: None, 1)
rclpy.spin(node)
"""


def of_frame(messages, header, header_of=lambda message: message.header):
    return wait_for(lambda: [m for m in messages if header_of(m).stamp == header.stamp])[0]


def test_every_standard_output_tells_the_same_story(fixture):
    transforms = fixture.harness.listen(TFMessage, "/tf")
    flat, solid = (
        fixture.listen(Detection2DArray, "detections_2d"),
        fixture.listen(Detection3DArray, "detections_3d"),
    )
    markers = fixture.listen(MarkerArray, "markers")
    fixture.show(EMPTY[::2, ::2].copy())  # another size ends earlier tracks, which may hold `box_2`
    fixture.show(SCENE, lambda _: transforms and flat and solid and markers)
    result = fixture.show(SCENE, at(POSE))
    [ours] = result.detections
    position = ours.pose.pose.position

    [transform] = of_frame(transforms, result.header, lambda m: m.transforms[0].header).transforms
    assert (transform.header, transform.child_frame_id, ours.child_frame_id) == (result.header, "box", "box")
    assert (transform.transform.translation.z, transform.transform.rotation) == (
        position.z,
        ours.pose.pose.orientation,
    )

    [in_2d], [in_3d] = of_frame(flat, result.header).detections, of_frame(solid, result.header).detections
    for each in (in_2d, in_3d):
        [hypothesis] = each.results
        assert (each.header, each.id, hypothesis.pose) == (result.header, str(ours.id), ours.pose)
        assert (hypothesis.hypothesis.class_id, hypothesis.hypothesis.score) == ("box", ours.probability)
    corners = scenes.corners(BOX, scenes.projection(BOX, WIDTH, POSE))
    centre = in_2d.bbox.center.position
    assert (centre.x, centre.y) == pytest.approx((corners.min(0) + corners.max(0)) / 2, abs=2)
    assert (in_2d.bbox.size_x, in_2d.bbox.size_y) == pytest.approx(np.ptp(corners, axis=0), abs=4)
    assert (in_3d.bbox.size.x, in_3d.bbox.size.y) == pytest.approx((WIDTH, 0.15), abs=0.003)
    assert pose_matrix(in_3d.bbox.center) == pytest.approx(pose_matrix(ours.pose.pose), abs=0.003)

    clear, body, label = of_frame(markers, result.header, lambda m: m.markers[0].header).markers
    assert (clear.action, body.type, body.pose) == (Marker.DELETEALL, Marker.CUBE, in_3d.bbox.center)
    assert label.text.startswith("box") and body.scale.z > 0 and 0 < label.scale.x < label.scale.z


def test_the_debug_image_shows_the_outline_and_changes_no_result(fixture):
    before = fixture.call("recognize", capture=capture(SCENE, scenes.CAMERA)).result
    pictures = fixture.listen(Image, "debug_image")
    fixture.show(SCENE, at(POSE))
    pictures.clear()
    result = fixture.show(SCENE, lambda array: at(POSE)(array) and pictures)
    changed = (CvBridge().imgmsg_to_cv2(pictures[-1], "bgr8") != SCENE).any(axis=2)
    assert all(changed[round(p.y), round(p.x)] for p in result.detections[0].outline.points)
    assert changed.mean() < 0.1 and pictures[-1].header.frame_id == "camera"
    assert fixture.call("recognize", capture=capture(SCENE, scenes.CAMERA)).result == before


def test_the_reply_and_the_topics_give_the_visible_pixels_and_the_whole_model(fixture):
    hidden = SCENE.copy()
    hidden[:, 390:] = EMPTY[:, 390:] // 3
    visible = scenes.footprint(BOX, scenes.projection(BOX, WIDTH, POSE)) > 0.5
    visible[:, 390:] = False
    reply = fixture.call("recognize", capture=capture(hidden, scenes.CAMERA))
    with Recognizer(fixture.remote.home / "objrec/library.db") as recognizer:
        assert np.array_equal(decode_mask(reply.labels), recognizer.recognize(hidden, scenes.CAMERA)[0].mask)
    labels, clouds = fixture.listen(Image, "labels"), fixture.listen(PointCloud2, "points")
    fixture.show(hidden, lambda _: labels and clouds and clouds[-1].width)
    for image, cloud in [(reply.labels, reply.points), (labels[-1], clouds[-1])]:
        mask = decode_mask(image) == 1
        assert (mask & visible).sum() / (mask | visible).sum() > 0.75
        table = np.frombuffer(cloud.data, "<f4").reshape(cloud.width, -1)
        column = dict(zip([field.name for field in cloud.fields], table.T))
        on_object = (table[:, :3] - POSE[:3, 3]) @ POSE[:3, :3]
        assert np.ptp(on_object, axis=0) == pytest.approx([WIDTH, 0.15, 0], abs=0.015)
        assert set(column["label"].view("<u4")) == {1}
        colours = column["rgb"].copy().view(np.uint8).reshape(-1, 4)[:, :3]
        assert colours.mean(axis=0) == pytest.approx(BOX.mean(axis=(0, 1)), abs=6)
    assert labels[-1].header.frame_id == clouds[-1].header.frame_id == "camera"


def test_max_instances_keeps_the_best_of_each_name_under_its_plain_frame(fixture):
    crowd = scenes.paste(BOTH, BOX, scenes.similarity(BOX, (330, 410), scale=0.5))
    crowd[420:] = EMPTY[420:]
    everything = fixture.call("recognize", capture=capture(crowd)).result
    assert names(everything) == ["box", "box", "card"]
    fixture.set(max_instances=1)
    limited = fixture.call("recognize", capture=capture(crowd)).result
    assert limited.detections == [each for each in everything.detections if each.center_y < 350]
    live = fixture.show(crowd, lambda array: names(array) == ["box", "card"])
    assert [each.child_frame_id for each in live.detections if each.name == "box"] == ["box"]


def test_watch_prints_one_line_for_each_detection(fixture):
    command = [sys.executable, f"{get_package_prefix('objrec_ros')}/lib/objrec_ros/watch", "--every", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        try:
            with fixture.streaming(BOTH):
                printed = ""
                while "box" not in printed or "card" not in printed or " m " not in printed:
                    printed += wait_for(watch.stdout.readline)
        finally:
            watch.send_signal(signal.SIGINT)
        assert watch.wait() == 0
    assert re.search(r"(?m)^box #\d+ +9\d\.\d%  at \(-0\.1\d+, .*\) m \+-\d+ mm in camera", printed)
    assert re.search(r"(?m)^card #\d+ +9\d\.\d%  at pixel \(4[78]\d, 2[34]\d\)$", printed)


def test_a_stalled_subscriber_does_not_hold_up_recognition(fixture):
    with subprocess.Popen(
        [sys.executable, "-c", LISTENER], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as stalled:
        try:
            with fixture.streaming(SCENE):
                assert stalled.stdout.readline()
            stalled.send_signal(signal.SIGSTOP)
            for _ in range(80):  # more debug images than the transport has room for
                fixture.result_of(fixture.driver.send(SCENE))
        finally:
            stalled.send_signal(signal.SIGCONT)
            stalled.send_signal(signal.SIGINT)


def test_poses_are_valid_across_the_picture_and_through_a_full_turn(fixture):
    for x, turn in zip(np.linspace(-0.3, 0.3, 9), np.linspace(0, 360, 9)):
        pose = scenes.pose((x, 0, 0.7), (0, 25, turn))
        result = fixture.show(scene(pose), at(pose, metres=0.02, degrees=6), frame="optical")
        estimate = result.detections[0].pose
        q, covariance = estimate.pose.orientation, estimate.covariance.reshape(6, 6)
        assert result.header.frame_id == "optical"
        assert np.linalg.norm([q.x, q.y, q.z, q.w]) == pytest.approx(1, abs=1e-6)
        assert np.allclose(covariance, covariance.T) and np.linalg.eigvalsh(covariance).min() > 0


def test_copies_get_their_own_ids_and_frames_and_keep_them(fixture):
    poses = [scenes.pose((x, y, 0.6)) for x in (-0.15, 0.15) for y in (-0.12, 0.12)]

    def frames(array):
        return {d.id: d.child_frame_id for d in array.detections}

    four = fixture.show(
        scene(*poses), lambda array: names(array) == ["box"] * 4 and all(frames(array).values())
    )
    assert sorted(frames(four).values()) == ["box", "box_2", "box_3", "box_4"]
    three = fixture.show(scene(*poses[1:]), lambda array: len(array.detections) == 3)
    assert frames(three).items() <= frames(four).items()


@pytest.mark.parametrize(
    "image",
    [np.zeros_like(EMPTY), cv2.circle(np.zeros_like(EMPTY), (99, 99), 4, (255,) * 3, -1), EMPTY[:1, :1]],
    ids=["black", "dot", "pixel"],
)
def test_a_frame_with_nothing_to_match_gives_an_empty_array(fixture, image):
    fixture.show(SCENE, has_box)
    header = fixture.driver.send(image)
    result = fixture.result_of(header)
    assert (result.header, result.detections) == (header, [])


def test_an_image_without_a_frame_gives_detections_but_no_tf(fixture):
    assert fixture.show(SCENE, at(POSE), frame="").detections[0].child_frame_id == ""
    fixture.says("poses", "empty frame_id")


def test_an_object_never_takes_the_cameras_frame(fixture):
    assert fixture.show(SCENE, at(POSE), frame="box").detections[0].child_frame_id.startswith("box_")
    fixture.set(frame_prefix="seen/")
    assert fixture.show(SCENE, at(POSE), frame="box").detections[0].child_frame_id == "seen/box"


def test_only_and_min_probability_change_at_run_time(fixture):
    fixture.show(BOTH, lambda array: names(array) == ["box", "card"])
    fixture.set(only=["card", "teapot"])
    fixture.show(BOTH, lambda array: names(array) == ["card"])
    fixture.says("library", "only.*teapot")
    fixture.set(only="box")
    fixture.show(BOTH, has_box)
    fixture.set(only=[], min_probability=0)
    fixture.show(BOTH, lambda array: {"box", "card"} <= set(names(array)))
    fixture.set(min_probability=1)
    faint = cv2.GaussianBlur(BOTH, (0, 0), 3)
    assert all(detection.probability == 1 for detection in fixture.show(faint).detections)


def test_max_rate_limits_the_results(fixture):
    fixture.show(SCENE)
    fixture.set(max_rate=4)
    fixture.results.clear()
    start = time.monotonic()
    with fixture.streaming(SCENE, period=0.02):
        wait_for(lambda: len(fixture.results) >= 5)
    assert time.monotonic() - start > 0.75


def test_disabled_it_takes_images_only_for_a_call(fixture):
    fixture.show(SCENE, has_box)
    fixture.set(enabled=False)
    wait_for(lambda: not fixture.driver.images.get_subscription_count())
    fixture.says("camera", "enabled is false")
    fixture.results.clear()
    with fixture.streaming(SCENE):
        assert at(POSE)(fixture.call("recognize").result)
    wait_for(lambda: not fixture.driver.images.get_subscription_count())
    assert not fixture.results


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("min_probability", 50),
        ("min_probability", float("nan")),
        ("min_probability", None),
        ("max_rate", -1.0),
        ("enabled", "no"),
        ("reliability", "sometimes"),
        ("only", [1.5]),
        ("target_frame", "base link"),
        ("workspace_region", [0, 0, 100]),
        ("workspace_box", "[0, 0, 0, 1, 1, -1]"),
        ("workspace_box", "table"),
    ],
)
def test_a_bad_parameter_is_refused_with_what_is_allowed(shared_node, name, value):
    result = shared_node.set(**{name: value})
    assert not result.successful
    assert f"{name} must be" in result.reason


def test_parameters_are_described_and_the_fixed_ones_are_read_only(shared_node):
    declared = shared_node.call("list_parameters", ListParameters).result.names
    ours = [name for name in declared if name not in ("use_sim_time", "start_type_description_service")]
    descriptors = shared_node.call("describe_parameters", DescribeParameters, names=ours).descriptors
    assert all(each.description and each.additional_constraints for each in descriptors)
    assert {each.name for each in descriptors if each.read_only} == {"library", "threads", "max_image_size"}
