"""The executable `objrec_node`."""

from __future__ import annotations

import logging
import traceback
from collections import deque
from collections.abc import Callable

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from objrec_ros.errors import ObjrecError


def main() -> int:
    # rclpy's own handlers would close the context while other threads still publish.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = Node("objrec")
    logging.getLogger("objrec_ros").addHandler(_ToRosLog(node))
    logging.getLogger("objrec_ros").setLevel(logging.INFO)
    try:
        _load()(node)
    except KeyboardInterrupt:  # while starting
        pass
    except ObjrecError as error:
        node.get_logger().fatal(str(error))
        return 1
    finally:
        node.destroy_node()
        rclpy.shutdown()
    return 0


def _load() -> Callable[[Node], None]:
    """Import the rest only now, so that DDS discovers other nodes in the second that Numba takes to load."""
    try:
        from objrec_ros.node.running import run
    except (ImportError, AttributeError) as error:  # Numba raises the latter beside an old coverage
        culprit = traceback.extract_tb(error.__traceback__)[-1].filename
        raise ObjrecError(
            f"A dependency is missing, or does not fit the others: {error} (in {culprit}). "
            "See Starting in docs/troubleshooting.md."
        ) from error
    return run


class _ToRosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()
        self._warned: deque[str] = deque(maxlen=20)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:  # rclpy ties a severity to each line that logs
            if record.getMessage() not in self._warned:  # it may come with every frame
                self._warned.append(record.getMessage())
                self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())
