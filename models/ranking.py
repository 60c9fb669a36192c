"""From embeddings to rankings. The service and the evaluator both rank through this module."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from models.arrays import Floats, Ints, squared_distances
from models.bundle import Bundle
from models.conditions import WARNINGS, Condition
from models.embedding import Embeddings
from models.errors import ChoiceError
from models.fusion import DEFAULT_FUSION, FUSIONS
from models.fusion.base import min_max
from models.hash_order import hash_order
from models.pooling import pool
from models.reranking import ORIGINAL_SHARE, jaccard_distances

EXHAUSTIVE = 1000
"""Up to this many eligible sightings, all of them are ranked."""
RERANKED = 200
"""Re-ranking looks for neighbours among this many of the best candidates."""


class Ranking(NamedTuple):
    rows: Ints
    """Gallery rows, best first. A group is represented by its closest row."""
    distances: Floats


@dataclass(frozen=True)
class Result:
    methods: dict[str, Ranking]
    fused: Ranking
    weights: dict[str, float]
    warnings: list[str]


class Comparison:
    """One probe's distances to some candidates, ready to be put in order.

    Args:
        distances: (probe crops, candidates) by method, in the bundle's order.
        ids: The candidates' ids. Their hash settles ties that no distance does.
        groups: A label for each candidate, if groups are to be ranked.
    """

    def __init__(
        self,
        bundle: Bundle,
        distances: dict[str, Floats],
        ids: Ints,
        groups: Ints | None = None,
    ) -> None:
        self.names = list(distances)
        self._model = bundle.fusion.only(bundle.positions(self.names))
        crops = np.stack([matrix.T for matrix in distances.values()])
        single = crops.shape[2] == 1
        self._each = (crops if single else pool(crops, np.zeros(crops.shape[2], int)))[..., 0]
        self._hash_order = hash_order(ids)
        self._groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        self._pooled = self._each if self._groups is None else pool(self._each, self._groups)

    def by_method(self, name: str) -> Ranking:
        index = self.names.index(name)
        return self._order(self._pooled[index], self._representatives(self._each[index]))

    def fused(self, fusion: str) -> tuple[Ranking, dict[str, float]]:
        if fusion not in FUSIONS:
            raise ChoiceError(f"there is no fusion {fusion!r}; choose from {', '.join(FUSIONS)}")
        distances, weights = FUSIONS[fusion](self._pooled, self._model)
        rows = self._representatives(self._model.weights[-1] @ self._each)
        return self._order(distances, rows), dict(zip(self.names, weights.tolist(), strict=True))

    def reranked(self, ranking: Ranking, probe: Embeddings, gallery: Embeddings) -> Ranking:
        """Blend a fused ranking with how many neighbours each candidate shares with the probe."""
        best = ranking.rows[:RERANKED]
        points = np.hstack(
            [
                weight**0.5 * np.vstack([probe[name].vectors.mean(0), gallery[name].vectors[best]])
                for name, weight in zip(self.names, self._model.weights[-1], strict=True)
            ]
        )
        jaccard = np.ones(len(ranking.rows))
        jaccard[:RERANKED] = jaccard_distances(squared_distances(points, points))
        distances = (1 - ORIGINAL_SHARE) * jaccard + ORIGINAL_SHARE * min_max(ranking.distances)
        order = np.argsort(distances, kind="stable")
        return Ranking(ranking.rows[order], distances[order])

    def _representatives(self, distances: Floats) -> Ints:
        if self._groups is None:
            return np.arange(len(distances))
        order = np.lexsort((self._hash_order, distances, self._groups))
        return order[np.unique(self._groups[order], return_index=True)[1]]

    @cached_property
    def _consensus(self) -> Floats:
        return np.asarray(min_max(self._pooled).mean(0))

    def _order(self, distances: Floats, rows: Ints) -> Ranking:
        order = np.argsort(distances)
        if (np.diff(distances[order]) == 0).any():
            order = np.lexsort((self._hash_order[rows], self._consensus, distances))
        return Ranking(rows[order], distances[order])


def rank(
    bundle: Bundle,
    probe: Embeddings,
    gallery: Embeddings,
    ids: Ints,
    *,
    fusion: str = DEFAULT_FUSION,
    groups: Ints | None = None,
    rerank: bool = False,
    conditions: Sequence[Condition] = (Condition.COLOUR,),
    distances: dict[str, Floats] | None = None,
) -> Result:
    """Rank a gallery, or its groups, for one person's crops, by each method and fused.

    Both sides have been through `Adaptation.correct`. `conditions` are the probe crops', and
    `distances` those of `Bundle.distances`, if the caller has them.
    """
    distances = distances or bundle.distances(probe, gallery)
    comparison = Comparison(bundle, distances, ids, groups)
    fused, weights = comparison.fused(fusion)
    if rerank:
        fused = comparison.reranked(fused, probe, gallery)
    methods = {name: comparison.by_method(name) for name in comparison.names}
    warnings = [text for condition, text in WARNINGS.items() if condition in conditions]
    return Result(methods, fused, weights, warnings)
