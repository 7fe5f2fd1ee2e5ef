"""A store, kept in step with an immutable snapshot of what has been learned."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from types import MappingProxyType

from objrec_ros.arrays import Bytes, Floats
from objrec_ros.errors import BadInput, LibraryError, UnknownObject
from objrec_ros.features.frame import Frame
from objrec_ros.library import codec
from objrec_ros.library.database import ReadOnly
from objrec_ros.library.draft import Draft
from objrec_ros.library.tables import SURROUNDINGS, Entry, Store
from objrec_ros.library.version import cache_version
from objrec_ros.library.warmup import warm_up
from objrec_ros.limits import MAX_SURROUNDINGS, check_image, check_name
from objrec_ros.model.keyframe import Keyframe
from objrec_ros.model.keyframe_pose import frame_record, keyframe_poses_in
from objrec_ros.model.keyframe_surface import Surface
from objrec_ros.model.shape import Shape
from objrec_ros.model.view import View, ViewKeys, ViewProbes
from objrec_ros.progress import progress
from objrec_ros.search.adaptation import Milieu, pack_milieu
from objrec_ros.search.view_database import ViewDatabase
from objrec_ros.workers import Workers

_log = logging.getLogger("objrec_ros")


@dataclass(frozen=True)
class KnownObject:
    """What a library holds of one object."""

    name: str
    example_ids: list[int]  # oldest first
    views: int
    box_size: tuple[float, float, float]  # metres; zeros while it has no metric size
    coverage: float  # the share of all directions from which it is known
    unregistered: list[int]  # ids of the examples that have no pose in the object's frame
    ignored: bool = False  # known only so that it is not taken for another; never reported
    has_mesh: bool = False
    # Each named frame's (4, 4) pose in the object's frame. == on arrays gives no single truth value.
    frames: dict[str, Floats] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A library at one moment. A search keeps its snapshot while learning swaps in the next."""

    revision: int
    objects: MappingProxyType[str, KnownObject]
    shapes: dict[str, Callable[[], Shape]]  # each is read when first needed, so it may be newer, or empty
    database: ViewDatabase
    milieu: Milieu | None

    def known(self, name: str) -> KnownObject:
        if check_name(name) not in self.objects:
            raise UnknownObject(f"No object is called {name!r}. List the objects to see their names.")
        return self.objects[name]


class Library:
    """Everything that was taught, shared with other threads and other processes."""

    def __init__(self, path: str | os.PathLike[str] | None, workers: Workers) -> None:
        self.store, self._workers = Store(path), workers
        database = ViewDatabase(self._load_view, self._load_probes)
        self._snapshot = Snapshot(0, MappingProxyType({}), {}, database, None)
        self._updating = threading.Lock()
        self._draft: Draft | None = None  # the latest
        try:
            self._refresh_cache()
        except BaseException:
            self.store.close()
            raise

    def snapshot(self) -> Snapshot:
        """Return the library as it is now. Only what changed since the last call is read."""
        with self._updating, self.store.reading():
            revision, names = self.store.changes(self._snapshot.revision)
            if names:
                self._snapshot = self._advanced(self._snapshot, revision, names)
            return self._snapshot

    def draft(self, name: str) -> Draft:
        known = self.snapshot()
        keyframes = known.shapes[name]().keyframes if name in known.shapes else {}
        self._draft = draft = Draft(self.store, name, keyframes, known.database.view, self._workers)
        return draft

    @contextmanager
    def changing(self) -> Iterator[Snapshot]:
        """Keep other writers out while one change is worked out from this snapshot, and saved."""
        if self.store.is_copy:
            raise self.store.refusal()
        with self.store.reserved():
            yield self.snapshot()
        self.snapshot()  # so that the next frame does not pay for indexing

    def adapt(self, images: Iterable[Bytes]) -> int:
        """Replace the surroundings, and return how many frames they now have."""
        packed: list[bytes] = []
        for image in images:
            if len(packed) == MAX_SURROUNDINGS:
                raise BadInput(f"Adapting takes at most {MAX_SURROUNDINGS} frames. Give fewer.")
            packed.append(codec.pack_picture(check_image(image)))
        milieu = self._fit_milieu(map(codec.unpack_picture, packed)) if packed else None
        with self.changing():
            self.store.save_milieu(cache_version(), milieu, packed)
        return len(packed)

    def _fit_milieu(self, images: Iterable[Bytes]) -> bytes:
        warm_up()
        return pack_milieu(Frame(image, self._workers) for image in images)

    def _load_view(self, key: int) -> View:
        with self.store.reading():
            return View.from_bytes(self.store.views([key])[key], self._load_keys(key))

    def _load_keys(self, key: int) -> ViewKeys:
        return ViewKeys.from_bytes(self.store.view_keys(key))

    def _load_probes(self, keys: list[int]) -> dict[int, ViewProbes]:
        return {key: ViewProbes.from_bytes(data) for key, data in self.store.views(keys).items()}

    def _load_shape(self, name: str) -> Shape:
        drafted = self._draft.keyframes if self._draft else {}
        with self.store.reading():
            entry, frame = self.store.entry(name), self.store.frame(name)
            if entry is None:
                return Shape({})
            if entry.example_ids == tuple(drafted) and frame == frame_record(drafted):
                return Shape(drafted)  # or each example taught would read all the earlier ones again
            packed, poses = self.store.shapes(name), keyframe_poses_in(frame, entry.example_ids)
        return Shape(
            {
                key: Keyframe(**pose.facts, surface=Surface.from_bytes(packed[key]))
                for key, pose in poses.items()
            }
        )

    def _advanced(self, old: Snapshot, revision: int, names: list[str]) -> Snapshot:
        objects, shapes, milieu = old.objects.copy(), old.shapes.copy(), old.milieu
        before: set[int] = set()
        after: dict[int, str] = {}
        for name in names:
            if name == SURROUNDINGS:
                fitted = self.store.milieu(cache_version())
                milieu = None if fitted is None else Milieu(fitted, self.store.surrounding, self._workers)
                continue
            if objects.pop(name, None):
                del shapes[name]
                before.update(old.database.keys_of(name))
            if entry := self.store.entry(name):
                objects[name] = self._described(name, entry)
                shapes[name] = cache(partial(self._load_shape, name))
                after.update(dict.fromkeys(entry.view_keys, name))
        added = ((key, after[key], self._load_keys(key)) for key in sorted(after.keys() - before))
        database = old.database.changed(added, sorted(before - after.keys()))
        return Snapshot(revision, MappingProxyType(objects), shapes, database, milieu)

    def _described(self, name: str, entry: Entry) -> KnownObject:
        if entry.version != cache_version():
            raise LibraryError(
                f"Another release of objrec_ros has changed the library {self.store}. "
                "Use one release with it, and restart this program."
            )
        box_size = tuple(entry.summary.get("box_size", (0.0, 0.0, 0.0)))
        annotations = self.store.annotations(name)
        return KnownObject(
            name,
            list(entry.example_ids),
            len(entry.view_keys),
            box_size,
            coverage=entry.summary["coverage"],
            unregistered=entry.summary["unregistered"],
            ignored=annotations.ignored,
            has_mesh=annotations.mesh_pose is not None,
            frames=annotations.frames,
        )

    def _refresh_cache(self) -> None:
        try:
            self._rebuild_stale()
        except ReadOnly:
            self.store.detach()
            self._rebuild_stale()
        if self.store.is_copy:
            _log.warning("The library %s is read-only, so it is rebuilt at every start.", self.store)

    def _rebuild_stale(self) -> None:
        """Learn again what another release learned: an object at a time, so that it can be interrupted."""
        if names := self.store.stale_names(cache_version()):
            _log.warning("Rebuilding %d objects of the library %s for this release.", len(names), self.store)
            warm_up()
        for name in progress(names, "Rebuilding", "object"):
            with self.store.reserved():
                entry = self.store.entry(name)
                if entry and entry.version != cache_version():  # unless another process got there first
                    draft = Draft(self.store, name, {}, self._load_view, self._workers)
                    draft.rebuild(entry.example_ids, self.store.frame(name))
                    draft.save()
        if self.store.has_surroundings() and self.store.milieu(cache_version()) is None:
            with self.store.reserved():
                self.store.save_milieu(cache_version(), self._fit_milieu(self.store.surroundings()), None)
        self.snapshot()
