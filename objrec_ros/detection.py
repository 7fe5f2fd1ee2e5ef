"""What recognition reports."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import cv2
import numpy as np
from scipy.special import expit

from objrec_ros.arrays import Array, Floats
from objrec_ros.geometry.homography import local_scale, transform
from objrec_ros.geometry.transforms import apply
from objrec_ros.library.library import Snapshot
from objrec_ros.model.match import Match
from objrec_ros.model.overlay import Overlay
from objrec_ros.pose.covariance import Candidate, locate
from objrec_ros.pose.estimate import DepthFit
from objrec_ros.pose.second_look import Capture

_SAME_PLACE = 0.4  # of a solid's least extent: two copies cannot have their middles so close

_log = logging.getLogger("objrec_ros")


@dataclass(frozen=True, eq=False)
class Detection:
    """One instance of a taught object: the fields of `Detection.msg`, and `log_odds`."""

    name: str
    probability: float  # that this object is really here
    log_odds: float  # its logit, which still ranks where the probability rounds to 1
    visible_fraction: float  # neither hidden nor outside the image

    outline: Floats  # (N, 2) pixels round the whole object, hidden parts too
    example_id: int  # the taught example that the next five fields refer to
    center_x: float
    center_y: float
    angle: float  # radians turned since that example, counter-clockwise on the screen
    scale: float  # 1 is the size in that example
    homography: Floats  # (3, 3) from the pixels passed to `learn` to this image

    has_position: bool = False  # False without a camera or a metric size
    has_orientation: bool = False  # False if it may be 30 degrees off, symmetries aside
    pose: Floats | None = None  # (4, 4) camera-from-object, in metres
    covariance: Floats | None = None  # (6, 6): x, y, z, then turns about the camera's axes
    box_center: tuple[float, float, float] = (0.0, 0.0, 0.0)  # in the object's frame
    box_size: tuple[float, float, float] = (0.0, 0.0, 0.0)

    id: int = 0  # a Tracker follows the instance with it; 0 from `recognize`
    child_frame_id: str = ""  # the node names its TF frame
    overlays: tuple[Overlay, ...] = field(default=(), repr=False)  # of each face that was matched

    @cached_property
    def mask(self) -> Array:
        """(H, W) bool, of the image's size: the pixels where the object is seen. Made when first read."""
        return reduce(np.logical_or, (overlay.mask() for overlay in self.overlays))


@dataclass(frozen=True, eq=False)
class Sighting:
    """A detection, and the match behind it."""

    match: Match
    detection: Detection
    poses: tuple[Candidate, ...] = ()  # each pose that fits, best first; the weights sum to 1


def sight(match: Match, known: Snapshot, capture: Capture | None, fitted: DepthFit | None = None) -> Sighting:
    """Describe a match in the image and, given a camera and a size, in space. `fitted` is as for `locate`."""
    detection = detection_in_image(match)
    if capture is None or (capture.depth is None and not any(known.objects[match.name].box_size)):
        return Sighting(match, detection)
    shape = known.shapes[match.name]()
    try:
        members = {member.example_id for member in known.database.view(match.view).members}
    except KeyError:  # changed since the search began; the next frame will have it
        return Sighting(match, detection)
    if not (members <= shape.keyframes.keys() and capture.camera.covers(match.pairings.seen)):
        return Sighting(match, detection)
    try:
        location = locate(match, shape, capture, fitted)
    except (ArithmeticError, ValueError, cv2.error) as error:  # it must not cost the frame its other objects
        _log.warning(f"{match.name!r} gets no pose, since its geometry is degenerate: {error}")
        location = None
    if location is None:
        return Sighting(match, detection)
    log_odds = min(detection.log_odds, location.size_log_odds)
    box_center, box_size = (location.scale * shape.box).tolist()
    detection = replace(
        detection,
        probability=float(expit(log_odds)),
        log_odds=log_odds,
        outline=detection.outline if location.outline is None else location.outline,
        has_position=True,
        has_orientation=location.has_orientation,
        pose=location.candidates[0].pose,
        covariance=location.covariance,
        box_center=tuple(box_center),
        box_size=tuple(box_size),
    )
    return Sighting(match, detection, location.candidates)


def distinct(sightings: Iterable[Sighting]) -> list[Sighting]:
    """Sort by probability, and drop those that are just another side of a likelier one's solid."""
    kept: list[Sighting] = []
    for sighting in sorted(sightings, key=lambda sighting: -sighting.detection.log_odds):
        others = (other.detection for other in kept if other.match.view != sighting.match.view)
        if not any(_coincide(sighting.detection, other) for other in others):
            kept.append(sighting)
    return kept


def _coincide(a: Detection, b: Detection) -> bool:
    if a.name != b.name or a.pose is None or b.pose is None:
        return False
    gap = apply(a.pose, np.array(a.box_center)) - apply(b.pose, np.array(b.box_center))
    return math.hypot(*gap) < _SAME_PLACE * min(a.box_size)


def detection_in_image(match: Match) -> Detection:
    """Describe a match by where the middle of the taught region went, and how it turned and grew."""
    homography = match.homography / match.homography[2, 2]
    taught = transform(np.linalg.inv(homography), match.outline)
    middle = (taught.min(axis=0) + taught.max(axis=0)) / 2
    centre, right, below = transform(homography, middle + np.array([[0, 0], [1e-3, 0], [0, 1e-3]]))
    (xx, yx), (xy, yy) = right - centre, below - centre
    return Detection(
        name=match.name,
        probability=float(expit(match.log_odds)),
        log_odds=float(match.log_odds),
        visible_fraction=float(match.visible_fraction),
        outline=match.outline,
        example_id=int(match.example_id),
        center_x=float(centre[0]),
        center_y=float(centre[1]),
        angle=math.atan2(xy - yx, xx + yy),  # of the nearest rotation; y points down
        scale=local_scale(homography, *middle),
        homography=homography,
        overlays=tuple(face.overlay for face in (match, *match.other_faces) if face.overlay),
    )
