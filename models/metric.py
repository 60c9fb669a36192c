"""The one form in which every learner ends: a map to a short vector, particular to the camera."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from models.arrays import Floats, Ints, unit
from models.features.canvas import compiled
from models.features.patches import COLUMN_WEIGHTS, COLUMNS
from models.kernel import ChiSquare

SHARED = -1
"""The view of a camera that the bundle does not know. Its parameters come last."""
STRIPES, ATOMS = 12, 16
"""Patches' codes are averaged over so many stripes of the crop, in their last so many atoms."""
PATCH_SHARE = 0.3
"""A bundle's weight for the patch level is for the paper's distance, in which each patch seeks its
best match. This is the slope of that on the stripes' distance, among VIPeR's crops."""
_BLOCK = 128  # This many rows of a basis stay in cache for a whole batch.


@dataclass(frozen=True)
class Metric:
    """Maps a feature x from view v to sqrt(weight) * unit((x @ basis - offsets[v]) @ encoders[v]).

    With landmarks, x is first replaced by its chi-square kernel against each of them. A feature
    with a row for each patch gives a unit code for each, and those are pooled into `STRIPES`.
    """

    feature: str
    basis: Floats
    """(d, r)"""
    offsets: Floats
    """(views, r), or (views, patches, r) for a feature with a row per patch."""
    encoders: Floats
    """(views, r, m)"""
    weight: float = 1.0
    landmarks: Floats | None = None
    """(feature size, d)"""
    bandwidth: float = 1.0

    @property
    def dimensions(self) -> int:
        return STRIPES * ATOMS if self._of_patches else int(self.encoders.shape[2])

    @property
    def squared_length(self) -> float:
        return self.weight * (PATCH_SHARE if self._of_patches else 1)

    @property
    def _of_patches(self) -> bool:
        return self.offsets.ndim == 3

    def __call__(self, x: Floats, views: Ints) -> Floats:
        return self.encode(self.project(x), views)

    def project(self, x: Floats) -> Floats:
        """The costly step, which is the same for every camera."""
        if self._chi_square:
            x = np.exp(-self._chi_square(x) / self.bandwidth)
        if x.ndim == 3:  # One crop at a time, so that its floats stay in cache.
            return np.array([patches.astype(np.float32) @ self.basis for patches in x])
        return _sparse_product(x, self.basis)

    @cached_property
    def _chi_square(self) -> ChiSquare | None:
        return None if self.landmarks is None else ChiSquare(self.landmarks)

    def encode(self, projected: Floats, views: Ints) -> Floats:
        """Correct projected rows for their cameras."""
        out = np.empty((*projected.shape[:-1], self.encoders.shape[2]), np.float32)
        for view in set(views.tolist()):
            rows = views == view
            out[rows] = (projected[rows] - self.offsets[view]) @ self.encoders[view]
        if self._of_patches:
            codes = unit(out)[..., -ATOMS:].reshape(len(out), STRIPES, -1, COLUMNS, ATOMS)
            out = (COLUMN_WEIGHTS.astype(np.float32) @ codes.sum(2)).reshape(len(out), -1)
        return unit(out) * np.float32(np.sqrt(self.squared_length))

    def scaled(self, factor: float) -> "Metric":
        """The same metric, with every squared distance multiplied by `factor`."""
        return replace(self, weight=float(self.weight * factor))


@compiled
def _sparse_product(x: Floats, basis: Floats) -> Floats:
    """x @ basis. Histograms are mostly zeros, so most of the basis need not leave memory."""
    out = np.zeros((len(x), basis.shape[1]), np.float32)
    present, values = np.zeros(_BLOCK + 4, np.uint32), np.empty(_BLOCK + 4, np.float32)
    for start in range(0, x.shape[1], _BLOCK):
        for row in range(len(x)):
            count = 0
            for index in range(start, min(start + _BLOCK, x.shape[1])):
                present[count], values[count] = index, x[row, index]
                count += x[row, index] != 0
            values[count : count + 4] = 0
            total = out[row]
            for i in range(0, count, 4):
                a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
                s, t = basis[present[i]], basis[present[i + 1]]
                u, v = basis[present[i + 2]], basis[present[i + 3]]
                for j in range(len(total)):
                    total[j] += a * s[j] + b * t[j] + c * u[j] + d * v[j]
    return out
