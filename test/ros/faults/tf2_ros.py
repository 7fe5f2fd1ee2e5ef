"""What the node uses of tf2_ros, which no wheel has: the newest direct transform on /tf, either way round."""

import numpy as np
from geometry_msgs.msg import TransformStamped, Vector3
from tf2_msgs.msg import TFMessage

from objrec_ros.node.messages import pose_message, rigid_matrix, xyz


class TransformException(Exception):
    pass


class Buffer(dict):
    def lookup_transform(self, target, source, time, timeout):
        if (target, source) not in self:
            raise TransformException("not in the tree")
        found = TransformStamped()
        found.transform.translation = xyz(Vector3, self[target, source][:3, 3])
        found.transform.rotation = pose_message(self[target, source]).orientation
        return found


class TransformListener:
    def __init__(self, buffer, node):
        def keep(message):
            for each in message.transforms:
                matrix = rigid_matrix(each.transform.translation, each.transform.rotation)
                buffer[each.header.frame_id, each.child_frame_id] = matrix
                buffer[each.child_frame_id, each.header.frame_id] = np.linalg.inv(matrix)

        node.create_subscription(TFMessage, "/tf", keep, 100)
