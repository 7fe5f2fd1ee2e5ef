#!/usr/bin/env python3
"""Teach a model castle's tower from real RGB-D, and follow it through ViSP's `castel` sequence.

    castel.py /usr/share/visp-images-data/ViSP-images/mbt-depth/castel

The sequence comes with Debian's visp-images-data. It has no true poses, so the reference is the castle's
motion by point-to-plane ICP on its depth, which uses no pixel of the pictures.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import cKDTree

from objrec_ros import Camera, Recognizer
from objrec_ros.geometry.transforms import apply, difference, inverse, moved

SIZE = (640, 480)
COLOUR = Camera([[615.167, 0, 312.189], [0, 615.168, 243.437], [0, 0, 1]], SIZE)  # from chateau.xml
DEPTH = Camera([[476.054, 0, 311.485], [0, 476.053, 246.283], [0, 0, 1]], SIZE)  # from chateau_depth.xml
DEPTH_UNIT = 0.000124986647  # metres
TOWER = {0: (335, 30, 275, 310), 15: (350, 30, 280, 310)}  # its roi in the frames that are taught
PIXELS = np.indices(SIZE[::-1])[::-1].reshape(2, -1).T


def read_frame(folder, index):
    """Return the picture, and the depth in metres registered to it."""
    image = cv2.imread(str(folder / f"castel/image_{index:04}.pgm"), cv2.IMREAD_GRAYSCALE)
    raw = DEPTH_UNIT * np.fromfile(folder / f"castel/depth_image_{index:04}.bin", "<u2", offset=8)
    points = apply(
        inverse(np.loadtxt(folder / "depth_M_color.txt")), (DEPTH.rays(PIXELS) * raw[:, None])[raw > 0]
    )
    columns, rows = np.rint(COLOUR.project(points)).astype(int).T
    inside = (columns >= 0) & (columns < SIZE[0]) & (rows >= 0) & (rows < SIZE[1])
    depth = np.full(SIZE[::-1], np.inf, np.float32)
    np.minimum.at(depth, (rows[inside], columns[inside]), points[inside, 2])
    return image, depth


def castle_mask(depth):
    """The castle is the largest thing within reach."""
    near = cv2.morphologyEx(np.uint8(depth < 0.4), cv2.MORPH_CLOSE, np.ones((7, 7)))
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(near)
    return np.uint8(labels == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax())


def cloud(depth, every):
    points = COLOUR.rays(PIXELS) * np.nan_to_num(depth.reshape(-1, 1), posinf=0)
    return points[(castle_mask(depth) & np.isfinite(depth)).ravel() > 0][::every]


def motions(depths):
    """Yield each frame's camera-from-first-camera."""
    first, motion = cloud(depths[0], 3), np.eye(4)
    tree = cKDTree(first)
    patches = first[tree.query(first, 30)[1]]
    patches -= patches.mean(1, keepdims=True)
    normals = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)[1][..., 0]
    for depth in depths:
        points = cloud(depth, 23)
        for _ in range(20):
            here = apply(motion, points)
            gaps, nearest = tree.query(here)
            close = gaps < 3 * np.median(gaps) + 1e-4
            here, there, normal = here[close], first[nearest[close]], normals[nearest[close]]
            rows = np.c_[normal, np.cross(here - motion[:3, 3], normal)]
            motion = moved(motion, np.linalg.lstsq(rows, ((there - here) * normal).sum(1), rcond=None)[0])
        yield inverse(motion)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    frames = [read_frame(folder, index) for index in range(30)]
    recognizer = Recognizer()

    def teach(index, **options):
        image, depth = frames[index]
        recognizer.learn(
            "tower", image, castle_mask(depth), TOWER[index], depth=depth, camera=COLOUR, **options
        )

    def report(title, sensed):
        errors = []
        for (image, depth), truth in zip(frames[1:], truths[1:]):
            found = recognizer.recognize(image, camera=COLOUR, depth=depth if sensed else None)
            errors += [difference(detection.pose, truth) for detection in found[:1] if detection.has_position]
        shift, turn = np.linalg.norm(np.reshape(errors, (-1, 2, 3)), axis=2).T * [[1000], [180 / np.pi]]
        print(
            f"{title:35}posed {len(errors)}/{len(frames) - 1}  median {np.median(shift):.1f} mm "
            f"{np.median(turn):.2f} deg  worst {shift.max():.1f} mm {turn.max():.2f} deg"
        )

    teach(0)
    start = recognizer.recognize(frames[0][0], camera=COLOUR, depth=frames[0][1])[0].pose
    truths = [motion @ start for motion in motions([depth for _, depth in frames])]
    print(f"the castle turns {np.degrees(np.linalg.norm(difference(truths[-1], start)[3:])):.0f} degrees")
    report("pictures alone", sensed=False)
    report("with depth", sensed=True)
    teach(15, replace=True)
    report("with depth, replaced by frame 15", sensed=True)


if __name__ == "__main__":
    main()
