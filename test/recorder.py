"""Writes ROS 2 bags of a camera on a moving arm."""

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

import scenes

TYPES = get_typestore(Stores.ROS2_JAZZY)


def message(kind, *fields):
    package, name = kind.split("/")
    return TYPES.types[f"{package}/msg/{name}"](*fields)


def header(stamp, frame="optical"):
    return message(
        "std_msgs/Header", message("builtin_interfaces/Time", *divmod(round(stamp * 1e9), 10**9)), frame
    )


def image(stamp, pixels, frame="optical"):
    encoding = "16UC1" if pixels.dtype == np.uint16 else "bgr8"
    data = np.frombuffer(pixels.tobytes(), np.uint8)
    height, width = pixels.shape[:2]
    return message(
        "sensor_msgs/Image", header(stamp, frame), height, width, encoding, 0, len(data) // height, data
    )


def compressed(stamp, pixels):
    data = cv2.imencode(".jpg", pixels)[1].ravel()
    return message("sensor_msgs/CompressedImage", header(stamp), "rgb8; jpeg compressed bgr8", data)


def camera_info(stamp, camera=scenes.CAMERA):
    k, roi = np.array(camera.k), message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    matrices = np.zeros(5), k.ravel(), np.eye(3).ravel(), np.c_[k, np.zeros(3)].ravel()
    return message(
        "sensor_msgs/CameraInfo", header(stamp), *camera.size[::-1], "plumb_bob", *matrices, 0, 0, roi
    )


def tf(stamp, parent, child, pose):
    position = message("geometry_msgs/Vector3", *pose[:3, 3])
    rotation = message("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
    transform = message("geometry_msgs/Transform", position, rotation)
    stamped = message("geometry_msgs/TransformStamped", header(stamp, parent), child, transform)
    return message("tf2_msgs/TFMessage", [stamped])


def write_bag(path, messages, storage="MCAP"):
    """Record (seconds, topic, message)."""
    with Writer(path, version=9, storage_plugin=StoragePlugin[storage]) as writer:
        connections = {}
        for time, topic, each in sorted(messages, key=lambda row: row[0]):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, each.__msgtype__, typestore=TYPES)
            writer.write(connections[topic], round(time * 1e9), TYPES.serialize_cdr(each, each.__msgtype__))
