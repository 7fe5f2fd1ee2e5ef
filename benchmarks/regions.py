#!/usr/bin/env python3
"""Compare the regions found from a loose box, and from nothing, with the masks of labelled sets.

regions.py toys kitchen linemod --data ../data
"""

import argparse
import json
import time
from pathlib import Path

import cv2
import numpy as np
from score import loose_box

from objrec_ros.errors import NothingToLearn
from objrec_ros.learning.arguments import make_example


def overlap(image, mask, roi):
    """Return the found region's intersection over union with the mask, or NaN if it is refused."""
    try:
        example = make_example(image, roi=roi)
    except NothingToLearn:
        return np.nan
    (x, y), (h, w) = example.offset, example.mask.shape
    shared = np.count_nonzero(example.mask[mask[y : y + h, x : x + w] > 0])
    return shared / (np.count_nonzero(example.mask) + np.count_nonzero(mask) - shared)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--regions", nargs="+", choices=["box", "auto"], default=["box", "auto"])
    parser.add_argument("--every", type=int, default=1, help="use every Nth example")
    args = parser.parse_args()
    for folder in (args.data / name for name in args.sets):
        for region in args.regions:
            scores, seconds = [], []
            for example in json.loads((folder / "truth.json").read_text())["train"][:: args.every]:
                image = cv2.imread(str(folder / example["image"]))
                mask = cv2.imread(str(folder / example["mask"]), cv2.IMREAD_GRAYSCALE)
                start = time.process_time()
                scores.append(overlap(image, mask, loose_box(mask) if region == "box" else "auto"))
                seconds.append(time.process_time() - start)
            print(
                f"{folder.name:15}{region:6}iou {np.nanmean(scores):.3f}  worst {np.nanmin(scores):.3f}  "
                f"refused {np.isnan(scores).sum()} of {len(scores)}  cpu {1e3 * np.mean(seconds):.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
