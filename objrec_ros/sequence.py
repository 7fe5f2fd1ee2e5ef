"""Learn an object from a video, while it is turned in the hand or the camera moves round it."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.detection import Detection
from objrec_ros.errors import NothingToLearn
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import to_metres
from objrec_ros.geometry.homography import affine, resizing, transform
from objrec_ros.learning.advice import blur_of
from objrec_ros.learning.arguments import Roi, checked_width, make_example
from objrec_ros.limits import MAX_EXAMPLES, check_image, check_name
from objrec_ros.model.example import Example
from objrec_ros.recognizer import Recognizer
from objrec_ros.segmentation.boxes import shrunk
from objrec_ros.segmentation.follower import Follower
from objrec_ros.tracker import Tracker

_FRAME = 1 / 30  # seconds: the pace at which frames are taken to come
_SURE = 0.9  # probability: what is learned from a wrong match stays
_ALIKE = 0.85  # correlation with an example, above which a frame is not worth a try
_TURNED = 0.06  # foreshortening at which a side may have come into view, however alike the known one is
_PAUSE = 3  # frames to let pass after one that taught nothing
_MORE_BLUR = 1.0  # pixels by which a frame may be more blurred than the first


class SequenceLearner:
    """Takes frames one by one, follows the object through them, and stores those that show something new.

    Every example is stored at once, so stopping at any time keeps what was learned.

    Args:
        recognizer: What learns.
        name: A known name adds to that object.
        roi: Where the object is in the first frame: (x, y, w, h), or "auto" for the middle.
        width: Metres from the object's left to its right end in the first frame.
        point: (x, y), a pixel on the object in the first frame.

    Attributes:
        example_ids: The examples stored so far.
        outline: (N, 2) pixels round the object in the latest of them.
        advice: What `Recognizer.learn` said of the first frame.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        name: str,
        roi: Roi = "auto",
        width: float | None = None,
        *,
        point: Sequence[float] | None = None,
    ) -> None:
        self._recognizer, self._name = recognizer, check_name(name)
        self._roi, self._point, self._width = roi, point, checked_width(width)
        self.example_ids: list[int] = []
        self.outline: Floats = np.empty((0, 2))
        self.advice: list[str] = []
        self._tracker = Tracker(recognizer)
        self._frames = self._next_try = self._instance = 0
        self._copies: set[int] = set()  # ids of other instances
        self._most_blur = 0.0
        self._follower: Follower | None = None
        self._nearest: Example | None = None
        # Each with the example that its frame was matched to, and the homography to that one's pixels.
        self._latest: deque[tuple[Example, int, Floats]] = deque(maxlen=3)

    @property
    def ended(self) -> bool:
        """Whether what this sequence taught has been forgotten, replaced or renamed."""
        return bool(self.example_ids) and set(self.example_ids).isdisjoint(self._known_ids())

    def add(
        self,
        image: Array,
        depth: Array | None = None,
        camera: Camera | None = None,
        pose: Array | None = None,
    ) -> bool:
        """Take the next frame, and return whether the object is in view.

        The arguments are those of `Recognizer.learn`, and the first frame is refused as it would be there.
        """
        image = check_image(image)
        if self._follower is None:
            first = make_example(
                image,
                roi=self._roi,
                point=self._point,
                width=self._width,
                depth=depth,
                camera=camera,
                pose=pose,
            )
            report = self._recognizer.add(self._name, first)
            self.example_ids, self.outline, self.advice = [report.example_id], report.outline, report.advice
            self._most_blur = blur_of(first) + _MORE_BLUR
            self._follower = Follower(image, _placed(first, np.eye(3), image.shape))
            return True
        if self.ended or (seen := self._follow(image)) is None:
            return False
        if self._frames >= self._next_try and (expected := self._worth_learning(image, seen)) is not None:
            metres = None if depth is None else to_metres(depth, image.shape)
            mask = self._follower.cut(image, expected, metres)
            if mask is None or not self._learn(seen, image, mask, metres, camera, pose):
                self._next_try = self._frames + _PAUSE
        return True

    def _follow(self, image: Bytes) -> Detection | None:
        self._frames += 1
        found = self._tracker.update(image, self._frames * _FRAME, only=[self._name])
        # The object may come back under a new id, but it is never one that was seen beside it.
        found = [detection for detection in found if detection.id not in self._copies]
        if not found:
            return None
        place = self.outline.mean(axis=0)
        seen = min(
            found, key=lambda d: (d.id != self._instance, np.linalg.norm(d.outline.mean(axis=0) - place))
        )
        self._instance = seen.id
        self._copies.update(detection.id for detection in found if detection is not seen)
        return seen

    def _worth_learning(self, image: Bytes, seen: Detection) -> Array | None:
        """Return where the object is expected in `image`, if it is there in full and looks different."""
        in_frame = (seen.outline > -2).all() and (seen.outline < np.add(image.shape[1::-1], 1)).all()
        known = self._known_ids()
        if not in_frame or seen.probability < _SURE or seen.visible_fraction < 0.5:
            return None
        if seen.example_id not in known or len(known) >= MAX_EXAMPLES:
            return None
        if self._nearest is None or self._nearest.id != seen.example_id:
            self._nearest = self._recognizer.library.store.example(seen.example_id)
        for example, matched, to_matched in [(self._nearest, seen.example_id, np.eye(3)), *self._latest]:
            if matched == seen.example_id and _alike(example, image, seen.homography @ to_matched):
                return None
        return _placed(self._nearest, seen.homography, image.shape)

    def _learn(
        self,
        seen: Detection,
        image: Bytes,
        mask: Array,
        depth: Floats | None,
        camera: Camera | None,
        pose: Array | None,
    ) -> bool:
        try:
            example = make_example(image, mask=mask, depth=depth, camera=camera, pose=pose)
            if blur_of(example) > self._most_blur:
                return False
            report = self._recognizer.add(self._name, example, if_novel=True)
        except NothingToLearn:
            return False
        if report.example_id and self.ended:  # forgotten meanwhile: this example must not bring it back
            self._recognizer.forget(self._name, report.example_id)
        elif report.example_id:
            self.example_ids.append(report.example_id)
            self.outline = report.outline
            self._latest.append((example, seen.example_id, np.linalg.inv(seen.homography)))
        return report.example_id in self.example_ids

    def _known_ids(self) -> list[int]:
        known = self._recognizer.objects.get(self._name)
        return known.example_ids if known else []


def _placed(example: Example, homography: Floats, shape: tuple[int, ...]) -> Array:
    """Return an example's mask in an image of `shape`."""
    return cv2.warpPerspective(example.mask, homography @ affine(1.0, *example.offset), shape[1::-1]) > 127


def _alike(example: Example, image: Bytes, homography: Floats) -> bool:
    """Return whether `image` shows an example again, but for its place, rotation and size."""
    return _foreshortening(example, homography) < _TURNED and _likeness(example, image, homography) > _ALIKE


def _foreshortening(example: Example, homography: Floats) -> float:
    """Return about the share by which the outline is squeezed, beyond being turned and scaled."""
    outline = example.outline()
    outlines = transform(homography, outline), outline
    now, taught = ((points - points.mean(axis=0)) @ [1, 1j] for points in outlines)
    similar = taught * np.vdot(taught, now) / np.vdot(taught, taught)
    return float(2 * np.linalg.norm(now - similar) / np.linalg.norm(now))


def _likeness(example: Example, image: Bytes, homography: Floats) -> float:
    """Return the correlation of an example with the part of `image` that `homography` lays it on."""
    taught, mask = shrunk(example.pixels, 160), shrunk(example.mask, 160) > 0
    to_image = homography @ affine(1.0, *example.offset) @ resizing(taught.shape, example.pixels.shape)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.warpPerspective(image, to_image, taught.shape[1::-1], flags=flags)
    a, b = (np.atleast_3d(cv2.GaussianBlur(each, (0, 0), 1.0))[mask].mean(axis=1) for each in (taught, seen))
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / np.sqrt((a @ a) * (b @ b) + 1e-9))
