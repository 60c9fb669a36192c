"""Which candidates are worth an exact distance: of an index's rows, and of their codes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.arrays import Floats, Ints, squared_distances
from models.bundle import Bundle
from models.embedding import Codes, Embedding, Embeddings
from models.ranking import EXHAUSTIVE, pool_crops

FIRST_CODES = 12
"""The codes of at least this many candidates show how much the others' could add."""
_LEAST_OF_MEAN = 0.6  # Of those first parts' mean. On real crops, no other's has been less.
_CODE_SHARE, _CODE_DOUBT = 0.7, 0.25  # Of a code metric's weight: its usual part, and how far less.


@dataclass(frozen=True)
class Lookup:
    """A corrected probe, as an index measures it.

    By method m, a row g with hubness factor h is at h * (bases[m] - 2 * vectors[m] @ g): the mean
    distance of the probe's crops, with a usual value in place of the codes' part.
    """

    vectors: dict[str, Floats]
    bases: Floats
    weights: Floats
    doubt: float
    """How much closer by the fusion a row's codes could bring it."""
    depth: int
    """How many of the nearest to keep by each method. The fusion keeps twice as many."""

    @classmethod
    def of(cls, bundle: Bundle, probe: Embeddings, depth: int) -> "Lookup":
        vectors: dict[str, Floats] = {}
        bases, coded = [], []
        for name, one in probe.items():
            factors = np.ones(len(one), np.float32) if one.hubness is None else one.hubness
            vectors[name] = factors @ one.vectors / len(one)
            whole = sum(metric.weight for metric in bundle.methods[name].metrics)
            length = float(one.vectors[0] @ one.vectors[0])
            bases.append(factors.mean() * (2 * length + _CODE_SHARE * (whole - length)))
            coded.append(factors.mean() * _CODE_DOUBT * (whole - length))
        weights = bundle.shares(probe)
        return cls(vectors, np.array(bases), weights, float(weights @ coded), depth)

    def keep(self, distances: Floats, error: float = 0) -> Ints:
        """Of (methods, n) rough distances, the columns to measure exactly, best first.

        Near-copies can outnumber any fixed depth. So beyond it, those are kept too that are close
        enough to the first for their codes, or an index's `error`, to put them ahead.
        """
        fused = self.weights.astype(distances.dtype) @ distances
        if len(fused) <= 2 * self.depth:
            return np.argsort(fused, kind="stable")
        best, usual = float(fused.min()), float(self.weights @ self.bases) / 2
        doubtful = best + self.doubt + error * (max(best, usual / 100) * usual) ** 0.5
        wanted = min(int(np.count_nonzero(fused <= doubtful)), EXHAUSTIVE)
        nearest = [_least(fused, max(wanted, 2 * self.depth))]
        kept = np.unique(np.concatenate(nearest + [_least(row, self.depth) for row in distances]))
        return np.asarray(kept[np.argsort(fused[kept], kind="stable")])


def vector_distances(probe: Embeddings, gallery: Embeddings) -> dict[str, Floats]:
    """What `Bundle.distances` gives, less the codes' part."""
    return {
        name: squared_distances(one.vectors, gallery[name].vectors) * _factors(one, gallery[name])
        for name, one in probe.items()
    }


def exact_distances(
    bundle: Bundle,
    probe: Embeddings,
    gallery: Embeddings,
    codes: Callable[[str, Ints], Codes],
    limit: int,
    groups: Ints | None = None,
    bonus: Floats | None = None,
) -> dict[str, Floats]:
    """What `Bundle.distances` gives, wherever it decides the first `limit` rows or groups.

    That holds for each method's ranking and the default fusion's, less any `bonus`. `codes` gives
    a method's corrected codes of some rows, and is asked only for those that could get that far.
    """
    distances, weights = vector_distances(probe, gallery), bundle.shares(probe)
    for position, (name, ours) in enumerate(probe.items()):
        if not ours.codes.size:
            continue
        vectors, factors = distances[name], _factors(ours, gallery[name])
        parts, read = np.zeros_like(vectors), np.zeros(vectors.shape[1], bool)
        for depth in (max(limit, FIRST_CODES), limit):
            each = pool_crops(np.stack(list(distances.values())))
            contending = np.zeros_like(read)
            for ranking in (weights @ each - (0 if bonus is None else bonus), each[position]):
                bar = _bar(
                    np.where(read, ranking, np.inf) if read.any() else ranking, depth, groups
                )
                contending |= ranking <= bar
            if len(rows := np.flatnonzero(contending & ~read)):
                theirs = Embedding(np.empty((len(rows), 0)), codes(name, rows))
                bare = Embedding(ours.vectors[:, :0], ours.codes)
                parts[:, rows], read[rows] = bundle.methods[name].distances(bare, theirs), True
            known = parts[:, read]
            least = np.minimum(_LEAST_OF_MEAN * known.mean(1), known.min(1))
            parts[:, ~read] = least[:, None]
            distances[name] = vectors + factors * parts
        # The rest lie beyond the bar even with the least part. The usual one keeps them there.
        parts[:, ~read] = parts[:, read].mean(1, keepdims=True)
        distances[name] = vectors + factors * parts
    return distances


def first_of_each(groups: Ints) -> Ints:
    """The places at which a group appears for the first time."""
    return np.sort(np.unique(groups, return_index=True)[1])


def _bar(distances: Floats, limit: int, groups: Ints | None) -> float:
    """The distance of the last of the first `limit` rows or groups."""
    order = np.argsort(distances)
    firsts = order if groups is None else order[first_of_each(groups[order])]
    return float(distances[firsts[limit - 1]]) if limit <= len(firsts) else np.inf


def _factors(ours: Embedding, theirs: Embedding) -> Floats | float:
    if ours.hubness is None or theirs.hubness is None:
        return 1.0
    return ours.hubness[:, None] * theirs.hubness


def _least(values: Floats, count: int) -> Ints:
    near = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return near[np.argsort(values[near], kind="stable")[:count]] if len(near) > count else near
