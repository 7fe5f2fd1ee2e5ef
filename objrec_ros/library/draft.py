"""An object while it is being changed. Teaching, dropping, importing and rebuilding all pass through here."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput, NothingToLearn
from objrec_ros.learning.agreement import corrections
from objrec_ros.learning.clustering import Assignment, match_example, place_example
from objrec_ros.learning.forgetting import MOST_RELEARNED, restricted
from objrec_ros.library.annotations import Annotations
from objrec_ros.library.tables import Store, Update
from objrec_ros.library.version import cache_version
from objrec_ros.limits import MAX_EXAMPLES
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe import Shape, Surfaces, frame_record
from objrec_ros.model.keyframe_pose import anchors_in
from objrec_ros.model.view import View
from objrec_ros.progress import progress
from objrec_ros.shape.components import with_origin, with_width
from objrec_ros.shape.growth import with_example
from objrec_ros.shape.keyframes import make_surface
from objrec_ros.shape.stereo import with_reliefs
from objrec_ros.workers import Workers

_log = logging.getLogger("objrec_ros")


class Lesson(NamedTuple):
    """What one more example came to."""

    novel: bool  # it showed something that the others do not
    unlike: bool  # there are others, and it matches none of them
    advice: list[str]  # on its size and frame


class Draft:
    """A working copy of one object, which may be new. Nothing reaches the store before `save`."""

    def __init__(
        self, store: Store, name: str, surfaces: Surfaces, load_view: Callable[[int], View], workers: Workers
    ) -> None:
        self._store, self._stored_name, self._load_view, self._workers = store, name, load_view, workers
        entry = store.entry(name)
        self.name, self.annotations = name, store.annotations(name)
        self._new_mesh: bytes | None = None
        self.surfaces = self._stored_surfaces = surfaces  # one for each example
        self._views: list[int | View] = list(entry.view_keys) if entry else []  # a key, until it changes
        self._unsaved: dict[int, Example] = {}

    @property
    def example_ids(self) -> list[int]:
        """Oldest first."""
        return list(self.surfaces)

    @property
    def views(self) -> list[View]:
        """In order of founding."""
        return [self._load_view(view) if isinstance(view, int) else view for view in self._views]

    @property
    def has_size(self) -> bool:
        return any(surface.anchor.size_from for surface in self.surfaces.values())

    def example(self, example_id: int) -> Example:
        return self._unsaved.get(example_id) or self._store.example(example_id)

    def reconciled(self, example: Example) -> Example:
        """Let a new example and those that it matches correct each other's cuts. Return the new one.

        The corrected masks are stored, so a rebuild starts from them, and needs no such step.
        """
        if not (example.is_cut and self.surfaces):
            return example
        matches = match_example(example, self.views, self._workers)
        example, earlier = corrections(example, matches, self.example)
        if earlier and len(self.surfaces) <= MOST_RELEARNED:
            self._unsaved |= {each.id: each for each in earlier}
            self.rebuild(self.example_ids, frame_record(self.surfaces))
        return example

    def add(self, example: Example, *, replace: bool = False, ignore: bool = False) -> Lesson:
        """Learn one more example, whose id is final. With `replace`, only the others' frame remains."""
        if len(self.surfaces) >= MAX_EXAMPLES and not replace:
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
        self.surfaces, advice = with_example(
            self.surfaces, example, matches, self.example, self._workers, replacing=replace
        )
        if self.annotations.ignored and not ignore:
            advice = [*advice, f"{self.name!r} is ignored, so it is never reported. Edit it to change that."]
        founds = bool(earlier) and assignment.joined is None and not replace
        return Lesson(assignment.novel, founds and all(match.log_odds < 0 for match in matches), advice)

    def add_rendering(self, example: Example) -> None:
        """Learn a rendering of the mesh. Its pose and depth are exact, so it needs no registration."""
        _assign(self._views, self._assignment(example, []))
        self._unsaved[example.id] = example
        self.surfaces = {**self.surfaces, example.id: make_surface(example)}

    def keep(self, example_ids: Iterable[int]) -> None:
        """Drop all but these examples. The frame stays where it is."""
        surfaces = {each: self.surfaces[each] for each in example_ids}
        if len(surfaces) <= MOST_RELEARNED:  # as if the others had never been taught
            self._relearn(surfaces)
            return
        self.surfaces = with_reliefs(surfaces, self.example, self._workers)
        views: list[int | View] = []
        for stored, view in zip(self._views, self.views):
            is_whole = all(member.example_id in surfaces for member in view.members)
            views += [stored] if is_whole else restricted(view, surfaces, self._clustered)
        self._views = views

    def clear(self) -> None:
        """Start afresh under the same name, with a new frame."""
        self.surfaces, self._views, self.annotations = {}, [], Annotations()

    def restore(
        self, examples: Iterable[Example], frame: Any, annotations: Annotations, mesh: bytes | None
    ) -> None:
        """Become the object that another library holds."""
        self.annotations, self._new_mesh = annotations, mesh
        self._unsaved = {example.id: example for example in examples}
        self.rebuild(list(self._unsaved), frame)

    def rebuild(self, example_ids: Sequence[int], frame: Any) -> None:
        """Derive everything again from the examples and the frame record."""
        anchors = anchors_in(frame, example_ids)
        self._relearn({each: make_surface(self.example(each), anchors[each]) for each in example_ids})

    def resize(self, width: float) -> None:
        """Give the oldest example a width."""
        oldest = self.example_ids[0]
        before, had_size = self.surfaces[oldest], self.has_size
        self.surfaces = with_width(self.surfaces, width)
        if had_size:  # or the metres of its named frames were the only true ones
            after = self.surfaces[oldest]
            self.annotations = self.annotations.scaled(
                after.width / before.width, before.middle, after.middle
            )
        self._unsaved[oldest] = dataclasses.replace(self.example(oldest), width=width)

    def move_origin(self, origin: Floats) -> None:
        self.surfaces = with_origin(self.surfaces, origin)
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
        if ignore and self.surfaces and not self.annotations.ignored:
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
        frame = frame_record(self.surfaces)
        shapes = {
            each: surface.to_bytes()
            for each, surface in self.surfaces.items()
            if surface is not self._stored_surfaces.get(each)
        }
        shape = Shape(self.surfaces)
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

    def _relearn(self, surfaces: Surfaces) -> None:
        self.surfaces = with_reliefs(surfaces, self.example, self._workers)
        self._views = [*self._clustered(list(surfaces))]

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
