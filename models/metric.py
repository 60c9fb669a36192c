"""The one form in which every learner ends: a map to a short vector, particular to the camera."""

from dataclasses import dataclass, replace

import numpy as np

from models.arrays import Floats, Ints, unit
from models.features.canvas import compiled
from models.kernel import chi_square

SHARED = -1
"""The view of a camera that the bundle does not know. Its parameters come last."""


@dataclass(frozen=True)
class Metric:
    """Maps a feature x from view v to sqrt(weight) * unit((x @ basis - offsets[v]) @ encoders[v]).

    With landmarks, x is first replaced by its chi-square kernel against each of them.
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
        return int(self.encoders.shape[2])

    def __call__(self, x: Floats, views: Ints) -> Floats:
        return self.encode(self.project(x), views)

    def project(self, x: Floats) -> Floats:
        """The costly step, which is the same for every camera."""
        if self.landmarks is not None:
            return np.asarray(np.exp(-chi_square(x, self.landmarks) / self.bandwidth) @ self.basis)
        if x.ndim == 2:
            return _sparse_product(x, self.basis)
        return np.stack([patches.astype(np.float32) @ self.basis for patches in x])

    def encode(self, projected: Floats, views: Ints) -> Floats:
        """Correct projected rows for their cameras."""
        out = np.empty((*projected.shape[:-1], self.dimensions), np.float32)
        for view in np.unique(views):
            rows = views == view
            out[rows] = (projected[rows] - self.offsets[view]) @ self.encoders[view]
        return unit(out) * np.float32(np.sqrt(self.weight))

    def scaled(self, factor: float) -> "Metric":
        """The same metric, with every squared distance multiplied by `factor`."""
        return replace(self, weight=float(self.weight * factor))


@compiled
def _sparse_product(x: Floats, basis: Floats) -> Floats:
    """x @ basis. Histograms are mostly zeros, so most of the basis need not leave memory."""
    out = np.zeros((len(x), basis.shape[1]), np.float32)
    present = np.empty(256, np.uint32)
    for start in range(0, x.shape[1], len(present)):  # A block stays in cache for the whole batch.
        for row in range(len(x)):
            count = 0
            for index in range(start, min(start + len(present), x.shape[1])):
                present[count] = index
                count += x[row, index] != 0
            total = out[row]
            for i in range(count):
                value, axis = x[row, present[i]], basis[present[i]]
                for j in range(len(total)):
                    total[j] += value * axis[j]
    return out
