"""Teaching, asking and editing through the running node's services and its action."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from ament_index_python import get_package_prefix
from cv_bridge import CvBridge
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from sensor_msgs.msg import Image, RegionOfInterest
from std_msgs.msg import Header

import scenes
from fixture import EMPTY, POSE, SCENE, WIDTH, at, has_box, names, scene
from harness import capture, image_message, wait_for
from objrec_ros import Recognizer
from objrec_ros.action import LearnSequence
from objrec_ros.msg import Capture
from objrec_ros.node.messages import detection_array, pose_message
from objrec_ros.node.subscription import LATCHED

TEA, FACE_ON = scenes.textured(3), scenes.pose()
PLACE = scenes.projection(TEA, WIDTH, FACE_ON)
ON_TABLE, TEA_SCENE = scenes.photograph(scenes.paste(scenes.backdrop(), TEA, PLACE)), scene(POSE, picture=TEA)
MASK = np.uint8(scenes.footprint(TEA, PLACE) > 0.5)
INSTALLED = Path(get_package_prefix("objrec_ros"), "lib/objrec_ros")


def objects(fixture):
    return {known.name: list(known.example_ids) for known in fixture.call("list_objects").objects}


def bounds(polygon):
    return cv2.boundingRect(np.float32([(point.x, point.y) for point in polygon.points]))


def found(fixture, image=TEA_SCENE):
    return fixture.call("recognize", capture=capture(image, scenes.CAMERA)).result


def roi(x, y, width, height):
    return RegionOfInterest(x_offset=x, y_offset=y, width=width, height=height)


def test_a_name_and_a_width_teach_the_object_in_the_middle(fixture):
    with fixture.streaming(ON_TABLE):
        reply = fixture.call("learn", name="tea", width=WIDTH)
    assert reply.success, reply.message
    assert bounds(reply.outline) == pytest.approx(cv2.boundingRect(MASK), abs=6)
    assert (list(reply.object.example_ids), reply.object.views) == ([reply.example_id], 1)
    assert reply.object.box_size.x == pytest.approx(WIDTH, rel=0.02)
    fixture.show(TEA_SCENE, at(POSE, "tea", metres=0.02))
    assert not found(fixture, scenes.photograph(scenes.backdrop())).detections


def test_live_depth_gives_the_size_also_while_disabled(fixture):
    fixture.plug_in_depth()
    fixture.set(enabled=False)
    wait_for(lambda: not fixture.driver.images.get_subscription_count())
    with fixture.streaming(ON_TABLE, depth=np.where(MASK, np.uint16(500), np.uint16(800))):
        reply = fixture.call("learn", name="tea")
    assert reply.object.box_size.x == pytest.approx(WIDTH, rel=0.04), reply.message


@pytest.mark.parametrize(
    "region", [{"mask": image_message(MASK)}, {"roi": roi(200, 145, 240, 190)}], ids=["mask", "roi"]
)
def test_a_dry_run_shows_the_region_on_a_latched_topic_and_stores_nothing(fixture, region):
    picture = capture(ON_TABLE)
    picture.image.header = fixture.driver.header()
    reply = fixture.call("learn", name="tea", capture=picture, dry_run=True, **region)
    assert (reply.success, reply.example_id) == (True, 0)
    assert bounds(reply.outline) == pytest.approx(cv2.boundingRect(MASK), abs=6)
    assert "tea" not in objects(fixture)
    shown = fixture.listen(Image, "taught_image", LATCHED)
    wait_for(lambda: shown and shown[-1].header == picture.image.header)
    same = (CvBridge().imgmsg_to_cv2(shown[-1], "bgr8") == ON_TABLE).all(axis=2)
    assert same[MASK > 0].mean() > 0.9 and same[MASK == 0].mean() < 0.1


def test_examples_are_added_dropped_replaced_and_forgotten(fixture):
    first, second = (
        fixture.call("learn", name="tea", capture=capture(each)).example_id
        for each in (TEA, scenes.textured(4))
    )
    assert objects(fixture)["tea"] == [first, second]
    assert fixture.call("forget", name="tea", example_id=second).success
    assert objects(fixture)["tea"] == [first]
    third = fixture.call("learn", name="tea", capture=capture(TEA), replace=True).example_id
    assert objects(fixture)["tea"] == [third]
    fixture.show(TEA_SCENE, lambda array: names(array) == ["tea"])
    assert fixture.call("forget", name="tea").success
    assert not fixture.show(TEA_SCENE).detections


def test_an_example_that_overlaps_no_other_is_listed_as_unregistered(fixture):
    _, back = (
        fixture.call("learn", name="tea", capture=capture(side), width=WIDTH)
        for side in (TEA, scenes.textured(4))
    )
    assert list(back.object.unregistered) == [back.example_id]
    result = fixture.show(scene(POSE, picture=scenes.textured(4)), lambda array: names(array) == ["tea"])
    [seen] = result.detections
    assert (seen.has_position, seen.has_orientation, seen.child_frame_id) == (True, False, "tea")


def test_a_taught_pose_sets_the_objects_frame(fixture):
    offset = scenes.pose((0.05, 0, 0), (180, 0, 90))
    picture = capture(ON_TABLE, scenes.CAMERA)
    picture.image.header.frame_id = "camera"
    pose = PoseStamped(header=Header(frame_id="camera"), pose=pose_message(FACE_ON @ offset))
    reply = fixture.call(
        "learn", name="tea", capture=picture, mask=image_message(MASK), width=WIDTH, pose=pose
    )
    assert reply.success, reply.message
    assert at(POSE @ offset, "tea")(found(fixture))


def test_edit_renames_sizes_and_moves_the_frame(fixture):
    assert "size" in fixture.call("learn", name="tea", capture=capture(TEA)).message
    assert fixture.call("edit", name="tea", new_name="../my tea", width=WIDTH).success
    assert at(POSE, "../my tea")(found(fixture))
    assert fixture.call("edit", name="../my tea", origin=Pose(position=Point(x=0.1))).success
    result = fixture.show(TEA_SCENE, at(POSE @ scenes.pose((0.1, 0, 0), (180, 0, 0)), "../my tea"))
    assert result.detections[0].child_frame_id.startswith("my_tea_")


@pytest.mark.parametrize(
    ("service", "fields", "says"),
    [
        ("learn", {"name": "", "capture": capture(TEA)}, "name is empty"),
        ("learn", {"name": "x", "capture": capture(np.full((200, 200), 128, np.uint8))}, "blank"),
        ("learn", {"name": "x", "capture": capture(TEA[:1, :1])}, "too small"),
        ("learn", {"name": "x", "capture": capture(TEA), "roi": roi(900, 0, 50, 50)}, "outside"),
        ("learn", {"name": "x", "capture": capture(TEA), "mask": image_message(MASK)}, "does not fit"),
        ("learn", {"name": "box", "capture": capture(TEA), "width": -1.0, "replace": True}, "width"),
        ("learn", {"name": "x", "capture": capture(TEA, depth=np.uint16(MASK))}, "registered"),
        ("learn", {"name": "x", "capture": Capture(depth=image_message(np.uint16(MASK)))}, "no image"),
        ("learn", {"name": "x", "capture": Capture(image=Image(encoding="foo"))}, "'foo'"),
        (
            "learn",
            {"name": "x", "capture": capture(TEA), "pose": PoseStamped(pose=pose_message(POSE))},
            "frame",
        ),
        ("recognize", {"names": ["teapot"], "capture": capture(SCENE)}, "teapot"),
        ("recognize", {"min_probability": 90.0, "capture": capture(SCENE)}, "between 0 and 1"),
        ("forget", {"name": "teapot"}, "teapot"),
        ("forget", {"name": "box", "example_id": 999}, "999"),
        ("edit", {"name": "box", "new_name": "card"}, "card"),
        ("edit", {"name": "box", "origin": Pose(orientation=Quaternion(z=0.7))}, "length 1"),
        ("adapt", {"duration": -1.0}, "duration"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_call_that_cannot_succeed_says_why_and_changes_nothing(shared_node, service, fields, says):
    before = objects(shared_node)
    reply = shared_node.call(service, **fields)
    assert not reply.success
    assert says in reply.message
    assert objects(shared_node) == before


def test_recognize_gives_exactly_what_python_gives_from_the_same_library(fixture):
    with Recognizer(fixture.remote.home / "objrec/library.db") as recognizer:
        expected = recognizer.recognize(SCENE, scenes.CAMERA)
    result = found(fixture, SCENE)
    assert at(POSE)(result)
    assert result == detection_array(expected, Header(), {})
    assert result.detections[0].homography.tolist() == expected[0].homography.ravel().tolist()


def test_a_supplied_picture_never_borrows_the_live_calibration(fixture):
    fixture.show(SCENE, at(POSE))
    [detection] = fixture.call("recognize", capture=capture(SCENE)).result.detections
    assert not detection.has_position
    assert not fixture.call("recognize", capture=capture(SCENE), names=["card"]).result.detections


def test_recognize_passes_over_frames_taken_before_the_call(fixture):
    fixture.show(EMPTY)
    on_its_way = fixture.driver.header()
    call = fixture.remote.send("recognize")
    fixture.call("list_objects")
    fixture.driver.send(EMPTY, header=on_its_way)
    fixture.result_of(on_its_way)
    with fixture.streaming(SCENE):
        assert has_box(wait_for(call.result).result)


def test_adapt_takes_pictures_or_the_live_camera(fixture):
    with fixture.streaming(EMPTY):
        assert fixture.call("adapt", duration=0.3).success
    reply = fixture.call("adapt", images=[image_message(scenes.clutter(seed)) for seed in (7, 8)])
    assert (reply.success, reply.message) == (True, "Adapted to 2 frames.")
    assert has_box(found(fixture, SCENE))
    with Recognizer(fixture.remote.home / "objrec/library.db") as recognizer:
        recognizer.adapt([])


def test_the_installed_command_shares_the_nodes_library(fixture, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(fixture.remote.home))
    cv2.imwrite(str(tmp_path / "tea.png"), TEA)
    subprocess.run(
        [INSTALLED / "objrec", "learn", "tea.png", "--width", str(WIDTH)], cwd=tmp_path, check=True
    )
    fixture.show(TEA_SCENE, at(POSE, "tea"))


def test_the_example_client_teaches_an_object_and_prints_its_pose(fixture):
    with fixture.streaming(ON_TABLE):
        command = [sys.executable, INSTALLED / "teach_and_locate.py", "tea", str(WIDTH)]
        printed = subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout
    position = printed.split("tea is at (")[1].split(") m in camera")[0]
    assert [float(each) for each in position.split(",")] == pytest.approx(FACE_ON[:3, 3], abs=0.02)


@pytest.fixture
def sequence(fixture):
    """A function that starts a goal, while the camera shows an object that turns."""
    turning = [scenes.projection(TEA, WIDTH, scenes.pose(degrees=(0, turn, 0))) for turn in (0, 4, 8, 4)]
    with fixture.streaming(*(scenes.photograph(scenes.paste(scenes.backdrop(), TEA, h)) for h in turning)):
        yield partial(fixture.start, LearnSequence, "learn_sequence")


def test_a_sequence_keeps_the_camera_of_a_disabled_node(fixture, sequence):
    fixture.set(enabled=False)
    goal = sequence(name="tea", duration=600.0)
    wait_for(lambda: len(goal.feedback) > 10)
    goal.cancel()
    assert goal.outcome().result.success


def test_a_sequence_learns_until_its_time_is_up(fixture, sequence):
    goal = sequence(name="tea", width=WIDTH, duration=0.5)
    end = goal.outcome()
    assert (end.status, end.result.success) == (GoalStatus.STATUS_SUCCEEDED, True), end.result.message
    assert list(end.result.object.example_ids) == objects(fixture)["tea"]
    feedback = wait_for(lambda: goal.feedback)[-1]
    assert feedback.in_view and feedback.directions
    [listed] = [known for known in fixture.call("list_objects").objects if known.name == "tea"]
    for known in (feedback.object, end.result.object, listed):
        assert 0 < known.coverage < 0.6 and not known.unregistered
    assert at(POSE, "tea", metres=0.02)(found(fixture))


def test_a_cancelled_sequence_keeps_what_it_learned_and_runs_alone(fixture, sequence):
    goal = sequence(name="tea", roi=roi(200, 145, 240, 190), duration=600.0)
    wait_for(lambda: goal.feedback)
    assert "Another sequence" in sequence(name="other").outcome().result.message
    goal.cancel()
    end = goal.outcome()
    assert (end.status, end.result.success) == (GoalStatus.STATUS_CANCELED, True)
    assert names(found(fixture)) == ["tea"]


def test_a_sequence_that_lost_its_object_says_so(fixture):
    with fixture.streaming(ON_TABLE):
        goal = fixture.start(LearnSequence, "learn_sequence", name="tea", duration=600.0)
        wait_for(lambda: goal.feedback)
    with fixture.streaming(scenes.photograph(scenes.backdrop()), period=0.03):
        wait_for(lambda: sum(not each.in_view for each in goal.feedback) > 20)
        goal.cancel()
        assert "lost" in goal.outcome().result.message.lower()


def test_forgetting_its_object_ends_a_sequence(fixture, sequence):
    goal = sequence(name="tea", duration=600.0)
    wait_for(lambda: goal.feedback)
    assert fixture.call("forget", name="tea").success
    end = goal.outcome()
    assert (end.status, "forgotten" in end.result.message) == (GoalStatus.STATUS_ABORTED, True)
    assert "tea" not in objects(fixture)


def test_a_sequence_that_cannot_start_says_why(fixture, sequence):
    end = sequence(name="tea", roi=roi(900, 0, 50, 50)).outcome()
    assert (end.status, "outside" in end.result.message) == (GoalStatus.STATUS_ABORTED, True)
    assert "tea" not in objects(fixture)
