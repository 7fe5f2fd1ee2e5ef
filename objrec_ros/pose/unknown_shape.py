"""The pose of an object whose shape is not known, such as one taught by one picture and a width.

It is fitted as if it were flat and had faced the camera. What that may get wrong is added to the covariance,
unless depth in the scene measures the shape.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.geometry.depth import read_at
from objrec_ros.geometry.transforms import angle_between, apply, difference, inverse, rigid, unit
from objrec_ros.model.keyframe import UNKNOWN_DEPTH, Keyframe
from objrec_ros.pose.refiner import Evidence, Fit, refine
from objrec_ros.pose.second_look import Capture

# Radians, for a face that was held up to be square, and for a solid seen from anywhere: the error in tilt
_ASKEW = math.radians(6), math.radians(14)  # near the taught direction,
_MOST_MISREAD = math.radians(13), math.radians(28)  # and the most that is added further round
_MISREAD = 0.5  # foreshortening is read as a rotation; on a slanted surface this share of that is wrong
_ROLL = 0.4, 0.7  # of the error in tilt: a slant also shears the picture, which is read as a roll
# Shares of the picture that were found: all of a face, one face of a solid, too little to tell the side.
_WHOLE_FACE, _ONE_FACE, _ANY_SIDE = 0.9, 0.7, 0.45
_LEAST_PATCHES = 20  # that make a side certain, however little of it shows
_OTHER_SIDE = 1.3  # radians about each axis, if it may be
_LEAST_SENSED = 12  # pairings with a depth
_REFUTED = 9.0  # the squared Mahalanobis distance at which a measured tilt overrules "face on"
_AT_MIDDLE = 8  # pairings nearest the middle, which give its depth


def with_unknown_shape(fit: Fit, keyframe: Keyframe, evidence: Evidence, found: float) -> Fit:
    """Widen a fit, the more the further it looks from the taught direction.

    `found` is the share of the example that matched. What did not may be other faces of a solid.
    """
    # A camera that knows its pose is on an arm, and was not squared up to anything.
    solid = 1.0 if keyframe.fixture is not None else float(np.interp(found, (_ONE_FACE, _WHOLE_FACE), (1, 0)))
    askew, most, roll = (low + solid * (high - low) for low, high in (_ASKEW, _MOST_MISREAD, _ROLL))
    position = fit.pose[:3, 3]
    angle = angle_between(fit.pose[:3, :3] @ keyframe.viewing_direction, along := unit(position))
    misread = min(_MISREAD * angle, most)
    if found < _ANY_SIDE and evidence.whitening[:, 1].any(1).sum() < _LEAST_PATCHES:
        misread, roll = _OTHER_SIDE, 1.0
    tilt, lengthwise, added = math.hypot(askew, misread), np.outer(along, along), np.zeros((7, 7))
    added[3:6, 3:6] = (
        tilt**2 * (np.eye(3) - lengthwise) + (roll * math.hypot(misread, solid * askew)) ** 2 * lengthwise
    )
    # The surface may lie before or behind its plane. That shows sideways as the view goes round,
    # while a wrong tilt changes the size in the picture, and so the distance.
    sideways = UNKNOWN_DEPTH * keyframe.radius * math.hypot(math.sin(angle), askew) * (1 + solid) / 2
    receding = 0 if len(evidence.probes) else min(tilt, most) * math.hypot(math.sin(angle), solid * askew) / 2
    added[:3, :3] = sideways**2 * np.eye(3) + receding**2 * np.outer(position, position)
    return replace(fit, covariance=fit.covariance + added)


def by_scene_depth(
    evidence: Evidence, face_on: Fit, keyframe: Keyframe, pivot: Floats, capture: Capture
) -> Fit | None:
    """Fit the other way round: the sensed points are the model, and the example is the picture of it.

    `face_on` is the fit that took the object as flat. Return None if too little was sensed.
    """
    if capture.depth is None or not len(evidence.probes):
        return None
    depths = read_at(capture.depth, capture.camera.project(evidence.seen)) / math.exp(face_on.log_scale)
    expected = apply(face_on.pose, evidence.points)[:, 2]
    good = np.abs(depths - expected) < keyframe.radius  # else it is the backdrop's, or missing
    if good.sum() < _LEAST_SENSED:
        return None
    sensed, to_taught = evidence.seen[good] * depths[good, None], keyframe.pose @ rigid(np.eye(3), pivot)
    taught, centre = apply(to_taught, evidence.points[good]), sensed.mean(0)
    taught /= taught[:, 2:]
    spread = np.linalg.lstsq(taught, evidence.seen[good, :2], rcond=None)[0][:2].T  # of a taught ray, as seen
    reverse = Evidence(
        sensed - centre,
        np.zeros_like(sensed),
        taught,
        evidence.whitening[good] @ spread,
        unit(centre),
        math.inf,
    )
    fit = refine(reverse, to_taught @ inverse(face_on.pose) @ rigid(np.eye(3), centre))
    if fit is None:
        return None

    # The frame's place is on the surface in the middle of the example, which now has a measured distance.
    nearest = np.argsort(np.linalg.norm(taught - keyframe.middle / keyframe.middle[2], axis=1))[:_AT_MIDDLE]
    points = apply(fit.pose, sensed - centre)
    slopes = np.linalg.lstsq(taught, 1 / points[:, 2], rcond=None)[0]  # of the plane that fits best
    bulge = np.median(1 / points[nearest, 2] - taught[nearest] @ slopes)
    growth = 1 / (slopes @ keyframe.middle + bulge * keyframe.middle[2])
    if not growth > 0:
        return None
    motion = rigid(np.eye(3), centre) @ inverse(fit.pose)
    pose = rigid(motion[:3, :3], motion[:3, 3] / growth) @ to_taught
    rotation = motion[:3, :3] @ fit.covariance[3:6, 3:6] @ motion[:3, :3].T
    covariance = face_on.covariance.copy()
    covariance[3:6, 3:6] += rotation
    covariance[:3, :3] += rotation.trace() * (UNKNOWN_DEPTH * keyframe.radius) ** 2 * np.eye(3)
    change = difference(pose, face_on.pose)[3:]
    if change @ np.linalg.solve(covariance[3:6, 3:6], change) < _REFUTED:
        return replace(face_on, covariance=covariance)
    return Fit(pose, face_on.log_scale + math.log(growth), covariance, face_on.cost)
