"""Which of a bag's topics are the camera's."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from os.path import commonpath
from typing import Any

from objrec_ros.errors import BadInput
from objrec_ros.frames.bags import IMAGE_TYPES, INFO_TYPE, Bag, Topics

_DEPTH_ONLY = ("16UC1", "32FC1", "64FC1")  # encodings; mono16 may be either
_TRANSPORTS = ("", "/compressed", "/compressedDepth")


def choose_topics(bag: Bag, args: Namespace) -> Topics:
    """Take those that the options name. Else take the only camera, with its CameraInfo and its depth."""
    images = [name for name, topic in bag.topics.items() if topic.kind in IMAGE_TYPES]
    infos = [name for name, topic in bag.topics.items() if topic.kind == INFO_TYPE]
    depths = [name for name in images if _is_depth(name, bag.first(name))]
    pictures = [name for name in images if name not in depths]
    if args.image:
        image = _named(args.image, images, "image")
    elif len(pictures) == 1:
        (image,) = pictures
    elif pictures:
        listed = ", ".join(f"{name} ({bag.topics[name].messages} frames)" for name in pictures)
        raise BadInput(f"It has several image topics. Choose one with --image: {listed}")
    elif depths:
        raise BadInput(
            f"Its images are encoded as depth. If one is a picture, give --image: {', '.join(depths)}"
        )
    else:
        raise BadInput(f"It has no images. Its topics are: {', '.join(bag.topics) or 'none'}")

    frame = bag.first(image).header.frame_id.lstrip("/")

    def in_frame(name: str) -> bool:
        return bool(bag.first(name).header.frame_id.lstrip("/") == frame)

    base = image.removesuffix("/compressed")
    info: str | None = base.rpartition("/")[0] + "/camera_info"  # where the node looks
    if args.camera_info:
        info = _named(args.camera_info, infos, "CameraInfo")
    elif info not in infos:
        candidates = list(filter(in_frame, infos))
        info = candidates[0] if len(candidates) == 1 else None

    if args.depth:
        return Topics(image, _named(str(args.depth), images, "depth"), info)
    # Registered depth has the image's frame. Any other is still taken, so that decoding says what it lacks.
    others = [] if args.no_depth else [name for name in depths if name != image]
    depth = max(
        others, key=lambda name: (in_frame(name), len(commonpath([f"/{name}", f"/{image}"]))), default=None
    )
    return Topics(image, depth, info)


def _is_depth(topic: str, message: Any) -> bool:
    encoding = getattr(message, "encoding", None) or getattr(message, "format", "").partition(";")[0]
    return encoding in _DEPTH_ONLY or (encoding == "mono16" and "depth" in topic.lower())


def _named(typed: str, topics: Sequence[str], kind: str) -> str:
    for transport in _TRANSPORTS:
        for topic in topics:
            if topic.lstrip("/") == typed.strip("/") + transport:
                return topic
    raise BadInput(f"It has no {kind} topic {typed}. It has: {', '.join(topics) or 'none'}")
