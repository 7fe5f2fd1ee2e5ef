"""Videos, webcams and bags, as one kind of thing: frames, each with what is known of its camera."""

from __future__ import annotations

import itertools
import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.cli import inputs
from objrec_ros.cli.bag_topics import choose_topics
from objrec_ros.cli.reporting import note
from objrec_ros.errors import BadInput
from objrec_ros.frames.bags import Bag, Recorded, is_bag
from objrec_ros.frames.decoding import CameraOptions, decode_frame
from objrec_ros.frames.encodings import BitDepth
from objrec_ros.frames.files import Video
from objrec_ros.frames.synchronizer import seconds
from objrec_ros.frames.tf_tree import Instant
from objrec_ros.geometry.camera import Camera

# Decoding's advice names the node's parameters.
_OPTIONS = {
    "horizontal_fov": "--fov",
    "depth_scale": "--depth-scale",
    "depth_registered": "--depth-registered",
}
_PERIODS = (1 / 120, 1.0)  # seconds between frames: the range in which an annotated copy is written


class RecordedFrame(NamedTuple):
    number: int  # from 0
    elapsed: float  # seconds since the first frame
    stamp: float  # seconds; in a bag, of the image's header
    image: Bytes
    camera: Camera | None
    depth: Floats | None = None
    frame_id: str | None = None  # in a bag, the camera's TF frame
    pose: Floats | None = None  # (4, 4) the camera in the TF frame that was asked for, if TF has it now


class Recording(NamedTuple):
    length: int  # frames; 0 if unknown
    rate: float  # frames a second
    frames: Callable[[int], Iterator[RecordedFrame]]  # given n, yields every nth. Call it once


@contextmanager
def open_recording(source: Path | int, args: Namespace, tf_frame: str | None = None) -> Iterator[Recording]:
    """Open a file, a bag's folder or a webcam, with the command's camera and bag options."""
    if isinstance(source, Path) and is_bag(source):
        with closing(Bag(source)) as bag:
            yield _BagCamera(bag, args, tf_frame).recording()
        return
    video, camera_of = Video(source), inputs.camera_source(args)

    def frames(step: int) -> Iterator[RecordedFrame]:
        for number, (stamp, image) in itertools.islice(enumerate(video), 0, None, step):
            yield RecordedFrame(number, stamp, stamp, image, camera_of(image))

    yield Recording(video.length, video.rate, frames)


class _BagCamera:
    """Decodes one camera's messages as the node does. A fault costs a frame, its depth or its pose."""

    def __init__(self, bag: Bag, args: Namespace, tf_frame: str | None) -> None:
        self._bag, self._topics, self._bits = bag, choose_topics(bag, args), BitDepth()
        self._options = CameraOptions(
            args.rectified, args.fov or 0.0, args.depth_scale, args.depth_registered
        )
        self._camera_of = inputs.camera_source(args) if args.camera else None
        self._said: set[str] = set()
        self._wants_poses = args.command != "adapt"
        if self._wants_poses:
            note(f"{bag.path}: reading {', '.join(filter(None, self._topics))}")
        self._tf_frame, self._tree = tf_frame, bag.tf_tree() if tf_frame else None
        if tf_frame and self._tree:
            own, known = bag.first(self._topics.image).header.frame_id.lstrip("/"), self._tree.frames
            if own != tf_frame.lstrip("/") and (unknown := sorted({own, tf_frame.lstrip("/")} - known)):
                frames = ", ".join(sorted(known)) or "none"
                raise BadInput(f"Its TF lacks {unknown[0]!r}. The images are in {own!r}; TF has: {frames}")

    def recording(self) -> Recording:
        period = min(max(self._bag.period(self._topics.image), _PERIODS[0]), _PERIODS[1])
        return Recording(self._bag.topics[self._topics.image].messages, round(1 / period, 2), self._frames)

    def _frames(self, step: int) -> Iterator[RecordedFrame]:
        start, decoded, faults, fault = None, 0, 0, ""
        for recorded in itertools.islice(self._bag.images(self._topics), 0, None, step):
            start = recorded.time if start is None else start
            try:
                frame = self._decode(recorded, recorded.time - start)
            except BadInput as error:
                faults, fault = faults + 1, str(error)
            else:
                decoded += 1
                yield frame
        if faults:
            message = f"{faults} of {faults + decoded} images cannot be decoded. {fault}"
            if not decoded:
                raise BadInput(message)
            note(f"{self._bag.path}: {message}")

    def _decode(self, recorded: Recorded, elapsed: float) -> RecordedFrame:
        frame = decode_frame(recorded.pair, recorded.info, str(self._topics.info), self._options, self._bits)
        camera, stamp, pose = frame.camera, seconds(frame), None
        if self._camera_of:
            camera = self._camera_of(frame.image)
        elif camera is None and recorded.info is None:
            self._say_once("No poses, for want of a calibration. Give --camera-info, --camera or --fov.")
        else:
            self._say_once(frame.calibration_problem)
        self._say_once(frame.depth_problem)
        if self._tf_frame and self._tree:
            try:
                pose = self._tree.look_up(
                    self._tf_frame, frame.header.frame_id, Instant(stamp, recorded.time)
                )
            except BadInput as error:
                self._say_once(f"Some frames have no pose. {error}")
        number = recorded.pair.number - 1
        return RecordedFrame(
            number, elapsed, stamp, frame.image, camera, frame.depth, frame.header.frame_id, pose
        )

    def _say_once(self, problem: str | None) -> None:
        kind = re.sub(r"[-+\d]", "", problem or "")  # its numbers change from frame to frame
        if problem and self._wants_poses and kind not in self._said:
            self._said.add(kind)
            note(f"{self._bag.path}: " + re.sub("|".join(_OPTIONS), lambda name: _OPTIONS[name[0]], problem))
