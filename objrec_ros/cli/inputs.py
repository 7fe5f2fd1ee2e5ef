"""From what was typed to files, cameras, poses and an open library."""

from __future__ import annotations

import re
import unicodedata
from argparse import Namespace
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.arrays import Array, Floats
from objrec_ros.errors import BadInput
from objrec_ros.frames.bags import BAG_SUFFIXES, is_bag
from objrec_ros.frames.camera_file import read_camera
from objrec_ros.frames.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.transforms import rigid
from objrec_ros.library.database import default_path
from objrec_ros.recognizer import Recognizer
from objrec_ros.shape.mesh_files import MESH_SUFFIXES

_LITTER = ("__MACOSX", "@eaDir")  # thumbnails and resource forks, under pictures' names
_QUATERNION_SLACK = 0.02  # of its length: passes one that was typed with two decimals
_BAG_OPTIONS = ("image", "camera_info", "depth_scale", "depth_registered", "target_frame", "pose_frame")


def library_path(args: Namespace, create: bool = False) -> Path:
    """Return the library's file. Only commands that teach may create one, lest a typo go unnoticed."""
    path = (args.library or default_path()).expanduser()
    if not (create or path.exists()):
        raise BadInput(
            f"There is no library at {path}. Teach an object with `objrec learn`, or give --library."
        )
    return path


def open_library(args: Namespace, create: bool = False) -> Recognizer:
    return Recognizer(library_path(args, create), threads=args.threads, max_image_size=args.max_image_size)


def is_recording(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES or is_bag(path)


def is_mesh(path: Path) -> bool:
    return path.suffix.lower() in MESH_SUFFIXES


def media_in(paths: Sequence[Path], *, meshes: bool = False) -> list[Path]:
    """Return the named files, and the pictures and recordings, or `meshes`, anywhere in named folders."""
    suffixes = set(MESH_SUFFIXES) if meshes else PICTURE_SUFFIXES | VIDEO_SUFFIXES | {*BAG_SUFFIXES}
    found = []
    for path in paths:
        path.stat()  # a missing one fails here, before any work is done
        inside = _media_under(path, suffixes) if path.is_dir() and not is_bag(path) else [path]
        if not inside:
            raise BadInput(f"{path} holds no {'meshes' if meshes else 'pictures, videos or bags'}.")
        found += inside
    return found


def name_from(text: str) -> str:
    """Return a file's name as it would be typed: macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", text)


def stem_of(path: Path) -> str:
    """Return a file's name without its suffix, or the whole name of a bag's folder."""
    return path.resolve().name if path.is_dir() else path.stem


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", text))]


def camera_source(args: Namespace) -> Callable[[Array], Camera | None]:
    """Return a function from an image to its camera."""
    if args.rectified and not args.camera:
        raise BadInput("--rectified needs --camera.")
    if args.fov is not None:
        return lambda image: Camera.from_fov(args.fov, (image.shape[1], image.shape[0]))
    camera = args.camera and read_camera(args.camera, args.rectified)
    return lambda _: camera


def pose_from(numbers: Sequence[float] | None) -> Floats | None:
    """Return the transform of x, y, z and a quaternion x, y, z, w."""
    if numbers is None:
        return None
    if not (np.isfinite(numbers).all() and abs(np.linalg.norm(numbers[3:]) - 1) < _QUATERNION_SLACK):
        raise BadInput(
            "A pose is X Y Z in metres, then a quaternion QX QY QZ QW of length 1, such as 0 0 0 1."
        )
    return rigid(Rotation.from_quat(numbers[3:]).as_matrix(), np.array(numbers[:3]))


def numbers_of(pose: Floats) -> list[float]:
    """Undo `pose_from`."""
    return [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]


def require_one_picture(args: Namespace, files: Sequence[Path], *options: str) -> None:
    """Refuse options that describe one picture, unless there is exactly one."""
    for option in options:
        if getattr(args, option) is not None and (len(files) != 1 or is_recording(files[0])):
            raise BadInput(f"--{option} describes one picture. Run the command once for each.")


def all_bags(args: Namespace, files: Sequence[Path]) -> bool:
    """Return whether there are only bags. If not, refuse the options that only a bag can follow."""
    if files and all(map(is_bag, files)):
        return True
    for option in _BAG_OPTIONS:
        if getattr(args, option, None):
            raise BadInput(f"--{option.replace('_', '-')} is for a bag. Give only bags, or leave it out.")
    return False


class Outputs:
    """Names for annotated copies, which are distinct from each other and from every input."""

    def __init__(self, folder: Path, tag: str, inputs: Sequence[Path]) -> None:
        self._folder, self._tag, self._taken = folder, tag, {path.resolve() for path in inputs}

    def path_for(self, source: Path, suffix: str) -> Path:
        path, count = self._folder / f"{stem_of(source)}_{self._tag}{suffix}", 1
        while path.resolve() in self._taken:
            count += 1
            path = self._folder / f"{stem_of(source)}_{self._tag}_{count}{suffix}"
        self._taken.add(path.resolve())
        return path


def _media_under(folder: Path, suffixes: Collection[str], above: frozenset[Path] = frozenset()) -> list[Path]:
    if folder.resolve() in above:  # a link back up
        return []
    found = []
    for path in sorted(folder.iterdir(), key=lambda path: natural_order(path.name)):
        if path.name.startswith(".") or path.name in _LITTER:
            continue
        if path.is_dir() and is_bag(path):
            found += [path] if BAG_SUFFIXES[0] in suffixes else []
        elif path.is_dir():
            found += _media_under(path, suffixes, above | {folder.resolve()})
        elif path.suffix.lower() in suffixes:
            found.append(path)
    return found
