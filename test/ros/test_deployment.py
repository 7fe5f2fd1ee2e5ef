"""Nodes started as users start them: from the launch file, two at once, without a camera, stopped."""

import json
import os
import posixpath
import re
import signal
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from contextlib import closing
from dataclasses import fields
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import cv2
import yaml
from ament_index_python import get_package_share_path
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage
from tf2_msgs.msg import TFMessage

import scenes
from fixture import EMPTY, POSE, SCENE, Fixture, at, unposed
from harness import info_message, wait_for
from objrec_ros.node.parameters import Settings
from objrec_ros.node.subscription import LATCHED

SHARE = get_package_share_path("objrec_ros")
LAUNCH = ElementTree.parse(SHARE / "launch/objrec.launch.xml").getroot()
NODE = LAUNCH.find(".//node[@pkg='objrec_ros'][@exec='objrec_node']")


def launch(harness, pushed="", inherited=(), node=NODE, **given):
    """Start a node with the arguments that `ros2 launch` makes of the installed launch file.

    An including file may have `pushed` a namespace, and set parameters that are `inherited`.
    """
    values = {}
    kinds = {"var": values.__getitem__, "find-pkg-share": get_package_share_path, "env": os.environ.get}

    def expand(text):
        return re.sub(r"\$\((\S+) ([^)]+)\)", lambda m: str(kinds[m[1]](*m[2].split())), text)

    def rule(element):
        value = expand(element.get("value"))
        is_text = element.get("type") == "str" or not value
        return f"{element.get('name')}:={json.dumps(value) if is_text else value}"

    for argument in LAUNCH.iter("arg"):
        name = argument.get("name")
        values[name] = given.pop(name, None) or expand(argument.get("default"))
    assert not given
    shared = [rule(each) for each in LAUNCH.iter("set_parameter") if expand(each.get("if")) == "true"]
    arguments = [word for each in (*inherited, *shared) for word in ("-p", each)]
    for each in node:
        if each.tag == "remap":
            arguments += ["-r", f"{each.get('from')}:={expand(each.get('to'))}"]
        elif each.get("from"):
            arguments += ["--params-file", expand(each.get("from"))]
        else:
            arguments += ["-p", rule(each)]
    assert expand(node.get("if", "true")) == "true"
    namespace = posixpath.join("/", pushed, expand(node.get("namespace"))).rstrip("/")
    return harness.start(namespace, arguments, executable=node.get("exec"))


def parameters(remote, *names):
    values = remote.call("get_parameters", GetParameters, names=names).values
    return [parameter_value_to_python(value) for value in values]


def test_two_launched_nodes_share_a_library_and_a_parameter_file_but_nothing_else(harness, tmp_path):
    shared = tmp_path / "objrec.yaml"
    wishes = {"library": str(tmp_path / "my objects.db"), "min_probability": 0.75}
    shared.write_text(yaml.safe_dump({"/**": {"ros__parameters": wishes}}))
    latched = harness.node.create_publisher(CameraInfo, "/calibration", LATCHED)
    latched.publish(info_message(scenes.CAMERA))  # once, before the node starts
    common = {"params_file": shared}
    left = Fixture(
        harness, launch(harness, namespace="/left", image="/cam/image_raw", **common), "/cam/image_raw"
    )
    right = Fixture(
        harness, launch(harness, namespace="/right", camera_info="/calibration", **common), "/right/image"
    )
    transforms = harness.listen(TFMessage, "/tf")
    left.teach()
    for each in (left, right):
        each.plug_in()
        assert parameters(each.remote, "min_probability") == [0.75]

    left.show(SCENE, unposed(), camera=None)
    left.says("calibration", "/cam/camera_info.*No CameraInfo")
    left.show(SCENE, at(POSE), frame="left_eye")
    assert not right.results
    right.show(SCENE, at(POSE), camera=None, frame="right_eye")

    def frames():
        return {(t.header.frame_id, t.child_frame_id) for message in transforms for t in message.transforms}

    wait_for(lambda: frames() == {("left_eye", "left/box"), ("right_eye", "right/box")})
    left.set(image_transport="compressed")
    wait_for(lambda: harness.node.count_subscribers("/cam/image_raw/compressed"))


def test_a_node_without_images_explains_itself_and_its_calls_end(harness):
    """On simulated time that never comes, so none of this may depend on /clock."""
    remote = launch(harness, namespace="/lonely", image="/dark/image", use_sim_time="true")
    fixture = Fixture(harness, remote, "/dark/image")
    calls = [remote.send("learn", name="mug"), remote.send("recognize")]
    assert fixture.call("list_objects").objects == []
    assert not any(call.done() for call in calls)
    for call in calls:
        reply = wait_for(call.result)
        assert (reply.success, "/dark/image" in reply.message) == (False, True)
    fixture.says("camera", "No image.*/dark/image.*Nothing publishes it")
    fixture.says("library", "Nothing is taught.*/lonely/objrec/learn")
    wait_for(lambda: "No image has come on /dark/image" in remote.log and "Nothing is taught" in remote.log)

    compressed = harness.node.create_publisher(CompressedImage, "/dark/image/compressed", 1)
    fixture.says("camera", "image_transport to compressed")
    harness.node.destroy_publisher(compressed)
    fixture.plug_in(ReliabilityPolicy.BEST_EFFORT)
    fixture.says("camera", "Large frames.*reliability")
    fixture.set(reliability="reliable")
    fixture.says("camera", "QoS is best effort")
    fixture.set(reliability="auto")
    assert fixture.show(EMPTY).detections == []
    fixture.says("camera", "^OK$")
    with fixture.streaming(EMPTY):
        fixture.says("camera", "frozen")

    clock = harness.node.create_publisher(Clock, "/clock", 1)

    def replay(header, stamp):
        header.stamp = fixture.driver.header(stamp).stamp
        clock.publish(Clock(clock=header.stamp))
        fixture.driver.send(EMPTY, header=header)

    wait_for(clock.get_subscription_count)
    for stamp in (100, 110, 100):  # a bag that loops, this time with /clock
        fixture.results.clear()
        assert fixture.repeat(partial(replay, stamp=stamp)).header.stamp.sec == stamp

    waiting = remote.send("learn", name="mug")
    fixture.call("list_objects")
    assert remote.stop() == 0
    assert "shutting down" in wait_for(waiting.result).message
    assert "Traceback" not in remote.log


def test_an_included_launch_file_keeps_its_parents_wishes_and_obeys_every_argument(harness):
    wishes = {"enabled": "false", "max_rate": "5.0", "only": "[a, b]", "workspace_region": "[0, 0.5, 9, 9]"}
    topics = {"image": "/cam/image_raw", "camera_info": "/arm/camera_info"}  # the latter changes no name
    remote = launch(harness, "/arm", ["use_sim_time:=true"], target_frame="7", **wishes, **topics)
    assert remote.name == "/arm/objrec"
    expected = [True, "7", False, 5.0, ["a", "b"], "[0, 0.5, 9, 9]"]
    assert parameters(remote, "use_sim_time", "target_frame", *wishes) == expected
    wait_for(lambda: harness.node.count_subscribers("/arm/camera_info"))
    assert remote.stop() == 0


def test_the_console_is_launched_on_request_and_looks_for_the_node_beside_it(harness):
    assert LAUNCH.find("arg[@name='console']").get("default") == "false"
    element = LAUNCH.find(".//node[@exec='objrec_console']")
    remote = launch(harness, "/arm", ["use_sim_time:=true"], element, console="true", console_port="0")
    wait_for(lambda: "The console is at http://127.0.0.1:" in remote.log, period=0.05)
    port = re.search(r"127.0.0.1:(\d+)", remote.log)[1]
    with closing(HTTPConnection("127.0.0.1", int(port))) as connection:
        connection.request("GET", "/api/state")
        assert json.load(connection.getresponse())["node"] == "/arm/objrec"
    assert remote.stop() == 0


def test_the_node_the_launch_file_the_sample_file_and_the_manual_list_the_same_parameters():
    defaults = {each.name: each.default for each in fields(Settings)}
    sample = re.sub(r"(?m)^    # ", "    ", (SHARE / "config/objrec.yaml").read_text())
    in_sample = yaml.safe_load(sample)["/**"]["ros__parameters"]
    assert {**in_sample, "library": ""} == {**defaults, "unused": 0}

    passed = {each.get("name"): each.get("value") for each in NODE.iter("param") if each.get("name")}
    assert passed == {name: f"$(var {name})" for name in defaults}
    for each in fields(Settings):
        argument = LAUNCH.find(f"arg[@name='{each.name}']")
        assert argument.get("description") == each.metadata["meaning"]
        assert each.name == "library" or yaml.safe_load(argument.get("default") or "''") == each.default

    manual = (Path(__file__).parents[2] / "docs/ros.md").read_text().partition("## Parameters")[2]
    in_manual = dict(re.findall(r"(?m)^\| `(\w+)` \| `?([^`|,]*)", manual))
    assert list(in_manual) == list(defaults)
    for name, default in defaults.items():
        assert default == "" or yaml.safe_load(in_manual[name]) == default


def test_the_rviz_file_shows_topics_that_the_node_has(shared_node):
    displays = yaml.safe_load((SHARE / "config/objrec.rviz").read_text())["Visualization Manager"]["Displays"]
    topics = [display["Topic"]["Value"] for display in displays if "Topic" in display]
    assert topics and all(shared_node.harness.node.count_publishers(topic) for topic in topics)


def test_a_bad_parameter_or_library_stops_the_start_with_one_line(harness, tmp_path):
    (notes := tmp_path / "notes.db").write_text("These are not the objects you are looking for.")
    remotes = {
        "min_probability must be": harness.start("/a", min_probability=90),
        "notes.db": harness.start("/b", library=notes),
    }
    for says, remote in remotes.items():
        assert remote.process.wait(120) == 1
        assert says in remote.log and "Traceback" not in remote.log
    assert notes.read_text().startswith("These")


def test_a_signal_ends_a_busy_node_cleanly(harness):
    fixture = Fixture(
        harness, harness.start("/busy", ["--params-file", str(SHARE / "config/objrec.yaml")]), "/busy/image"
    )
    fixture.teach()
    fixture.plug_in()
    with fixture.streaming(SCENE, period=0.01):
        wait_for(lambda: fixture.results)
        fixture.remote.process.send_signal(signal.SIGTERM)
        assert fixture.remote.stop() == 0  # and Ctrl-C on top, as `ros2 launch` sends two
    assert "Traceback" not in fixture.remote.log


def test_the_demo_prints_poses_draws_them_and_leaves_the_users_library_alone(tmp_path):
    tests = Path(scenes.__file__).parent
    domain = int(os.environ.get("ROS_DOMAIN_ID", 0)) + 1  # its node has the shared one's name
    env = {**os.environ, "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{tests}", "ROS_DOMAIN_ID": str(domain)}
    command = [sys.executable, tests.parent / "scripts/demo.py", "--seconds", "0.1"]
    printed = subprocess.run(
        command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True
    ).stdout
    assert re.search(
        r"astronaut #\d+ +probability >99% +at \(-0\.1[89]\d, -0\.(09|10)\d, \+(0\.99|1\.00)", printed
    )
    assert re.search(r"engine #\d+ +probability >99% +at \(.*, \+2\.[34]", printed)
    assert cv2.imread(str(tmp_path / "objrec_demo.png")).shape == (500, 741, 3)
    assert not list(tmp_path.rglob("*.db"))
