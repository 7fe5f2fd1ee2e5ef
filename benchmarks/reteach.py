#!/usr/bin/env python3
"""Measure how far an object's frame shifts when its example is replaced by a new photograph.

    reteach.py --data ../data

Each flat object of `clutter` is taught from its cover, then again from the scene that shows it largest and
whole. The frame's shift is judged by that scene's label. The poses reported in the other scenes change by
more: they also hold the noise of recognition, now from a far smaller picture.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros import Camera, Recognizer
from objrec_ros.errors import ObjrecError
from objrec_ros.geometry.transforms import apply, difference, inverse


def region(label, shape):
    return cv2.fillConvexPoly(np.zeros(shape[:2], np.uint8), np.int32(np.rint(label["corners"])), 1)


def clear_area(scene, label, shape):
    """The label's pixels, or 0 if another object or the image's border cuts it."""
    mine = region(label, shape)
    others = (region(other, shape) for other in scene["objects"] if other is not label)
    whole = np.all((np.array(label["corners"]) >= 0) & (label["corners"] < np.array(shape[1::-1])))
    return int(mine.sum()) * (
        whole and not label.get("ignore") and not any((mine & other).any() for other in others)
    )


def frame_shift(keyframe, pose, camera):
    """The rigid motion between where the new example's pixels are taken to lie and where they truly do."""
    rays, normal = camera.rays(keyframe.surface.inside), pose[:3, 2]
    true = apply(inverse(pose), rays * ((normal @ pose[:3, 3]) / (rays @ normal))[:, None])
    turn = Rotation.align_vectors(keyframe.probes[0] - keyframe.probes[0].mean(0), true - true.mean(0))[0]
    return np.r_[keyframe.probes[0].mean(0) - turn.apply(true.mean(0)), turn.as_rotvec()]


def shifts(folder, example, sightings, calibrated):
    """Return millimetres and degrees for the frame, then for the median report; or why there are none."""
    images = [cv2.imread(str(folder / scene["image"])) for scene, _ in sightings]
    camera = Camera(sightings[0][0]["k"], images[0].shape[1::-1])
    areas = [clear_area(scene, label, image.shape) for (scene, label), image in zip(sightings, images)]
    best, name = int(np.argmax(areas)), example["name"]
    if not areas[best]:
        return "never whole"
    with Recognizer() as recognizer:
        recognizer.learn(name, cv2.imread(str(folder / example["image"])), width=example["width"])
        photograph = images.pop(best)
        before = [recognizer.recognize(image, camera) for image in images]
        try:
            mask = region(sightings[best][1], photograph.shape)
            recognizer.learn(name, photograph, mask=mask, camera=camera if calibrated else None, replace=True)
        except ObjrecError:
            return "refused"
        (keyframe,) = recognizer.library.snapshot().shapes[name]().keyframes.values()
        after = [recognizer.recognize(image, camera) for image in images]
    moved = frame_shift(keyframe, np.array(sightings[best][1]["pose"]), camera)
    changes = [
        difference(new[0].pose, old[0].pose) for old, new in zip(before, after) if len(old) == len(new) == 1
    ]
    if not changes:
        return "not seen again"
    sizes = np.linalg.norm(np.reshape([moved, *changes], (-1, 2, 3)), axis=2) * [1000, 180 / np.pi]
    return np.r_[sizes[0], np.median(sizes[1:], axis=0)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--every", type=int, default=1, help="use every Nth object, for a quick look")
    parser.add_argument("--uncalibrated", action="store_true", help="teach again without a camera")
    args = parser.parse_args()
    folder = args.data / "clutter"
    truth, results = json.loads((folder / "truth.json").read_text()), []
    for example in truth["train"][:: args.every]:
        shown = [(scene, label) for scene in truth["scenes"] for label in scene["objects"]]
        sightings = [(scene, label) for scene, label in shown if label["name"] == example["name"]]
        results += [shifts(folder, example, sightings, not args.uncalibrated)] if sightings else []
    measured = [result for result in results if not isinstance(result, str)]
    print(len(measured), "objects measured;", dict(Counter(r for r in results if isinstance(r, str))))
    for title, row in zip(["median", "90 %", "worst"], np.percentile(measured, [50, 90, 100], axis=0)):
        print("{:8}frame {:5.2f} mm {:5.2f} deg   reported poses {:5.2f} mm {:5.2f} deg".format(title, *row))


if __name__ == "__main__":
    main()
