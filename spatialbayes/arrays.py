"""The array types that kernels take. Any other dtype, layout or read-only flag would compile them again."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Positions = NDArray[np.uint32]  # unsigned, so that Numba emits no test for negative indices


def floats(values: ArrayLike) -> Floats:
    """A fresh, writable, contiguous copy."""
    return np.array(values, dtype=np.float64, order="C")


def positions(values: ArrayLike) -> Positions:
    """A fresh, writable, contiguous copy."""
    return np.array(values, dtype=np.uint32, order="C")
