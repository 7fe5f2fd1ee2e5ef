#!/usr/bin/env python3
"""Fit the weights that turn match quality into a probability.

Each scene is searched once. Then, in turn, the hypotheses are interpreted with
the present weights, and the weights are fitted to whether the best of each place was right.
"""

import json
from types import SimpleNamespace

import cv2
import fitting
import numpy as np
import score
from scipy.optimize import minimize
from scipy.special import expit

from objrec_ros import fitted
from objrec_ros.features.frame import Frame
from objrec_ros.model.milieu import Milieu
from objrec_ros.search.hypotheses import Hypotheses
from objrec_ros.search.interpretation import Interpretation

SETS = ["clutter", "empty", "groceries", "kitchen-turned", "kitchen-views", "toys", "linemod"]
ROUTES = {
    "texture": ["constant", "keypoints", "patches", "resolved colours", "light"],
    "shape": [
        "constant",
        "keypoints",
        "colours",
        "light",
        "outline",
        "edges",
        "outline missed",
        "edges missed",
        "edges found",
        "rarity",
        "pattern",
        "examples",
    ],
}
CONTEST = ["odds", "patches", "keypoints paired", "colour mean", "tint", "outline"]
FLOOR = -7.0
EMPTY_WEIGHT = 4.0  # a robot mostly looks at frames that hold none of its objects


def searched(folder, every, distractors=()):
    """Yield each scene with its hypotheses."""
    truth = json.loads((folder / "truth.json").read_text())
    recognizer, make_camera = score.open_system("objrec")
    score.teach(
        recognizer,
        make_camera,
        folder,
        [{k: e[k] for k in ("name", "image", "mask") if k in e} for e in truth["train"]],
    )
    score.teach(recognizer, make_camera, folder, [{"name": path.stem, "image": path} for path in distractors])
    for scene in truth["scenes"][::every]:
        frame = Frame(cv2.imread(str(folder / scene["image"])), recognizer.workers)
        hypotheses = Hypotheses(frame, recognizer.database)
        hypotheses.seek(None)
        hypotheses.frame = SimpleNamespace(
            picture=frame.picture, to_image=frame.to_image
        )  # frees the pyramids
        yield scene | {"top": truth["judge"] == "top"}, hypotheses


def is_right(verdict, scene):
    return any(label for _, label in score.judge([verdict], scene, False))


def judged(scene, hypotheses):
    """Terms and priors of the best hypothesis of each place, whether each is right, and its weight."""
    interpretation = Interpretation(hypotheses, Milieu())
    places = interpretation.places(FLOOR)
    for place in places:  # which of its contenders is there is the contest's business
        there = [verdict for verdict in (place, *place.rivals) if is_right(verdict, scene)]
        place.name, place.outline = (there or [place])[0].name, (there or [place])[0].outline
    verdicts = list(score.judge(places, scene, scene["top"]))
    _, terms, priors = interpretation.terms(np.array([verdict.index for verdict, _ in verdicts], np.int64))
    right = np.array([label is not None for _, label in verdicts], bool)
    return terms, priors, right, np.full(len(right), 1.0 if scene["objects"] else EMPTY_WEIGHT)


def contests(scene, hypotheses):
    """Yield, for each place with rivals, every contender's terms less those of the right one."""
    interpretation = Interpretation(hypotheses, Milieu())
    places = [place for place in interpretation.places(-5.0) if place.log_odds > -1]
    if scene["top"]:  # its one label has no place, and is for the nearest object
        places = sorted(places, key=lambda place: cv2.contourArea(place.outline))[-1:]
    for place in places:
        right = [is_right(v, scene) for v in (place, *place.rivals)]
        if place.rivals and sum(right) == 1:
            terms = interpretation.contest(place)
            columns = np.column_stack([terms[name] for name in CONTEST])
            yield columns - columns[right]


def fit_contest(scenes):
    """The weights under which the right contenders get the greatest shares, with a weak ridge."""
    leads = [lead for found in scenes for lead in contests(*found)]
    scale = np.vstack(leads).std(0)

    def loss(weights):
        return sum(np.logaddexp.reduce(lead @ (weights / scale)) for lead in leads) + 0.1 * weights @ weights

    return dict(zip(CONTEST, minimize(loss, np.zeros(len(CONTEST))).x / scale))


def fit(samples, routes=ROUTES):
    """Maximum likelihood, with a weak ridge."""
    terms, priors = ({k: np.concatenate([s[i][k] for s in samples]) for k in samples[0][i]} for i in (0, 1))
    right, counts = (np.concatenate([sample[i] for sample in samples]) for i in (2, 3))
    columns = [np.column_stack([terms[name] for name in names]) for names in routes.values()]
    ridge = np.concatenate([0.3 * matrix.var(0) for matrix in columns])

    def loss(weights):
        parts = np.split(weights, [columns[0].shape[1]])
        logits = [matrix @ part + priors[route] for matrix, part, route in zip(columns, parts, routes)]
        total = np.logaddexp(*logits)
        slopes = [
            counts * (expit(total) - right) * np.exp(logit - total) @ matrix
            for logit, matrix in zip(logits, columns)
        ]
        value = counts @ (np.logaddexp(0, total) - right * total) + ridge @ weights**2
        return value, np.concatenate(slopes) + 2 * ridge * weights

    present = fitted.numbers("calibration")
    start = [present[route].get(name, 0.0) for route, names in routes.items() for name in names]
    best = minimize(loss, start, jac=True, method="BFGS")
    print(f"{len(right)} places, {right.sum()} right, loss {best.fun:.0f}")
    weights = iter(best.x)
    return {route: {name: next(weights) for name in names} for route, names in routes.items()}


def main():
    parser = fitting.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--every", type=int, default=1, help="use every Nth scene")
    args = parser.parse_args()
    scenes = [found for name in args.sets for found in searched(args.data / name, args.every)]
    if "clutter" in args.sets:  # and a large library
        scenes += searched(
            args.data / "clutter", args.every, sorted(args.data.resolve().glob("distractors/*.jpg"))
        )
    for _ in range(3):
        fitted.numbers("calibration").update(fit([judged(*found) for found in scenes]))
    fitting.save_numbers("calibration", fitted.numbers("calibration") | {"contest": fit_contest(scenes)})


if __name__ == "__main__":
    main()
