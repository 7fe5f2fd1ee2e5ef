"""The action ~/find_objects: waits until the named objects can be acted on."""

from __future__ import annotations

import dataclasses
import math
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from rclpy.action.server import ServerGoalHandle

from objrec_ros.action import FindObjects
from objrec_ros.detection import Detection
from objrec_ros.errors import BadInput, ObjrecError
from objrec_ros.frames.decoding import CameraFrame
from objrec_ros.frames.synchronizer import seconds
from objrec_ros.limits import check_min_probability
from objrec_ros.node.findings import Findings, find
from objrec_ros.node.messages import detection_array
from objrec_ros.node.parts import Parts
from objrec_ros.node.steadiness import Steadiness
from objrec_ros.tracker import Tracker


def find_objects(parts: Parts, handle: ServerGoalHandle, result: FindObjects.Result) -> None:
    """Work on one goal. Each tracks for itself, so the parameters `enabled` and `only` do not hinder it."""
    goal = handle.request
    _check(goal, parts)
    wait, end = _Wait(goal, parts), time.monotonic() + goal.timeout
    parts.transforms.expect(goal.target_frame)
    with parts.feed.watching(lambda: handle.is_cancel_requested or time.monotonic() > end) as frames:
        for frame in frames:
            if ready := wait.look_at(frame):
                result.result = detection_array(ready, wait.header, parts.recognizer.objects)
                return
            handle.publish_feedback(FindObjects.Feedback(missing=wait.missing, message=wait.reason))
    ended = "Cancelled." if handle.is_cancel_requested else f"Not found within {goal.timeout:g} s."
    raise ObjrecError(f"{ended} {wait.reason}")


class _Wait:
    """One goal's progress: which names are `missing`, and the `reason`."""

    def __init__(self, goal: FindObjects.Goal, parts: Parts) -> None:
        self._goal, self._parts, self._tracker = goal, parts, Tracker(parts.recognizer)
        self._steadiness = Steadiness(goal.position_tolerance, goal.angle_tolerance, goal.steady_time)
        self.missing, self.reason = list(goal.names), f"No image has come on {parts.feed.images.topic}."

    def look_at(self, frame: CameraFrame) -> list[Detection]:
        """Return a detection for each name of the goal, in its order, or else none."""
        stamp = seconds(frame) or time.monotonic()  # some drivers do not stamp
        try:
            findings = self._find(frame, stamp)
        except BadInput as error:  # a gap in TF costs a frame, not the goal
            self.reason = str(error)
            return []
        self.header = findings.header
        self._steadiness.see(findings.placed, stamp)
        lacks = {detection: self._steadiness.shortfall(detection) for detection in findings.placed}
        ready = _one_for_each(self._goal.names, [each for each, lack in lacks.items() if not lack])
        self.missing = list((Counter(self._goal.names) - Counter(each.name for each in ready)).elements())
        if ready and not self.missing:
            return [dataclasses.replace(each, id=0) for each in ready]  # the stream numbers them otherwise
        reasons = [
            f"{name!r} {next((lack for d, lack in lacks.items() if lack and d.name == name), 'is not seen')}."
            for name in dict.fromkeys(self.missing or (each.name for each in lacks))
        ]
        problems = filter(None, [findings.problem, *frame.problems])
        self.reason = " ".join([*(reasons or ["Nothing is seen."]), *problems])
        return []

    def _find(self, frame: CameraFrame, stamp: float) -> Findings:
        goal, settings = self._goal, self._parts.settings()
        settings = dataclasses.replace(
            settings,
            max_instances=0,  # the goal says how many
            workspace_frame=settings.box_frame or frame.header.frame_id,
            target_frame=goal.target_frame or settings.target_frame,
        )
        least, only = goal.min_probability, set(goal.names) or None
        track = partial(self._tracker.update, frame.image, stamp, frame.camera, frame.depth, least, only)
        return find(track, frame, settings, self._parts.transforms)


def _one_for_each(names: Sequence[str], detections: Sequence[Detection]) -> list[Detection]:
    """Return the best detection for each name that has one left; without names, the best of all."""
    chosen: list[Detection] = []
    for name in names:
        chosen += [each for each in detections if each.name == name and each not in chosen][:1]
    return chosen if names else list(detections[:1])


def _check(goal: FindObjects.Goal, parts: Parts) -> None:
    check_min_probability(goal.min_probability)
    if not goal.timeout > 0:
        raise BadInput(f"The timeout must be a positive number of seconds, not {goal.timeout}.")
    for field in ("position_tolerance", "angle_tolerance", "steady_time"):
        if not 0 <= getattr(goal, field) < math.inf:
            raise BadInput(f"{field} must be a number, 0 or more, not {getattr(goal, field)}.")
    for name in goal.names:
        if parts.recognizer.library.snapshot().known(name).ignored:
            raise BadInput(f"{name!r} is ignored, so it is never reported. Edit it to be reported.")
