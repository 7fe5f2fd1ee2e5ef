"""The executable `watch`: the detections as one short line each, for people."""

from __future__ import annotations

import argparse
import math
import time
from contextlib import suppress

import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

from objrec_ros.msg import Detection, DetectionArray

_PATIENCE = 5.0  # seconds without a result until that is said


def main() -> None:
    parser = argparse.ArgumentParser(prog="watch", description="Print what objrec_node sees.")
    parser.add_argument("node", nargs="?", default="objrec", help="its name, such as /left/objrec")
    parser.add_argument("--every", type=float, default=1.0, metavar="SECONDS", help="0 prints every frame")
    args = parser.parse_args(remove_ros_args()[1:])
    # rclpy's own handler of Ctrl-C would end the context under the loop's feet.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        _watch(f"{args.node.rstrip('/')}/detections", args.every)


def _watch(topic: str, period: float) -> None:
    node = rclpy.create_node("objrec_watch")
    printed_at, heard_at, last = -math.inf, time.monotonic(), ""

    def show(text: str) -> None:
        nonlocal printed_at, last
        if text != last:  # a scene that stands still is said once
            print(text, flush=True)
        printed_at, last = time.monotonic(), text

    def on_detections(array: DetectionArray) -> None:
        nonlocal heard_at
        heard_at = time.monotonic()
        if heard_at - printed_at >= period:
            lines = [line(detection, array.header.frame_id) for detection in array.detections]
            show("\n".join(lines) + "\n" * (len(lines) > 1) or "nothing is seen")

    subscription = node.create_subscription(DetectionArray, topic, on_detections, 1)
    while rclpy.ok():
        rclpy.spin_once(node, timeout_sec=0.5)
        if time.monotonic() - heard_at > _PATIENCE:
            cause = (
                "The node's log says why."
                if node.count_publishers(subscription.topic_name)
                else "Is it running?"
            )
            show(f"No results come on {subscription.topic_name}. {cause}")


def line(detection: Detection, frame: str) -> str:
    who = f"{f'{detection.name} #{detection.id}':<20} {min(detection.probability, 0.999):5.1%}"
    if not detection.has_position:
        return f"{who}  at pixel ({detection.center_x:.0f}, {detection.center_y:.0f})"
    at, spread = detection.pose.pose.position, 2 * math.sqrt(max(detection.pose.covariance[:15:7]))
    doubt = "" if detection.has_orientation else ", orientation unknown"
    return f"{who}  at ({at.x:+.3f}, {at.y:+.3f}, {at.z:+.3f}) m +-{1000 * spread:.0f} mm in {frame}{doubt}"
