"""The files that a mesh file names: its materials, textures and buffers. It gets no others."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from PIL import Image, UnidentifiedImageError

from objrec_ros.errors import BadInput
from objrec_ros.limits import check_image_size, check_mesh_bytes
from objrec_ros.shape.mesh_claims import as_utf8


class Companions:
    """A resolver for trimesh. That passes over a file which it cannot get, so this one keeps a record."""

    def __init__(self, read: Callable[[PurePosixPath], bytes | None]) -> None:
        self._read = read
        self._files: dict[str, bytes] = {}
        self.missing: list[str] = []
        self.refusals: list[BadInput] = []

    @classmethod
    def in_folder(cls, folder: Path) -> Companions:
        """Serve the files in and below `folder`."""
        return cls(lambda name: _read_inside(folder.resolve(), name))

    @classmethod
    def given(cls, files: Mapping[str, bytes]) -> Companions:
        """Serve these contents by their names, and nothing from the disk."""
        known = {str(_as_path(name)).casefold(): data for name, data in files.items()}
        return cls(lambda name: known.get(str(name).casefold()))

    def get(self, name: str) -> bytes:
        if name not in self._files:
            try:
                self._files[name] = self._find(name)
                check_mesh_bytes(sum(map(len, self._files.values())))
            except BadInput as error:
                self.refusals.append(BadInput(f"{name}: {error}"))
                raise
        return self._files[name]

    __getitem__ = get

    def _find(self, name: str) -> bytes:
        # Exporters write the path on the author's machine, or a URL's escapes, or options before the name.
        spellings = [_as_path(text) for text in (name, unquote(name), *name.split()[-1:])]
        for path in [*spellings, *(PurePosixPath(each.name) for each in spellings)]:
            if (data := self._read(path)) is not None:
                _check_if_picture(data, path)
                return as_utf8(data) if path.suffix.lower() == ".mtl" else data
        self.missing.append(name.strip())
        raise FileNotFoundError(name)


def _as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.strip().strip('"').replace("\\", "/"))


def _read_inside(folder: Path, name: PurePosixPath) -> bytes | None:
    """Follow `name` down from `folder`, ignoring case as Windows does. No step or link may lead out."""
    path = folder
    with suppress(OSError, RuntimeError):  # not a folder, not readable, or a loop of links
        for part in name.parts:
            entries = [entry for entry in path.iterdir() if entry.name.casefold() == part.casefold()]
            if not entries:
                return None
            path = min(entries, key=lambda entry: (entry.name != part, entry.name)).resolve()
            if not path.is_relative_to(folder):
                return None
        if path.is_file():
            check_mesh_bytes(path.stat().st_size)
            return path.read_bytes()
    return None


def _check_if_picture(data: bytes, name: PurePosixPath) -> None:
    try:
        with Image.open(io.BytesIO(data)) as picture:
            check_image_size(*picture.size)
    except Image.DecompressionBombError as error:
        raise BadInput("The texture is too large. Scale it down.") from error
    except UnidentifiedImageError as error:
        if name.suffix.lower() in Image.registered_extensions():
            raise BadInput("The texture is damaged. Save it again as PNG or JPEG.") from error
