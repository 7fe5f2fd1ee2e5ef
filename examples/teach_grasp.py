#!/usr/bin/env python3
"""Teach a grasp by holding the gripper there, then find the object again and print the gripper's goal.

ros2 run objrec_ros teach_grasp.py mug tool0    # an object that is taught, and the gripper's TF frame
"""

import sys

import rclpy
from rclpy.action import ActionClient
from rclpy.utilities import remove_ros_args

from objrec_ros.action import FindObjects
from objrec_ros.srv import SetFrame


def main():
    arguments = remove_ros_args(sys.argv)[1:]
    if len(arguments) != 2:
        sys.exit(__doc__)
    name, gripper = arguments
    rclpy.init()
    node = rclpy.create_node("teach_grasp")
    set_frame = node.create_client(SetFrame, "objrec/set_frame")
    find_objects = ActionClient(node, FindObjects, "objrec/find_objects")
    while not (set_frame.wait_for_service(timeout_sec=5.0) and find_objects.wait_for_server(timeout_sec=5.0)):
        print("Waiting for the node: ros2 launch objrec_ros objrec.launch.xml image:=...")

    def wait(future):
        rclpy.spin_until_future_complete(node, future)
        return future.result()

    input(f"Hold {gripper} where it should grasp {name}, and press Enter.\n")
    request = SetFrame.Request(name=name, frame="grasp")
    request.pose.header.frame_id = gripper
    reply = wait(set_frame.call_async(request))
    if not reply.success:
        sys.exit(reply.message)
    print(reply.message)

    input(f"Put {name} somewhere else, and press Enter.\n")
    handle = wait(find_objects.send_goal_async(FindObjects.Goal(names=[name], target_frame="base_link")))
    found = wait(handle.get_result_async()).result
    if not found.success:
        sys.exit(found.message)
    [goal] = [frame.pose for frame in found.result.detections[0].frames if frame.name == "grasp"]
    at, turn = goal.position, goal.orientation
    print(f"Move {gripper} to ({at.x:.3f}, {at.y:.3f}, {at.z:.3f}) m in {found.result.header.frame_id}")
    print(f"quaternion ({turn.x:.3f}, {turn.y:.3f}, {turn.z:.3f}, {turn.w:.3f})")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
