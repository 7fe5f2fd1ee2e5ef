"""The milieu: what a robot's own surroundings hold, and how much each object resembles that.

It keeps only the windows of the frames that `adapt` was given, so it knows no object and no name. When an
object first becomes a candidate, the windows point to the few frames that are most like it. The object is
sought in those, and its odds are lowered until its best false match there is harmless.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from objrec_ros.arrays import Array, Bytes
from objrec_ros.features.frame import Frame
from objrec_ros.features.windows import CODE
from objrec_ros.search.candidates import Candidates
from objrec_ros.search.hypotheses import Aligner
from objrec_ros.search.view_database import ViewDatabase
from objrec_ros.workers import Workers, chunks

_HARMLESS = -2.0  # log odds
_FRAMES_SEARCHED = 4
_EXAMPLES_TRIED = 32  # of one object, at most, in choosing those frames
_CODES_AT_A_TIME = 20_000

_SEEN = np.dtype(
    [("frame", "i4"), ("scale", "f4"), ("code", "i1", CODE)]
)  # a window; its code is the product


def pack_milieu(frames: Iterable[Frame]) -> bytes:
    """What `Milieu` needs of frames that hold no taught object."""
    packed = []
    for number, frame in enumerate(frames):
        codes = frame.windows.codes
        seen = np.empty(len(codes), _SEEN)
        seen["frame"], seen["scale"] = number, abs(codes).max(1) / 127 + 1e-9
        seen["code"] = np.rint(codes / seen["scale"][:, None])
        packed.append(seen.tobytes())
    return b"".join(packed)


class Milieu:
    """`load(n)` gives the nth of the frames that were packed, or None if it has been replaced since."""

    def __init__(self, packed: bytes, load: Callable[[int], Bytes | None], workers: Workers) -> None:
        self._seen, self._load, self._workers = np.frombuffer(packed, _SEEN), load, workers
        self._resemblances: dict[tuple[int, ...], float] = {}  # by the keys of an object's views

    def discounted(self, log_odds: Array, objects: Array, database: ViewDatabase, floor: float) -> Array:
        """The log odds of hypotheses of these objects, here. Those below `floor` are left alone."""
        log_odds = log_odds.copy()
        for number in np.unique(objects[log_odds >= floor]).tolist():
            keys = tuple(database.keys_of(database.names[number]))
            if keys not in self._resemblances:
                try:
                    self._resemblances[keys] = self._resemblance(keys, database)
                except KeyError:  # forgotten during the search
                    continue
            log_odds[objects == number] -= self._resemblances[keys]
        return log_odds

    def _resemblance(self, keys: tuple[int, ...], database: ViewDatabase) -> float:
        views = [database.view(key) for key in keys]
        alone, codes = (
            ViewDatabase.of(views, [""] * len(views)),
            [view.keys.windows["codes"] for view in views],
        )
        best = _HARMLESS
        for image in map(self._load, self._frames_most_like(np.concatenate(codes))):
            if image is not None:
                best = Candidates(Aligner(Frame(image, self._workers), alone), alone.alive).log_odds.max(
                    initial=best
                )
        return float(best - _HARMLESS)

    def _frames_most_like(self, codes: Array) -> list[int]:
        codes = codes[:: -(-len(codes) // _EXAMPLES_TRIED)].reshape(-1, CODE).astype(np.float32)
        scores = np.full(self._seen["frame"].max(initial=0) + 1, -np.inf)
        for part in chunks(len(self._seen), _CODES_AT_A_TIME):
            seen = self._seen[part]
            np.maximum.at(
                scores, seen["frame"], (seen["code"].astype(np.float32) @ codes.T).max(1) * seen["scale"]
            )
        frames: list[int] = np.argsort(-scores, kind="stable")[:_FRAMES_SEARCHED].tolist()
        return frames
