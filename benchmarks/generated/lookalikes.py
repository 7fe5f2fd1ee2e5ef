"""Strangers of kinds that no labelled set has: other text, other letters, the same brand, a mirror image."""

import sys
from pathlib import Path

import cv2
import numpy as np

from generated.things import photographed
from objrec_ros import Recognizer

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "test"))
import packets

_OBJECTS, _SCENES = 10, 3  # of each kind, and for each of them: so many of itself and of strangers


def lookalike_trials(data):
    """Yield a recogniser, the arguments of `recognize`, and the labels of a scene with one print in it."""
    rng = np.random.default_rng(1995)
    posters = [cv2.imread(str(path)) for path in sorted(data.glob("distractors/*.jpg"))[-_OBJECTS:]]
    for poster in posters:
        packet = packets.packet(rng)
        kinds = [
            (packets.page(rng), lambda: packets.page(rng)),
            (packets.keypad(rng), lambda: packets.keypad(rng)),
            (
                packet,
                lambda own=packet: np.vstack(
                    [own[: (cut := rng.integers(60, 170))], packets.packet(rng)[cut:]]
                ),
            ),
            (poster, lambda own=poster: own[:, ::-1].copy()),
        ]
        for own, make_stranger in kinds:
            recognizer = Recognizer()
            recognizer.learn("own", own)
            for is_own in [True, False] * _SCENES:
                image = _shown(own if is_own else make_stranger(), rng)
                yield recognizer, (image, None, None), {"objects": [{"name": "own"}] * is_own, "top": True}


def _shown(face, rng):
    width = 0.19 * np.sqrt(face.shape[1] / face.shape[0]) * 0.7
    image = packets.shown(rng, face, width, packets.anywhere(rng, 0.28, 0.5))
    if rng.random() < 0.35:  # a hand reaches in
        centre = np.int32([320, 240] + 200 * np.array([np.cos(angle := rng.uniform(0, 7)), np.sin(angle)]))
        cv2.circle(image, centre.tolist(), int(rng.uniform(130, 200)), (120, 140, 190), -1)
    return photographed(image, rng, 0.4)
