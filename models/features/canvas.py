"""The 128x48 canvas of the hand-crafted features, and the compiler for their pixel loops."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np

from models.arrays import Floats

HEIGHT, WIDTH = 128, 48

_Function = TypeVar("_Function", bound=Callable[..., object])


def compiled(function: _Function) -> _Function:
    """Compile to machine code that releases the GIL, and cache the result on disk."""
    jit = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
    return cast(_Function, jit(function))


def centre_weights(width: int, spread: float) -> Floats:
    """Weigh columns by a Gaussian of `spread` widths: the person is mid-crop, the scene aside."""
    offsets = (np.arange(width) + 0.5) / width - 0.5
    return np.exp(-0.5 * (offsets / spread) ** 2).astype(np.float32)
