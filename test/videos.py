"""Moving scenes with known truth, and the score of a tracker on them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

import scenes


@dataclass
class Actor:
    """One instance. `path(seconds)` is its homography, or None while it is away. No name: never taught."""

    name: str | None
    image: np.ndarray
    path: Callable
    mask: np.ndarray | None = None


def gliding(image, start, velocity=(0, 0), degrees=0.0, spin=0.0, scale=0.7):
    """Return a straight path. `velocity` and `spin` are per second."""
    return lambda t: scenes.similarity(
        image, np.add(start, np.multiply(velocity, t)), degrees + spin * t, scale
    )


def wandering(image, rng, scale=0.75):
    """Return a smooth path that turns, tilts, nears, and now and then leaves the frame."""
    phase, rate = rng.uniform(0, 2 * np.pi, 6), rng.uniform(0.5, 1.3, 6)
    width = scale * image.shape[1] / scenes.CAMERA.k[0, 0]

    def path(t):
        x, y, z, nod, shake, turn = np.sin(phase + rate * t)
        distance = 1 + 0.15 * z
        pose = scenes.pose(distance * np.array([0.68 * x, 0.36 * y, 1]), (20 * nod, 20 * shake, 90 * turn))
        return scenes.projection(image, width, pose)

    return path


def film(actors, frames, rate=30.0, seed=0):
    """Yield (stamp, image, truth). Later actors are in front; truth is each one's (centre, share seen)."""
    behind = scenes.clutter(seed)
    for number in range(frames):
        scene, owner, places = behind, np.full(behind.shape[:2], -1, np.int8), []
        for index, actor in enumerate(actors):
            if (homography := actor.path(number / rate)) is None:
                places.append((np.zeros(2), 1.0))
                continue
            scene = scenes.paste(scene, actor.image, homography, actor.mask)
            owner[scenes.footprint(actor.image, homography, actor.mask) > 0.5] = index
            corners = np.float32(scenes.corners(actor.image, homography))
            area = cv2.contourArea(corners) * (1 if actor.mask is None else (actor.mask > 0).mean())
            middle = homography @ [*(np.array(actor.image.shape[1::-1]) - 1) / 2, 1]
            places.append((middle[:2] / middle[2], area))
        truth = [(centre, np.count_nonzero(owner == i) / area) for i, (centre, area) in enumerate(places)]
        yield number / rate, scenes.photograph(scene, number), truth


class Score:
    """Counts over the frames of one film."""

    def __init__(self, actors):
        self._actors, self._ids, self._away = actors, {}, defaultdict(int)
        self.due = self.reported = self.switches = self.false = 0

    def add(self, detections, truth):
        """An id may change only after more than a second (30 frames) of being less than half visible."""
        pairs = [
            (np.linalg.norm(centre - (detection.center_x, detection.center_y)), index, detection.id)
            for index, (centre, visible) in enumerate(truth)
            for detection in detections
            if visible and detection.name == self._actors[index].name
        ]
        found = {}
        for distance, index, number in sorted(pairs):
            if distance < 30 and index not in found and number not in found.values():
                found[index] = number
        self.false += len(detections) - len(found)
        for index, (_, visible) in enumerate(truth):
            if self._away[index] > 30:
                self._ids.pop(index, None)
            self._away[index] = 0 if visible >= 0.5 else self._away[index] + 1
            if visible >= 0.5 and self._actors[index].name:
                self.due += 1
                self.reported += index in found
            if index in found:
                self.switches += self._ids.get(index, found[index]) != found[index]
                self._ids[index] = found[index]
