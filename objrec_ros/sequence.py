"""Learn an object from a video, while it is turned in the hand or the camera moves round it."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from objrec_ros.arrays import Array, Bytes, Floats
from objrec_ros.detection import Detection
from objrec_ros.errors import NothingToLearn
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import to_metres
from objrec_ros.geometry.homography import affine, resizing, transform
from objrec_ros.learning.advice import blur_of
from objrec_ros.learning.arguments import Roi, checked_transform, checked_width, make_example
from objrec_ros.limits import MAX_EXAMPLES, check_image, check_name
from objrec_ros.model.example import Example
from objrec_ros.model.shape import Shape
from objrec_ros.recognizer import Recognizer
from objrec_ros.segmentation.boxes import grown, shrunk
from objrec_ros.segmentation.cues import Picture, as_bgr
from objrec_ros.segmentation.cut import cut_in_box
from objrec_ros.segmentation.follower import Follower
from objrec_ros.shape.prediction import predicted
from objrec_ros.tracker import Tracker

_FRAME = 1 / 30  # seconds: the pace at which frames are taken to come
_SURE = 0.9  # probability: what is learned from a wrong match stays
_ALIKE = 0.85  # correlation with an example, above which a frame is not worth a try
_FORESHORTENED = 0.06  # at which a side may have come into view, however alike the known one is
_PAUSE = 2  # frames until the next try, after one that was blurred or could not be cut
_LEAST_STEP = math.radians(10)  # between the examples of a sequence with poses
_FOUND = 0.3  # the certainty of a cut, below which nothing is where the pose says
_LOST = 5  # frames in a row without the object
_MORE_BLUR = 1.0  # pixels by which a frame may be more blurred than the first


class _Frame(NamedTuple):
    image: Bytes
    depth: Floats | None  # metres
    camera: Camera | None
    pose: Floats | None


class SequenceLearner:
    """Takes frames one by one, follows the object through them, and stores those that show something new.

    A frame with a pose needs no recognition, so an arm may move in steps of any size.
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
        self._advice: list[str] = []
        self._gaps: list[range] = []  # of the frames without the object; the first frame is 0
        self._tracker = Tracker(recognizer)
        self._frames = self._next_try = self._instance = 0
        self._copies: set[int] = set()  # ids of other instances
        self._most_blur = 0.0
        self._follower: Follower | None = None
        self._nearest: Example | None = None
        # Each with the example that its frame was matched to, and the homography to that one's pixels.
        self._latest: deque[tuple[Example, int, Floats]] = deque(maxlen=3)

    @property
    def advice(self) -> list[str]:
        """What `Recognizer.learn` said of the first frame and still holds, and what the sequence missed."""
        lines, shape = list(self._advice), self._shape()
        if gaps := [f"{gap[0] + 1} to {gap[-1] + 1}" for gap in self._gaps if len(gap) >= _LOST]:
            lines.append(
                f"The object was lost in frames {', '.join(gaps)}, so what it showed there was not learned. "
                "Teach it again from a side that is known, and go on from there more slowly."
            )
            if len(shape.directions) > 2:
                lines.append(f"Round it, a gap of {math.degrees(shape.widest_gap):.0f} degrees is left.")
        if loose := [str(each) for each in shape.unregistered if each in self.example_ids]:
            lines.append(
                f"Examples {', '.join(loose)} have no pose in the object's frame, and give no orientation."
            )
        return lines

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
            self._begin(image, depth, camera, pose)
            return True
        if self.ended:
            return False
        self._frames += 1
        metres = None if depth is None else to_metres(depth, image.shape)
        frame = _Frame(image, metres, camera, None if pose is None else checked_transform(pose))
        # Until there is a size, a pose does not say how far away the object is.
        has_size = any(self._recognizer.objects[self._name].box_size)
        in_view = self._by_pose(frame) if has_size else None
        if in_view is None:
            in_view = self._by_recognition(frame, self._follower) or bool(
                not has_size and self._by_pose(frame)
            )
        if not in_view:
            start = (
                self._gaps.pop().start if self._gaps and self._gaps[-1].stop == self._frames else self._frames
            )
            self._gaps.append(range(start, self._frames + 1))
        return in_view

    def _begin(self, image: Bytes, depth: Array | None, camera: Camera | None, pose: Array | None) -> None:
        first = make_example(
            image, roi=self._roi, point=self._point, width=self._width, depth=depth, camera=camera, pose=pose
        )
        report = self._recognizer.add(self._name, first)
        self.example_ids, self.outline, self._advice = [report.example_id], report.outline, report.advice
        self._most_blur = blur_of(first) + _MORE_BLUR
        self._follower = Follower(image, _placed(first, np.eye(3), image.shape))

    def _by_pose(self, frame: _Frame) -> bool | None:
        """Learn the object where the frame's pose puts it. Return whether it is there, if that is known."""
        if frame.pose is None or not isinstance(frame.camera, Camera):
            return None
        expected = predicted(self._shape(), frame.pose, frame.camera.for_image(frame.image.shape))
        if expected is None:
            return None
        (left, top), (right, bottom) = np.rint(expected.bounds).astype(int).tolist()
        if not _is_inside(expected.bounds, frame.image):
            return bool(_is_inside(expected.bounds.mean(0), frame.image))
        if expected.angle < _LEAST_STEP or len(self._known_ids()) >= MAX_EXAMPLES:
            return True
        box = grown(
            (left, top, right - left + 1, bottom - top + 1), 0, frame.image.shape, round(expected.room)
        )
        found = cut_in_box(Picture(as_bgr(frame.image), frame.depth), box)
        sensed = [] if frame.depth is None else frame.depth[found.mask & np.isfinite(frame.depth)]
        is_elsewhere = len(sensed) and abs(np.median(sensed) - expected.distance) > expected.radius
        if found.certainty < _FOUND or is_elsewhere:
            return False
        self._learn(frame, found.mask, if_novel=False)
        return True

    def _by_recognition(self, frame: _Frame, follower: Follower) -> bool:
        """Learn the object where the tracker finds it. Return whether it does."""
        if (seen := self._follow(frame.image)) is None:
            return self._by_flow(frame, follower)
        if seen.probability < _SURE:
            self._by_flow(frame, follower)
        elif (
            self._frames >= self._next_try
            and (expected := self._worth_learning(frame.image, seen)) is not None
        ):
            mask = follower.cut(frame.image, expected, frame.depth)
            if mask is not None and (tried := self._learn(frame, mask, if_novel=True)):
                self._latest.append((tried, seen.example_id, np.linalg.inv(seen.homography)))
            else:
                self._next_try = self._frames + _PAUSE
        return True

    def _by_flow(self, frame: _Frame, follower: Follower) -> bool:
        """Carry a print over a corner, where no known side is enough to recognise it. Return if it works."""
        was_lost = bool(self._gaps) and self._gaps[-1].stop == self._frames
        if was_lost or len(self._known_ids()) >= MAX_EXAMPLES:
            return False
        if (expected := follower.carried(frame.image)) is None:
            return False
        mask = follower.cut(frame.image, expected, frame.depth)
        return mask is not None and self._learn(frame, mask, if_novel=True) is not None

    def _follow(self, image: Bytes) -> Detection | None:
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
        # One that is found within the object is another side of it.
        hull = cv2.convexHull(self.outline.astype(np.float32))
        beside = (
            each for each in found if cv2.pointPolygonTest(hull, (each.center_x, each.center_y), False) < 0
        )
        self._copies.update(each.id for each in beside if each is not seen)
        return seen

    def _worth_learning(self, image: Bytes, seen: Detection) -> Array | None:
        """Return where the object is expected in `image`, if it is there in full and looks different."""
        known = self._known_ids()
        if not _is_inside(seen.outline, image) or seen.visible_fraction < 0.5:
            return None
        if seen.example_id not in known or len(known) >= MAX_EXAMPLES:
            return None
        if self._nearest is None or self._nearest.id != seen.example_id:
            self._nearest = self._recognizer.library.store.example(seen.example_id)
        for example, matched, to_matched in [(self._nearest, seen.example_id, np.eye(3)), *self._latest]:
            if matched == seen.example_id and _alike(example, image, seen.homography @ to_matched):
                return None
        return _placed(self._nearest, seen.homography, image.shape)

    def _learn(self, frame: _Frame, mask: Array, *, if_novel: bool) -> Example | None:
        """Offer the region as an example. Return that, stored or not, unless the picture is too poor."""
        try:
            example = make_example(
                frame.image, mask=mask, depth=frame.depth, camera=frame.camera, pose=frame.pose
            )
            if blur_of(example) > self._most_blur:
                return None
            report = self._recognizer.add(self._name, example, if_novel=if_novel)
        except NothingToLearn:
            return None
        if report.example_id and self.ended:  # forgotten meanwhile: this example must not bring it back
            self._recognizer.forget(self._name, report.example_id)
        elif report.example_id:
            self.example_ids.append(report.example_id)
            self.outline = report.outline
            self._advice = [line for line in self._advice if line in report.advice or not _may_pass(line)]
        return example

    def _shape(self) -> Shape:
        load = self._recognizer.library.snapshot().shapes.get(self._name)
        return load() if load else Shape({})

    def _known_ids(self) -> list[int]:
        known = self._recognizer.objects.get(self._name)
        return known.example_ids if known else []


def _is_inside(pixels: Floats, image: Bytes) -> bool:
    return bool((pixels > -2).all() and (pixels < np.add(image.shape[1::-1], 1)).all())


def _may_pass(advice: str) -> bool:
    """Whether a piece of advice is about something that later frames can still give."""
    return " yet" in advice


def _placed(example: Example, homography: Floats, shape: tuple[int, ...]) -> Array:
    """Return an example's mask in an image of `shape`."""
    return cv2.warpPerspective(example.mask, homography @ affine(1.0, *example.offset), shape[1::-1]) > 127


def _alike(example: Example, image: Bytes, homography: Floats) -> bool:
    """Return whether `image` shows an example again, but for its place, rotation and size."""
    return (
        _foreshortening(example, homography) < _FORESHORTENED
        and _similarity(example, image, homography) > _ALIKE
    )


def _foreshortening(example: Example, homography: Floats) -> float:
    """Return about the share by which the outline is squeezed, beyond being turned and scaled."""
    outline = example.outline()
    outlines = transform(homography, outline), outline
    now, taught = ((points - points.mean(axis=0)) @ [1, 1j] for points in outlines)
    similar = taught * np.vdot(taught, now) / np.vdot(taught, taught)
    return float(2 * np.linalg.norm(now - similar) / np.linalg.norm(now))


def _similarity(example: Example, image: Bytes, homography: Floats) -> float:
    """Return the correlation of an example with the part of `image` that `homography` lays it on."""
    taught, mask = shrunk(example.pixels, 160), shrunk(example.mask, 160) > 0
    to_image = homography @ affine(1.0, *example.offset) @ resizing(taught.shape, example.pixels.shape)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.warpPerspective(image, to_image, taught.shape[1::-1], flags=flags)
    a, b = (np.atleast_3d(cv2.GaussianBlur(each, (0, 0), 1.0))[mask].mean(axis=1) for each in (taught, seen))
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / np.sqrt((a @ a) * (b @ b) + 1e-9))
