"""The live loop, on a thread of its own: take the newest frame, track, publish."""

from __future__ import annotations

import dataclasses
import math
import threading
import time
import zlib
from collections.abc import Sequence
from functools import partial

from objrec_ros.detection import Detection
from objrec_ros.frames.decoding import CameraFrame
from objrec_ros.frames.synchronizer import Pair, seconds
from objrec_ros.node.feed import SILENCE
from objrec_ros.node.findings import Findings, find
from objrec_ros.node.frame_names import CopyNumbers, frame_of
from objrec_ros.node.health import Part
from objrec_ros.node.parameters import Settings
from objrec_ros.node.parts import Parts
from objrec_ros.tracker import Tracker

_POLL = 0.25  # seconds between looks at the parameters and the library while no frame comes
_DOUBT_PERIOD = 3.0  # seconds between tests of the depth's unit, each of which may take a search


class Stream(threading.Thread):
    """Frames that come while one is processed are skipped, so results are never late."""

    def __init__(self, parts: Parts) -> None:
        super().__init__(name="stream")
        self._parts = parts
        self._tracker, self._copies = Tracker(parts.recognizer), CopyNumbers()
        self._number = 0  # of the last frame taken
        self._taken_at = -math.inf
        self._reported: set[int] = set()  # the ids in the last result
        self._depth_doubt: tuple[str | None, float] = None, -math.inf  # what was found wrong, and when
        self._picture = (0, 0.0)  # a checksum, and since when it has been the same
        self.frozen: str | None = None

    def run(self) -> None:
        parts, pairing = self._parts, self._parts.feed.pairing
        while not pairing.closed:
            settings = parts.settings()
            try:
                parts.health.state("library", self._library_problem(settings))
            except Exception as error:
                parts.health.fault("library", error)
            rest = self._taken_at + 1 / settings.max_rate - time.monotonic() if settings.max_rate else 0
            if rest > 0:
                time.sleep(min(rest, _POLL))
            elif pair := pairing.take(self._number, _POLL):
                settings = parts.settings()
                if settings.enabled:
                    parts.health.count("skipped", pair.number - self._number - 1)
                    self._taken_at = time.monotonic()
                    self._attempt(pair, settings)
                self._number = pair.number

    def _attempt(self, pair: Pair, settings: Settings) -> None:
        """Whatever one frame brings, the next is processed."""
        health = self._parts.health
        part: Part = "images"
        try:
            frame = self._parts.feed.decode(pair)
            part = "recognition"
            self._process(frame, seconds(frame) or pair.arrived, settings)  # some drivers do not stamp
            health.count("processed")
            if self._parts.feed.pairing.received == pair.number:  # no newer frame is waiting
                self._tracker.look_ahead()
        except Exception as error:
            health.count("failed")
            health.fault(part, error)

    def _process(self, frame: CameraFrame, stamp: float, settings: Settings) -> None:
        parts, least, only = self._parts, settings.min_probability, settings.sought
        track = partial(self._tracker.update, frame.image, stamp, frame.camera, frame.depth, least, only)
        findings = find(track, frame, settings, parts.transforms, self._reported)
        self._reported = {detection.id for detection in findings.placed}
        parts.outputs.publish(self._with_tf_frames(findings, settings))

        parts.health.state("calibration", frame.calibration_problem)
        parts.health.state("depth", frame.depth_problem or self._unit_problem(findings))
        parts.health.state("poses", findings.problem or _pose_problem(findings.in_camera, frame))
        self._watch_for_freezing(frame)

    def _with_tf_frames(self, findings: Findings, settings: Settings) -> Findings:
        prefix = settings.prefix(self._parts.node.get_namespace())
        used = {findings.header.frame_id.lstrip("/"), findings.frame.header.frame_id.lstrip("/")}
        names = self._parts.recognizer.objects
        numbers = self._copies.assign(findings.placed, self._tracker.ids, names, settings.max_instances)
        named = []
        for detection, number in zip(findings.placed, numbers):
            child = frame_of(detection.name if number == 1 else f"{detection.name}_{number}", prefix, used)
            known = findings.header.frame_id and detection.has_position
            named.append(dataclasses.replace(detection, child_frame_id=child) if known else detection)
        return dataclasses.replace(findings, placed=named)

    def _unit_problem(self, findings: Findings) -> str | None:
        """Depth in the wrong unit hides every object of known size. Look into that now and then."""
        frame, now = findings.frame, time.monotonic()
        if now - self._depth_doubt[1] > _DOUBT_PERIOD:
            seen = frame.image, frame.camera, frame.depth, findings.in_camera
            self._depth_doubt = self._parts.recognizer.depth_problem(*seen), now
        return self._depth_doubt[0]

    def _library_problem(self, settings: Settings) -> str | None:
        objects = self._parts.recognizer.objects
        if not objects:
            service = self._parts.node.resolve_service_name("~/learn")
            call = f'ros2 service call {service} objrec_ros/srv/Learn "{{name: mug}}"'
            return f"Nothing is taught yet. Try: {call}"
        if unknown := sorted(name for name in settings.sought or () if name not in objects):
            return f"The parameter only names what is not taught: {', '.join(unknown)}."
        return None

    def _watch_for_freezing(self, frame: CameraFrame) -> None:
        checksum, now = zlib.crc32(frame.image[::16].tobytes()), time.monotonic()
        if checksum != self._picture[0]:
            self._picture = checksum, now
        self.frozen = None
        if now - self._picture[1] > SILENCE:
            self.frozen = "The picture is frozen: every frame is the same, without a sensor's noise."


def _pose_problem(detections: Sequence[Detection], frame: CameraFrame) -> str | None:
    if not frame.header.frame_id:
        return "The images have an empty frame_id, so nothing is sent on /tf. Set it in the camera's driver."
    if frame.camera is not None and (names := sorted({d.name for d in detections if not d.has_position})):
        return f"No metric size, and so no pose: {', '.join(names)}. Give a width with ~/edit, or add depth."
    return None
