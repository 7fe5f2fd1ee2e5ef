"""The executable `objrec_console`: ROS spins on one thread, and the web server runs on the main one."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rclpy
from aiohttp import web
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from objrec_ros.console.calls import Calls
from objrec_ros.console.guards import Guard
from objrec_ros.console.live_view import LiveView
from objrec_ros.console.plain_words import NodeHealth
from objrec_ros.console.routes import Routes
from objrec_ros.console.turning import Turning
from objrec_ros.errors import BadInput, ObjrecError

_PARAMETERS = {
    "address": ("127.0.0.1", "Where to listen. Any but this machine's own 127.0.0.1 demands a token"),
    "port": (8765, "The page's port; 0 takes a free one"),
    "node": ("objrec", "The name of the recognising node"),
}
_NICENESS = 10  # where the two want the same core, recognition gets nine tenths of it
_LAST_CALLS = 1.0  # seconds that requests under way get after Ctrl-C


def main() -> int:
    os.nice(_NICENESS)  # before any thread starts, since each inherits it
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = Node("objrec_console")
    try:
        asyncio.run(_serve(node))
    except KeyboardInterrupt:  # while starting
        pass
    except ObjrecError as error:
        node.get_logger().fatal(str(error))
        return 1
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # `ros2 launch` sends a second one
        node.destroy_node()
        rclpy.shutdown()
    return 0


async def _serve(node: Node) -> None:
    """Work until Ctrl-C."""
    address, port, name = (_parameter(node, each) for each in _PARAMETERS)
    guard = Guard(address)
    health = NodeHealth(node, node.resolve_topic_name(name))
    calls = Calls(node, health)
    turning = Turning(node, calls)
    routes = Routes(health, LiveView(node, health), calls, turning)
    runner = web.AppRunner(routes.application(guard), access_log=None)
    await runner.setup()
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    with _spinning(node):
        await _listen(runner, address, port)
        # Not to the ROS log, which would put the token on /rosout.
        print(f"The console is at {guard.link(runner.addresses[0][1])}", flush=True)
        await stopping.wait()
        endings = [asyncio.create_task(each) for each in (turning.stop(), runner.cleanup())]
        await asyncio.wait(endings, timeout=_LAST_CALLS)


async def _listen(runner: web.AppRunner, address: str, port: int) -> None:
    try:
        await web.TCPSite(runner, address, port).start()
    except (OSError, OverflowError, UnicodeError) as error:
        cure = "Choose another console_port or console_address."
        raise BadInput(f"The console cannot listen on {address}, port {port}: {error}. {cure}") from error


def _parameter(node: Node, name: str) -> Any:
    default, meaning = _PARAMETERS[name]
    descriptor = ParameterDescriptor(description=meaning, read_only=True, dynamic_typing=True)
    value = node.declare_parameter(name, default, descriptor).value
    if type(value) is not type(default) or value == "":
        raise BadInput(f"The parameter {name} must be like {default!r}, not {value!r}.")
    return value


@contextmanager
def _spinning(node: Node) -> Iterator[None]:
    executor, closing = SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not closing.is_set():
            try:
                executor.spin_once()
            except Exception:  # the page would live on without this thread, and blame the other node
                node.get_logger().error(traceback.format_exc(), throttle_duration_sec=10)

    thread = threading.Thread(target=spin, name="ros")
    thread.start()
    try:
        yield
    finally:
        closing.set()
        executor.wake()
        thread.join()
