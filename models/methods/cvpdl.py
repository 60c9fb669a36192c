"""Cross-view projective dictionary learning (Li et al., IJCAI 2015), at patch and image level."""

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats
from models.crops import Batch
from models.embedding import Features
from models.features.canvas import HEIGHT, WIDTH, compiled
from models.features.patches import COLUMN_WEIGHTS, COLUMNS, ROWS, SIZE, dense_patches
from models.methods.base import BuiltIn, Networks

PATCHES = "patches"


class Cvpdl(BuiltIn):
    """The image level encodes bands of the crop. The patch level encodes each patch by itself."""

    name = "cvpdl"

    @staticmethod
    def describe(crops: Batch, networks: Networks) -> Features:
        """Return each patch in 8 bits, and the mean patch of every two rows, both square-rooted."""
        patches = np.empty((len(crops), ROWS * COLUMNS, SIZE), np.uint8)
        bands = np.empty((len(crops), ROWS // 2 * SIZE), np.float32)
        for index, crop in enumerate(crops.at(HEIGHT, WIDTH)):
            _square_roots(dense_patches(crop), patches[index], bands[index])
        return {PATCHES: patches, "bands": bands}


@compiled
def _square_roots(grid: Floats, patches: NDArray[np.uint8], bands: Floats) -> None:
    bands[:] = 0
    for row in range(ROWS):
        band = bands[row // 2 * SIZE :]
        for column in range(COLUMNS):
            values, patch = grid[row, column], patches[row * COLUMNS + column]
            weight = COLUMN_WEIGHTS[column]
            for i in range(SIZE):
                band[i] += weight * values[i]
                patch[i] = np.int32(np.float32(255) * np.sqrt(values[i]))
    np.sqrt(bands, bands)
