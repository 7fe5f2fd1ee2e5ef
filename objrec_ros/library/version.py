"""What tells a cache that this code would have learned from one that it would not."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path

from objrec_ros import fitted
from objrec_ros.model.view import CACHE_VERSION


@cache
def cache_version(folder: Path = fitted.FOLDER) -> str:
    """Return the algorithm's own number, and a digest of the fitted numbers in `folder`."""
    files = sorted(file for file in folder.iterdir() if file.is_file() and file.suffix != ".py")
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files))
    return f"{CACHE_VERSION}-{digest.hexdigest()[:16]}"
