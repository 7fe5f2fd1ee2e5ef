"""`objrec export` and `objrec import`."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import json
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from objrec_ros.cli import inputs
from objrec_ros.cli.reporting import Failures, counted, note, say
from objrec_ros.errors import BadInput
from objrec_ros.frames.export import INDEX, Export, write_export
from objrec_ros.frames.files import PICTURE_SUFFIXES, read_picture
from objrec_ros.frames.point_cloud import write_point_cloud
from objrec_ros.learning.arguments import make_example
from objrec_ros.library.tables import Store
from objrec_ros.library.warmup import warm_up
from objrec_ros.limits import check_name
from objrec_ros.progress import progress
from objrec_ros.recognizer import Recognizer

# find_object_2d's frame in ours. Its x points at the viewer, its y to the right and its z up.
_FIND_OBJECT_AXES = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1]], float)


def export(args: Namespace, _: Failures) -> None:
    if args.path.suffix.lower() == ".ply":
        _export_model(args)
        return
    if args.name is not None:
        raise BadInput("--name is for a PLY file. A folder gets the whole library.")
    # The bare store: a backup should not wait for a rebuild, or fail for a damaged view.
    with closing(Store(inputs.library_path(args))) as store:
        count = write_export(store, args.path)
    say(f"Exported {counted(count, 'object')} to {args.path}.")


def _export_model(args: Namespace) -> None:
    if args.path.exists():  # it may be the user's CAD model
        raise BadInput(f"{args.path} exists. Export to a new file.")
    with inputs.open_library(args) as recognizer:
        name, names = args.name or inputs.name_from(args.path.stem), list(recognizer.objects)
        if args.name is None and name not in names:
            if len(names) != 1:
                raise BadInput(f"No object is called {name!r}. Say which to export with --name.")
            (name,) = names
        model = recognizer.model(name)
    if not len(model.points):
        raise BadInput(f"{name!r} has no size in metres. Give it one with `objrec edit --width`.")
    write_point_cloud(args.path, model.points, model.colours)
    say(f"Exported {counted(len(model.points), 'point')} of {name!r} to {args.path}.")
    if model.unregistered:
        note(f"Left out {counted(len(model.unregistered), 'example')} with no pose in the object's frame.")


def import_folder(args: Namespace, failures: Failures) -> None:
    is_export = (args.folder / INDEX).exists()
    count = _import_export(args) if is_export else _import_find_object(args, failures)
    say(f"Imported {counted(count, 'object')} from {args.folder}.")


def _import_export(args: Namespace) -> int:
    if args.keep_frames:
        raise BadInput("--keep-frames is for a find_object_2d folder. An export always keeps its frames.")
    source = Export(args.folder)
    with _importing(args, source.digest, source.names) as (recognizer, remaining):
        library = recognizer.library
        # No id is ever given out twice. Examples keep theirs while the library has had none but the export's.
        done = {name: source.example_ids(name) for name in {*source.names}.difference(remaining)}
        keeps_ids = done == {name: known.example_ids for name, known in recognizer.objects.items()}
        last_id = max((ids[-1] for ids in done.values()), default=0)
        for name in progress(remaining, "Importing", "object"):
            examples = source.examples(name)
            with library.changing():
                keeps_ids &= library.store.next_example_id() == last_id + 1
                last_id = max(last_id, examples[-1].id)
                if not keeps_ids:
                    ids = itertools.count(library.store.next_example_id())
                    examples = [dataclasses.replace(example, id=next(ids)) for example in examples]
                draft = library.draft(name)
                draft.restore(examples, source.frame(name), source.annotations(name), source.mesh(name))
                draft.save(source.digest)
        if source.has_surroundings and library.store.has_surroundings() and not args.replace:
            note("The library keeps its own surroundings. --replace takes those of the export.")
        elif source.has_surroundings:
            recognizer.adapt(source.surroundings())
    return len(source.names)


def _import_find_object(args: Namespace, failures: Failures) -> int:
    files = _find_object_files(args.folder)
    if args.keep_frames:
        files = {f"{args.prefix}_{name}": file for name, file in files.items()}
    source = json.dumps([str(args.folder.resolve()), list(files)])
    source, failed_before = hashlib.sha256(source.encode()).hexdigest(), failures.count
    with _importing(args, source, files) as (recognizer, remaining):
        for name in progress(remaining, "Importing", "object"):
            with failures.noted(files[name]), recognizer.library.changing():
                # Without its mask: find_object_2d's origin is the middle of the picture.
                example = make_example(read_picture(files[name]).image)
                draft = recognizer.library.draft(check_name(name))
                draft.clear()
                draft.add(dataclasses.replace(example, id=recognizer.library.store.next_example_id()))
                if args.keep_frames:
                    draft.move_origin(_FIND_OBJECT_AXES)
                draft.save(source)
    return len(files) - (failures.count - failed_before)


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


@contextmanager
def _importing(args: Namespace, source: str, names: Iterable[str]) -> Iterator[tuple[Recognizer, list[str]]]:
    """Give the library, and the names that an interrupted import of the same `source` has not yet saved."""
    with inputs.open_library(args, create=True) as recognizer:
        store = recognizer.library.store
        if done := store.imported(source):
            note(f"An interrupted import has saved {counted(len(done), 'object')}. Going on from there.")
        remaining = [name for name in names if name not in done]
        if not args.replace and (taken := sorted(recognizer.objects.keys() & remaining)):
            more = f" and {len(taken) - 1} more" if taken[1:] else ""
            raise BadInput(
                f"The library already has {taken[0]!r}{more}. Rename with `objrec edit`, or give --replace."
            )
        warm_up()
        yield recognizer, remaining
        with recognizer.library.changing():
            store.finish_import(source)
