"""Cross-view projective dictionary learning (Li et al., IJCAI 2015), at patch and image level."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Ints
from models.crops import Batch
from models.embedding import Codes, Embedding, Features
from models.features.canvas import HEIGHT, WIDTH, centre_weights, compiled
from models.features.network import Network
from models.features.patches import COLUMNS, ROWS, SIZE, dense_patches
from models.methods.base import BuiltIn
from models.metric import Metric

PATCHES = "patches"
COLUMN_WEIGHTS = centre_weights(COLUMNS, 0.25) / centre_weights(COLUMNS, 0.25).sum()
_LEVELS = 127
_CHUNK = 32


class Cvpdl(BuiltIn):
    """The image level gives the vector. The patch level gives codes, which are matched by row."""

    name = "cvpdl"

    def __init__(self, metrics: Sequence[Metric]) -> None:
        super().__init__(metrics)
        self.vector_metrics = [metric for metric in metrics if metric.feature != PATCHES]
        (self.patch_metric,) = (metric for metric in metrics if metric.feature == PATCHES)
        self.code_size = ROWS * COLUMNS * self.patch_metric.dimensions

    @staticmethod
    def describe(crops: Batch, networks: Mapping[str, Network]) -> Features:
        """Return each patch in 8 bits, and the mean patch of every two rows, both square-rooted."""
        patches = np.empty((len(crops), ROWS * COLUMNS, SIZE), np.uint8)
        bands = np.empty((len(crops), ROWS // 2 * SIZE), np.float32)
        for index, crop in enumerate(crops.at(HEIGHT, WIDTH)):
            _square_roots(dense_patches(crop), patches[index], bands[index])
        return {PATCHES: patches, "bands": bands}

    def embed(self, features: Features, views: Ints) -> Embedding:
        codes = quantise(self.patch_metric(features[PATCHES], views), self.patch_metric.weight)
        return Embedding(super().embed(features, views).vectors, codes)

    def centre_codes(self, codes: Codes, rows: Ints, mean: Floats, out: Codes) -> None:
        """The mean patch at each place is mostly the camera's background."""
        _centre(codes, rows, mean, out)

    def distances(self, probes: Embedding, gallery: Embedding) -> Floats:
        patches = patch_distances(probes.codes, gallery.codes)
        return super().distances(probes, gallery) + self.patch_metric.weight * patches


def quantise(codes: Floats, weight: float = 1.0) -> Codes:
    """Flatten each crop's patch codes, whose squared length is `weight`, to 8-bit unit vectors."""
    return np.asarray(np.rint(codes * (_LEVELS / weight**0.5)), np.int8).reshape(len(codes), -1)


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


@compiled
def _centre(codes: Codes, rows: Ints, mean: Floats, out: Codes) -> None:
    values, scales = np.empty(len(mean), np.float32), np.empty(ROWS * COLUMNS, np.float32)
    size = len(mean) // len(scales)  # Given a constant, the compiler would unroll, not vectorise.
    patches = values.reshape(-1, size)
    for row in rows:
        source, target = codes[row], out[row]
        for i in range(len(mean)):
            values[i] = np.float32(source[i]) - mean[i]
        for patch in range(len(scales)):
            total = np.float32(1e-6)
            for i in range(size):
                total += patches[patch, i] * patches[patch, i]
            scales[patch] = np.float32(_LEVELS) / np.sqrt(total)
        for patch, scale in enumerate(scales):
            for i in range(size):
                patches[patch, i] *= scale
        for i in range(len(mean)):
            target[i] = np.int32(np.rint(values[i]))


def patch_distances(probes: Codes, gallery: Codes) -> Floats:
    """Average, over a probe's patches, one minus the best cosine in that row of the other crop."""
    ours = probes.reshape(len(probes), ROWS, COLUMNS, -1).transpose(1, 3, 0, 2)
    left = ours.astype(np.float32, order="C").reshape(ROWS, -1, len(probes) * COLUMNS)
    similarity = _similarities(left, np.ascontiguousarray(gallery), COLUMN_WEIGHTS)
    return np.maximum(1 - similarity / (ROWS * _LEVELS**2), 0)


@compiled
def _similarities(left: Floats, gallery: Codes, weights: Floats) -> Floats:
    """`left` is (row, code, probe and column). The products are whole numbers, and so exact."""
    width, count = COLUMNS * left.shape[1], left.shape[2] // COLUMNS
    out = np.zeros((count, len(gallery)))
    for start in range(0, len(gallery), _CHUNK):
        size = min(_CHUNK, len(gallery) - start)
        right = np.empty((size, width), np.float32)
        products = np.empty((size * COLUMNS, left.shape[2]), np.float32)
        for row in range(ROWS):
            for item in range(size):
                codes, widened = gallery[start + item, row * width :], right[item]
                for i in range(width):
                    widened[i] = codes[i]
            np.dot(right.reshape(size * COLUMNS, -1), left[row], products)
            for item in range(size):
                best = products[item * COLUMNS]
                for column in range(1, COLUMNS):
                    other = products[item * COLUMNS + column]
                    for i in range(len(best)):
                        best[i] = best[i] if best[i] > other[i] else other[i]
                for probe in range(count):
                    total = 0.0
                    for i in range(COLUMNS):
                        total += weights[i] * best[probe * COLUMNS + i]
                    out[probe, start + item] += total
    return out
