#!/usr/bin/env python3
"""The accuracy gate: figures on 260 hard, seeded scenes, and the bounds that the tests hold them to.

Solids stand in clutter and on tables, among look-alikes and strangers, partly hidden and in other light. Flat
prints are tilted, small and partly hidden, beside prints that were never taught. No labelled data is needed.
With --without, it shows which figures break when a kind of evidence is switched off.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from generated.materials import cutting
from generated.scenes import make_scene, make_world
from generated.things import Pictures, photographed, to_grey
from scipy.stats import chi2
from skimage import data

from objrec_ros import Recognizer
from objrec_ros.errors import NothingToLearn
from objrec_ros.geometry.homography import transform
from objrec_ros.geometry.polygons import intersection_over_union
from objrec_ros.geometry.transforms import difference
from objrec_ros.learning import description
from objrec_ros.model.canvas import hull_of

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
import scenes

# The least and the most of each figure. False detections are per scene.
BOUNDS = {
    "solids found": (0.59, 1.0),
    "solids false": (0.0, 1.3),
    "prints found": (0.97, 1.0),
    "prints false": (0.0, 0.08),
    "poses covered": (0.85, 1.0),
}
_SOLID_SCENES, _PRINT_SCENES = 160, 100
# The other solids of 40, and the other prints, are strangers.
_TAUGHT_SOLIDS, _TAUGHT_PRINTS, _PRINTS = 28, 12, 18
_WIDTH = 0.15  # metres, of each print
_CLEAR, _TOO_SMALL = 0.6, 900  # the visible share and the area in pixels from which a solid must be found


def photographs():
    return [
        np.ascontiguousarray(load()[..., ::-1])
        for load in (data.astronaut, data.coffee, data.chelsea, data.rocket)
    ] + [np.ascontiguousarray(data.stereo_motorcycle()[0][..., ::-1])]


def solids(camera):
    """Recall and false detections on generated solids. `camera` is applied to every picture."""
    rng, recognizer, counts = np.random.default_rng(2027), Recognizer(), Counter()
    pictures = Pictures([scenes.textured(seed) for seed in range(8)], photographs())
    world = make_world(rng, pictures, 40)
    for number, thing in enumerate(world.things[:_TAUGHT_SOLIDS]):
        try:
            recognizer.learn(str(number), camera(thing.example.pixels), thing.example.mask)
        except NothingToLearn:
            continue
    for _ in range(_SOLID_SCENES):
        scene = make_scene(rng, world, pictures.photographs, side=320, unit=27)
        found = recognizer.recognize(camera(scene.picture))
        for instance in scene.instances:
            if instance.thing < _TAUGHT_SOLIDS and not instance.stranger:
                outline = transform(instance.from_example, hull_of(world.things[instance.thing].example))
                hits = [
                    d
                    for d in found
                    if d.name == str(instance.thing) and intersection_over_union(d.outline, outline) > 0.5
                ]
                found = [each for each in found if each not in hits[:1]]
                if instance.visible > _CLEAR and cv2.contourArea(np.float32(outline)) > _TOO_SMALL:
                    counts.update(due=1, found=bool(hits))
        counts["false"] += len(found)
    return {"solids found": counts["found"] / counts["due"], "solids false": counts["false"] / _SOLID_SCENES}


def prints(camera):
    """Recall, false detections and the share of true poses in the stated 95 % ellipsoid, on flat prints."""
    rng, recognizer, counts, backdrops = np.random.default_rng(2028), Recognizer(), Counter(), photographs()
    faces = [scenes.textured(100 + n) for n in range(_PRINTS)]
    for n in range(_TAUGHT_PRINTS, _PRINTS):  # each stranger shares a part with a taught print
        faces[n][:60] = faces[n - _TAUGHT_PRINTS][:60]
    for n in range(_TAUGHT_PRINTS):
        recognizer.learn(str(n), camera(faces[n]), width=_WIDTH)
    for _ in range(_PRINT_SCENES):
        picture, poses = cutting(rng, backdrops, scenes.VGA, 0.6), {}
        for n, x in zip(rng.choice(_PRINTS, 3, replace=False), (-0.4, 0, 0.4)):
            distance = rng.uniform(0.5, 1.1)
            poses[str(n)] = pose = scenes.pose(
                distance * np.array([x, rng.uniform(-0.25, 0.25), 1]), rng.uniform(-1, 1, 3) * [40, 40, 180]
            )
            homography = scenes.projection(faces[n], _WIDTH, pose)
            picture = scenes.paste(picture, faces[n], homography)
            corner = np.int32(scenes.corners(faces[n], homography)[0]).tolist()
            cv2.circle(
                picture, corner, int(rng.uniform(0, 45) / distance), rng.integers(0, 256, 3).tolist(), -1
            )
        counts["due"] += sum(int(name) < _TAUGHT_PRINTS for name in poses)
        for found in recognizer.recognize(camera(photographed(picture, rng)), scenes.CAMERA):
            if (pose := poses.pop(found.name, None)) is None:
                counts["false"] += 1
            else:
                error = difference(pose, found.pose)
                counts.update(
                    found=1, covered=int(error @ np.linalg.solve(found.covariance, error) < chi2.ppf(0.95, 6))
                )
    return {
        "prints found": counts["found"] / counts["due"],
        "prints false": counts["false"] / _PRINT_SCENES,
        "poses covered": counts["covered"] / max(counts["found"], 1),
    }


def broken(figures):
    """Those that are out of bounds."""
    return {name: value for name, value in figures.items() if not BOUNDS[name][0] <= value <= BOUNDS[name][1]}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--without", choices=["colour", "edges", "patches"])
    without = parser.parse_args().without
    if maker := {"edges": "_edge_points", "patches": "_patches"}.get(without):
        make = getattr(description, maker)
        mock.patch.object(description, maker, lambda *arguments: make(*arguments)[:0]).start()
        mock.patch("objrec_ros.learning.clustering._FEWEST_FEATURES", 0).start()
    camera = to_grey if without == "colour" else np.asarray
    figures = solids(camera) | prints(camera)
    for name, value in figures.items():
        print(f"{name:16}{value:.3f}  {'FAILS' if name in broken(figures) else 'holds'} {BOUNDS[name]}")
    return bool(broken(figures))


if __name__ == "__main__":
    sys.exit(main())
