"""`objrec list`, `show`, `forget`, `edit` and `warmup`."""

from __future__ import annotations

import dataclasses
import json
import textwrap
from argparse import Namespace

from objrec_ros.cli import inputs
from objrec_ros.cli.reporting import Failures, counted, note, say, say_table
from objrec_ros.drawing.figures import draw_view, stacked
from objrec_ros.drawing.marks import depict
from objrec_ros.errors import BadInput
from objrec_ros.frames.files import write_picture
from objrec_ros.library.library import KnownObject
from objrec_ros.library.warmup import warm_up
from objrec_ros.progress import progress


def list_objects(args: Namespace, _: Failures) -> None:
    objects = []
    if args.library or inputs.library_path(args, create=True).exists():
        with inputs.open_library(args) as recognizer:
            objects = sorted(recognizer.objects.values(), key=lambda known: inputs.natural_order(known.name))
    if not objects:
        note("Nothing is taught yet.")
    elif args.json:
        for known in objects:
            say(json.dumps(dataclasses.asdict(known), default=lambda array: array.tolist()))
    else:
        say_table(["name", "views", "size (m)", "examples"], [_row(known) for known in objects])


def show(args: Namespace, _: Failures) -> None:
    with inputs.open_library(args) as recognizer:
        known = recognizer.library.snapshot()
        keys, rows = known.database.keys_of(known.known(args.name).name), []
        for number, key in enumerate(progress(keys, "Drawing", "view"), 1):
            view = known.database.view(key)
            ids = [member.example_id for member in view.members]
            title = f"view {number}: {counted(len(ids), 'example')}"
            rows.append(draw_view(recognizer.library.store.example(ids[0]), depict(view, ids[0]), title))
            say(f"{title}: {' '.join(map(str, ids))}")
    if not rows:
        raise BadInput(f"No example of {args.name!r} holds anything to recognise. Teach it again.")
    described = known.known(args.name)
    say(f"known from {described.coverage:.0%} of all directions")
    if described.unregistered:
        say(f"without a pose in the object's frame: {' '.join(map(str, described.unregistered))}")
    write_picture(args.output, stacked(rows))
    note(f"wrote {args.output}")


def forget(args: Namespace, _: Failures) -> None:
    with inputs.open_library(args) as recognizer:
        recognizer.forget(args.name, args.example)
        say(
            f"{args.name}: forgot example {args.example}"
            if args.name in recognizer.objects
            else f"{args.name}: forgotten"
        )


def edit(args: Namespace, _: Failures) -> None:
    if all(option is None for option in (args.new_name, args.width, args.origin, args.ignore)):
        raise BadInput("Nothing to change. Give --new-name, --width, --origin, --ignore or --no-ignore.")
    origin = inputs.pose_from(args.origin)
    with inputs.open_library(args) as recognizer:
        recognizer.edit(
            args.name, new_name=args.new_name, width=args.width, origin=origin, ignore=args.ignore
        )
    say(f"{args.new_name or args.name}: edited")


def frame(args: Namespace, _: Failures) -> None:
    if (args.frame is not None) != (args.remove or args.pose is not None):
        raise BadInput("To change a frame, give its name and --pose or --remove. To list them, give neither.")
    with inputs.open_library(args) as recognizer:
        if args.remove:
            recognizer.remove_frame(args.name, args.frame)
        elif (pose := inputs.pose_from(args.pose)) is not None:
            recognizer.set_frame(args.name, args.frame, pose)
        frames = recognizer.library.snapshot().known(args.name).frames
    if frames:
        rows = [[name, *(f"{x:.4f}" for x in inputs.numbers_of(pose))] for name, pose in frames.items()]
        say_table(["frame", "x", "y", "z", "qx", "qy", "qz", "qw"], rows)
    else:
        note(f"{args.name!r} has no named frames.")


def warmup(args: Namespace, _: Failures) -> None:
    warm_up()
    if inputs.library_path(args, create=True).exists():
        inputs.open_library(args).close()  # which rebuilds a library of an earlier release
    say("Ready.")


def _row(known: KnownObject) -> list[object]:
    size = " x ".join(f"{side:.3f}" for side in known.box_size) if any(known.box_size) else "-"
    name = f"{known.name} (ignored)" if known.ignored else known.name
    return [name, known.views, size, textwrap.shorten(" ".join(map(str, known.example_ids)), 60)]
