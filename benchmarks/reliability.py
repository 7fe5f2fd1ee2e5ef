#!/usr/bin/env python3
"""Is a stated probability true? `diagram` draws how often each is right; `adapt` counts false detections.

reliability.py diagram adapt --data DATA
"""

import json
from pathlib import Path
from unittest import mock

import cv2
import fit_calibration
import numpy as np
import score
from fit_calibration import HELD_OUT
from matplotlib.figure import Figure
from trials import LabelledSet, run_cases, show

from objrec_ros import Recognizer, fitted

KITCHENS = 90  # the set `empty` shows houses up to this scene, and kitchens from it on


def diagram(args):
    """Stated probability against the share that was right, under weights that were fitted without the set.

    Run fit_calibration.py --held-out first.
    """
    figure = Figure(figsize=(5, 5), layout="tight")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    for label, marker in zip(HELD_OUT, "os^vD"):
        weights = json.loads((args.work / f"without-{label}.json").read_text())
        with mock.patch.dict(fitted.numbers("calibration"), weights):
            row, claims = score.run("objrec", args.data / label, every=args.every)
        show(label, row)
        bands = list(score.reliability(claims))
        for low, high, count, stated, right in bands:
            show(f"  {low:.2f} to {high:.2f}", {"detections": count, "stated": stated, "right": right})
        _, _, count, stated, right = np.transpose(bands)
        errors = np.sqrt(stated * (1 - stated) / count)
        axes.errorbar(stated, right, errors, marker=marker, capsize=2, linewidth=1, label=label)
    axes.set(xlabel="Stated probability", ylabel="Share that was right (± 1 standard error)")
    axes.set(xlim=(0, 1.02), ylim=(-0.02, 1.02))
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(args.out, dpi=110)


def adapt(args):
    """False detections before and after adapting to every second kitchen, and what that costs."""
    empty, kitchen = LabelledSet(args.data / "empty"), LabelledSet(args.data / "kitchen", 4 * args.every)
    recognizer, rng = empty.teach(Recognizer()), np.random.default_rng(0)
    kitchens = empty.images()[KITCHENS :: args.every]
    tests = {
        "other kitchens": kitchens[1::2],
        "the same, from elsewhere": [moved(image, rng) for image in kitchens[::2] for _ in range(3)],
    }
    for when, frames in (("before", []), ("after", kitchens[::2])):
        recognizer.adapt(frames)
        for label, images in tests.items():
            found = (recognizer.recognize(image, min_probability=0.1) for image in images)
            stated = np.array([each.probability for detections in found for each in detections])
            counts = {f"over {least}": int(np.sum(stated >= least)) for least in (0.5, 0.1)}
            show(f"{when}: {label}", {"frames": len(images)} | counts)
        show(f"{when}: the set kitchen", kitchen.search(recognizer))


def moved(image, rng):
    """The same place, after the camera has moved a little and changed its exposure."""
    size = image.shape[1::-1]
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    seen = abs(corners - rng.uniform(0, 0.1, (4, 2)))
    warp = cv2.getPerspectiveTransform(np.float32(seen * size), np.float32(corners * size))
    noisy = cv2.warpPerspective(image, warp, size) * rng.uniform(0.8, 1.1) + rng.normal(0, 2, image.shape)
    return np.uint8(noisy.clip(0, 255))


def main():
    parser = fit_calibration.parser(__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/reliability.png"))
    run_cases(parser, diagram, adapt)


if __name__ == "__main__":
    main()
