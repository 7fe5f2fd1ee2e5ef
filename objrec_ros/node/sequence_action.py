"""The action ~/learn_sequence: feeds live frames to a SequenceLearner for a while."""

from __future__ import annotations

import math
import threading
import time

from geometry_msgs.msg import PoseStamped, Vector3
from rclpy.action.server import ServerGoalHandle

from objrec_ros.action import LearnSequence
from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput, ObjrecError
from objrec_ros.frames.decoding import CameraFrame
from objrec_ros.msg import Capture, KnownObject
from objrec_ros.node import messages
from objrec_ros.node.background import Background
from objrec_ros.node.parts import Parts
from objrec_ros.node.tf_lookup import same_frame
from objrec_ros.sequence import SequenceLearner


class SequenceAction:
    """Runs one goal at a time. However a goal ends, what it has learned is kept."""

    def __init__(self, parts: Parts, background: Background) -> None:
        self._parts, self._running = parts, threading.Lock()
        background.serve_action(LearnSequence, "~/learn_sequence", self._run)

    def _run(self, handle: ServerGoalHandle, result: LearnSequence.Result) -> None:
        goal = handle.request
        name = goal.name
        if not 0 < goal.duration < math.inf:
            raise BadInput(f"The duration must be a positive number of seconds, not {goal.duration}.")
        learner = SequenceLearner(
            self._parts.recognizer, name, messages.box(goal.roi) or "auto", goal.width or None
        )
        if not self._running.acquire(blocking=False):
            raise ObjrecError("Another sequence is being learned. Cancel it, or wait for its end.")
        try:
            self._follow(handle, learner)
        except ObjrecError as error:
            if not learner.example_ids:
                raise
            raise ObjrecError(f"{error} The {len(learner.example_ids)} examples so far are kept.") from error
        finally:
            self._running.release()
            result.object = self._object(name)
        if learner.ended:
            raise ObjrecError(f"{name!r} was forgotten, replaced or renamed, which ends its sequence.")
        result.message = " ".join(
            [f"Learned {name!r} from {len(learner.example_ids)} frames.", *learner.advice]
        )

    def _follow(self, handle: ServerGoalHandle, learner: SequenceLearner) -> None:
        goal, end = handle.request, math.inf

        def over() -> bool:
            return handle.is_cancel_requested or learner.ended or time.monotonic() > end

        with self._parts.feed.watching(over) as frames:
            first = self._parts.frame(Capture(), goal.pose.header.frame_id)
            end = time.monotonic() + goal.duration
            self._add(handle, learner, first, self._parts.transforms.in_camera(goal.pose, first.header))
            # A pose in the camera's own frame holds for the first picture only, since something then moves.
            fixed = (
                PoseStamped() if same_frame(goal.pose.header.frame_id, first.header.frame_id) else goal.pose
            )
            for frame in frames:
                try:
                    pose = self._parts.transforms.in_camera(fixed, frame.header)
                except BadInput as error:  # a gap in TF costs a frame, not the sequence
                    self._parts.health.fault("poses", error)
                else:
                    self._add(handle, learner, frame, pose)

    def _add(
        self, handle: ServerGoalHandle, learner: SequenceLearner, frame: CameraFrame, pose: Floats | None
    ) -> None:
        name, kept = handle.request.name, len(learner.example_ids)
        in_view = bool(learner.add(frame.image, frame.depth, frame.camera, pose))
        if len(learner.example_ids) > kept:
            self._parts.outputs.show_taught(frame, learner.outline, name)
        feedback = LearnSequence.Feedback(in_view=in_view, object=self._object(name))
        if shape := self._parts.recognizer.library.snapshot().shapes.get(name):  # unless just forgotten
            feedback.directions = [messages.xyz(Vector3, direction) for direction in shape().directions]
        handle.publish_feedback(feedback)

    def _object(self, name: str) -> KnownObject:
        return messages.known_object(name, self._parts.recognizer.objects.get(name))
