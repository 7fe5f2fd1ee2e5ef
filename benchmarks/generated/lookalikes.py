"""Strangers of kinds that no labelled set has: other text, other letters, the same brand, a mirror image,
and one end of a part by itself.
"""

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
    """Yield a recogniser, the arguments of `recognize`, and the labels of a scene with one thing in it."""
    rng = np.random.default_rng(1995)
    posters = [cv2.imread(str(path)) for path in sorted(data.glob("distractors/*.jpg"))[-4 * _OBJECTS :]]
    for _ in range(_OBJECTS):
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
        ]
        for own, make_stranger in kinds:
            yield from _trials(
                own, None, lambda make=make_stranger: _shown(make(), rng), lambda own=own: _shown(own, rng)
            )
    for poster in posters:
        yield from _trials(
            poster,
            None,
            lambda own=poster: _shown(own[:, ::-1].copy(), rng),
            lambda own=poster: _shown(own, rng),
        )
    for _ in range(2 * _OBJECTS):
        whole, end = _two_ended(rng)
        yield from _trials(
            _lit(whole, rng, 0), whole, lambda m=end: _lit(m, rng, 360), lambda m=whole: _lit(m, rng, 360)
        )


def _trials(image, mask, show_stranger, show_own):
    recognizer = Recognizer()
    recognizer.learn("own", image, mask)
    for is_own in [True, False] * _SCENES:
        scene = {"objects": [{"name": "own"}] * is_own, "top": True}
        yield recognizer, (show_own() if is_own else show_stranger(), None, None), scene


def _two_ended(rng):
    """The masks of a flat part, and of its larger end alone."""
    end = cv2.circle(np.zeros((480, 640), np.uint8), (260, 240), int(rng.integers(35, 60)), 255, -1)
    far = int(rng.integers(380, 480))
    whole = cv2.line(end.copy(), (260, 240), (far, 240), 255, int(rng.integers(16, 40)))
    cv2.circle(whole, (far, 240), int(rng.integers(15, 35)), 255, -1)
    hole = int(rng.integers(0, 24))
    return (cv2.circle(mask, (260, 240), hole, 0, -1) for mask in (whole, end))


def _lit(mask, rng, degrees):
    """A dark part on a light table, turned by up to so many degrees."""
    mask = cv2.warpAffine(mask, cv2.getRotationMatrix2D((320, 240), rng.uniform(0, degrees), 1), (640, 480))
    return packets.noisy(rng, np.uint8(np.dstack([220 - 0.75 * mask] * 3)))


def _shown(face, rng):
    width = 0.19 * np.sqrt(face.shape[1] / face.shape[0]) * 0.7
    image = packets.shown(rng, face, width, packets.anywhere(rng, 0.28, 0.5))
    if rng.random() < 0.35:  # a hand reaches in
        centre = np.int32([320, 240] + 200 * np.array([np.cos(angle := rng.uniform(0, 7)), np.sin(angle)]))
        cv2.circle(image, centre.tolist(), int(rng.uniform(130, 200)), (120, 140, 190), -1)
    return photographed(image, rng, 0.4)
