#!/usr/bin/env python3
"""Fit the weights that turn what was found out about a hypothesis into a probability.

Each scene is searched once. Then, in turn, the hypotheses are interpreted with the present weights, and the
weights are fitted to whether each contender was right. With --held-out, the fit is also repeated without each
kind of scene, for reliability.py to judge on that kind.
"""

import json
import pickle
from pathlib import Path
from types import SimpleNamespace

import cv2
import fitting
import numpy as np
import score
from bare_scans import write_bare_set
from generated.lookalikes import lookalike_trials
from scipy.optimize import minimize
from scipy.special import expit
from trials import show

from objrec_ros import fitted
from objrec_ros.geometry.homography import transform
from objrec_ros.search import probability
from objrec_ros.search.candidates import Candidates
from objrec_ros.search.hypotheses import Aligner
from objrec_ros.search.interpretation import Claims, interpret

# A set, and perhaps an option of score.py; "bare" is meshes without their colours. "generated" is look-alikes
# of kinds that no set has.
RUNS = ["tabletop", "tabletop+depth", "board", "toys", "linemod", "clutter", "groceries", "groceries+half"]
RUNS += ["covers", "kitchen-turned", "kitchen-far", "kitchen", "empty", "meshes", "meshes+bare", "generated"]
HELD_OUT = ["tabletop", "board", "toys", "linemod", "clutter"]

# The terms that are weighed against each rival, and among contenders. Each weight's sign follows from its
# cause.
FOR = {
    "clutter": ["unlike clutter", "patches", "edges", "outline", "pattern", "contrast", "upright"],
    "stranger": ["unlike a stranger", "detail"],
    "merit": ["unlike clutter", "unlike a stranger", "patches", "edges", "pattern", "contrast"],
}
AGAINST = {
    "clutter": ["light", "out of frame", "other size", "small", "shape only", "depth size", "depth shape"],
    "stranger": [
        "absent",
        "foreign hues",
        "light",
        "other detail",
        "other print",
        "print missed",
        "depth size",
    ],
    "merit": ["foreign hues", "light", "other size", "depth size"],
}
FLOOR = -5.0
_TYPICAL_RUN = 150  # right detections: a run with more counts for less than its share
# The meshes repeat linemod's scenes, and covers alone has the glare and colour casts of phones on print.
_RUN_WEIGHTS = {"meshes": 0.3, "meshes+bare": 0.3, "covers": 3.0}
_CAUTION = 1.4  # the weight of a wrong detection: places that were not fitted on hold more look-alikes
_STRANGER = {
    "patches": 1.0,
    "unlike clutter": 5.0,
    "absent": 0.1,
}  # a wrong hypothesis above any of these is no clutter
_NEAREST = 0.1  # the share of the picture that the one labelled object of a `top` scene fills at least
_RIDGE = 0.05


def trials_of(run, args):
    """Yield a recogniser, the arguments of `recognize`, and the scene's labels, for each scene of a run."""
    (name, _, option), data = run.partition("+"), args.data
    if name == "generated":
        yield from lookalike_trials(data)
        return
    folder = data / name
    if option == "bare":
        (folder := args.work / "bare").mkdir(exist_ok=True)
        write_bare_set(data / name, folder)
    truth = json.loads((folder / "truth.json").read_text())
    names = sorted({example["name"] for example in truth["train"]})[:: 2 if option == "half" else 1]
    recognizer, make_camera = score.open_system("objrec")
    score.teach(recognizer, make_camera, folder, [each for each in truth["train"] if each["name"] in names])
    for scene in truth["scenes"][:: args.every]:
        image, labels = cv2.imread(str(folder / scene["image"])), scene["objects"]
        camera = depth = None
        if option == "depth" and "depth" in scene:
            camera, depth = make_camera(scene["k"], image), score.scene_depth(folder, scene, None)
        labels = [label for label in labels if label["name"] in (*names, "*")]
        yield recognizer, (image, camera, depth), scene | {"objects": labels, "top": truth["judge"] == "top"}


def searched(recognizer, arguments, scene):
    """All that is needed to interpret and judge one scene under any weights."""
    frame, database = recognizer.observe(*arguments).frame, recognizer.database
    candidates, detections = Candidates(Aligner(frame, database), database.alive), []
    records = candidates.hypotheses.records
    for record in records:
        view = database.view(int(database.slots["key"][record["slot"]]))
        member = view.members[view.portraits["member"][record["portrait"]]]
        outline = transform(frame.to_image @ record["homography"], member.view_outline)
        detections.append({"name": database.name_of(record["slot"]), "outline": outline})
    kept = {name: getattr(candidates, name) for name in ("terms", "comparisons", "objects")}
    right = np.array([_rightness(each, scene) for each in detections])
    if scene["top"] and "image" in scene:  # other taught objects may stand behind the labelled one
        areas = np.array([cv2.contourArea(np.float32(each["outline"])) for each in detections])
        right[(right == 0) & (areas < _NEAREST * np.prod(frame.image_size))] = np.nan
    return SimpleNamespace(
        **kept, views=records["slot"].copy(), scene=scene, detections=detections, right=right
    )


def _rightness(detection, scene):
    """1, 0, or NaN where the labels do not say. The right object in a wrong pose is not clutter."""
    for _, label in score.judge([SimpleNamespace(**detection, log_odds=0)], scene, False):
        boxes = [
            np.reshape(o["box"], (2, 2))
            for o in scene["objects"]
            if o["name"] == detection["name"] and "box" in o
        ]
        middle = detection["outline"].mean(0)
        if label or not any(((low < middle) & (middle < high)).all() for low, high in boxes):
            return float(bool(label))
    return np.nan


def verdicts_of(found, weights):
    log_odds, merits = probability.weigh(found.terms, weights)
    claims = Claims(found.objects, found.views, log_odds, merits, np.zeros(len(merits)))
    return interpret(found.comparisons, claims, FLOOR)


def accuracy(scenes, weights):
    """The figures of score.py, but for what poses change."""
    judged = []
    for found in scenes:
        odds = [(verdict.hypothesis, verdict.log_odds) for verdict in verdicts_of(found, weights)]
        detections = [
            SimpleNamespace(**found.detections[i], log_odds=x, probability=expit(x)) for i, x in odds
        ]
        judged += [
            (d, label and {"name": d.name})
            for d, label in score.judge(detections, found.scene, found.scene["top"])
        ]
    return score.summarize(judged, [found.scene for found in scenes], scenes[0].scene["top"], {})


def samples(scenes, weights):
    """The terms and rightness of each place's winner, and by what contenders lead the right one."""
    rows, leads = [], []
    for found in scenes:
        winners = [v for v in verdicts_of(found, weights) if all(v.log_odds >= odds for _, odds in v.rivals)]
        for verdict in winners:
            contenders = np.array([verdict.hypothesis, *(index for index, _ in verdict.rivals)])
            right = contenders[found.right[contenders] == 1]
            if len(right) == 1 and len(contenders) > 1:
                leads.append({name: term[contenders] - term[right] for name, term in found.terms.items()})
            if not np.isnan(found.right[index := [*right, verdict.hypothesis][0]]):
                rows.append(
                    {name: term[index] for name, term in found.terms.items()} | {"right": found.right[index]}
                )
                if found.scene["top"]:
                    break
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}, leads


def fit(runs, left_out=()):
    """The weights that make what was right likeliest, with a weak ridge. The terms `left_out` get none."""
    weights = fitted.numbers("calibration")
    for _ in range(3):
        tables, leads = zip(*(samples(scenes, weights) for scenes in runs.values()))
        for run, table in zip(runs, tables):
            share = _RUN_WEIGHTS.get(run, 1) * min(_TYPICAL_RUN / max(table["right"].sum(), 1), 1) ** 0.5
            likeness = np.any([table[name] > least for name, least in _STRANGER.items()], axis=0)
            table["stranger"] = (table["right"] == 0) & likeness
            table["count"] = share * np.where(table["right"], 1, _CAUTION)
            if run == "generated":  # its backdrops say nothing of real clutter
                other_print = (table["right"] == 0) & (table["other print"] > _STRANGER["absent"])
                table["stranger"] |= other_print
                table["count"] *= table["stranger"] | (table["right"] == 1)
        merit = _fit_merit([lead for each in leads for lead in each], weights, left_out)
        weights = _fit_rivals(_joined(tables), weights, left_out) | merit
    return weights


def _joined(tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _minimised(loss_of_sums, groups, terms, start, left_out):
    """Weights for each group's terms. `loss_of_sums` takes the groups' sums, and also gives its slopes."""
    signs = {
        (group, name): bounds
        for group in groups
        for names, bounds in (
            (["constant"], (None, None)),
            (FOR[group], (0, None)),
            (AGAINST[group], (None, 0)),
        )
        for name in names
        if name not in left_out and terms[name].any()
    }
    columns = np.array([terms[name] for _, name in signs])
    scales = np.where(columns.std(1) > 0, columns.std(1), 1)
    columns, in_group = (
        columns / scales[:, None],
        np.array([[own == group for own, _ in signs] for group in groups]),
    )

    def loss(weights):
        value, slopes = loss_of_sums(in_group * weights @ columns)
        return value + _RIDGE * weights @ weights, (in_group * (slopes @ columns.T)).sum(
            0
        ) + 2 * _RIDGE * weights

    first = scales * [start[group].get(name, 0.0) for group, name in signs]
    best = dict(zip(signs, minimize(loss, first, jac=True, bounds=list(signs.values())).x / scales))
    return {group: {name: w for (own, name), w in best.items() if own == group} for group in groups}


def _fit_rivals(terms, start, left_out):
    right, counts = terms["right"], terms["count"]

    def loss(odds):
        odds[0, terms["stranger"]] = np.inf
        total = -np.logaddexp(*-odds)
        return counts @ (np.logaddexp(0, total) - right * total), counts * (expit(total) - right) * np.exp(
            total - odds
        )

    return _minimised(loss, probability.RIVALS, terms, start, left_out)


def _fit_merit(leads, start, left_out):
    """The weights under which the right contenders get the greatest shares of their places."""
    places = np.repeat(np.arange(len(leads)), [len(lead["constant"]) for lead in leads])

    def loss(merits):
        totals = np.bincount(places, odds := np.exp(merits[0].clip(None, 50)))
        return np.log(totals).sum(), (odds / totals[places])[None]

    return _minimised(loss, ["merit"], _joined(leads), start, left_out)


def search_all(args):
    """The scenes of each run. They are kept in the work folder: empty it after any change to the search."""
    args.work.mkdir(parents=True, exist_ok=True)
    for run in args.runs:
        if not (path := args.work / f"{run}.pickle").exists():
            path.write_bytes(pickle.dumps([searched(*trial) for trial in trials_of(run, args)]))
    return {run: pickle.loads((args.work / f"{run}.pickle").read_bytes()) for run in args.runs}


def parser(description):
    parser = fitting.parser(description)
    parser.add_argument("--runs", nargs="+", default=RUNS)
    parser.add_argument("--every", type=int, default=1, help="use every Nth scene")
    parser.add_argument("--work", type=Path, default=Path("build/calibration"))
    return parser


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--held-out", action="store_true")
    args = arguments.parse_args()
    runs = search_all(args)
    fitting.save_numbers("calibration", weights := fit(runs))
    for run, scenes in runs.items():
        show(run, accuracy(scenes, weights))
    for name in HELD_OUT if args.held_out else ():
        others = {run: scenes for run, scenes in runs.items() if run.partition("+")[0] != name}
        (args.work / f"without-{name}.json").write_text(json.dumps(fit(others)))


if __name__ == "__main__":
    main()
