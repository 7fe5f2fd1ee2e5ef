#!/usr/bin/env python3
"""What each part of the method contributes: sources of seeds, families of features, and learned views.

ablation.py seeds evidence views --data DATA --every 2
"""

from functools import partialmethod
from types import SimpleNamespace
from unittest import mock

import fit_calibration
import fitting
from scipy.special import expit
from trials import LabelledSet, run_cases, show

from objrec_ros import Recognizer, fitted
from objrec_ros.learning import clustering
from objrec_ros.model.milieu import Milieu
from objrec_ros.search.hypotheses import SOURCES, Hypotheses
from objrec_ros.search.interpretation import Interpretation

# The calibration's terms that each family gives, by how their names start. Groupings only propose.
FAMILIES = {
    "nothing": (),
    "keypoints": ("keypoint",),
    "patches": ("patch", "detail"),
    "outline": ("outline",),
    "inner edges": ("edge",),
    "colours": ("colour", "resolved", "light", "rarity", "pattern"),
}


def seeds(args):
    """All sources of seeds, and each alone."""
    for name in args.sets or ["kitchen-turned", "turntable"]:
        labelled = LabelledSet(args.data / name, args.every)
        recognizer = labelled.teach(Recognizer())
        for label, sources in ({"all": SOURCES} | {source: [source] for source in SOURCES}).items():
            with mock.patch.object(Hypotheses, "seek", partialmethod(Hypotheses.seek, sources=sources)):
                show(f"{name}: {label}", labelled.search(recognizer))


def evidence(args):
    """The same hypotheses, weighed without one family. Each row's weights are fitted to these scenes."""
    names = args.sets or ["clutter", "kitchen", "kitchen-turned"]
    searched = {name: list(fit_calibration.searched(args.data / name, args.every)) for name in names}
    for family, left_out in FAMILIES.items():
        routes = {
            route: [term for term in terms if not term.startswith(left_out)]
            for route, terms in fit_calibration.ROUTES.items()
        }
        with mock.patch.dict(fitted.numbers("calibration")) as weights:
            for _ in range(3):
                samples = [fit_calibration.judged(*found) for scenes in searched.values() for found in scenes]
                weights.update(fit_calibration.fit(samples, routes))
            for name, scenes in searched.items():
                found = [detections(hypotheses) for _, hypotheses in scenes]
                show(f"{name} without {family}", LabelledSet(args.data / name, args.every).accuracy(found))


def detections(hypotheses):
    interpretation = Interpretation(hypotheses, Milieu())
    places = interpretation.places(fit_calibration.FLOOR)
    verdicts = [verdict for place in places for verdict in interpretation.share(place)]
    return [SimpleNamespace(**vars(verdict), probability=expit(verdict.log_odds)) for verdict in verdicts]


def views(args):
    """Learned views, and one view for each example."""
    for name in args.sets or ["toys", "kitchen-views"]:
        labelled = LabelledSet(args.data / name, args.every)
        for label, price in (("learned", clustering.DESCRIPTION_PRICE), ("one per example", -1e9)):
            with mock.patch.object(clustering, "DESCRIPTION_PRICE", price):
                recognizer = labelled.teach(Recognizer())
            database = recognizer.database
            keys = [key for known in recognizer.objects for key in database.keys_of(known)]
            views = map(database.view, keys)
            size = {"views": len(keys), "MB": sum(len(v.to_bytes() + v.keys.to_bytes()) for v in views) / 1e6}
            show(f"{name}: {label}", labelled.search(recognizer) | size)


def main():
    parser = fitting.parser(__doc__)
    parser.add_argument("--sets", nargs="+", help="instead of each case's own")
    parser.add_argument("--every", type=int, default=1, help="use every Nth scene")
    run_cases(parser, seeds, evidence, views)


if __name__ == "__main__":
    main()
