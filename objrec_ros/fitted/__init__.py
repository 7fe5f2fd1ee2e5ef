"""Numbers fitted on data. Each file here is written by the script `benchmarks/fit_<name>.py`."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path

import numpy as np

from objrec_ros.arrays import Array

FOLDER = Path(__file__).parent


@cache
def tables(name: str) -> dict[str, Array]:
    """The arrays of `<name>.npz`."""
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return dict(arrays)


@cache
def numbers(name: str) -> dict[str, dict[str, float]]:
    """The named groups of numbers in `<name>.json`."""
    groups: dict[str, dict[str, float]] = json.loads((FOLDER / f"{name}.json").read_text())
    return groups
