"""Recognition for video: each instance keeps an id, and the search is spread over frames."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from functools import partial

from scipy.special import expit, logit

from objrec_ros.arrays import Array
from objrec_ros.detection import Detection, Sighting
from objrec_ros.errors import BadInput
from objrec_ros.geometry.camera import Camera
from objrec_ros.limits import check_image, check_min_probability
from objrec_ros.recognizer import Recognizer
from objrec_ros.tracking.schedule import Schedule
from objrec_ros.tracking.track import LEEWAY, Track, associate

_CLOSE_RIVAL = 6.0  # log odds: a look-alike within this of a track is tried in every frame


class Tracker:
    """Follows the objects of a `Recognizer` through one camera's frames. Use it from one thread."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._numbers = itertools.count(1)
        self.reset()

    @property
    def ids(self) -> set[int]:
        """The instances that are followed, including those hidden for the moment."""
        return {track.id for track in self._tracks}

    def reset(self) -> None:
        """Start afresh. Ids are never used again."""
        self._tracks: list[Track] = []
        self._schedule = Schedule()
        self._stamp = -math.inf
        self._source: object = None
        self._observe: Callable[..., list[Sighting]] | None = None  # in the last frame
        self._noticed: set[str] = set()  # by `look_ahead`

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
        image = check_image(image)
        if not math.isfinite(stamp):
            raise BadInput(f"A stamp is a finite number of seconds, not {stamp}.")
        check_min_probability(min_probability)
        if stamp < self._stamp or (image.shape[:2], camera) != self._source:
            self.reset()
        names = None if only is None else frozenset([only] if isinstance(only, str) else only)
        due = self._schedule.due(self._recognizer.objects, names, stamp - self._stamp)
        self._stamp, self._source = stamp, (image.shape[:2], camera)
        self._tracks = [track for track in self._tracks if track.name in self._schedule.wanted]

        observe = partial(self._recognizer.observe, image, camera, depth, region=region)
        self._observe = partial(observe, min_probability=min_probability)
        due, self._noticed = due | self._noticed, set()
        floor = float(expit(logit(min_probability) - LEEWAY))
        sightings, owners = self._look(partial(observe, min_probability=floor), due, min_probability)
        return self._report(sightings, owners, min_probability)

    def look_ahead(self) -> None:
        """Use the wait for the next frame to do its search on the last one, whose arrays must be unchanged.

        The next `update` then searches only if this has noticed something, and so returns sooner.
        """
        if self._observe is None or not (due := self._schedule.due_next()):
            return
        hints = [track.hint(self._stamp) for track in self._tracks if not track.missed]
        sightings = self._observe(sought=self._sought(due), hints=hints)
        for sighting, owner in zip(sightings, associate(self._tracks, sightings, self._stamp)):
            if owner is None or owner.missed or owner.faint:
                self._noticed.add(sighting.match.name)

    def _look(
        self, observe: Callable[..., list[Sighting]], due: set[str], least: float
    ) -> tuple[list[Sighting], list[Track | None]]:
        """Align the tracks and search for the objects that are `due`; search wider if that is a surprise."""
        wanted, database = self._schedule.wanted, self._recognizer.database
        hints = [track.hint(self._stamp) for track in self._tracks if track.last.match.view in database]
        sought = self._sought(due)
        sightings = observe(sought=sought, hints=hints)
        owners = associate(self._tracks, sightings, self._stamp)

        # A newcomer may be a look-alike of an object that was not sought. A lost one may have jumped.
        newcomer = any(not owner and s.detection.probability >= least for s, owner in zip(sightings, owners))
        lost = {track.name for track in self._tracks if not track.missed and track not in owners}
        wider = set(self._recognizer.objects) if newcomer else lost
        if not wider <= sought:
            sightings = observe(sought=wider | sought, hints=[s.match.as_hint() for s in sightings])
            sightings = [sighting for sighting in sightings if sighting.match.name in wanted]
            owners = associate(self._tracks, sightings, self._stamp)
        return sightings, owners

    def _sought(self, due: set[str]) -> set[str]:
        """Return those `due`, and those that cannot wait for their turn: missed, faint, or close rivals."""
        names = set(due)
        for track in self._tracks:
            if 0 < track.missed < 3 or (due and (track.missed or track.faint)):
                names.add(track.name)
            match = track.last.match
            if match.runner_up and match.runner_up[1] > match.log_odds - _CLOSE_RIVAL:
                names.add(match.runner_up[0])
        return {name for name in names if name in self._schedule.wanted}

    def _report(self, sightings: list[Sighting], owners: list[Track | None], least: float) -> list[Detection]:
        for track in self._tracks:
            track.missed += 1
        detections = []
        for sighting, owner in zip(sightings, owners):
            if owner is None and sighting.detection.probability >= least:
                self._tracks.append(owner := Track(next(self._numbers), sighting, self._stamp))
            if owner and (detection := owner.see(sighting, self._stamp)).probability >= least:
                detections.append(detection)
        self._tracks = [track for track in self._tracks if not track.expired(self._stamp)]
        return sorted(detections, key=lambda detection: -detection.log_odds)
