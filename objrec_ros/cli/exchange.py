"""`objrec export` and `objrec import`."""

from __future__ import annotations

import dataclasses
import itertools
from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import numpy as np

from objrec_ros.cli import inputs
from objrec_ros.cli.reporting import Failures, counted, note, say
from objrec_ros.errors import BadInput
from objrec_ros.frames.export import INDEX, Export, write_export
from objrec_ros.frames.files import PICTURE_SUFFIXES, read_picture
from objrec_ros.library.tables import Store
from objrec_ros.library.warmup import warm_up
from objrec_ros.progress import progress
from objrec_ros.recognizer import Recognizer

# find_object_2d's frame in ours. Its x points at the viewer, its y to the right and its z up.
_FIND_OBJECT_AXES = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1]], float)


def export(args: Namespace, _: Failures) -> None:
    # The bare store: a backup should not wait for a rebuild, or fail for a damaged view.
    with closing(Store(inputs.library_path(args))) as store:
        count = write_export(store, args.folder)
    say(f"Exported {counted(count, 'object')} to {args.folder}.")


def import_folder(args: Namespace, failures: Failures) -> None:
    is_export = (args.folder / INDEX).exists()
    count = _import_export(args) if is_export else _import_find_object(args, failures)
    say(f"Imported {counted(count, 'object')} from {args.folder}.")


def _import_export(args: Namespace) -> int:
    if args.keep_frames:
        raise BadInput("--keep-frames is for a find_object_2d folder. An export always keeps its frames.")
    source = Export(args.folder)
    with inputs.open_library(args, create=True) as recognizer:
        _refuse_clashes(args, recognizer, source.names)
        library = recognizer.library
        keeps_ids = library.store.next_example_id() == 1  # no id is ever given out twice
        warm_up()
        for name in progress(source.names, "Importing", "object"):
            examples = source.examples(name)
            with library.changing():
                if not keeps_ids:
                    ids = itertools.count(library.store.next_example_id())
                    examples = [dataclasses.replace(example, id=next(ids)) for example in examples]
                draft = library.draft(name)
                draft.restore(examples, source.frame(name), source.annotations(name), source.mesh(name))
                draft.save()
        if source.has_surroundings and library.store.has_surroundings() and not args.replace:
            note("The library keeps its own surroundings. --replace takes those of the export.")
        elif source.has_surroundings:
            recognizer.adapt(source.surroundings())
    return len(source.names)


def _import_find_object(args: Namespace, failures: Failures) -> int:
    files = _find_object_files(args.folder)
    if args.keep_frames:
        files = {f"{args.prefix}_{name}": file for name, file in files.items()}
    count = 0
    with inputs.open_library(args, create=True) as recognizer:
        _refuse_clashes(args, recognizer, files)
        for name, file in progress(files.items(), "Importing", "object"):
            with failures.noted(file):
                image = read_picture(file).image  # without its mask: find_object_2d's origin is the middle
                if name in recognizer.objects:  # its frame must go too, but only for a picture that will do
                    recognizer.learn(name, image, dry_run=True)
                    recognizer.forget(name)
                recognizer.learn(name, image)
                if args.keep_frames:
                    recognizer.edit(name, origin=_FIND_OBJECT_AXES)
                count += 1
    return count


def _find_object_files(folder: Path) -> dict[str, Path]:
    """Name each picture by its id: the number before the first dot, unless an earlier picture has it."""
    if folder.suffix == ".bin":
        raise BadInput(
            f"{folder} is a find_object_2d session. Load it there, and save its objects as pictures."
        )
    pictures = [file for file in inputs.media_in([folder]) if file.suffix.lower() in PICTURE_SUFFIXES]
    files: dict[str, Path] = {}
    for file in (file for file in pictures if file.parent == folder):
        number = file.name.partition(".")[0]
        name = str(int(number)) if number.isdecimal() else inputs.name_from(file.stem)
        files[file.name if name in files else name] = file
    if not files:
        raise BadInput(
            f"{folder} is no export, for it has no {INDEX}, and no find_object_2d folder, for it has no "
            "pictures of its own. `objrec learn` takes a folder with a subfolder for each object."
        )
    return files


def _refuse_clashes(args: Namespace, recognizer: Recognizer, names: Iterable[str]) -> None:
    if not args.replace and (taken := sorted(recognizer.objects.keys() & names)):
        more = f" and {len(taken) - 1} more" if taken[1:] else ""
        raise BadInput(
            f"The library already has {taken[0]!r}{more}. Rename with `objrec edit`, or give --replace."
        )
