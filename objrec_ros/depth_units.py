"""Depth in the wrong unit. Sixteen bits do not say whether they count millimetres or tenths of one.

No image shows that by itself: it takes an object of known size, whose distance its picture gives too.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.detection import Detection
from objrec_ros.errors import BadInput
from objrec_ros.geometry.transforms import apply
from objrec_ros.library.library import KnownObject
from objrec_ros.model.example import Example

_WITHIN_REACH = (0.2, 1.5)  # metres: ten times nearer is too near for a sensor, ten times farther for an arm
_SLACK = 0.15  # of a power of ten: widths are guessed, and a solid's surface is nearer than its middle
_LARGE = 0.5  # metres across: more than a gripper takes


def is_doubtful(depth: Floats) -> bool:
    """Tell whether a depth image in metres could as well be in another unit."""
    typical = _median(depth[::8, ::8])
    return typical < _WITHIN_REACH[0] or typical > _WITHIN_REACH[1]


def confirms_depth(detections: Iterable[Detection], objects: Mapping[str, KnownObject]) -> bool:
    """Tell whether any of the objects that were found with depth has a taught size to contradict it with."""
    return any(any(objects[each.name].box_size) for each in detections if each.name in objects)


def unit_problem(detections: Iterable[Detection], depth: Floats) -> str | None:
    """Compare the depth with the distances of objects that were found without it."""
    for detection in detections:
        if detection.pose is not None:
            by_size = float(apply(detection.pose, np.array(detection.box_center))[2])
            sensed = _median(depth[detection.mask])
            if factor := _power_of_ten(sensed / by_size):
                return (
                    f"Depth hides {detection.name!r}: by its size that is {by_size:.2f} m away, "
                    f"and by the depth {sensed:.2f} m. {_cure(factor)}"
                )
    return None


def check_taught_depth(example: Example) -> list[str]:
    """Refuse an example whose depth is tenfold what its width says. Without a width, return advice."""
    if example.depth is None or example.camera is None:
        return []
    distance = _median(example.depth[example.mask > 0])
    width = distance * np.count_nonzero(example.mask.any(axis=0)) / example.camera.k[0, 0]
    by_depth = f"By the depth, the object is {width:.2f} m wide and {distance:.2f} m away"
    if example.width is None:
        return [f"{by_depth}. {_cure(10)}"] if width > _LARGE and distance > _WITHIN_REACH[1] else []
    if _power_of_ten(width / example.width) == 10:
        raise BadInput(f"{by_depth}, but its width is given as {example.width:g} m. {_cure(10)}")
    return []


def _cure(factor: float) -> str:
    unit = "tenths of a millimetre" if factor == 10 else f"units of {0.001 / factor:g} m"
    return f"If the camera sends {unit}, set depth_scale to {0.001 / factor:g}, or give the depth in metres."


def _power_of_ten(ratio: float) -> float | None:
    """Return the power of ten that a ratio is close to, unless that is 1."""
    if not 0 < ratio < math.inf:
        return None
    exponent = round(math.log10(ratio))
    return 10.0**exponent if exponent and abs(math.log10(ratio) - exponent) < _SLACK else None


def _median(depths: Floats) -> float:
    known = depths[np.isfinite(depths)]
    return float(np.median(known)) if known.size else math.nan
