"""An object while it is being changed. Teaching, dropping, importing and rebuilding all pass through here."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput, NothingToLearn
from objrec_ros.learning.advice import Lesson
from objrec_ros.learning.agreement import corrections
from objrec_ros.learning.clustering import Assignment, is_ordinary, match_example, place_example
from objrec_ros.learning.forgetting import MOST_RELEARNED, restricted
from objrec_ros.library.annotations import Annotations
from objrec_ros.library.tables import Store, Update
from objrec_ros.library.version import cache_version
from objrec_ros.limits import MAX_EXAMPLES
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Keyframes
from objrec_ros.model.keyframe_pose import SizeFrom, frame_record
from objrec_ros.model.shape import Shape
from objrec_ros.model.view import View
from objrec_ros.progress import progress
from objrec_ros.shape.components import with_origin
from objrec_ros.shape.growth import is_new_direction, only, with_example, with_width
from objrec_ros.shape.keyframes import make_keyframe
from objrec_ros.shape.rebuilding import rebuilt
from objrec_ros.workers import Workers

_log = logging.getLogger("objrec_ros")


class Draft:
    """A working copy of one object, which may be new. Nothing reaches the store before `save`."""

    def __init__(
        self,
        store: Store,
        name: str,
        keyframes: Keyframes,
        load_view: Callable[[int], View],
        workers: Workers,
    ) -> None:
        self._store, self._stored_name, self._load_view, self._workers = store, name, load_view, workers
        entry = store.entry(name)
        self.name, self.annotations = name, store.annotations(name)
        self._new_mesh: bytes | None = None
        self.keyframes = self._stored_keyframes = keyframes  # one for each example
        self._views: list[int | View] = list(entry.view_keys) if entry else []  # a key, until it changes
        self._unsaved: dict[int, Example] = {}

    @property
    def example_ids(self) -> list[int]:
        """Oldest first."""
        return list(self.keyframes)

    @property
    def views(self) -> list[View]:
        """In order of founding."""
        return [self._load_view(view) if isinstance(view, int) else view for view in self._views]

    @property
    def has_size(self) -> bool:
        return any(keyframe.size_from for keyframe in self.keyframes.values())

    def example(self, example_id: int) -> Example:
        return self._unsaved.get(example_id) or self._store.example(example_id)

    def reconciled(self, example: Example) -> Example:
        """Let a new example and those that it matches correct each other's cuts. Return the new one.

        The corrected masks are stored, so a rebuild starts from them, and needs no such step.
        """
        if not (example.is_cut and self.keyframes):
            return example
        matches = match_example(example, self.views, self._workers)
        example, earlier = corrections(example, matches, self.example)
        if earlier and len(self.keyframes) <= MOST_RELEARNED:
            self._unsaved |= {each.id: each for each in earlier}
            self.rebuild(self.example_ids, frame_record(self.keyframes))
        return example

    def add(self, example: Example, *, replace: bool = False, ignore: bool = False) -> Lesson:
        """Learn one more example, whose id is final. With `replace`, only the others' frame remains."""
        if len(self.keyframes) >= MAX_EXAMPLES and not replace:
            raise BadInput(
                f"{self.name!r} has {MAX_EXAMPLES} examples, the limit. Forget some, or replace them."
            )
        self.ignore_if(ignore)
        earlier = self.views
        if replace:
            self._views = []
            self.set_mesh(None)
        assignment = self._assignment(example, self.views)
        _assign(self._views, assignment)
        matches = (
            match_example(example, earlier, self._workers) if replace and earlier else assignment.matches
        )
        self._unsaved[example.id] = example
        grown, advice = with_example(
            self.keyframes, example, matches, self.example, self._workers, replacing=replace
        )
        novel = assignment.novel or is_new_direction(grown, example.id)
        self._reshape(grown)
        if replace:
            self.keyframes = only(grown, [example.id], self.example, self._workers)
        if self.annotations.ignored and not ignore:
            advice = [*advice, f"{self.name!r} is ignored, so it is never reported. Edit it to change that."]
        founds = bool(earlier) and assignment.joined is None and not replace
        return Lesson(
            novel,
            founds and all(match.log_odds < 0 for match in matches),
            is_ordinary(example, assignment.own, self._workers),
            advice,
        )

    def add_rendering(self, example: Example) -> None:
        """Learn a rendering of the mesh. Its pose and depth are exact, so it needs no registration."""
        _assign(self._views, self._assignment(example, []))
        self._unsaved[example.id] = example
        self.keyframes = {**self.keyframes, example.id: make_keyframe(example)}

    def keep(self, example_ids: Iterable[int]) -> None:
        """Drop all but these examples. The frame stays where it is."""
        keyframes = only(self.keyframes, list(example_ids), self.example, self._workers)
        if len(keyframes) <= MOST_RELEARNED:  # as if the others had never been taught
            self._relearn(keyframes)
            return
        self.keyframes = keyframes
        views: list[int | View] = []
        for stored, view in zip(self._views, self.views):
            is_whole = all(member.example_id in keyframes for member in view.members)
            views += [stored] if is_whole else restricted(view, keyframes, self._clustered)
        self._views = views

    def clear(self) -> None:
        """Start afresh under the same name, with a new frame."""
        self.keyframes, self._views, self.annotations = {}, [], Annotations()

    def restore(
        self, examples: Iterable[Example], frame: Any, annotations: Annotations, mesh: bytes | None
    ) -> None:
        """Become the object that another library holds."""
        self.annotations, self._new_mesh = annotations, mesh
        self._unsaved = {example.id: example for example in examples}
        self.rebuild(list(self._unsaved), frame)

    def rebuild(self, example_ids: Sequence[int], frame: Any) -> None:
        """Derive everything again from the examples and the frame record."""
        self._relearn(rebuilt(example_ids, frame, self.example, self._workers))

    def resize(self, width: float) -> None:
        """Give the oldest example a width."""
        oldest = self.example_ids[0]
        self._reshape(with_width(self.keyframes, width, self.example, self._workers))
        self._unsaved[oldest] = dataclasses.replace(self.example(oldest), width=width)

    def move_origin(self, origin: Floats) -> None:
        self.keyframes = with_origin(self.keyframes, origin)
        self.annotations = self.annotations.reframed(origin)

    def set_mesh(self, mesh: bytes | None) -> None:
        """Keep the bytes of a PLY file, whose coordinates are metres in the object's present frame."""
        self._new_mesh = mesh
        self.annotations = dataclasses.replace(
            self.annotations, mesh_pose=None if mesh is None else np.eye(4)
        )

    def set_frame(self, frame: str, pose: Floats) -> None:
        self.annotations = self.annotations.with_frame(frame, pose)

    def remove_frame(self, frame: str) -> None:
        self.annotations = self.annotations.without_frame(frame)

    def ignore_if(self, ignore: bool) -> None:
        """Apply a lesson's `ignore`, which must not silence an object that is reported."""
        if ignore and self.keyframes and not self.annotations.ignored:
            raise BadInput(
                f"{self.name!r} is an object that is reported. Give the thing to ignore another name, "
                f"or edit {self.name!r} to ignore all of it."
            )
        self.set_ignored(ignore or self.annotations.ignored)

    def set_ignored(self, ignored: bool) -> None:
        self.annotations = dataclasses.replace(self.annotations, ignored=ignored)

    def rename(self, name: str) -> None:
        self.name = name
        self._views = list(self.views)  # the view database ties each key to a name, so they need new keys

    def save(self, importing: str | None = None) -> None:
        """Write the object, within the store's `reserved`. One without examples is deleted.

        `importing` names the import that the object is part of: see `Store.imported`.
        """
        if not self.example_ids:
            self._store.delete(self._stored_name)
            return
        examples = [self._unsaved[each] for each in self.example_ids if each in self._unsaved]
        views = [v if isinstance(v, int) else (v.keys.to_bytes(), v.to_bytes()) for v in self._views]
        frame = frame_record(self.keyframes)
        shapes = {
            each: keyframe.surface.to_bytes()
            for each, keyframe in self.keyframes.items()
            if each not in self._stored_keyframes
            or keyframe.surface is not self._stored_keyframes[each].surface
        }
        shape = Shape(self.keyframes)
        summary = {
            "box_size": shape.box[1].tolist() if self.has_size else [0.0] * 3,
            "coverage": shape.coverage,
            "unregistered": shape.unregistered,
        }
        update = Update(
            self.name,
            frame,
            self.example_ids,
            examples,
            cache_version(),
            summary,
            views,
            shapes,
            self.annotations,
            self._new_mesh,
        )
        self._store.save(update, self._stored_name, importing)

    def _assignment(self, example: Example, views: Sequence[View]) -> Assignment:
        """A rendering was chosen for what it adds to the others, so it always founds a view."""
        return place_example(example, views if example.colours == "camera" else [], self._workers)

    def _reshape(self, keyframes: Keyframes) -> None:
        """Take on new keyframes. If they resize the object, its named frames keep their spots on it."""
        for key, before in list(self.keyframes.items())[:1]:
            factor = keyframes[key].radius / before.radius
            # Without a size, or with poses in metres, the metres of those frames are the truer.
            is_estimate = before.size_from == SizeFrom.WIDTH or (before.size_from and before.fixture is None)
            if is_estimate and not before.component:
                self.annotations = self.annotations.scaled(factor, before.centre, keyframes[key].centre)
        self.keyframes = keyframes

    def _relearn(self, keyframes: Keyframes) -> None:
        self.keyframes = keyframes
        self._views = [*self._clustered(list(keyframes))]

    def _clustered(self, example_ids: Sequence[int]) -> list[View]:
        """Return the views that teaching these examples, and no others, gives."""
        views: list[View] = []
        for example_id in progress(example_ids, "Relearning", "example"):
            try:
                _assign(views, self._assignment(self.example(example_id), views))
            except NothingToLearn as error:  # another release accepted it, and a later one may
                _log.warning("Example %d of %r is kept but not used. %s", example_id, self.name, error)
        return views


def _assign(views: list[Any], assignment: Assignment) -> None:
    if assignment.joined is None:
        views.append(assignment.view)
    else:
        views[assignment.joined] = assignment.view
