"""The durable part of a library as a folder of plain pictures and one JSON file.

Files are named by example id. An object's name appears only inside the JSON.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
from PIL import Image

from objrec_ros.arrays import Array, Bytes
from objrec_ros.errors import BadInput, NothingToLearn
from objrec_ros.frames.files import read_picture, read_samples, write_picture
from objrec_ros.learning.arguments import make_example
from objrec_ros.library.annotations import Annotations
from objrec_ros.library.codec import example_from, facts_of
from objrec_ros.library.schema import FORMAT
from objrec_ros.library.tables import Store
from objrec_ros.limits import MAX_EXAMPLES, MAX_SURROUNDINGS, check_image_size, check_mesh_bytes, check_name
from objrec_ros.model.example import Example
from objrec_ros.model.keyframe_pose import keyframe_poses_in
from objrec_ros.model.mesh import Mesh
from objrec_ros.progress import progress

INDEX = "library.json"
_REGIONS = get_args(get_type_hints(Example)["region"])
_COLOURS = get_args(get_type_hints(Example)["colours"])


def write_export(store: Store, folder: Path) -> int:
    """Write every object and the surroundings, and return the number of objects."""
    if folder.exists() and any(folder.iterdir()):
        raise BadInput(f"{folder} is not empty. Export to a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    objects = []
    for name in progress(store.names(), "Exporting", "object"):
        with store.reading():  # an object at a time, so that a running node is not kept from learning
            entry, frame = store.entry(name), store.frame(name)
            annotations, mesh = store.annotations(name), store.mesh(name)
            examples = [store.example(each) for each in entry.example_ids] if entry else []
        if examples:
            objects.append(
                {
                    "name": name,
                    **annotations.record(),
                    "mesh": mesh and _write_mesh(mesh, examples[0].id, folder),
                    "examples": [_write(each, folder) for each in examples],
                    "frame": frame,
                }
            )
    surroundings: list[str] = []
    for image in store.surroundings():
        surroundings.append(f"surroundings/{len(surroundings) + 1}.png")
        write_picture(folder / surroundings[-1], image)
    index = {"format": FORMAT, "objects": objects, "surroundings": surroundings}
    # Last, so that an export which was cut short cannot pass for a whole one.
    (folder / INDEX).write_text(json.dumps(index, indent=1, ensure_ascii=False) + "\n", "utf-8")
    return len(objects)


def _write_mesh(mesh: bytes, number: int, folder: Path) -> str:
    file = f"meshes/{number}.ply"
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_bytes(mesh)
    return file


def _write(example: Example, folder: Path) -> dict[str, Any]:
    stem = f"examples/{example.id}"
    files = {"picture": f"{stem}.png", "mask": f"{stem}_mask.png", "depth": None}
    write_picture(folder / f"{stem}.png", example.pixels)
    write_picture(folder / f"{stem}_mask.png", example.mask)
    if example.depth is not None:
        files["depth"] = f"{stem}_depth.tiff"
        Image.fromarray(example.depth).save(folder / f"{stem}_depth.tiff", compression="tiff_adobe_deflate")
    return {"id": example.id, **files, **facts_of(example)}


class Export:
    """An exported library. Opening it checks all of it, so that a faulty one changes nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder, place = folder, ""
        try:
            text = (folder / INDEX).read_bytes()
            index, self.digest = json.loads(text), hashlib.sha256(text).hexdigest()
            if index["format"] not in range(1, FORMAT + 1):
                raise BadInput(
                    f"It has format {index['format']!r}; this release reads {FORMAT}. Upgrade objrec_ros."
                )
            self._objects = {check_name(each["name"]): each for each in index["objects"]}
            self._surroundings = index["surroundings"]
            self.names, self.has_surroundings = list(self._objects), bool(self._surroundings)
            ids = [example["id"] for each in index["objects"] for example in each["examples"]]
            if len(self.names) < len(index["objects"]) or len(set(ids)) < len(ids):
                raise BadInput("A name or an example id occurs twice.")
            if sum(1 for _ in self.surroundings()) > MAX_SURROUNDINGS:
                raise BadInput(f"It has more than {MAX_SURROUNDINGS} frames of surroundings.")
            for name in progress(self.names, "Checking", "object"):
                place = f", object {name!r}"
                self._check(name)
        except json.JSONDecodeError as error:
            raise BadInput(f"{folder / INDEX} is not valid JSON: {error}.") from error
        except KeyError as error:
            raise BadInput(f"{folder / INDEX}{place}: the field {error} is missing.") from error
        except (TypeError, ValueError) as error:
            raise BadInput(f"{folder / INDEX}{place}: {error}") from error

    def example_ids(self, name: str) -> list[int]:
        return [facts["id"] for facts in self._objects[name]["examples"]]

    def frame(self, name: str) -> Any:
        return self._objects[name]["frame"]

    def annotations(self, name: str) -> Annotations:
        return Annotations.from_record(self._objects[name])

    def mesh(self, name: str) -> bytes | None:
        file = self._objects[name].get("mesh")
        if file is None:
            return None
        check_mesh_bytes(self._path(file).stat().st_size)
        return self._path(file).read_bytes()

    def examples(self, name: str) -> list[Example]:
        return [
            example_from(
                facts["id"],
                facts,
                self._read(facts["picture"]),
                self._read(facts["mask"]),
                None if facts["depth"] is None else self._read(facts["depth"]),
            )
            for facts in self._objects[name]["examples"]
        ]

    def surroundings(self) -> Iterator[Bytes]:
        return (read_picture(self._path(file)).image for file in self._surroundings)

    def _read(self, file: str) -> Array:
        return read_samples(self._path(file))

    def _path(self, file: str) -> Path:
        if not (self._folder / file).resolve().is_relative_to(self._folder.resolve()):
            raise BadInput(f"{file!r} lies outside the export. Copy the file into it.")
        return self._folder / file

    def _check(self, name: str) -> None:
        ids = self.example_ids(name)
        if not 0 < len(ids) <= MAX_EXAMPLES:
            raise BadInput(f"An object has 1 to {MAX_EXAMPLES} examples, not {len(ids)}.")
        if not all(type(each) is int and 0 < each < 2**31 for each in ids) or ids != sorted(ids):
            raise BadInput(f"Example ids are whole numbers above 0 in rising order, not {ids}.")
        keyframe_poses_in(self.frame(name), ids)
        mesh = self.mesh(name)
        if (self.annotations(name).mesh_pose is None) != (mesh is None):
            raise BadInput("`mesh` and `mesh_pose` go together. Give both, or neither.")
        if mesh is not None:
            Mesh.from_ply(mesh)
        for example in self.examples(name):
            _check_example(example)


def _check_example(example: Example) -> None:
    """Hold a file that may have been edited to what `learn` accepts."""
    pixels, mask, depth = example.pixels, example.mask, example.depth
    size = pixels.shape[1], pixels.shape[0]
    numbers = (*example.offset, *example.image_size, *(example.roi or ()))
    if len(numbers) != (8 if example.roi else 4) or not all(type(number) is int for number in numbers):
        raise BadInput(f"Example {example.id}: offset, image_size and roi are lists of whole numbers.")
    check_image_size(*example.image_size)
    if min(example.offset) < 0 or (np.add(example.offset, size) > example.image_size).any():
        raise BadInput(f"Example {example.id}: its picture does not fit its offset and image_size.")
    if pixels.shape[2:] == (4,) or mask.shape != pixels.shape[:2] or {*np.unique(mask)} - {0} != {255}:
        raise BadInput(f"Example {example.id} needs an opaque picture, and a grey mask of 0 and 255 to fit.")
    if example.region not in _REGIONS:
        raise BadInput(f"Example {example.id}: region is one of {_REGIONS}, not {example.region!r}.")
    if example.colours not in _COLOURS:
        raise BadInput(f"Example {example.id}: colours is one of {_COLOURS}, not {example.colours!r}.")
    if depth is not None and depth.dtype != np.float32:
        raise BadInput(f"Example {example.id}: its depth must be a TIFF of float metres.")
    if not isinstance(example.width, int | float | None):
        raise BadInput(f"Example {example.id}: width is a number of metres, not {example.width!r}.")
    camera = example.camera and example.camera.resized(size)
    with suppress(NothingToLearn):  # the release that stored it thought otherwise
        make_example(pixels, mask=mask, width=example.width, depth=depth, camera=camera, pose=example.pose)
