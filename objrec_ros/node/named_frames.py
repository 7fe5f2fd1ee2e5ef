"""The service ~/set_frame: a named frame on an object, from a pose or from where a TF frame is now."""

from __future__ import annotations

import math

from geometry_msgs.msg import PoseStamped

from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput, ObjrecError
from objrec_ros.geometry.transforms import inverse
from objrec_ros.limits import check_name
from objrec_ros.msg import Capture
from objrec_ros.node import messages
from objrec_ros.node.parts import Parts
from objrec_ros.node.steadiness import error_bounds
from objrec_ros.srv import SetFrame

_SURE = 0.9  # probability: a frame that is taught on a wrong match stays wrong


def set_frame(parts: Parts, request: SetFrame.Request, reply: SetFrame.Response) -> None:
    recognizer, name = parts.recognizer, request.name
    recognizer.library.snapshot().known(name)  # refuses an unknown one before any wait for the camera
    frame = check_name(request.frame)
    if request.remove:
        recognizer.remove_frame(name, frame)
        reply.message = f"Removed {frame!r} from {name!r}."
    else:
        pose, remark = _on_object(parts, request)
        recognizer.set_frame(name, frame, pose)
        x, y, z = pose[:3, 3]
        reply.message = f"Set {frame!r} at ({x:.3f}, {y:.3f}, {z:.3f}) m on {name!r}.{remark}"
    reply.object = messages.known_object(name, recognizer.objects.get(name))


def _on_object(parts: Parts, request: SetFrame.Request) -> tuple[Floats, str]:
    """Return object-from-frame, and what the user should know of it."""
    pose, parent = messages.pose_matrix(request.pose.pose), request.pose.header.frame_id
    object_pose, object_parent = (
        messages.pose_matrix(request.object_pose.pose),
        request.object_pose.header.frame_id,
    )
    if request.object_pose != PoseStamped() and not (parent and object_parent):
        raise BadInput("With an object_pose, both poses need a header.frame_id.")
    if not parent:
        return pose, ""
    if not object_parent:
        return _on_seen_object(parts, request.name, request.pose)
    return inverse(object_pose) @ parts.transforms.look_up(object_parent, parent) @ pose, ""


def _on_seen_object(parts: Parts, name: str, pose: PoseStamped) -> tuple[Floats, str]:
    """Find the object in the next frame. Of several copies, the one nearest to the pose is meant."""
    frame = parts.frame(Capture(), pose.header.frame_id)
    held = parts.transforms.look_up(frame.header.frame_id, pose.header.frame_id, frame.header)
    held = held @ messages.pose_matrix(pose.pose)
    found = parts.recognizer.recognize(frame.image, frame.camera, frame.depth, _SURE, [name])
    choices = [(inverse(each.pose) @ held, each) for each in found if each.pose is not None]
    on_object, nearest = min(
        choices, key=lambda choice: math.dist(choice[0][:3, 3], choice[1].box_center), default=(held, None)
    )
    if nearest is None or nearest.covariance is None or not nearest.has_orientation:
        lack = "has no full pose" if found else "is not surely seen"
        cure = "If the gripper hides it, find it first and give its place as object_pose."
        raise ObjrecError(" ".join([f"{name!r} {lack}.", cure, *frame.problems]))
    metres, radians = error_bounds(nearest.covariance)
    return (
        on_object,
        f" The object was placed to {1000 * metres:.0f} mm and {math.degrees(radians):.1f} degrees.",
    )
