"""From embeddings to rankings. The service and the evaluator both rank through this module."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.arrays import Bools, Floats, Ints, hash_order, squared_distances
from models.bundle import Bundle
from models.embedding import Embeddings, distances, join
from models.errors import ChoiceError
from models.fusion import FUSIONS
from models.fusion.base import min_max
from models.site.scorer import Scorer
from models.site.site import fusion_weights
from models.site.tracks import Tracks

K1, K2, ORIGINAL_SHARE = 20, 6, 0.3
EXHAUSTIVE = 1000
"""Up to this many eligible sightings, all of them are ranked."""
RERANKED = 200
"""Re-ranking looks for neighbours among this many of the best candidates."""


class Ranking(NamedTuple):
    rows: Ints
    """Gallery rows, best first."""
    distances: Floats


class Probe(NamedTuple):
    """One person, by some of the methods."""

    crops: Embeddings
    """Corrected for their cameras."""
    tracks: Tracks
    """The raw tracks that the crops are from. Travel time counts only if they have times."""


class Comparison:
    """One probe's distances to some candidates, ready to be put in order.

    Args:
        distances: (probe crops, candidates) by method, in the bundle's order.
        ids: The candidates' ids. Their hash settles ties that no distance does.
        bonus: What travel time takes off each candidate's fused distance.
    """

    def __init__(
        self, bundle: Bundle, distances: dict[str, Floats], ids: Ints, bonus: Floats | None = None
    ) -> None:
        self.names, self._ids, self._bonus = list(distances), ids, bonus
        self._model = bundle.fusion.only(bundle.positions(self.names))
        self.pooled = pool_crops(np.stack(list(distances.values())))

    def by_method(self, name: str) -> Ranking:
        return self.order(self.pooled[self.names.index(name)])

    def fused(self, fusion: str) -> tuple[Ranking, dict[str, float]]:
        """The ranking by a fusion rule, and how much each method counted."""
        if fusion not in FUSIONS:
            raise ChoiceError(f"there is no fusion {fusion!r}; choose from {', '.join(FUSIONS)}")
        distances, weights = FUSIONS[fusion](self.pooled, self._model)
        distances = distances if self._bonus is None else distances - self._bonus
        return self.order(distances), dict(zip(self.names, weights.tolist(), strict=True))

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

    def order(self, distances: Floats) -> Ranking:
        order = np.argsort(distances)
        ordered = distances[order]
        if (ordered[1:] == ordered[:-1]).any():
            order = np.lexsort((hash_order(self._ids), min_max(self.pooled).mean(0), distances))
        return Ranking(order, ordered)


def compare(
    scorer: Scorer, probes: Sequence[Probe], candidates: Tracks, ids: Ints
) -> list[Comparison]:
    """Compare each probe with some candidates, by their looks and by travel time.

    Args:
        candidates: With vectors that `Adaptation.correct` and the site's refinement have made.
    """
    bundle, crops = scorer.population.bundle, join([one.crops for one in probes])
    every = distances(scorer.site.refinement(crops), candidates.embeddings)
    weights, found, end = fusion_weights(bundle, list(crops)), [], 0
    for probe in probes:
        rows = slice(end, end := end + len(next(iter(probe.crops.values()))))
        timed = scorer.site.walks and np.isfinite(probe.tracks.first).any()
        bonus = scorer.bonus(probe.tracks, candidates, weights).max(0) if timed else None
        found.append(Comparison(bundle, {n: one[rows] for n, one in every.items()}, ids, bonus))
    return found


def pool_crops(distances: Floats) -> Floats:
    """Average the closest two thirds: (..., crops, candidates) gives (..., candidates).

    A minimum would let one stray crop of someone else make a false match, and a plain mean would
    let it spoil a true one.
    """
    if (crops := distances.shape[-2]) == 1:
        return distances[..., 0, :]
    return np.asarray(np.sort(distances, -2)[..., : -(-2 * crops // 3), :].mean(-2))


def jaccard_distances(distances: Floats) -> Floats:
    """Given (n, n) squared distances with the probe first, return its n - 1 Jaccard distances.

    This is k-reciprocal re-ranking (Zhong et al., CVPR 2017).
    """
    scaled = distances / np.maximum(distances.max(1, keepdims=True), 1e-12)
    np.fill_diagonal(scaled, -1)  # Each item is its own nearest, even among duplicates.
    places = np.argsort(np.argsort(scaled, axis=1, kind="stable"), axis=1)

    def reciprocal(k: int) -> Bools:
        return (places <= k) & (k >= places.T)

    core, halves = reciprocal(K1), reciprocal(round(K1 / 2)).astype(np.float32)
    joins = core & (3 * (core @ halves.T) > 2 * halves.sum(1))
    expanded = core | (joins @ halves > 0)
    encoded = np.exp(-np.maximum(scaled, 0)) * expanded
    nearest = places < K2
    encoded = nearest @ (encoded / encoded.sum(1, keepdims=True)) / nearest[0].sum()
    overlap = np.minimum(encoded[0], encoded[1:]).sum(1)
    return np.asarray(1 - overlap / (2 - overlap))
