#!/usr/bin/env python3
"""Compare the cuts from a loose box, a point or nothing with labelled masks, and count refused rooms.

regions.py --data DATA linemod tabletop board --unseen
regions.py --data DATA empty
regions.py --data DATA linemod --painted-out
"""

import argparse
import json
import time
from pathlib import Path

import cv2
import numpy as np
from score import loose_box, open_system, teach

from objrec_ros.errors import NothingToLearn
from objrec_ros.learning.arguments import make_example

FITTED_SETS = ["linemod", "tabletop", "kitchen-views", "toys", "turntable", "groceries"]


def fitted_names(data):
    """The objects that the segmenter is fitted on: every other one of some sets."""
    truths = (json.loads((data / name / "truth.json").read_text()) for name in FITTED_SETS)
    return {name for truth in truths for name in sorted({e["name"] for e in truth["train"]})[::2]}


def labelled(folder, example):
    """Return an example's picture, mask and sensed depth. That of a posed example is rendered: None."""
    sensed = "depth" in example and "pose" not in example
    return (
        cv2.imread(str(folder / example["image"])),
        cv2.imread(str(folder / example["mask"]), cv2.IMREAD_GRAYSCALE),
        cv2.imread(str(folder / example["depth"]), cv2.IMREAD_UNCHANGED) if sensed else None,
    )


def click(mask, rng):
    """A pixel that somebody might click: anywhere well inside the object."""
    inward = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return rng.choice(np.argwhere(inward >= inward.max() / 2))[::-1]


def cut(image, **given):
    """Return the mask in the whole picture and its certainty, or None if it is refused."""
    try:
        example = make_example(image, **given)
    except NothingToLearn:
        return None
    (x, y), (h, w) = example.offset, example.mask.shape
    mask = np.zeros(image.shape[:2], bool)
    mask[y : y + h, x : x + w] = example.mask
    return mask, example.certainty


def score_cuts(folder, examples, region, with_depth):
    rng, rows, start = np.random.default_rng(0), [], time.process_time()
    for example in examples:
        image, truth, depth = labelled(folder, example)
        given = {"box": {"roi": loose_box(truth)}, "point": {"point": click(truth, rng)}}
        if found := cut(image, depth=depth if with_depth else None, **given.get(region, {"roi": "auto"})):
            mask, certainty = found
            rows.append((np.sum(mask & (truth > 0)) / np.sum(mask | (truth > 0)), certainty))
    overlap, certainty = np.reshape(rows, (-1, 2)).T
    return (
        f"iou {overlap.mean():.3f}  under 0.7: {np.mean(overlap < 0.7):.2f}  "
        f"certainty {certainty.mean():.2f}  refused {len(examples) - len(rows)} of {len(examples)}  "
        f"cpu {1e3 * (time.process_time() - start) / len(examples):.0f}"
    )


def score_rooms(paths):
    refused = sum(not cut(cv2.imread(str(path)), roi="auto") for path in paths)
    return f"refused {refused} of {len(paths)}"


def score_painted_out(folder, examples):
    """Teach by loose boxes, and search the same pictures with the object filled in from its surroundings."""
    recognizer, make_camera = open_system("objrec")
    teach(recognizer, make_camera, folder, examples, "box")
    reported = 0
    for example in examples:
        image, mask, _ = labelled(folder, example)
        gone = cv2.inpaint(image, cv2.dilate(mask, np.ones((7, 7), np.uint8)), 3, cv2.INPAINT_TELEA)
        reported += any(found.name == example["name"] for found in recognizer.recognize(gone))
    return f"painted out, and still reported: {reported} of {len(examples)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--regions", nargs="+", choices=["box", "point", "auto"], default=["box", "point"])
    parser.add_argument("--every", type=int, default=1, help="use every Nth example")
    parser.add_argument("--unseen", action="store_true", help="only objects that nothing was fitted on")
    parser.add_argument("--no-depth", action="store_true", help="withhold the examples' depth")
    parser.add_argument("--painted-out", action="store_true", help="is the backdrop alone reported?")
    args = parser.parse_args()
    seen = fitted_names(args.data) if args.unseen else set()
    for folder in (args.data / name for name in args.sets):
        truth = json.loads((folder / "truth.json").read_text())
        examples = [example for example in truth["train"] if example["name"] not in seen][:: args.every]
        if not any(scene["objects"] for scene in truth["scenes"]):
            rooms = [folder / scene["image"] for scene in truth["scenes"][:: args.every]]
            print(f"{folder.name:15}{score_rooms(rooms)}")
        elif args.painted_out:
            print(f"{folder.name:15}{score_painted_out(folder, examples)}")
        else:
            for region in args.regions:
                scores = score_cuts(folder, examples, region, not args.no_depth)
                print(f"{folder.name:15}{region:6}{scores}", flush=True)


if __name__ == "__main__":
    main()
