#!/usr/bin/env python3
"""What each part of the method contributes: sources of seeds, sources of evidence, and learned views.

ablation.py seeds evidence views --data DATA --every 2
"""

from contextlib import nullcontext
from unittest import mock

import fit_calibration
from trials import LabelledSet, run_cases, show

from objrec_ros import Recognizer
from objrec_ros.learning import clustering, generalisation
from objrec_ros.model import densities
from objrec_ros.search import candidates, probability
from objrec_ros.search.hypotheses import Hypotheses


def seeds(args):
    """Both sources of seeds, and each alone."""
    for name in args.sets or ["kitchen-turned", "toys"]:
        labelled = LabelledSet(args.data / name, args.every)
        recognizer = labelled.teach(Recognizer())
        for label, other in (("both", None), ("keypoints", "from_windows"), ("windows", "from_keypoints")):
            with (
                mock.patch.object(candidates, other, lambda *_: Hypotheses.joined([]))
                if other
                else nullcontext()
            ):
                show(f"{name}: {label}", labelled.search(recognizer))


def evidence(args):
    """The hypotheses of fit_calibration.py, weighed without one source. Each row is fitted afresh."""
    runs = fit_calibration.search_all(args)
    for source, left_out in ({"nothing": ()} | probability.SOURCES).items():
        weights = fit_calibration.fit(runs, left_out)
        for name in args.sets or ["tabletop", "toys", "kitchen", "clutter"]:
            show(f"{name} without {source}", fit_calibration.accuracy(runs[name], weights))


def views(args):
    """Learned views; the same with the shared densities alone; and one view for each example."""
    merged = generalisation._merged
    changes = {
        "learned": nullcontext(),
        "shared densities": mock.patch.object(
            generalisation, "_merged", lambda *a: densities.with_priors(merged(*a))
        ),
        "one per example": mock.patch.object(clustering, "_shows_the_same", lambda *_: False),
    }
    for name in args.sets or ["kitchen-views"]:
        labelled = LabelledSet(args.data / name, args.every)
        for label, change in changes.items():
            with change:
                recognizer = labelled.teach(Recognizer())
            count = sum(known.views for known in recognizer.objects.values())
            show(f"{name}: {label}", labelled.search(recognizer) | {"views": count})


def main():
    parser = fit_calibration.parser(__doc__)
    parser.add_argument("--sets", nargs="+", help="instead of each case's own")
    run_cases(parser, seeds, evidence, views)


if __name__ == "__main__":
    main()
