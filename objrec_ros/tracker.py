"""Recognition for video: each instance keeps an id, and only some frames are searched all over."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Sequence

from scipy.special import expit, logit

from objrec_ros.arrays import Array
from objrec_ros.detection import Detection, Sighting
from objrec_ros.errors import BadInput
from objrec_ros.geometry.camera import Camera
from objrec_ros.limits import check_min_probability
from objrec_ros.model.match import Hint, Match
from objrec_ros.observation import Observation
from objrec_ros.recognizer import Recognizer
from objrec_ros.tracking.track import Track, associate

_PAUSE = 0.15  # seconds between searches. It goes by stamps, so that a recording gives the same results.
_LEEWAY = 1.5  # log odds below the least that is reported, down to which an instance is still followed
_SEARCHES_AFTER_A_LOSS = 2  # frames in a row: it may have jumped, or have been blurred for a moment


class Tracker:
    """Follows the objects of a `Recognizer` through one camera's frames. Use it from one thread."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._numbers = itertools.count(1)
        self.reset()

    @property
    def ids(self) -> set[int]:
        """The instances that are followed, including those hidden for the moment."""
        return {track.id for track in self._tracks if self._is_reported(track.name)}

    def reset(self) -> None:
        """Start afresh. Ids are never used again."""
        self._tracks: list[Track] = []
        self._stamp = self._searched = -math.inf  # of the last frame, and of the last that counts as searched
        self._period = math.inf  # seconds between the last two frames
        self._source: object = None
        self._last: Observation | None = None
        self._only: frozenset[str] | None = None
        self._least = 0.5  # probability
        self._noticed: list[Hint] = []  # by `look_ahead`

    def update(
        self,
        image: Array,
        stamp: float,
        camera: Camera | None = None,
        depth: Array | None = None,
        min_probability: float = 0.5,
        only: Collection[str] | None = None,
        region: Sequence[float] | None = None,
    ) -> list[Detection]:
        """Return the instances seen in this frame, most probable first, each with its `id`.

        `stamp` is in seconds; the other arguments are those of `Recognizer.recognize`, except that names
        in `only` may be taught later. Another size or camera, or an earlier stamp, starts afresh.
        """
        if not math.isfinite(stamp):
            raise BadInput(f"A stamp is a finite number of seconds, not {stamp}.")
        check_min_probability(min_probability)
        observation = self._recognizer.observe(image, camera, depth, region)
        if stamp < self._stamp or (observation.frame.image_size, camera) != self._source:
            self.reset()
        names = None if only is None else frozenset([only] if isinstance(only, str) else only)
        if self._last is None or observation.known is not self._last.known or names != self._only:
            self._searched = -math.inf
        self._period = stamp - self._stamp or math.inf  # equal stamps say nothing of the rate
        self._stamp, self._source = stamp, (observation.frame.image_size, camera)
        self._last, self._only, self._least = observation, names, min_probability
        self._tracks = [track for track in self._tracks if self._is_wanted(track.name)]
        floor = float(expit(logit(min_probability) - _LEEWAY))
        matches = [match for match in self._look(observation, floor) if self._is_wanted(match.name)]
        return self._report(observation.sightings(matches, floor))

    def look_ahead(self) -> None:
        """Use the wait for the next frame to do its search on the last one, whose arrays must be unchanged.

        The next `update` then only follows what this has noticed, and so returns sooner.
        """
        upcoming = self._stamp + self._period
        if self._last is not None and self._period < _PAUSE <= upcoming - self._searched:
            hints = [track.last.match.as_hint() for track in self._tracks if not track.missed]
            matches = self._last.find(self._only, hints, self._least)
            self._noticed, self._searched = (
                [hint for match in matches for hint in match.hints(rough=True)],
                upcoming,
            )

    def _look(self, observation: Observation, floor: float) -> list[Match]:
        """Follow the tracks and their rivals. Search all over if that is due, or if one is lost."""
        hints = [*self._noticed, *(hint for track in self._tracks for hint in track.hints(self._stamp))]
        self._noticed = []
        due = max(self._period, self._stamp - self._searched) >= _PAUSE
        if not (due or any(0 < track.missed < _SEARCHES_AFTER_A_LOSS for track in self._tracks)):
            matches = observation.follow(hints, floor)
            followed = [track.name for track in self._tracks if not track.missed]
            if all(
                followed.count(name) <= sum(match.name == name for match in matches) for name in set(followed)
            ):
                return matches
        self._searched = self._stamp
        return observation.find(self._only, hints, floor)

    def _report(self, sightings: list[Sighting]) -> list[Detection]:
        owners, detections = associate(self._tracks, sightings, self._stamp), []
        for track in self._tracks:
            track.missed += 1
        for sighting, owner in zip(sightings, owners):
            if owner is None and sighting.detection.probability >= self._least:
                self._tracks.append(owner := Track(next(self._numbers), sighting, self._stamp))
            if owner and (detection := owner.see(sighting, self._stamp)).probability >= self._least:
                detections.append(detection)
        self._tracks = [track for track in self._tracks if not track.expired(self._stamp)]
        return [detection for detection in detections if self._is_reported(detection.name)]

    def _is_wanted(self, name: str) -> bool:
        return (
            self._last is not None
            and name in self._last.known.objects
            and (self._only is None or name in self._only)
        )

    def _is_reported(self, name: str) -> bool:
        """An object that is to be ignored is followed all the same, so that it keeps its place."""
        return self._last is not None and not self._last.known.objects[name].ignored
