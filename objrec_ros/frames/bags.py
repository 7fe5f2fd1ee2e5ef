"""ROS 2 bags, in MCAP or SQLite, read without ROS through the `rosbags` package."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PosixPath
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from objrec_ros.errors import BadInput
from objrec_ros.frames.synchronizer import Pair, paired, seconds
from objrec_ros.frames.tf_tree import TfTree
from objrec_ros.progress import progress

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE = "sensor_msgs/msg/CameraInfo"
_TF_TYPE = "tf2_msgs/msg/TFMessage"
BAG_SUFFIXES = (".mcap", ".db3")
_WAIT = 1.0  # seconds of recording for which an image waits for its depth
_PERIOD_SAMPLES = 8  # messages: enough for a median that a dropped frame does not move
_MOST_WAITING = 60  # images, so that memory is bounded at any frame rate


class Topic(NamedTuple):
    kind: str  # the type of its messages
    messages: int


class Topics(NamedTuple):
    """Those of one camera."""

    image: str
    depth: str | None
    info: str | None


class Recorded(NamedTuple):
    """An image message, with the depth and the CameraInfo that belong to it."""

    time: float  # seconds at which it was recorded
    pair: Pair
    info: Any  # None if there is none


class _UriSafePath(PosixPath):
    """rosbags formats the path into an SQLite URI, where ?, # and % have meanings of their own."""

    def __format__(self, spec: str) -> str:
        return quote(bytes(self))


def is_bag(path: Path) -> bool:
    """Return whether this is a folder that `ros2 bag record` wrote, or one file of such a folder."""
    if not path.is_dir():
        return path.suffix in (*BAG_SUFFIXES, ".bag")
    return (path / "metadata.yaml").is_file() and any(
        file.name.removesuffix(".zstd").endswith(BAG_SUFFIXES) for file in path.iterdir()
    )


class Bag:
    """An open bag. `topics` holds those that have messages, by name."""

    def __init__(self, path: Path) -> None:
        if path.suffix == ".bag" and not path.is_dir():
            raise BadInput(f"{path} is a ROS 1 bag. Convert it with `rosbags-convert`.")
        try:
            from rosbags.rosbag2 import Reader
            from rosbags.typesys import Stores, get_typestore
        except ImportError as error:
            raise BadInput(f"Reading a bag needs the extra `bags`: pip install rosbags ({error}).") from error
        # The four message types that are read are the same in every distribution, so the bag's own
        # definitions, which Humble does not record, are not needed.
        self.path, self._types = path, get_typestore(Stores.ROS2_HUMBLE)
        with self._explained():
            self._reader = Reader(_UriSafePath(path))
            self._reader.open()
        self.topics = {
            name: Topic(str(topic.msgtype), topic.msgcount)
            for name, topic in self._reader.topics.items()
            if topic.msgcount
        }

    def close(self) -> None:
        self._reader.close()

    def first(self, topic: str) -> Any:
        for _, _, message in self._messages([topic]):
            return message
        raise BadInput(f"{self.path} lists {topic} but holds none of it. Run `ros2 bag reindex` on it.")

    def period(self, topic: str) -> float:
        """Return the usual seconds between a topic's first messages; 0 if it has only one."""
        times = [time for _, time, _ in islice(self._messages([topic]), _PERIOD_SAMPLES)]
        return float(np.median(np.diff(times))) if times[1:] else 0.0

    def images(self, topics: Topics) -> Iterator[Recorded]:
        """Yield every image, in order of recording, paired by the node's rule."""
        waiting: deque[Pair] = deque()
        depths: deque[Any] = deque(maxlen=2 * _MOST_WAITING)
        # Here, unlike on a live robot, images that came before the first CameraInfo can have it too.
        infos = deque([self.first(topics.info)] if topics.info else [], 2 * _MOST_WAITING)

        def oldest() -> Recorded:
            pair = waiting.popleft()
            info = min(
                reversed(infos), key=lambda info: abs(seconds(info) - seconds(pair.image)), default=None
            )
            return Recorded(pair.arrived, paired(pair, depths), info)

        number, wait = 0, _WAIT if topics.depth else 0.0
        for topic, time, message in self._messages([name for name in topics if name]):
            while waiting and (time - waiting[0].arrived > wait or len(waiting) > _MOST_WAITING):
                yield oldest()
            if topic == topics.image:
                waiting.append(Pair(number := number + 1, time, message))
            else:
                (depths if topic == topics.depth else infos).append(message)
        while waiting:
            yield oldest()

    def tf_tree(self) -> TfTree:
        tree = TfTree()
        counts = {name: topic.messages for name, topic in self.topics.items() if topic.kind == _TF_TYPE}
        for topic, time, message in progress(self._messages(counts), "TF", "message", sum(counts.values())):
            tree.add(message, time, is_static=topic.endswith("tf_static"))
        return tree

    def _messages(self, topics: Collection[str]) -> Iterator[tuple[str, float, Any]]:
        # The files' own connections: by the folder's, a topic is lost if metadata.yaml states another QoS.
        files = getattr(self._reader.storage, "storages", [self._reader])
        connections = [each for file in files for each in file.connections if each.topic in topics]
        with self._explained():
            for connection, time, data in self._reader.messages(connections) if connections else ():
                yield connection.topic, time * 1e-9, self._types.deserialize_cdr(data, connection.msgtype)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            raise
        except Exception as error:  # damage raises whatever SQLite, a decompressor or a parser makes of it
            raise BadInput(
                f"{self.path} cannot be read as a bag ({error}). If its recording was cut short, "
                "try `ros2 bag reindex` or `mcap recover`."
            ) from error
