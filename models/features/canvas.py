"""The 128x48 canvas of the hand-crafted features, and the compiler for their pixel loops."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np

from models.arrays import Floats
from models.crops import Crop

HEIGHT, WIDTH = 128, 48

Single: TypeAlias = Any
"""A float32 in compiled code, where one Python float would make a whole loop double precision."""

_Function = TypeVar("_Function", bound=Callable[..., object])

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Compile to machine code that releases the GIL, and cache the result on disk.

    Numba notices changes to the function's own file only. After editing a compiled function or a
    constant that another file's compiled code uses, delete the `__pycache__` folders.
    """
    return cast(_Function, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))


@compiled
def planes(image: Crop) -> Floats:
    """Return a canvas's (3, 128, 48) channels, each in one piece so that loops take many pixels."""
    out = np.empty((3, HEIGHT * WIDTH), np.float32)
    values = image.ravel()
    for i in range(HEIGHT * WIDTH):
        out[0, i], out[1, i], out[2, i] = values[3 * i], values[3 * i + 1], values[3 * i + 2]
    return out.reshape(3, HEIGHT, WIDTH)


@compiled
def hue_and_range(r: Single, g: Single, b: Single) -> tuple[Single, Single, Single]:
    """Return a pixel's hue times six times its span, the span of its channels, and their top."""
    top = max(r, g, b)
    span = top - min(r, g, b)
    turn = g - b if r == top else span + span + b - r if g == top else np.float32(4) * span + r - g
    return (turn + np.float32(6) * span if turn < 0 else turn), span, top


def centre_weights(width: int, spread: float) -> Floats:
    """Weigh columns by a Gaussian of `spread` widths, since the person is mid-crop."""
    offsets = (np.arange(width) + 0.5) / width - 0.5
    return np.exp(-0.5 * (offsets / spread) ** 2).astype(np.float32)
