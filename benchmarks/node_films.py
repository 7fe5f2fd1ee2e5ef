"""What node_stream.py teaches, and the camera frames that it plays in a loop."""

import json
from typing import NamedTuple

import cv2
import numpy as np
import score
from scipy.spatial.transform import Rotation

import scenes
from objrec_ros import Camera

WIDTH = 0.135  # metres, of a cover
IN_VIEW, NEWCOMERS = 10, 5  # objects on the table, and those that are put beside them in turn
SWAY, SWAY_FRAMES = 1.0, 45  # degrees by which the camera turns each way, and the frames that takes


class Film(NamedTuple):
    camera: Camera
    in_view: list  # names, one for each instance that is always there
    frames: list  # (image, depth or None, the name of a newcomer or None)


def covers(data, recognizer):
    """Teach 100 covers. Three of them are in view."""
    train = json.loads((data / "covers/truth.json").read_text())["train"]
    pictures = {each["name"]: cv2.imread(str(data / "covers" / each["image"])) for each in train}
    for name, picture in pictures.items():
        recognizer.learn(name, picture, width=WIDTH)
    background = cv2.resize(cv2.imread(str(min((data / "milieu").iterdir()))), scenes.VGA)
    return drifting(dict(list(pictures.items())[10::30]), background)


def drifting(pictures, background):
    """Three pictures, by name, drift and turn, and end where they began."""
    in_view, frames = list(pictures), []
    for number in range(180):
        image = background
        for place, name in enumerate(in_view):
            phase = 2 * np.pi * (number / 180 + place / 3)
            cos, sin = np.cos(phase), np.sin(phase)
            position = 0.21 * (place - 1) + 0.02 * cos, 0.08 * sin, 0.55 + 0.04 * cos
            pose = scenes.pose(position, (20 * sin, 25 * cos, 15 * sin))
            image = scenes.paste(image, pictures[name], scenes.projection(pictures[name], WIDTH, pose))
        frames.append((scenes.photograph(image, number), None, None))
    return Film(scenes.CAMERA, in_view, frames)


def tabletop(data, recognizer):
    """Teach the set's examples. A swaying camera sees ten objects, and every three seconds an eleventh.

    The fullest scene is filled up with objects from the others, which show the same table to the same camera.
    A newcomer is one that a search of the still picture finds, so that its delay is the node's own.
    """
    folder = data / "tabletop"
    truth = json.loads((folder / "truth.json").read_text())
    score.teach(recognizer, lambda k, image: Camera(k, image.shape[1::-1]), folder, truth["train"])
    taught = recognizer.objects

    def labels(scene):
        return [each for each in scene["objects"] if each["name"] in taught and not each.get("ignore")]

    fullest, *others = sorted((s for s in truth["scenes"] if "depth" in s), key=lambda s: -len(labels(s)))
    table, placed, newcomers = _read(folder, fullest), list(fullest["objects"]), {}
    camera, in_view = Camera(fullest["k"], scenes.VGA), [each["name"] for each in labels(fullest)]
    for scene, label in ((other, each) for other in others for each in labels(other)):
        name = label["name"]
        if name in in_view or name in newcomers or any(_overlap(label, other) for other in placed):
            continue
        image, depth = fuller = _with_object(table, _read(folder, scene), label)
        if len(in_view) < IN_VIEW:
            table, placed, in_view = fuller, [*placed, label], [*in_view, name]
        elif len(newcomers) < NEWCOMERS and name in [
            d.name for d in recognizer.recognize(image, camera, depth)
        ]:
            newcomers[name] = fuller
    alone = _swaying(table, camera, None)
    frames = [frame for name, still in newcomers.items() for frame in alone + _swaying(still, camera, name)]
    return Film(camera, in_view, frames or alone)


def _read(folder, scene):
    return cv2.imread(str(folder / scene["image"])), cv2.imread(
        str(folder / scene["depth"]), cv2.IMREAD_UNCHANGED
    )


def _overlap(one, other):
    (a, b, c, d), (e, f, g, h) = one["box"], other["box"]
    return a < g and e < c and b < h and f < d


def _with_object(table, source, label):
    mask = cv2.fillPoly(np.zeros(table[1].shape, np.uint8), [np.int32(np.rint(label["polygon"]))], 1)
    inside = cv2.dilate(mask, np.ones((7, 7), np.uint8)) > 0  # with its own edge
    return np.where(inside[..., None], source[0], table[0]), np.where(inside, source[1], table[1])


def _swaying(still, camera, newcomer):
    """A turn about the camera's centre is a homography, and changes depth by too little to matter."""
    frames = []
    for number, phase in enumerate(np.linspace(0, 2 * np.pi, SWAY_FRAMES, endpoint=False)):
        turn = Rotation.from_rotvec(
            np.radians(SWAY) * np.array([np.sin(phase), np.cos(phase), 0])
        ).as_matrix()
        warp = camera.k @ turn @ np.linalg.inv(camera.k)
        image = cv2.warpPerspective(still[0], warp, camera.size, borderMode=cv2.BORDER_REPLICATE)
        depth = cv2.warpPerspective(still[1], warp, camera.size, flags=cv2.INTER_NEAREST)
        frames.append((scenes.photograph(image, number, gain=1.0), depth, newcomer))
    return frames
