"""`objrec recognize` and `objrec explain`."""

from __future__ import annotations

import dataclasses
import json
import math
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path

from scipy.special import expit

from objrec_ros.cli import inputs
from objrec_ros.cli.recordings import open_recording
from objrec_ros.cli.reporting import Failures, note, say, say_table
from objrec_ros.detection import Detection
from objrec_ros.drawing.detections import draw_detections
from objrec_ros.drawing.figures import draw_match, stacked
from objrec_ros.errors import BadInput
from objrec_ros.frames.files import VideoWriter, read_depth, read_picture, write_picture
from objrec_ros.frames.target_frame import in_target_frame
from objrec_ros.progress import progress
from objrec_ros.recognizer import Recognizer
from objrec_ros.tracker import Tracker

_FAILURES_EXPLAINED = 4  # besides all that was found


def recognize(args: Namespace, failures: Failures) -> None:
    files = inputs.media_in(args.paths)
    if not inputs.all_bags(args, files):
        inputs.require_one_picture(args, files, "depth")
    with inputs.open_library(args) as recognizer:
        _require_objects(recognizer, args.only)
        searcher = _Searcher(args, files, recognizer)
        if args.webcam is not None:
            searcher.in_recording(args.webcam)
        for file in progress(files, "Searching", "file"):
            with failures.noted(file):
                (searcher.in_recording if inputs.is_recording(file) else searcher.in_picture)(file)


def explain(args: Namespace, _: Failures) -> None:
    image = read_picture(args.picture).image
    if args.output.resolve() == args.picture.resolve():
        raise BadInput(f"The figure would overwrite {args.picture}. Give another --output.")
    with inputs.open_library(args) as recognizer:
        _require_objects(recognizer, args.only)
        matches = [match for match in recognizer.explain(image) if not args.only or match.name in args.only]
        matches = matches[
            : sum(match.log_odds >= 0 for match in matches) + _FAILURES_EXPLAINED + len(args.only or ())
        ]
        rows = [
            draw_match(image, match, recognizer.library.store.example(match.example_id)) for match in matches
        ]
    for name in sorted(set(args.only or ()) - {match.name for match in matches}):
        say(f"{name}: nothing in the picture suggests it.")
    if not matches:
        say(
            "There is no match to draw. Is the object far smaller than taught, or seen from an untaught side?"
        )
        return
    kinds = list(dict.fromkeys(kind for match in matches for kind in match.evidence))
    table = [
        [match.name, f"{expit(match.log_odds):.3f}", f"{match.log_odds:+.1f}", len(match.pairings.seen)]
        + [f"{match.evidence[kind]:+.1f}" if kind in match.evidence else "-" for kind in kinds]
        + ["{} {:+.1f}".format(*match.runner_up) if match.runner_up else "-"]
        for match in matches
    ]
    say_table(["name", "probability", "log odds", "pairings", *kinds, "runner-up"], table)
    write_picture(args.output, stacked(rows))
    note(f"wrote {args.output}")


class _Searcher:
    """Applies the options of `recognize` to each source."""

    def __init__(self, args: Namespace, files: list[Path], recognizer: Recognizer) -> None:
        self._args, self._recognizer = args, recognizer
        self._search = {"min_probability": args.min_probability, "only": args.only, "region": args.region}
        if not inputs.all_bags(args, files):
            self._camera_of = inputs.camera_source(args)
        self._outputs = args.draw and inputs.Outputs(args.draw, "detections", files)

    def in_picture(self, file: Path) -> None:
        args, image = self._args, read_picture(file).image
        camera, depth = self._camera_of(image), args.depth and read_depth(args.depth, file)
        detections = self._recognizer.recognize(image, camera, depth, **self._search)
        self._report(str(file), {"source": str(file)}, detections)
        if self._outputs:
            write_picture(self._outputs.path_for(file, ".jpg"), draw_detections(image, detections, camera))

    def in_recording(self, source: Path | int) -> None:
        args, tracker = self._args, Tracker(self._recognizer)
        name = source if isinstance(source, Path) else Path(f"webcam{source}")
        with ExitStack() as stack:
            recording = stack.enter_context(open_recording(source, args, args.target_frame))
            writer = self._outputs and VideoWriter(self._outputs.path_for(name, ".mp4"), recording.rate)
            if writer:
                stack.enter_context(closing(writer))
            for frame in progress(recording.frames(1), name.name, "frame", recording.length):
                detections = tracker.update(
                    frame.image, frame.stamp, frame.camera, frame.depth, **self._search
                )
                if writer:
                    writer.write(draw_detections(frame.image, detections, frame.camera))
                place = {"source": str(name), "frame": frame.number, "stamp": frame.stamp}
                if frame.frame_id is not None:
                    place["frame_id"] = (args.target_frame or frame.frame_id).lstrip("/")
                if args.target_frame:
                    detections = [in_target_frame(detection, frame.pose) for detection in detections]
                self._report(f"{name} at {frame.elapsed:.2f} s", place, detections)

    def _report(self, title: str, place: dict[str, object], detections: list[Detection]) -> None:
        if self._args.json:
            record = {**place, "detections": [*map(_as_record, detections)]}
            say(json.dumps(record, default=lambda array: array.tolist()))
        elif detections:
            say(title)
            header = ["name", "probability", "x", "y", "degrees", "scale", "visible", "position (m)"]
            say_table(header, [_row(detection) for detection in detections], indent="  ")
        else:
            say(f"{title}: nothing found")


def _row(found: Detection) -> list[object]:
    return [
        f"{found.name} #{found.id}" if found.id else found.name,
        f"{min(found.probability, 0.999):.3f}",
        round(found.center_x),
        round(found.center_y),
        round(math.degrees(found.angle)),
        f"{found.scale:.2f}",
        f"{found.visible_fraction:.0%}",
        "-" if found.pose is None else " ".join(f"{metres:.3f}" for metres in found.pose[:3, 3]),
    ]


def _require_objects(recognizer: Recognizer, names: list[str] | None) -> None:
    """Refuse a search that cannot find anything, so that "nothing found" means "not there"."""
    known = recognizer.library.snapshot()
    if not known.objects:
        raise BadInput(
            f"The library {recognizer.library.store} is empty. Teach an object with `objrec learn`."
        )
    for name in names or ():
        if known.known(name).ignored:
            raise BadInput(f"{name!r} is ignored. `objrec edit --no-ignore` has it reported again.")


def _as_record(detection: Detection) -> dict[str, object]:
    """The fields that a detection prints, without what its mask is made from."""
    return {each.name: getattr(detection, each.name) for each in dataclasses.fields(detection) if each.repr}
