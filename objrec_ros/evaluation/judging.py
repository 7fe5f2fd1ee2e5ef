"""Which detections are right. `objrec evaluate` and the benchmarks both judge by these rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from objrec_ros.arrays import Floats

LEAST_OVERLAP = 0.5  # intersection over union with a label, as in PASCAL VOC and COCO's AP50
LEAST_PROBABILITY = 0.01  # less probable detections are not asked for
_BANDS = (0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1.0)  # of probability: the edges of a reliability table's rows


class Claim(Protocol):
    """What is judged of a detection, whichever recogniser made it."""

    @property
    def name(self) -> str: ...
    @property
    def log_odds(self) -> float: ...


AnyClaim = TypeVar("AnyClaim", bound=Claim)


@dataclass(frozen=True, eq=False)
class Label:
    """Something that is really in a picture."""

    name: str | None  # None stands for any object
    place: Any  # whatever the `overlap` given to `judge` reads
    optional: bool = False  # finding it earns nothing, and missing it costs nothing
    crowd: bool = False  # it stands for any number of instances


class Band(NamedTuple):
    """The detections whose probability is above `low` and at most `high`."""

    low: float
    high: float
    detections: int
    stated: float  # their mean probability
    right: float  # the share of them that is right


def ranked(detections: Iterable[AnyClaim]) -> list[AnyClaim]:
    return sorted(detections, key=lambda detection: -detection.log_odds)


def judge(
    detections: Iterable[AnyClaim], labels: Iterable[Label], overlap: Callable[[AnyClaim, Label], float]
) -> Iterator[tuple[AnyClaim, Label | None]]:
    """Yield each of one picture's detections, best first, with the label that it found or None.

    A label is found at most once, so a second detection of it is false.
    Detections of optional labels are left out.
    """
    free = list(labels)
    for detection in ranked(detections):
        fits = [
            (overlap(detection, label), not label.optional, index)
            for index, label in enumerate(free)
            if label.name in (detection.name, None)
        ]
        best, is_required, index = max(fits, default=(0.0, False, 0))
        if best < LEAST_OVERLAP:
            yield detection, None
            continue
        label = free[index] if free[index].crowd else free.pop(index)
        if is_required:
            yield detection, label


def box_round(points: Floats) -> Floats:
    """Return the (2, 2) top-left and bottom-right corners of the box round (N, 2) points."""
    return np.array([points.min(axis=0), points.max(axis=0)], float)


def box_area(box: Floats) -> float:
    return float((box[1] - box[0]).clip(0).prod())


def shared_area(box: Floats, other: Floats) -> float:
    return box_area(np.array([np.maximum(box[0], other[0]), np.minimum(box[1], other[1])]))


def box_overlap(box: Floats, other: Floats) -> float:
    """Return the intersection over union of two boxes."""
    shared = shared_area(box, other)
    return shared and shared / (box_area(box) + box_area(other) - shared)


def reliability(claims: Sequence[tuple[float, bool]]) -> Iterator[Band]:
    """Compare stated with actual probability, given each detection's probability and whether it is right."""
    stated, right = np.array(claims, float).reshape(-1, 2).T
    for low, high in pairwise(_BANDS):
        if (band := (stated > low) & (stated <= high)).any():
            yield Band(low, high, int(band.sum()), float(stated[band].mean()), float(right[band].mean()))
