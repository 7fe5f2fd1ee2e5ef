"""A node under test, with a camera in front of it and an ear on its outputs. Needs ROS 2."""

import itertools
import os
import re
import threading
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Transform, TransformStamped, Vector3
from rclpy.action import ActionClient
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import Header

import scenes
from harness import PATIENCE, CameraDriver, capture, image_message, wait_for
from objrec_ros.msg import DetectionArray
from objrec_ros.node.messages import pose_matrix, pose_message, xyz

# The environment of a node that is to use TF: it gets a stand-in where there is no tf2_ros.
_STANDINS = [] if find_spec("tf2_ros") else [str(Path(__file__).parent / "ros/standins")]
WITH_TF2 = {"PYTHONPATH": os.pathsep.join([*_STANDINS, os.environ["PYTHONPATH"]])}

# `box` is taught with its width, `card` without a size.
BOX, CARD, WIDTH = scenes.textured(1), scenes.textured(2), 0.2
EMPTY = scenes.photograph(scenes.clutter(0))
POSE = scenes.pose((0.03, -0.02, 0.5), (10, 20, 30))


def scene(*poses, picture=BOX, camera=scenes.CAMERA):
    """Return a photograph with a print of `picture`, WIDTH wide, at each pose."""
    image = scenes.clutter(0, camera.size)
    for pose in poses:
        image = scenes.paste(image, picture, scenes.projection(picture, WIDTH, pose, camera))
    return scenes.photograph(image)


SCENE, CARD_SCENE = scene(POSE), scene(POSE, picture=CARD)


def names(array):
    return sorted(detection.name for detection in array.detections)


def has_box(array):
    return names(array) == ["box"]


def at(pose, name="box", metres=0.01, degrees=3):
    """Return a test of whether an array holds just this object, at this pose."""

    def test(array):
        if names(array) != [name] or not array.detections[0].has_position:
            return False
        shift, turn = scenes.pose_error(pose_matrix(array.detections[0].pose.pose), pose)
        return shift < metres and turn < degrees

    return test


def unposed(name="box"):
    return lambda array: names(array) == [name] and not array.detections[0].has_position


class Goal:
    """rclpy's action client drops a reply that overtakes its bookkeeping, so only the executor calls it."""

    def __init__(self, client, executor, goal):
        self._executor, self.feedback = executor, []
        self._handle = self._reply(client.send_goal_async, goal, lambda m: self.feedback.append(m.feedback))

    def cancel(self):
        self._reply(self._handle.cancel_goal_async)

    def outcome(self):
        return self._reply(self._handle.get_result_async)

    def _reply(self, send, *arguments):
        return wait_for(wait_for(self._executor.create_task(send, *arguments).result).result)


def transform(parent, child, matrix, stamp=None):
    pose = pose_message(matrix)
    motion = Transform(translation=xyz(Vector3, matrix[:3, 3]), rotation=pose.orientation)
    header = Header(frame_id=parent, stamp=stamp or Time())
    return TransformStamped(header=header, child_frame_id=child, transform=motion)


class Fixture:
    def __init__(self, harness, remote, image_topic):
        self.harness, self.remote = harness, remote
        self.call, self.set = remote.call, remote.set
        self.image_topic = image_topic
        self.driver = self.depths = None
        self._actions = {}
        self.results = self.listen(DetectionArray, "detections")
        self._diagnostics = harness.listen(DiagnosticArray, "/diagnostics")

    def listen(self, kind, topic, qos=100):
        return self.harness.listen(kind, f"{self.remote.name}/{topic}", qos)

    def start(self, kind, action, **fields):
        """Send a goal."""
        node = self.harness.node
        if action not in self._actions:
            self._actions[action] = ActionClient(node, kind, f"{self.remote.name}/{action}")
            wait_for(self._actions[action].server_is_ready)
        return Goal(self._actions[action], node.executor, kind.Goal(**fields))

    def teach(self):
        assert self.call("learn", name="box", width=WIDTH, capture=capture(BOX)).success
        assert self.call("learn", name="card", capture=capture(CARD)).success

    def plug_in(self, reliability=ReliabilityPolicy.RELIABLE):
        """Start the camera, in place of the one before, and let the node match it.

        Until then a frame may arrive on the old subscription, and the next be lost in the change.
        """
        self.unplug()
        self.driver = CameraDriver(
            self.harness.node, self.image_topic, QoSProfile(depth=1, reliability=reliability)
        )
        wait_for(lambda: [each.qos_profile.reliability for each in self.subscriptions()] == [reliability])

    def plug_in_depth(self):
        self.depths = self.harness.node.create_publisher(
            Image, self.remote.name.replace("objrec", "depth"), 1
        )

    def unplug(self):
        for publisher in [self.depths, *([self.driver.images, self.driver.infos] if self.driver else [])]:
            self.harness.node.destroy_publisher(publisher)
        self.driver = self.depths = None

    def subscriptions(self):
        """The node's own: a console that has a viewer listens to the camera too."""
        everyone = self.harness.node.get_subscriptions_info_by_topic(self.image_topic)
        return [each for each in everyone if "console" not in each.node_name]

    def result_of(self, header, timeout=PATIENCE):
        return wait_for(lambda: [r for r in self.results[-50:] if r.header.stamp == header.stamp], timeout)[
            -1
        ]

    def repeat(self, send, until=lambda array: True, frame="camera"):
        """Call `send(header)` until the result of that frame satisfies `until`; return it.

        Frames sent before discovery are lost, and a calibration or a new object may take a frame to count.
        """
        deadline, result = time.monotonic() + PATIENCE, None
        while time.monotonic() < deadline:
            header = self.driver.header(frame=frame)
            send(header)
            with suppress(TimeoutError):
                if until(result := self.result_of(header, 0.3 if result is None else 2)):
                    return result
        raise AssertionError(f"The last result was {result}. The node said:\n{self.remote.log}")

    def show(self, image, until=lambda array: True, camera=scenes.CAMERA, depth=None, frame="camera"):
        def send(header):
            self.driver.send(image, camera, header)
            if depth is not None:
                self.depths.publish(image_message(depth, header))

        return self.repeat(send, until, frame)

    @contextmanager
    def streaming(self, *images, depth=None, period=0.1):
        """Keep sending these images in turn."""
        stop = threading.Event()

        def run():
            for image in itertools.cycle(images):
                header = self.driver.send(image, scenes.CAMERA)
                if depth is not None:
                    self.depths.publish(image_message(depth, header))
                if stop.wait(period):
                    return

        thread = threading.Thread(target=run)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def status(self, part):
        """Return the newest diagnostic status of one part of this node."""
        name = f"{self.remote.name[1:]}: {part}"
        arrays = self._diagnostics
        return wait_for(
            lambda: next((s for each in arrays[::-1] for s in each.status if s.name == name), None)
        )

    def counts(self):
        return {value.key: int(value.value) for value in self.status("images").values}

    def says(self, part, pattern):
        """Wait until the diagnostics of a part match a pattern."""
        with suppress(TimeoutError):
            wait_for(lambda: re.search(pattern, self.status(part).message), period=0.05)
        assert re.search(pattern, self.status(part).message)
