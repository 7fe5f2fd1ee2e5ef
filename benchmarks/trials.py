"""What speed.py, ablation.py and reliability.py share: a set that is taught once and searched many times."""

import json
import time

import cv2
import numpy as np
import score


class LabelledSet:
    """Every `every`th scene of the set in `folder`."""

    def __init__(self, folder, every=1):
        truth = json.loads((folder / "truth.json").read_text())
        self.folder, self.examples, self.scenes = folder, truth["train"], truth["scenes"][::every]
        self.top_only = truth["judge"] == "top"

    def images(self):
        return [cv2.imread(str(self.folder / scene["image"])) for scene in self.scenes]

    def teach(self, recognizer):
        """Teach looks alone, with no depth or pose, and return `recognizer`."""
        looks = [{k: each[k] for k in ("name", "image", "mask") if k in each} for each in self.examples]
        score.teach(recognizer, None, self.folder, looks)
        return recognizer

    def accuracy(self, detections):
        """The figures for a list of detections in each scene."""
        judged = [
            (detection, label and {"name": label["name"]})  # without a place, so that no error is measured
            for found, scene in zip(detections, self.scenes)
            for detection, label in score.judge(found, scene, self.top_only)
        ]
        return score.summarize(judged, self.scenes, self.top_only, {})

    def search(self, recognizer):
        """Accuracy, and the median milliseconds a frame."""
        detections, ms = timed(
            lambda image: recognizer.recognize(image, min_probability=score.FLOOR), self.images()
        )
        return self.accuracy(detections) | {"ms": ms}


def timed(function, items, rehearse=True):
    """The results of `function` on each item, and the median milliseconds that it took."""
    if rehearse:
        function(items[0])
    results, seconds = [], []
    for item in items:
        start = time.perf_counter()
        results.append(function(item))
        seconds.append(time.perf_counter() - start)
    return results, 1e3 * np.median(seconds)


def show(label, row):
    cells = (
        f"{key} {value:.{0 if isinstance(value, int) or value >= 100 else 1 if value >= 10 else 3}f}"
        for key, value in row.items()
    )
    print(f"{label:44}" + "  ".join(cells), flush=True)


def run_cases(parser, *cases):
    """Run the functions that the command line names, each with the parsed arguments."""
    by_name = {case.__name__: case for case in cases}
    parser.add_argument("cases", nargs="+", choices=by_name)
    args = parser.parse_args()
    for name in args.cases:
        print(f"{name}: {by_name[name].__doc__}")
        by_name[name](args)
