"""The live camera: its three subscriptions, and frames for whoever waits for one."""

from __future__ import annotations

import dataclasses
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rclpy.node import Node

from objrec_ros.arrays import Bytes
from objrec_ros.errors import BadInput, ObjrecError
from objrec_ros.frames.decoding import CameraFrame, decode_frame
from objrec_ros.frames.encodings import BitDepth, decode_image
from objrec_ros.frames.synchronizer import Pair, Pairing, seconds
from objrec_ros.msg import Capture
from objrec_ros.node.calibration_listener import CalibrationListener
from objrec_ros.node.captures import is_supplied, supplied_frame
from objrec_ros.node.parameters import Settings
from objrec_ros.node.subscription import ImageSubscription

SILENCE = 5.0  # seconds without an image after which the camera counts as dead
_TRANSIT = 1.0  # seconds: an older stamp means another clock, not a frame that was on its way
_DEPTH_PATIENCE = 1.0  # seconds that a call's first frame waits for depth, which may be just subscribed to
_RECENT = (0.2, 0.3, 1.2)  # seconds: a recent frame's least age, their spacing, and the greatest age


class NoImage(ObjrecError):
    """The live camera gave no frame in time."""


class Feed:
    """Subscribes while the node is enabled or a call needs the camera. Times ignore /clock."""

    def __init__(self, node: Node, settings: Callable[[], Settings]) -> None:
        self._node, self._settings = node, settings
        self.pairing = Pairing()
        self.images = ImageSubscription(node, "image", "image_transport", self._on_image)
        self._depths = ImageSubscription(node, "depth", "depth_image_transport", self.pairing.add_depth)
        self._calibration = CalibrationListener(node, self.images.base)
        self._callers: set[object] = set()  # a token for each call that is waiting for frames
        self._bits = BitDepth()
        self._recent: deque[tuple[float, Any]] = deque(maxlen=4)  # when each image came, and its message
        self._refresh = node.create_guard_condition(self.follow)
        self._heard_at = time.monotonic()
        self._why_silent = ""
        self.follow()
        self._heard_at = math.inf  # the wait starts once the node spins

    def follow(self) -> None:
        """Keep the subscriptions as the parameters and publishers want them. Runs on the executor."""
        settings, now = self._settings(), time.monotonic()
        wanted = settings.enabled or bool(self._callers)
        self.images.follow(wanted, settings.image_transport, settings.reliability)
        self._depths.follow(wanted, settings.depth_image_transport, settings.reliability)
        self._calibration.follow()
        self.pairing.expect_depth(wanted and bool(self._depths.offered))
        if not wanted or self._heard_at > now:
            self._heard_at = now
        elif now - self._heard_at > SILENCE / 2:
            self._why_silent = self.images.why_silent(now - self._calibration.heard_at < SILENCE)

    def silence(self) -> str | None:
        """Say why no images come, if none have for a while."""
        return self._no_image() if time.monotonic() - self._heard_at > SILENCE else None

    def decode(self, pair: Pair) -> CameraFrame:
        calibration = self._calibration
        frame = decode_frame(pair, calibration.info, calibration.topic, self._settings().camera, self._bits)
        if pair.depth_offset is None and (self._depths.offered or self._depths.remapped):
            cure = "Check the topic, and the parameters depth_image_transport and reliability."
            return dataclasses.replace(frame, depth_problem=f"No depth comes on {self._depths.topic}. {cure}")
        return frame

    def frame(self, capture: Capture) -> CameraFrame:
        """Return the picture in a request, or else the first frame taken after this call."""
        if is_supplied(capture):
            return supplied_frame(capture, self._settings().camera)
        with self.watching() as frames:
            return next(frames)

    def recent(self, frame: CameraFrame) -> list[Bytes]:
        """Return a few images from the second before a live frame, without waiting. They show what moves."""
        (least, _, greatest), now, images = _RECENT, time.monotonic(), []
        for arrived, message in list(self._recent):
            if least < now - arrived < greatest:
                with suppress(BadInput):
                    images.append(decode_image(message, self._bits))
        return [image for image in images if image.shape == frame.image.shape][-3:]

    @contextmanager
    def watching(self, interrupted: Callable[[], bool] = lambda: False) -> Iterator[Iterator[CameraFrame]]:
        """Give the frames taken from now on, skipping those that come while the caller is busy."""
        self._callers.add(token := object())
        self._refresh.trigger()
        try:
            yield self._frames(
                self.pairing.received, self._node.get_clock().now().nanoseconds * 1e-9, interrupted
            )
        finally:
            self._callers.discard(token)

    def _frames(self, after: int, asked: float, interrupted: Callable[[], bool]) -> Iterator[CameraFrame]:
        deadline = time.monotonic() + SILENCE
        patience: float | None = _DEPTH_PATIENCE
        while not interrupted():
            pair = self.pairing.take(after, 0.1, patience)
            if self.pairing.closed:
                raise NoImage("The node is shutting down.")
            if pair is not None:
                after = pair.number
                # A robot that moves and then calls must not be answered from a frame taken on the way.
                if not 0 < asked - seconds(pair.image) < _TRANSIT or time.monotonic() > deadline:
                    yield self.decode(pair)
                    asked, patience, deadline = 0.0, None, time.monotonic() + SILENCE
            elif time.monotonic() > deadline:
                raise NoImage(self._no_image())

    def _no_image(self) -> str:
        return f"No image has come on {self.images.topic} for {SILENCE:.0f} s. {self._why_silent}"

    def _on_image(self, message: Any) -> None:
        self._heard_at = time.monotonic()
        self.pairing.add_image(message)
        if not self._recent or self._heard_at - self._recent[-1][0] > _RECENT[1]:
            self._recent.append((self._heard_at, message))
