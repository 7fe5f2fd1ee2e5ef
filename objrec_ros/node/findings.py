"""What is found in one frame, and the steps to it that the stream, ~/recognize and ~/find_objects share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

from std_msgs.msg import Header

from objrec_ros.detection import Detection
from objrec_ros.frames.decoding import CameraFrame
from objrec_ros.node.parameters import Settings
from objrec_ros.node.tf_lookup import Transforms
from objrec_ros.node.workspace import Workspace

_LEAD = 0.05  # probability by which a copy must beat the one reported, so that equals do not alternate


@dataclass(frozen=True, eq=False)
class Findings:
    frame: CameraFrame
    in_camera: list[Detection]
    placed: list[Detection]  # the same ones, with their poses in the frame of `header`
    header: Header
    problem: str | None  # why they lost their poses on the way, if they did


def find(
    search: Callable[..., list[Detection]],
    frame: CameraFrame,
    settings: Settings,
    transforms: Transforms,
    reported: Container[int] = (),
) -> Findings:
    """Call `search(region=...)` on the workspace, keep the best of each name, and move them to target_frame.

    `reported` are the ids of the instances that the last frame gave.
    """
    workspace = Workspace(settings, frame, transforms)
    found = search(region=workspace.region) if workspace.in_view else []
    found = best_of_each([each for each in found if workspace.holds(each)], settings.max_instances, reported)
    return Findings(frame, found, *transforms.in_target(found, frame.header, settings.target_frame))


def best_of_each(detections: Sequence[Detection], most: int, reported: Container[int]) -> list[Detection]:
    """Keep the `most` best of each name, or all for 0. They come most probable first, and stay in order."""
    counts: Counter[str] = Counter()
    kept = set()
    for detection in sorted(detections, key=lambda each: -each.probability - _LEAD * (each.id in reported)):
        counts[detection.name] += 1
        if not most or counts[detection.name] <= most:
            kept.add(detection)
    return [detection for detection in detections if detection in kept]
