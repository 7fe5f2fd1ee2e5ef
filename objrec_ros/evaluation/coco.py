"""Labels in COCO's JSON, as CVAT, Label Studio and Roboflow export them."""

from __future__ import annotations

import json
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from os.path import isfile
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import cv2
import numpy as np

from objrec_ros.arrays import Floats
from objrec_ros.errors import BadInput
from objrec_ros.evaluation.judging import Label, box_round

_EXPORTED = ("annotations/instances_*.json", "result.json", "_annotations.coco.json")  # by those three tools


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    """A label's place is a (2, 2) box, in which (0, 0) is the top-left corner of the top-left pixel."""

    name: str  # as the labels have it
    file: Path | None  # None if it was not found
    size: tuple[int, int] | None  # the width and height at which it was labelled, if stated
    labels: list[Label] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class LabelledPictures:
    pictures: list[LabelledPicture]
    categories: set[str]  # the names that were looked for, also those that no picture shows


def read_labels(path: Path, pictures: Path | None = None) -> LabelledPictures:
    """Read a JSON file, or all those of an export. Pictures are sought near each, or in `pictures`."""
    files = sorted(file for name in _EXPORTED for file in path.rglob(name)) if path.is_dir() else [path]
    if not files:
        raise BadInput(f"{path} holds no {', '.join(_EXPORTED)}. Export as COCO, or name the JSON file.")
    sets = [_read_file(file, pictures) for file in files]
    return LabelledPictures(
        [picture for each in sets for picture in each.pictures],
        {name for each in sets for name in each.categories},
    )


def _read_file(file: Path, pictures: Path | None) -> LabelledPictures:
    home = file.absolute().parent
    folder = _Folder(pictures or (home.parent if home.name == "annotations" else home), file)
    place = ""
    try:
        coco = json.loads(file.read_bytes())
        if not isinstance(coco, dict) or "images" not in coco:
            raise BadInput("This is not COCO, which has images, annotations and categories. Export as COCO.")
        names = _category_names(coco)
        listed: dict[str, LabelledPicture] = {}
        for image in coco["images"]:
            place = f", image {image['id']}"
            if not isinstance(name := image["file_name"], str):
                raise BadInput(f"Its file_name must be text, not {json.dumps(name)}.")
            if str(image["id"]) in listed:
                raise BadInput("This id occurs twice.")
            size = int(image.get("width") or 0), int(image.get("height") or 0)
            listed[str(image["id"])] = LabelledPicture(name, folder.find(name), size if all(size) else None)
        for number, annotation in enumerate(coco["annotations"], 1):
            place = f", annotation {number}"
            image_id, category_id = str(annotation["image_id"]), str(annotation["category_id"])
            if image_id not in listed or category_id not in names:
                raise BadInput(f"Its image {image_id} or its category {category_id} is not listed.")
            listed[image_id].labels.append(_label(annotation, names[category_id]))
    except json.JSONDecodeError as error:
        raise BadInput(f"{file} is not valid JSON: {error}. Export it again as COCO.") from error
    except KeyError as error:
        raise BadInput(f"{file}{place}: the field {error} is missing.") from error
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise BadInput(f"{file}{place}: {error}") from error
    owners: dict[Path, str] = {}
    for picture in listed.values():  # a missing picture must not pass for another of its name
        if picture.file and owners.setdefault(picture.file, picture.name) != picture.name:
            raise BadInput(
                f"{file} lists {owners[picture.file]!r} and {picture.name!r}, but there is only "
                f"{picture.file}. Give the folder that holds both with --pictures."
            )
    return LabelledPictures(list(listed.values()), set(names.values()))


def _category_names(coco: dict[str, Any]) -> dict[str, str]:
    """By id. Roboflow lists the project as the categories' parent, and labels nothing with it."""
    used = {str(annotation["category_id"]) for annotation in coco["annotations"]}
    categories = coco["categories"]
    return {
        str(each["id"]): str(each["name"])
        for each in categories
        if str(each["id"]) in used
        or not any(other.get("supercategory") == each["name"] for other in categories if other is not each)
    }


def _label(annotation: dict[str, Any], name: str) -> Label:
    # Only CVAT writes attributes. It marks every painted mask as a crowd, though it is one object.
    crowd = bool(int(annotation.get("iscrowd") or 0)) and "attributes" not in annotation
    box = box_round(_corners(annotation))
    if not np.isfinite(box).all():
        raise BadInput("Its bbox needs four finite numbers.")
    return Label(name, box, optional=crowd or bool(int(annotation.get("ignore") or 0)), crowd=crowd)


def _corners(annotation: dict[str, Any]) -> Floats:
    polygons = annotation.get("segmentation")
    if not annotation.get("bbox") and polygons and isinstance(polygons, list):
        return np.concatenate([np.array(polygon, float).reshape(-1, 2) for polygon in polygons])
    if len(annotation["bbox"]) != 4:
        raise BadInput(f"A bbox is x, y, width and height, not {annotation['bbox']}.")
    x, y, width, height = map(float, annotation["bbox"])
    degrees = float((annotation.get("attributes") or {}).get("rotation") or 0)  # about its middle, in CVAT
    return cv2.boxPoints(((x + width / 2, y + height / 2), (width, height), degrees))


class _Folder:
    """Finds pictures by the end of their path: the start is often from the labelling tool's machine."""

    def __init__(self, root: Path, labels: Path) -> None:
        self._root, self._subset = root, labels.stem.removeprefix("instances_")

    def find(self, name: str) -> Path | None:
        for spelling in dict.fromkeys([name, unquote(name.rpartition("?d=")[2])]):  # Label Studio's are URLs
            parts = PureWindowsPath(spelling).parts  # which takes either slash
            # CVAT has a folder for each subset, and those may hold pictures of the same names.
            for folder in (self._root, self._root / "images" / self._subset):
                if isfile(file := folder.joinpath(spelling.replace("\\", "/"))):
                    return file
            if parts and (found := self._by_name.get(_composed(parts[-1]))):
                shared = [_shared_tail(file.parts, parts) for file in found]
                best = [file for file, count in zip(found, shared) if count == max(shared)]
                if best[1:]:
                    raise BadInput(
                        f"{name} may be {best[0]} or {best[1]}. Give their folder with --pictures."
                    )
                return best[0]
        return None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in sorted(self._root.rglob("*")):
            files[_composed(file.name)].append(file)
        return files


def _shared_tail(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return len([*takewhile(lambda pair: pair[0] == pair[1], zip(reversed(one), reversed(other)))])


def _composed(text: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", text)
