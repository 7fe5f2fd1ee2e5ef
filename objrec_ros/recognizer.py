"""The public API: teach objects, and find them."""

from __future__ import annotations

import dataclasses
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array, Floats
from objrec_ros.depth_units import check_taught_depth, confirms_depth, is_doubtful, unit_problem
from objrec_ros.detection import Detection
from objrec_ros.errors import BadInput, UnknownObject
from objrec_ros.features.frame import Frame
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.depth import to_metres
from objrec_ros.learning.advice import advise, look_alike_of
from objrec_ros.learning.arguments import Roi, checked_transform, checked_width, make_example
from objrec_ros.library.library import KnownObject, Library
from objrec_ros.library.mesh_lesson import render_examples, teach_mesh
from objrec_ros.library.solid_cache import SolidCache
from objrec_ros.library.warmup import warm_up
from objrec_ros.limits import check_box, check_image, check_min_probability, check_name
from objrec_ros.model.example import Example
from objrec_ros.model.match import Match
from objrec_ros.model.mesh import Mesh
from objrec_ros.model.portrait import focal_length
from objrec_ros.observation import Observation
from objrec_ros.pose.second_look import Capture
from objrec_ros.search.search import explain
from objrec_ros.search.view_database import ViewDatabase
from objrec_ros.shape.mesh_files import MeshFile, read_mesh
from objrec_ros.shape.object_model import ObjectModel, object_model
from objrec_ros.workers import Workers

_SMALLEST_SIZE = 64  # pixels

_log = logging.getLogger("objrec_ros")


@dataclass(frozen=True, eq=False)
class LearnReport:
    """What came of teaching one example."""

    example_id: int  # 0 if it was not stored
    outline: Floats  # (N, 2) pixels round what was taken to be the object
    advice: list[str]
    novel: bool  # whether it showed anything that the object's other examples do not
    certainty: float  # 0 to 1: how sure it is that the outline is the object's; 1 if the user gave it


@dataclass(frozen=True, eq=False)
class MeshReport:
    """What came of teaching a mesh."""

    example_ids: list[int]  # all that the object now has, its renderings first; none after a dry run
    box_size: tuple[float, float, float]  # metres along the mesh's axes
    has_colours: bool  # whether it is known by a scan's colours, or by its shape alone
    advice: list[str]

    @property
    def summary(self) -> str:
        """Its size and what it is known by, for the user to check."""
        size = " x ".join(f"{1000 * side:.4g}" for side in self.box_size)
        return f"{size} mm, known by its shape{' and colours' if self.has_colours else ''}"


class Recognizer:
    """A library of objects, and the search for them. Any thread may call any method.

    Args:
        path: The library file, which is opened or created. Without one, nothing outlives this object.
        threads: The most cores to use. Results do not depend on it.
        max_image_size: Longer pictures are searched at this size. Results are in their own pixels.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, threads: int = 2, max_image_size: int = 1280
    ) -> None:
        if max_image_size < _SMALLEST_SIZE:
            raise BadInput(f"max_image_size must be {_SMALLEST_SIZE} pixels or more, not {max_image_size}.")
        self.max_image_size = max_image_size
        self.workers = Workers(threads)
        self.library = Library(path, self.workers)
        self._solids = SolidCache(self.library.store)

    @property
    def objects(self) -> Mapping[str, KnownObject]:
        """The taught objects, by name."""
        return self.library.snapshot().objects

    @property
    def database(self) -> ViewDatabase:
        """The views of all objects, as they are now."""
        return self.library.snapshot().database

    def examples(self, name: str) -> Iterator[Example]:
        """Yield an object's examples, oldest first."""
        return map(self.library.store.example, self.library.snapshot().known(name).example_ids)

    def example(self, name: str, example_id: int | None = None) -> Example:
        """Return one example of an object, by default its oldest."""
        ids = self.library.snapshot().known(name).example_ids
        return self.library.store.example(_one_of(ids, name, example_id) if example_id else ids[0])

    def model(self, name: str) -> ObjectModel:
        """Return what is known of an object in space: its points, and the directions that are covered."""
        known = self.library.snapshot()
        with self.library.store.reading():
            return object_model(known.shapes[known.known(name).name](), self.library.store.example)

    def learn(
        self,
        name: str,
        image: Array,
        mask: Array | None = None,
        roi: Roi | None = None,
        width: float | None = None,
        depth: Array | None = None,
        camera: Camera | None = None,
        pose: Array | None = None,
        *,
        point: Sequence[float] | None = None,
        recent: Sequence[Array] = (),
        ignore: bool = False,
        replace: bool = False,
        dry_run: bool = False,
        if_novel: bool = False,
    ) -> LearnReport:
        """Add one example of an object. It is on the disk, and is searched for, when this returns.

        Args:
            name: A known name adds to that object.
            image: (H, W, 3) BGR or (H, W) grey, uint8. With no `mask`, `roi` or `point`, all is the object.
            mask: (H, W), non-zero on the object.
            roi: (x, y, w, h) round the object, or "auto" for the object in the middle.
            width: Metres from the object's left to its right end in this picture.
            depth: (H, W) uint16 millimetres or float metres, registered to the image.
            camera: The calibration of this picture.
            pose: (4, 4) camera-from-object, which sets the object's frame.
            point: (x, y), a pixel on the object.
            recent: A few frames from the second before. What moves against its backdrop is the object.
            ignore: Know the object so that it is not taken for another, and never report it.
            replace: Drop the object's earlier examples, but keep its frame.
            dry_run: Only report what would be learned.
            if_novel: Store the example only if it shows something new.
        """
        check_name(name)
        example = make_example(
            image,
            mask=mask,
            roi=roi,
            point=point,
            width=width,
            depth=depth,
            camera=camera,
            pose=pose,
            recent=recent,
        )
        return self.add(name, example, ignore=ignore, replace=replace, dry_run=dry_run, if_novel=if_novel)

    def add(
        self,
        name: str,
        example: Example,
        *,
        ignore: bool = False,
        replace: bool = False,
        dry_run: bool = False,
        if_novel: bool = False,
    ) -> LearnReport:
        """Do what `learn` does, with an example whose region is already resolved."""
        check_name(name)
        doubts = check_taught_depth(example)
        warm_up()
        with nullcontext(self.library.snapshot()) if dry_run else self.library.changing() as known:
            example = dataclasses.replace(example, id=self.library.store.next_example_id())
            draft = self.library.draft(name)
            example = example if replace else draft.reconciled(example)
            look_alike = look_alike_of(name, example, known.database, self.workers)
            lesson = draft.add(example, replace=replace, ignore=ignore)
            advice = advise(name, example, lesson, look_alike, draft.has_size)
            stored = not dry_run and (lesson.novel or not if_novel)
            if stored:
                draft.save()
        return LearnReport(
            example.id if stored else 0,
            example.outline(),
            doubts + advice + lesson.advice,
            lesson.novel,
            example.certainty,
        )

    def learn_mesh(
        self,
        name: str,
        mesh: str | os.PathLike[str] | MeshFile,
        unit: str | None = None,
        *,
        ignore: bool = False,
        replace: bool = False,
        dry_run: bool = False,
    ) -> MeshReport:
        """Teach an object from its CAD model or scan, whose frame becomes the object's.

        Args:
            name: A known object gets this mesh in place of any other, and its pictures register to it.
            mesh: An STL, PLY, OBJ, glTF or COLLADA file, or its contents.
            unit: "m", "cm", "mm" or "in". By default the file's own, or metres if it has none.
            ignore: As in `learn`.
            replace: Drop the object's pictures too.
            dry_run: Only read and check the file.
        """
        check_name(name)
        triangles, advice = read_mesh(mesh, unit)
        example_ids = []
        if not dry_run:
            warm_up()
            renderings = render_examples(triangles, self.workers)
            with self.library.changing():
                draft = self.library.draft(name)
                draft.ignore_if(ignore)
                first_id = self.library.store.next_example_id()
                advice += teach_mesh(draft, triangles, renderings, first_id, replace)
                draft.save()
            example_ids = draft.example_ids
        return MeshReport(
            example_ids, tuple(triangles.box[1].tolist()), triangles.colours is not None, advice
        )

    def mesh(self, name: str) -> Mesh | None:
        """Return the mesh that an object was taught from, in metres in its frame, or None."""
        store = self.library.store
        self.library.snapshot().known(name)
        with store.reading():
            packed, pose = store.mesh(name), store.annotations(name).mesh_pose
        return None if packed is None or pose is None else Mesh.from_ply(packed).moved(pose)

    def recognize(
        self,
        image: Array,
        camera: Camera | None = None,
        depth: Array | None = None,
        min_probability: float = 0.5,
        only: Collection[str] | None = None,
        region: Sequence[float] | None = None,
    ) -> list[Detection]:
        """Find every instance of a taught object in `image`, most probable first.

        Args:
            image: (H, W, 3) BGR or (H, W) grey, uint8.
            camera: Its calibration. Without one there is no pose.
            depth: (H, W) uint16 millimetres or float metres, registered to the image.
            min_probability: Report nothing less probable.
            only: Look for these objects alone.
            region: (x, y, w, h) pixels. Look only there, which is quicker; all else counts as out of frame.
        """
        check_min_probability(min_probability)
        observation = self.observe(image, camera, depth, region)
        known = observation.known
        if only is not None:
            only = {known.known(name).name for name in ([only] if isinstance(only, str) else only)}
        matches = observation.find(only, (), min_probability)
        wanted = [
            m for m in matches if (only is None or m.name in only) and not known.objects[m.name].ignored
        ]
        found = [sighting.detection for sighting in observation.sightings(wanted, min_probability)]
        has_unit = depth is None or np.asarray(depth).dtype.kind == "f"  # floats are metres by definition
        if not has_unit and (problem := self.depth_problem(image, camera, depth, found)):
            _log.warning(problem)
        return found

    def depth_problem(
        self, image: Array, camera: Camera | None, depth: Array | None, found: Sequence[Detection]
    ) -> str | None:
        """Say so if depth in the wrong unit is why no object of known size was `found`. May search."""
        if camera is None or depth is None or confirms_depth(found, self.objects):
            return None
        metres = to_metres(depth, image.shape)
        sized = [name for name, known in self.objects.items() if any(known.box_size)]
        if not (sized and is_doubtful(metres)):
            return None
        return unit_problem(self.recognize(image, camera, only=sized), metres)

    def observe(
        self, image: Array, camera: Camera | None, depth: Array | None, region: Sequence[float] | None = None
    ) -> Observation:
        """Check the arguments of `recognize`, and make the image ready to be searched."""
        frame, capture = self._frame(image, region), None
        if camera is not None and not isinstance(camera, Camera):
            raise BadInput(f"camera must be a Camera, not {type(camera).__name__}: use Camera(k, size).")
        depth = None if depth is None else to_metres(depth, image.shape)
        if camera is not None:
            capture = Capture(check_image(image), camera.for_image(image.shape), depth)
            frame.with_depth(depth, focal_length(capture.camera))
        return Observation(frame, capture, self.library.snapshot(), self._solids)

    def explain(self, image: Array) -> list[Match]:
        """Return what was found with its evidence, then the best failed attempt at each other object."""
        known = self.library.snapshot()
        return explain(self._frame(image), known.database, known.milieu)

    def forget(self, name: str, example_id: int | None = None) -> None:
        """Remove an object, or one of its examples. The object goes with its last example."""
        if example_id:
            warm_up()
        with self.library.changing() as known:
            ids = known.known(name).example_ids
            dropped = [_one_of(ids, name, example_id)] if example_id else ids
            draft = self.library.draft(name)
            draft.keep([each for each in ids if each not in dropped])
            draft.save()

    def edit(
        self,
        name: str,
        *,
        new_name: str | None = None,
        width: float | None = None,
        origin: Array | None = None,
        ignore: bool | None = None,
    ) -> None:
        """Rename an object, give its oldest example a `width`, move its frame, or say whether to ignore it.

        `origin` is the new frame in the present one, as a (4, 4) transform in metres. Named frames stay
        where they are on the object.
        """
        width, origin = checked_width(width), None if origin is None else checked_transform(origin)
        with self.library.changing() as known:
            draft = self.library.draft(known.known(name).name)
            if width is not None:
                draft.resize(width)
            if origin is not None:
                draft.move_origin(origin)
            if ignore is not None:
                draft.set_ignored(bool(ignore))
            if new_name not in (None, name):
                if check_name(new_name) in known.objects:
                    raise BadInput(f"Another object is called {new_name!r}. Choose another name.")
                draft.rename(check_name(new_name))
            draft.save()

    def set_frame(self, name: str, frame: str, pose: Array) -> None:
        """Add or move a named frame, such as a grasp. `pose` is (4, 4) object-from-frame, in metres."""
        with self.library.changing() as known:
            draft = self.library.draft(known.known(name).name)
            draft.set_frame(frame, pose)
            draft.save()

    def remove_frame(self, name: str, frame: str) -> None:
        """Remove one of an object's named frames."""
        with self.library.changing() as known:
            draft = self.library.draft(known.known(name).name)
            draft.remove_frame(frame)
            draft.save()

    def adapt(self, images: Iterable[Array]) -> int:
        """Learn what the robot's surroundings look like, from frames that hold no taught object.

        They replace those of an earlier call, and none at all undoes it. Returns their number.
        """
        if isinstance(images, np.ndarray) and images.ndim < 4:  # its rows would pass for grey frames
            raise BadInput("adapt takes a list of images, not one image.")
        return self.library.adapt(images)

    def close(self) -> None:
        """Release the file. Nothing needs saving."""
        self.library.store.close()

    def __enter__(self) -> Recognizer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _frame(self, image: Array, region: Sequence[float] | None = None) -> Frame:
        picture = check_image(image)
        box = None if region is None else check_box(region, picture.shape[1::-1], "region")
        warm_up()
        return Frame(picture, self.workers, self.max_image_size, box)


def _one_of(ids: Sequence[int], name: str, example_id: int) -> int:
    if example_id not in ids:
        raise UnknownObject(f"{name!r} has no example {example_id}. List the objects to see its ids.")
    return example_id
