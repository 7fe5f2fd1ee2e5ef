"""Put the node's parts together, spin, and shut down in order."""

from __future__ import annotations

import gc
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from objrec_ros.library.database import default_path
from objrec_ros.library.warmup import warm_up
from objrec_ros.node.background import Background
from objrec_ros.node.feed import Feed
from objrec_ros.node.find_action import FindAction
from objrec_ros.node.health import Health, explain
from objrec_ros.node.outputs import Outputs
from objrec_ros.node.parameters import declare_settings
from objrec_ros.node.parts import Parts
from objrec_ros.node.sequence_action import SequenceAction
from objrec_ros.node.services import Services
from objrec_ros.node.stream import Stream
from objrec_ros.node.tf_lookup import Transforms
from objrec_ros.recognizer import Recognizer

_TICK = 0.25  # seconds between looks at the graph and the node's health
_GIL_SLICE = 0.001  # seconds that a frame may wait for a teaching thread, after each of its many kernels


def run(node: Node) -> None:
    """Work until Ctrl-C."""
    with ExitStack() as cleanup:
        _spin(node, *_start(node, cleanup))


def _start(node: Node, cleanup: ExitStack) -> tuple[Background, Callable[[], None]]:
    """Return what answers the calls, and a function that ends all waiting for frames."""
    settings = declare_settings(node)
    fixed = settings()
    library = Path(fixed.library or default_path()).expanduser()
    recognizer = Recognizer(library, threads=fixed.threads, max_image_size=fixed.max_image_size)
    cleanup.enter_context(recognizer)
    feed = Feed(node, settings)
    health = Health(node, feed.images.base)
    transforms = Transforms(node)
    transforms.expect(fixed.target_frame, fixed.box_frame)
    outputs = Outputs(node, health, recognizer)
    cleanup.callback(outputs.close)
    warm_up()  # after the topics are announced: DDS may take a second to match them
    gc.freeze()  # a full collection would walk all of Numba's objects, with every thread stopped
    sys.setswitchinterval(_GIL_SLICE)

    parts = Parts(node, settings, recognizer, feed, transforms, outputs, health)
    background, stream = Background(node), Stream(parts)
    cleanup.callback(background.close)
    Services(parts, background)
    SequenceAction(parts, background)
    FindAction(parts, background)

    def tick() -> None:
        now = settings()
        feed.follow()
        transforms.expect(now.target_frame, now.box_frame)
        disabled = None if now.enabled else "The parameter enabled is false: only calls are answered."
        health.state("camera", disabled or feed.silence() or stream.frozen)
        health.publish(received=feed.pairing.received)

    node.create_timer(_TICK, tick, clock=Clock(clock_type=ClockType.STEADY_TIME))  # /clock may stand still
    stream.start()
    cleanup.callback(stream.join)
    cleanup.callback(feed.pairing.close)
    node.get_logger().info(
        f"Watching {feed.images.topic} for the {len(recognizer.objects)} objects in {library}"
    )
    return background, feed.pairing.close


def _spin(node: Node, background: Background, stop_waiting: Callable[[], None]) -> None:
    """Spin until Ctrl-C, and then until every call under way has its answer."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not stopping.is_set() or background.unanswered:
        if stopping.is_set():
            stop_waiting()
        try:
            executor.spin_once()
        except Exception as error:  # such as a reply to a client that has left
            explain(error, node)
    for _ in range(10):  # an action's result takes a few more turns to go out
        executor.spin_once(0)
