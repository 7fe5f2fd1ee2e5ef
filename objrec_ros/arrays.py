"""Names for the array types that the package passes around."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.floating]
Ints = NDArray[np.integer]

# Casts for kernels, where the width of a number decides how a loop vectorises and which signature is
# compiled. To Numba all of them are numbers; to a type checker they are left open.
f4: Any = np.float32
f8: Any = np.float64
i2: Any = np.int16
i4: Any = np.int32
i8: Any = np.int64
u1: Any = np.uint8
u2: Any = np.uint16
u8: Any = np.uint64


def concatenate(arrays: Sequence[Array]) -> Array:
    """Join contiguous arrays of one record type as bytes: NumPy would copy them field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)
