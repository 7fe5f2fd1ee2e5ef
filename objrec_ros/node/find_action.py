"""The action ~/find_objects: waits until the named objects can be acted on."""

from __future__ import annotations

import dataclasses
import math
import threading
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
from objrec_ros.msg import DetectionArray
from objrec_ros.node.background import Background
from objrec_ros.node.findings import Findings, find
from objrec_ros.node.messages import detection_array
from objrec_ros.node.parts import Parts
from objrec_ros.node.steadiness import Steadiness
from objrec_ros.tracker import Tracker

_MOST_GOALS = 8  # at once: each holds one of the threads that also answer the services


class FindAction:
    """Each goal tracks for itself, so the parameters `enabled` and `only` do not hinder it."""

    def __init__(self, parts: Parts, background: Background) -> None:
        self._parts, self._places = parts, threading.Semaphore(_MOST_GOALS)
        background.serve_action(FindObjects, "~/find_objects", self._run)

    def _run(self, handle: ServerGoalHandle, result: FindObjects.Result) -> None:
        _check(handle.request, self._parts)
        if not self._places.acquire(blocking=False):
            raise ObjrecError(f"{_MOST_GOALS} goals are under way. Cancel one, or wait for its end.")
        try:
            result.result = self._wait(handle)
        finally:
            self._places.release()

    def _wait(self, handle: ServerGoalHandle) -> DetectionArray:
        goal, parts = handle.request, self._parts
        progress, end = _Progress(goal, parts), time.monotonic() + goal.timeout
        parts.transforms.expect(goal.target_frame)
        with parts.feed.watching(lambda: handle.is_cancel_requested or time.monotonic() > end) as frames:
            for frame in frames:
                if found := progress.look_at(frame):
                    return found
                handle.publish_feedback(
                    FindObjects.Feedback(missing=progress.missing, message=progress.reason)
                )
        if handle.is_cancel_requested:
            raise ObjrecError(f"Cancelled. {progress.reason}")
        raise ObjrecError(
            f"Not found within {goal.timeout:g} s. {progress.reason} {progress.doubt()}".strip()
        )


class _Progress:
    """How far one goal has come: which names are `missing`, and the `reason`."""

    def __init__(self, goal: FindObjects.Goal, parts: Parts) -> None:
        self._goal, self._parts, self._tracker = goal, parts, Tracker(parts.recognizer)
        self._steadiness = Steadiness(goal.position_tolerance, goal.angle_tolerance, goal.steady_time)
        self._last: Findings | None = None
        self.missing, self.reason = list(goal.names), f"No image has come on {parts.feed.images.topic}."

    def look_at(self, frame: CameraFrame) -> DetectionArray | None:
        """Return a detection for each name of the goal, in its order, once all are ready."""
        stamp = seconds(frame) or time.monotonic()  # some drivers do not stamp
        try:
            findings = self._find(frame, stamp)
        except BadInput as error:  # a gap in TF costs a frame, not the goal
            self.reason = str(error)
            return None
        self._last = findings
        self._steadiness.see(findings.placed, stamp)
        lacks = {detection: self._steadiness.shortfall(detection) for detection in findings.placed}
        ready = _one_for_each(self._goal.names, [each for each, lack in lacks.items() if not lack])
        self.missing = list((Counter(self._goal.names) - Counter(each.name for each in ready)).elements())
        if ready and not self.missing:
            ready = [dataclasses.replace(each, id=0) for each in ready]  # the stream numbers them otherwise
            return detection_array(ready, findings.header, self._parts.recognizer.objects)
        reasons = [
            f"{name!r} {next((lack for d, lack in lacks.items() if lack and d.name == name), 'is not seen')}."
            for name in dict.fromkeys(self.missing or (each.name for each in lacks))
        ]
        problems = filter(None, [findings.problem, *frame.problems])
        self.reason = " ".join([*(reasons or ["Nothing is seen."]), *problems])
        return None

    def doubt(self) -> str:
        """Say so if depth in the wrong unit hid the objects in the last frame. It may take a search."""
        if self._last is None:
            return ""
        frame, found = self._last.frame, self._last.in_camera
        return self._parts.recognizer.depth_problem(frame.image, frame.camera, frame.depth, found) or ""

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
