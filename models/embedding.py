"""What a method keeps of a crop, and what it needs to make that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Ints, squared_distances

Features = dict[str, NDArray[Any]]
"""Named arrays with one row per crop. They depend on the network, but on no metric."""


@dataclass(frozen=True)
class Embedding:
    """One method's result for n crops."""

    vectors: Floats
    """(n, d) float32 that float16 holds exactly, compared by squared Euclidean distance."""
    hubness: Floats | None = None
    """(n,) a factor on each crop's distances. Only adaptation sets it; it is never stored."""

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: Ints | slice | list[int]) -> "Embedding":
        hubness = None if self.hubness is None else self.hubness[rows]
        return Embedding(self.vectors[rows], hubness)


Embeddings = dict[str, Embedding]
"""The same crops' embeddings, by method name."""


def take(embeddings: Embeddings, rows: Ints | slice | list[int]) -> Embeddings:
    return {name: embedding[rows] for name, embedding in embeddings.items()}


def join(parts: Sequence[Embeddings]) -> Embeddings:
    """Put batches of crops end to end."""
    return {name: _joined([part[name] for part in parts]) for name in parts[0]}


def distances(probes: Embeddings, gallery: Embeddings) -> dict[str, Floats]:
    """Return the (probes, gallery) distances by each method that the probes have."""
    found = {}
    for name, ours in probes.items():
        theirs = gallery[name]
        found[name] = squared_distances(ours.vectors, theirs.vectors)
        if ours.hubness is not None and theirs.hubness is not None:
            found[name] *= ours.hubness[:, None] * theirs.hubness
    return found


def _joined(parts: Sequence[Embedding]) -> Embedding:
    factors = [one.hubness for one in parts if one.hubness is not None]
    vectors = np.concatenate([one.vectors for one in parts])
    return Embedding(vectors, np.concatenate(factors) if factors else None)
