#!/usr/bin/env python3
"""Is a stated probability true? `diagram` draws how often each is right; `adapt` counts false detections.

reliability.py diagram adapt --data DATA
"""

from pathlib import Path

import cv2
import fitting
import numpy as np
import score
from matplotlib.figure import Figure
from trials import LabelledSet, run_cases, show

from objrec_ros import Recognizer

# Sets, and the number of distractors.
RUNS = {
    "clutter, empty": (["clutter", "empty"], 0),
    "clutter, empty; 1,000 more objects": (["clutter", "empty"], 1000),
    "toys, linemod, empty": (["toys", "linemod", "empty"], 0),
}
KITCHENS = 90  # the set `empty` shows houses up to this scene, and kitchens from it on


def diagram(args):
    """Stated probability against the share that was right, in bands."""
    posters, claims = sorted(args.data.resolve().glob("distractors/*.jpg")), {}
    figure = Figure(figsize=(5, 5), layout="tight")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    for (label, (names, more)), marker in zip(RUNS.items(), "os^"):
        for name in names:
            if (name, more) not in claims:
                row, claims[name, more] = score.run("objrec", args.data / name, posters[:more], args.every)
                show(f"{name} + {more}", row)
        bands = list(score.reliability([claim for name in names for claim in claims[name, more]]))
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
    parser = fitting.parser(__doc__)
    parser.add_argument("--every", type=int, default=1, help="use every Nth scene")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "reliability.png")
    run_cases(parser, diagram, adapt)


if __name__ == "__main__":
    main()
