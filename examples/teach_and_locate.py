#!/usr/bin/env python3
"""Teach the object in the middle of the camera's view, then print where it is.

ros2 run objrec_ros teach_and_locate.py mug 0.12    # its name, and its width in metres
"""

import sys

import rclpy
from rclpy.utilities import remove_ros_args

from objrec_ros.msg import DetectionArray
from objrec_ros.srv import Learn


def main():
    arguments = remove_ros_args(sys.argv)[1:]
    if len(arguments) != 2:
        sys.exit(__doc__)
    name, width = arguments[0], float(arguments[1])
    rclpy.init()
    node = rclpy.create_node("teach_and_locate")

    learn = node.create_client(Learn, "objrec/learn")
    while not learn.wait_for_service(timeout_sec=5.0):
        print("Waiting for the node: ros2 launch objrec_ros objrec.launch.xml image:=...")
    call = learn.call_async(Learn.Request(name=name, width=width))
    rclpy.spin_until_future_complete(node, call)
    print(call.result().message)
    if not call.result().success:
        sys.exit(1)

    found = rclpy.Future()

    def on_detections(array):
        for detection in array.detections:  # the most probable first
            if detection.name == name and detection.has_position and not found.done():
                found.set_result((detection, array.header.frame_id))

    node.create_subscription(DetectionArray, "objrec/detections", on_detections, 10)
    rclpy.spin_until_future_complete(node, found, timeout_sec=20.0)
    if not found.done():
        sys.exit(f"No pose of {name} has come. The node's log says why.")
    detection, frame = found.result()
    at, turn = detection.pose.pose.position, detection.pose.pose.orientation
    print(f"{name} is at ({at.x:.3f}, {at.y:.3f}, {at.z:.3f}) m in {frame}")
    print(f"quaternion ({turn.x:.3f}, {turn.y:.3f}, {turn.z:.3f}, {turn.w:.3f})")
    print(f"probability {detection.probability:.3f}")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
