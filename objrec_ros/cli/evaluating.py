"""`objrec evaluate`."""

from __future__ import annotations

import json
import tempfile
import zipfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from objrec_ros.cli import inputs
from objrec_ros.cli.reporting import Failures, counted, note, say, say_table
from objrec_ros.drawing.mistakes import draw_mistakes
from objrec_ros.errors import BadInput
from objrec_ros.evaluation.coco import LabelledPicture, read_labels
from objrec_ros.evaluation.judging import LEAST_PROBABILITY
from objrec_ros.evaluation.scorecard import Scorecard
from objrec_ros.frames.files import read_picture, write_picture
from objrec_ros.progress import progress

_DRAWN = 9  # false detections on the sheet, at most, and as many misses
_LISTED = 20  # names in one message


def evaluate(args: Namespace, failures: Failures) -> None:
    if not LEAST_PROBABILITY <= args.min_probability <= 1:
        raise BadInput(
            f"--min-probability lies between {LEAST_PROBABILITY} and 1, not {args.min_probability}."
        )
    camera_of = inputs.camera_source(args)
    with _unpacked(args.labels) as path, inputs.open_library(args) as recognizer:
        labelled = read_labels(path, args.pictures)
        taught = {name for name, known in recognizer.objects.items() if not known.ignored}
        card = Scorecard(taught, labelled.categories)
        if len(card.unlabelled) == len(taught):
            raise BadInput(
                f"No label names a taught object. The labels have: {_listed(card.unknown)}. "
                f"The library has: {_listed(card.unlabelled)}. Rename with `objrec edit`."
            )
        with failures.noted():
            _require_files(labelled.pictures)
        present = {picture: picture.file for picture in labelled.pictures if picture.file}
        if args.output.resolve() in {file.resolve() for file in present.values()}:
            raise BadInput(f"The sheet would overwrite {args.output}. Give another --output.")
        for picture, file in progress(present.items(), "Evaluating", "picture"):
            with failures.noted(file):
                image = read_picture(file).image
                detections = recognizer.recognize(image, camera_of(image), min_probability=LEAST_PROBABILITY)
                card.add(picture, (image.shape[1], image.shape[0]), detections)
        if not card.pictures:
            return
        report = card.report(args.min_probability)
        say(json.dumps(report)) if args.json else _say_report(report)
        if worst := [each for kind in card.mistakes(args.min_probability) for each in kind[:_DRAWN]]:
            write_picture(args.output, draw_mistakes(worst, recognizer.example))
            note(f"wrote {args.output}")


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    if path.suffix.lower() != ".zip":
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(Path(folder, path.name))
        except (zipfile.BadZipFile, RuntimeError) as error:  # the latter for a password, or a rare method
            raise BadInput(f"{path} cannot be unpacked ({error}). Unpack it, and give the folder.") from error
        yield Path(folder, path.name)


def _require_files(pictures: list[LabelledPicture]) -> None:
    if not pictures:
        raise BadInput("The labels list no pictures.")
    if missing := [picture.name for picture in pictures if picture.file is None]:
        raise BadInput(
            f"{len(missing)} of {counted(len(pictures), 'picture')} cannot be found, such as {missing[0]!r}. "
            "Export with the images, or give their folder with --pictures."
        )


def _say_report(report: dict[str, Any]) -> None:
    def share(found: int, labelled: int) -> str:
        return f"{found} of {labelled}" + (f" ({found / labelled:.0%})" if labelled else "")

    say(f"{counted(report['pictures'], 'picture')}, at min_probability {report['min_probability']}:")
    rows = [*report["objects"].items(), ("(all)", report)]
    table = [[name, share(row["found"], row["labelled"]), row["false"]] for name, row in rows]
    say_table(["object", "found", "false"], table, indent="  ")
    say("\nStated against actual probability:")
    table = [
        [
            "{low} to {high}".format(**band),
            band["detections"],
            f"{band['stated']:.3f}",
            f"{band['right']:.3f}",
        ]
        for band in report["reliability"]
    ]
    say_table(["probability", "detections", "stated", "right"], table, indent="  ")
    say("\nAt other thresholds:")
    table = [
        [row["min_probability"], share(row["found"], report["labelled"]), row["false"]]
        for row in report["thresholds"]
    ]
    say_table(["min_probability", "found", "false"], table, indent="  ")
    say(f"\nSuggested min_probability, for the fewest mistakes: {report['suggested_min_probability']}")
    if report["unknown"]:
        say(f"Labelled, but not taught: {', '.join(report['unknown'])}")
    if report["unlabelled"]:
        say(f"Taught, but not labelled: {_listed(report['unlabelled'])}")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if names[_LISTED:] else ""
    return ", ".join(names[:_LISTED]) + more if names else "none"
