"""The one way in which this package compiles a function with Numba, and where the result is kept."""

from __future__ import annotations

import atexit
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that loops vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from objrec_ros\.([\w.]+) import", re.MULTILINE)


@cache
def cache_folder() -> Path:
    """A writable folder for the compiled kernels of this installation."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK} {__file__}".encode())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(numba.config.CACHE_DIR or home, "objrec_ros", digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # a read-only home: compile in each process
        folder = Path(tempfile.mkdtemp(prefix="objrec_ros_"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def _source_digest(path: Path) -> str:
    """A digest of a module and of all that it imports from this package, however indirectly.

    Numba's own key misses a change to a callee or a constant in another file. With this one, a change
    recompiles the kernels that it can reach, and no others.
    """
    source = path.read_bytes()
    imported = (
        _PACKAGE.joinpath(*name.decode().split(".")).with_suffix(".py") for name in _IMPORT.findall(source)
    )
    digests = "".join(_source_digest(module) for module in imported if module.is_file())
    return hashlib.sha256(source + digests.encode()).hexdigest()[:16]


def _compile(function: Function, *, allocates: bool) -> Function:
    # Numba reads the folder when it decorates; the host program's own kernels keep theirs.
    folder = cache_folder() / _source_digest(Path(function.__code__.co_filename))
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        compiled: Function = numba.njit(
            cache=True,
            nogil=True,
            fastmath=_FAST_MATH,
            error_model="numpy",
            no_cfunc_wrapper=True,
            _nrt=allocates,
        )(function)
    finally:
        numba.config.CACHE_DIR = theirs
    return compiled


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL and writes only to arrays that it is given.

    It counts no references, which two threads sharing an array would otherwise contend for.
    """
    return _compile(function, allocates=False)


def allocating_kernel(function: Function) -> Function:
    """Like `kernel`, for a function that makes arrays of its own."""
    return _compile(function, allocates=True)
