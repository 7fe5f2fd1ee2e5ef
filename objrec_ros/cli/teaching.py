"""`objrec learn` and `objrec adapt`."""

from __future__ import annotations

import itertools
import math
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.cli import inputs
from objrec_ros.cli.recordings import RecordedFrame, open_recording
from objrec_ros.cli.reporting import Failures, counted, note, say
from objrec_ros.drawing.detections import draw_taught
from objrec_ros.errors import BadInput, NothingToLearn
from objrec_ros.frames.files import read_depth, read_mask, read_picture, write_picture
from objrec_ros.geometry.transforms import inverse
from objrec_ros.progress import progress
from objrec_ros.recognizer import Recognizer
from objrec_ros.sequence import SequenceLearner

_FRAMES_OF_A_RECORDING = 60  # for `adapt`: its neighbouring frames show the same


def learn(args: Namespace, failures: Failures) -> None:
    lessons = [(name, file) for path in args.paths for name, file in _named(path, args)]
    lessons.sort(key=lambda lesson: not inputs.is_mesh(lesson[1]))  # pictures register to their object's mesh
    _check_meshes(args, lessons)
    files = [file for _, file in lessons]
    inputs.require_one_picture(args, files, "mask")
    if not inputs.all_bags(args, files):
        inputs.require_one_picture(args, files, "depth", "pose")
    if (args.replace or args.dry_run) and any(map(inputs.is_recording, files)):
        raise BadInput(
            "--replace and --dry-run take pictures. Forget the object first, or use another --library."
        )
    if args.ignore and any(map(inputs.is_recording, files)):
        raise BadInput("--ignore takes pictures. Teach the recording, then run `objrec edit NAME --ignore`.")
    teacher = _Teacher(args, files)
    leave_no_file = args.dry_run and not inputs.library_path(args, create=True).exists()
    with Recognizer() if leave_no_file else inputs.open_library(args, create=True) as recognizer:
        for name, file in progress(lessons, "Learning", "file"):
            with failures.noted(file):
                if inputs.is_mesh(file):
                    teacher.from_mesh(recognizer, name, file)
                elif inputs.is_recording(file):
                    teacher.from_recording(recognizer, name, file)
                else:
                    teacher.from_picture(recognizer, name, file)


def adapt(args: Namespace, _: Failures) -> None:
    files = inputs.media_in(args.paths)
    inputs.all_bags(args, files)
    with inputs.open_library(args, create=not args.clear) as recognizer:
        count = recognizer.adapt(
            image for file in progress(files, "Reading", "file") for image in _sampled(file, args)
        )
    say(f"Adapted to {counted(count, 'frame')} of the surroundings." if count else "Forgot the surroundings.")


class _Teacher:
    """Applies the options of `learn` to each file."""

    def __init__(self, args: Namespace, files: list[Path]) -> None:
        self._args = args
        if not inputs.all_bags(args, files):
            self._camera_of = inputs.camera_source(args)
        self._mask = args.mask and read_mask(args.mask, files[0])
        self._pose = inputs.pose_from(args.pose)
        self._outputs = args.draw and inputs.Outputs(args.draw, "taught", files)
        self._taught: set[str] = set()
        self._advised: set[str] = set()

    def from_picture(self, recognizer: Recognizer, name: str, file: Path) -> None:
        args, (image, alpha) = self._args, read_picture(file)
        mask = alpha if self._mask is None else self._mask
        replace = args.replace and name not in self._taught
        depth = args.depth and read_depth(args.depth, file)
        given = mask, args.roi, args.width, depth, self._camera_of(image), self._pose
        report = recognizer.learn(
            name, image, *given, point=args.point, ignore=args.ignore, replace=replace, dry_run=args.dry_run
        )
        self._taught.add(name)
        done = "would learn" if args.dry_run else f"learned example {report.example_id}"
        say(f"{name}: {done} from {file}{'' if report.novel else ' (it shows nothing new)'}")
        self._advise(file, report.advice)
        if self._outputs:
            write_picture(self._outputs.path_for(file, ".jpg"), draw_taught(image, report.outline, name))

    def from_mesh(self, recognizer: Recognizer, name: str, file: Path) -> None:
        args = self._args
        report = recognizer.learn_mesh(
            name, file, args.unit, ignore=args.ignore, replace=args.replace, dry_run=args.dry_run
        )
        self._taught.add(name)
        say(f"{name}: {'would learn' if args.dry_run else 'learned'} {file}: {report.summary}")
        self._advise(file, report.advice)

    def from_recording(self, recognizer: Recognizer, name: str, file: Path) -> None:
        args = self._args
        learner = SequenceLearner(recognizer, name, args.roi or "auto", args.width, point=args.point)
        in_view: list[bool] = []
        with open_recording(file, args, args.pose_frame) as recording:
            duration = args.duration or math.inf
            frames = itertools.takewhile(lambda frame: frame.elapsed < duration, recording.frames(1))
            for frame in progress(
                frames, name, "frame", math.ceil(min(recording.length, duration * recording.rate))
            ):
                if args.pose_frame and frame.pose is None:
                    continue  # a gap in TF costs a frame, not the sequence
                pose = self._object_pose(frame, is_first=not in_view)
                in_view.append(learner.add(frame.image, frame.depth, frame.camera, pose))
                if learner.ended:
                    raise NothingToLearn(f"{name!r} was forgotten while it was being learned.")
        if not in_view:
            raise NothingToLearn(f"No image has a pose in {args.pose_frame!r}, so nothing was learned.")
        examples = counted(len(learner.example_ids), "example")
        say(f"{name}: learned {examples} from {file}; in view in {sum(in_view)} of {len(in_view)} frames")
        self._advise(file, learner.advice)
        if self._outputs:
            for example in map(recognizer.library.store.example, learner.example_ids):
                drawn = draw_taught(
                    example.pixels, example.outline() - example.offset, f"{name} {example.id}"
                )
                write_picture(self._outputs.path_for(file, ".jpg"), drawn)

    def _object_pose(self, frame: RecordedFrame, is_first: bool) -> Floats | None:
        """Return camera-from-object. One given in the camera's own frame is void once anything has moved."""
        if frame.pose is None:
            return self._pose if is_first else None
        return inverse(frame.pose) if self._pose is None else inverse(frame.pose) @ self._pose

    def _advise(self, file: Path, advice: list[str]) -> None:
        for text in advice:  # the finding each time, its cure once
            note(f"{file}: {text.partition('. ')[0] + '.' if text in self._advised else text}")
            self._advised.add(text)


def _check_meshes(args: Namespace, lessons: list[tuple[str, Path]]) -> None:
    names = [name for name, file in lessons if inputs.is_mesh(file)]
    if args.unit and not names:
        raise BadInput("--unit is for meshes. Give a picture its size with --width, in metres.")
    if len(set(names)) < len(names):
        twice = max(names, key=names.count)
        raise BadInput(f"An object has one mesh, and {twice!r} is given several. Name each by itself.")
    for option in ("width", "roi", "point", "mask", "pose", "depth", "draw"):
        if len(names) == len(lessons) and getattr(args, option) is not None:
            raise BadInput(f"--{option} is for pictures. A mesh has its own size, outline and frame.")


def _named(path: Path, args: Namespace) -> Iterator[tuple[str, Path]]:
    """Yield (object, file) for each file that `path` stands for."""
    name = args.name
    for file in inputs.media_in([path], meshes=args.unit is not None):
        *folders, _ = file.relative_to(path).parts or [file.name]
        yield (
            inputs.name_from(folders[0] if folders else inputs.stem_of(file)) if name is None else name,
            file,
        )


def _sampled(file: Path, args: Namespace) -> Iterator[Bytes]:
    if inputs.is_recording(file):
        with open_recording(file, args) as recording:
            step = math.ceil(recording.length / _FRAMES_OF_A_RECORDING) or math.ceil(recording.rate)
            yield from (frame.image for frame in recording.frames(step))
    else:
        yield read_picture(file).image
