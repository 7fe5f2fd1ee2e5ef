"""Runs the installed node in another process and talks to it: for the demo, the tests and the benchmarks."""

from __future__ import annotations

import array
import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import rclpy
from ament_index_python import get_package_prefix
from builtin_interfaces.msg import Time
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from objrec_ros import srv
from objrec_ros.arrays import Array
from objrec_ros.geometry.camera import Camera
from objrec_ros.msg import Capture

T = TypeVar("T")

PATIENCE = 30.0  # seconds to wait for anything but a start
_START_PATIENCE = 300.0  # a first start compiles
_ENCODINGS = {("uint8", 3): "bgr8", ("uint8", 2): "mono8", ("uint16", 2): "16UC1", ("float32", 2): "32FC1"}


def wait_for(condition: Callable[[], T | None], timeout: float = PATIENCE, period: float = 0.005) -> T:
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s in vain.")
        time.sleep(period)
    return value


def image_message(pixels: Array, header: Header | None = None) -> Image:
    """Wrap a BGR, grey or depth array."""
    message = Image(header=header or Header(), encoding=_ENCODINGS[pixels.dtype.name, pixels.ndim])
    message.height, message.width, message.step = *pixels.shape[:2], pixels[0].nbytes
    message.data = array.array("B", pixels.tobytes())
    return message


def info_message(camera: Camera, header: Header | None = None) -> CameraInfo:
    message = CameraInfo(
        header=header or Header(), distortion_model=camera.model, d=camera.distortion.tolist()
    )
    message.width, message.height = camera.size
    message.k, message.p = camera.k.flatten(), np.c_[camera.k, np.zeros(3)].flatten()
    return message


def capture(image: Array, camera: Camera | None = None, depth: Array | None = None) -> Capture:
    return Capture(
        image=image_message(image),
        camera_info=CameraInfo() if camera is None else info_message(camera),
        depth=Image() if depth is None else image_message(depth),
    )


class Harness(ExitStack):
    """A spinning node of our own and a temporary folder. On exit it stops all that it started."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="objrec-")))
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        self.callback(context.shutdown)
        self.node = Node(f"harness_{os.getpid()}", context=context)
        executor, closing = SingleThreadedExecutor(context=context), threading.Event()
        executor.add_node(self.node)

        def spin() -> None:
            while not closing.is_set():
                executor.spin_once(0.1)

        spinner = threading.Thread(target=spin, daemon=True)
        spinner.start()
        for step in (self.node.destroy_node, spinner.join, closing.set):
            self.callback(step)

    def start(
        self,
        namespace: str = "",
        arguments: Sequence[str] = (),
        env: Mapping[str, str] = {},
        executable: str = "objrec_node",
        **parameters: Any,
    ) -> Remote:
        """Start a node with a ROS_HOME, and so a default library, of its own."""
        home = Path(tempfile.mkdtemp(dir=self.folder))
        command = [
            f"{get_package_prefix('objrec_ros')}/lib/objrec_ros/{executable}",
            "--ros-args",
            *arguments,
        ]
        command += ["-r", f"__ns:={namespace}"] if namespace else []
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, default=str)}"]
        with (home / "output.txt").open("w") as log:
            environment = {**os.environ, "ROS_HOME": str(home), **env}
            process = subprocess.Popen(
                command, stdout=log, stderr=log, env=environment, start_new_session=True
            )
        remote = Remote(self.node, process, f"{namespace}/objrec", home)
        self.callback(remote.stop)
        return remote

    def listen(self, kind: Any, topic: str, qos: QoSProfile | int = 100) -> list[Any]:
        """Return a list that grows by each message on a topic."""
        messages: list[Any] = []
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), qos)
        return messages


class Remote:
    """One running objrec_node."""

    def __init__(self, node: Node, process: subprocess.Popen[bytes], name: str, home: Path) -> None:
        self._node, self.process, self.name, self.home = node, process, name, home
        self._clients: dict[str, Any] = {}

    @property
    def log(self) -> str:
        return (self.home / "output.txt").read_text()

    def send(self, service: str, kind: Any = None, **fields: Any) -> Any:
        """Start a call, such as `send("list_objects")`, once the node is up. Returns its future."""
        kind = kind or getattr(srv, service.title().replace("_", ""))
        if service not in self._clients:
            self._clients[service] = self._node.create_client(kind, f"{self.name}/{service}")
        client = self._clients[service]
        wait_for(lambda: self._alive() and client.service_is_ready(), _START_PATIENCE)
        return client.call_async(kind.Request(**fields))

    def call(self, service: str, kind: Any = None, **fields: Any) -> Any:
        """Make a call and return its reply."""
        future = self.send(service, kind, **fields)
        return wait_for(lambda: self._alive() and future.result(), period=0.002)

    def set(self, **values: Any) -> Any:
        """Set parameters, and return the SetParametersResult."""
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return self.call("set_parameters_atomically", SetParametersAtomically, parameters=parameters).result

    def stop(self) -> int:
        """Press Ctrl-C, and return the exit code."""
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def _alive(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"The node exited with code {self.process.returncode}:\n{self.log}")
        return True


class CameraDriver:
    """Publishes images as a camera's driver does, with their CameraInfo beside them."""

    def __init__(self, node: Node, topic: str = "/image", qos: QoSProfile | int = 1) -> None:
        self._node = node
        self.images = node.create_publisher(Image, topic, qos)
        self.infos = node.create_publisher(CameraInfo, topic.rpartition("/")[0] + "/camera_info", qos)

    def header(self, stamp: float | None = None, frame: str = "camera") -> Header:
        """Return a header, stamped now unless `stamp` gives the seconds."""
        nanoseconds = self._node.get_clock().now().nanoseconds if stamp is None else round(stamp * 1e9)
        return Header(stamp=Time(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9), frame_id=frame)

    def send(self, image: Array, camera: Camera | None = None, header: Header | None = None) -> Header:
        header = header or self.header()
        if camera is not None:
            self.infos.publish(info_message(camera, header))
        self.images.publish(image_message(image, header))
        return header
