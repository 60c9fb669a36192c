"""Which of an index's rows are worth an exact distance."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats, Ints
from models.bundle import Bundle
from models.embedding import Embeddings
from models.ranking import EXHAUSTIVE


@dataclass(frozen=True)
class Lookup:
    """A corrected probe, as an index measures it.

    By method m, a row g with hubness factor h is at h * (bases[m] - 2 * vectors[m] @ g): the mean
    distance of the probe's crops.
    """

    vectors: dict[str, Floats]
    bases: Floats
    weights: Floats
    depth: int
    """How many of the nearest to keep by each method. The fusion keeps twice as many."""

    @classmethod
    def of(cls, bundle: Bundle, probe: Embeddings, depth: int) -> "Lookup":
        vectors: dict[str, Floats] = {}
        bases = []
        for name, one in probe.items():
            factors = np.ones(len(one), np.float32) if one.hubness is None else one.hubness
            vectors[name] = factors @ one.vectors / len(one)
            bases.append(factors.mean() * 2 * bundle.methods[name].squared_length)
        return cls(vectors, np.array(bases), bundle.shares(probe), depth)

    def keep(self, distances: Floats, error: float = 0) -> Ints:
        """Of (methods, n) rough distances, the columns to measure exactly, best first.

        Near-copies can outnumber any fixed depth. So beyond it, those are kept too that are close
        enough to the first for an index's `error` to put them ahead.
        """
        fused = self.weights.astype(distances.dtype) @ distances
        if len(fused) <= 2 * self.depth:
            return np.argsort(fused, kind="stable")
        best, usual = float(fused.min()), float(self.weights @ self.bases) / 2
        doubtful = best + error * (max(best, usual / 100) * usual) ** 0.5
        wanted = min(int(np.count_nonzero(fused <= doubtful)), EXHAUSTIVE)
        nearest = [_least(fused, max(wanted, 2 * self.depth))]
        kept = np.unique(np.concatenate(nearest + [_least(row, self.depth) for row in distances]))
        return np.asarray(kept[np.argsort(fused[kept], kind="stable")])


def first_of_each(groups: Ints) -> Ints:
    """The places at which a group appears for the first time."""
    return np.sort(np.unique(groups, return_index=True)[1])


def _least(values: Floats, count: int) -> Ints:
    near = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return near[np.argsort(values[near], kind="stable")[:count]] if len(near) > count else near
