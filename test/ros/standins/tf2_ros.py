"""What the node uses of tf2_ros, for where that is missing. It keeps time as tf2 does."""

import bisect
import sys

import numpy as np
from geometry_msgs.msg import TransformStamped, Vector3
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from objrec_ros.frames.synchronizer import seconds
from objrec_ros.geometry.transforms import difference, moved
from objrec_ros.node.messages import pose_message, rigid_matrix, xyz

CACHE_TIME = 10.0  # seconds


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self):
        self._parents, self._static, self._samples = {}, {}, {}  # by child frame

    def set_transform_static(self, message, authority):
        self._parents[message.child_frame_id] = message.header.frame_id
        self._static[message.child_frame_id] = message.transform

    def set_transform(self, message, authority):
        child, stamp = message.child_frame_id, seconds(message)
        samples = self._samples.setdefault(child, [])
        if samples and stamp < samples[-1][0] - CACHE_TIME:
            print(f"TF_OLD_DATA ignoring data from the past for frame {child}", file=sys.stderr)
            return
        self._parents[child] = message.header.frame_id
        bisect.insort(samples, (stamp, message.transform), key=lambda sample: sample[0])
        while samples[0][0] < samples[-1][0] - CACHE_TIME:
            del samples[0]

    def lookup_transform(self, target, source, time):
        ways = [self._way_up(frame) for frame in (target, source)]
        if not (shared := set(ways[0]) & set(ways[1])):
            raise TransformException(f"{target} and {source} are not part of the same tree")
        ends = [np.eye(4), np.eye(4)]
        for end, way in enumerate(ways):
            for child in (frame for frame in way if frame not in shared):
                ends[end] = self._at(child, time.nanoseconds) @ ends[end]
        matrix, found = np.linalg.inv(ends[0]) @ ends[1], TransformStamped()
        found.transform.translation = xyz(Vector3, matrix[:3, 3])
        found.transform.rotation = pose_message(matrix).orientation
        return found

    def _way_up(self, frame):
        return [frame, *(self._way_up(self._parents[frame]) if frame in self._parents else [])]

    def _at(self, child, nanoseconds):
        if child in self._static:
            return _matrix(self._static[child])
        samples = self._samples[child]
        stamp = nanoseconds // 10**9 + nanoseconds % 10**9 * 1e-9 or samples[-1][0]  # 0 asks for the latest
        if not samples[0][0] <= stamp <= samples[-1][0]:
            raise TransformException(f"Lookup would require extrapolation at time {stamp}")
        after = bisect.bisect_left(samples, stamp, key=lambda sample: sample[0])
        (start, earlier), (end, later) = samples[max(after - 1, 0)], samples[after]
        share = 1 if end == stamp else (stamp - start) / (end - start)
        return moved(_matrix(earlier), share * difference(_matrix(later), _matrix(earlier)))


class TransformListener:
    def __init__(self, buffer, node):
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for topic, keep, qos in [
            ("/tf", buffer.set_transform, 100),
            ("/tf_static", buffer.set_transform_static, latched),
        ]:
            node.create_subscription(
                TFMessage,
                topic,
                lambda message, keep=keep: [keep(each, "") for each in message.transforms],
                qos,
            )


def _matrix(transform):
    return rigid_matrix(transform.translation, transform.rotation)
