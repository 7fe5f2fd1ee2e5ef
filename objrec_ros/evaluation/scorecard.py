"""How a library does on a user's labelled pictures."""

from __future__ import annotations

import dataclasses
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.detection import Detection
from objrec_ros.errors import BadInput
from objrec_ros.evaluation.coco import LabelledPicture
from objrec_ros.evaluation.judging import (
    LEAST_OVERLAP,
    Label,
    box_area,
    box_overlap,
    box_round,
    judge,
    reliability,
    shared_area,
)

_THRESHOLDS = (
    0.5,
    0.7,
    0.3,
    0.8,
    0.9,
    0.1,
    0.95,
    0.99,
    0.999,
)  # of equally good ones, the first is suggested
_SHAPE_SLACK = 0.02  # by which rounding may alter the ratio of width to height, when a picture is scaled


class Outcome(NamedTuple):
    """A label, found or not, or a false detection."""

    name: str
    probability: float  # 0 for a label that nothing was detected at
    is_labelled: bool
    file: Path
    box: Floats  # (2, 2) pixels


class Scorecard:
    """Collects the outcomes of one picture after another.

    Attributes:
        unknown: The categories that name no taught object. They are strangers: a detection on one is false.
        unlabelled: The taught objects that no category names. They may be in the pictures, so their
            detections count as false only where something else is labelled.
    """

    def __init__(self, taught: Collection[str], categories: Collection[str]) -> None:
        self._taught_as = _matched_names(categories, taught)
        self._labelled = set(self._taught_as.values())
        self.unknown = sorted(set(categories) - self._taught_as.keys())
        self.unlabelled = sorted(set(taught) - self._labelled)
        self.outcomes: list[Outcome] = []
        self.pictures = 0

    def add(self, picture: LabelledPicture, size: tuple[int, int], detections: Sequence[Detection]) -> None:
        """Judge what was detected in a picture of this width and height."""
        assert picture.file is not None
        zoom = _zoom(picture, size)
        things = [
            dataclasses.replace(label, place=(zoom * label.place).clip(0, size)) for label in picture.labels
        ]
        labels = [
            dataclasses.replace(label, name=self._taught_as[label.name])
            for label in things
            if label.name in self._taught_as
        ]

        def overlap(detection: Detection, label: Label) -> float:
            return _overlap(detection, label, size)

        decidable = [
            detection
            for detection in detections
            if detection.name in self._labelled
            or any(not thing.optional and overlap(detection, thing) >= LEAST_OVERLAP for thing in things)
        ]
        found = {}
        for detection, label in judge(decidable, labels, overlap):
            if label is None:
                box = _whole_box(detection, size)
                self.outcomes.append(Outcome(detection.name, detection.probability, False, picture.file, box))
            else:
                found[label] = detection.probability
        self.outcomes += [
            Outcome(str(label.name), found.get(label, 0.0), True, picture.file, label.place)
            for label in labels
            if not label.optional
        ]
        self.pictures += 1

    def mistakes(self, min_probability: float) -> tuple[list[Outcome], list[Outcome]]:
        """Return the false detections and the missed labels, each with the worst first."""
        wrong = [each for each in self.outcomes if each.is_labelled != (each.probability >= min_probability)]
        false = sorted((each for each in wrong if not each.is_labelled), key=lambda each: -each.probability)
        missed = (each for each in wrong if each.is_labelled)
        return false, sorted(missed, key=lambda each: (each.probability, -box_area(each.box)))

    def report(self, min_probability: float) -> dict[str, Any]:
        """Return all figures, fit for JSON."""
        labelled = Counter(each.name for each in self.outcomes if each.is_labelled)
        false, missed = (Counter(each.name for each in kind) for kind in self.mistakes(min_probability))
        objects = {
            name: {"labelled": labelled[name], "found": labelled[name] - missed[name], "false": false[name]}
            for name in sorted(self._labelled | false.keys())
        }
        trade = [self._totals(threshold) for threshold in _THRESHOLDS]
        claims = [(each.probability, each.is_labelled) for each in self.outcomes]
        return {
            "pictures": self.pictures,
            "labelled": labelled.total(),
            **self._totals(min_probability),
            "objects": objects,
            "reliability": [band._asdict() for band in reliability(claims)],
            "thresholds": sorted(trade, key=lambda row: row["min_probability"]),
            "suggested_min_probability": min(trade, key=lambda row: row["false"] - row["found"])[
                "min_probability"
            ],
            "unknown": self.unknown,
            "unlabelled": self.unlabelled,
        }

    def _totals(self, min_probability: float) -> dict[str, float]:
        reported = Counter(each.is_labelled for each in self.outcomes if each.probability >= min_probability)
        return {"min_probability": min_probability, "found": reported[True], "false": reported[False]}


def _matched_names(categories: Collection[str], taught: Collection[str]) -> dict[str, str]:
    """Map each category to the object of its name, or else to the only one that differs just in case."""

    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).strip().casefold()

    spellings = Counter(map(folded, taught))
    by_folded = {folded(name): name for name in taught if spellings[folded(name)] == 1}
    matched = {name: name if name in taught else by_folded.get(folded(name)) for name in categories}
    return {category: name for category, name in matched.items() if name is not None}


def _zoom(picture: LabelledPicture, size: tuple[int, int]) -> Floats:
    """Return the (2,) factors from the labels' pixels to the file's, which may have been scaled since."""
    labelled = picture.size or size
    zoom = np.divide(size, labelled)
    if abs(zoom[0] / zoom[1] - 1) > _SHAPE_SLACK:
        cure = "Give the picture that was labelled."
        if labelled == size[::-1]:
            cure = "The labelling tool ignored its EXIF rotation. Save it upright and label it again."
        raise BadInput("It has {}x{} pixels, but was labelled at {}x{}. {}".format(*size, *labelled, cure))
    return zoom


def _whole_box(detection: Detection, size: tuple[int, int]) -> Floats:
    return box_round(detection.outline + 0.5).clip(0, size)  # from pixels' centres to COCO's corners


def _overlap(detection: Detection, label: Label, size: tuple[int, int]) -> float:
    """Some people label the whole of a half-hidden object, and others what shows of it. Either will do."""
    whole = _whole_box(detection, size)
    if label.crowd:  # just enough if it lies within, so that a label of its own comes first
        return LEAST_OVERLAP * (shared_area(whole, label.place) > LEAST_OVERLAP * box_area(whole))
    overlap = box_overlap(whole, label.place)
    if 0 < overlap < LEAST_OVERLAP:
        x, y, width, height = cv2.boundingRect(detection.mask.astype(np.uint8))
        overlap = max(overlap, box_overlap(np.array([[x, y], [x + width, y + height]], float), label.place))
    return overlap
