"""A better metric from the site's own matches and the operator's confirmations.

It is kept only if it does better on tracks that it was not fitted to. With no labels the judge is
the clock: a usual walk leaves so few candidates that the closest is nearly always right, and a
better metric ranks that one higher by looks alone.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from models.arrays import Bools, Floats, Ints, hash_order, unit
from models.embedding import Embedding, Embeddings, take
from models.parallel import batches
from models.site.tracks import NOBODY, Tracks, Weights, fused_distances
from models.site.walk_learning import mutual_matches
from models.site.walks import USUAL, Walks

LEAST_PAIRS = 100
DIMENSIONS = 256
"""The most that a refined vector has, for each method."""
_ROUNDS = 3
_RIDGE, _LEAST_WORTH = 1.0, 0.02
_RUNS, _HELD_OUT = 40, 4  # One run of time in four is held out, and one person in four.
_LEAST_JUDGED, _MOST_JUDGED = 10, 2000
_NEARBY = 300  # Seconds. A look-alike so near in time is too often the same person to count.
_SURE = 3.0  # Standard errors, since a site tries again each time that it learns.


@dataclass(frozen=True)
class Refinement:
    maps: dict[str, Floats]
    """(d, at most `DIMENSIONS`) by method. Empty if nothing was adopted."""
    pairs: int = 0
    """How many pairs there were to learn from."""
    gain: float = 0.0
    """The change in held-out pairs' mean reciprocal rank."""

    def __call__(self, corrected: Embeddings) -> Embeddings:
        """Map corrected embeddings, for `rank`. Vectors keep their length."""
        if not self.maps:
            return corrected
        return {name: _mapped(one, self.maps[name]) for name, one in corrected.items()}


def _mapped(embedding: Embedding, matrix: Floats) -> Embedding:
    lengths = np.linalg.norm(embedding.vectors, axis=1, keepdims=True)
    # Hubness was measured before the map, which takes about half of it away.
    hubness = None if embedding.hubness is None else np.sqrt(embedding.hubness)
    return Embedding(unit(embedding.vectors @ matrix) * lengths, hubness)


def learn_refinement(tracks: Tracks, weights: Weights, walks: Walks, weight: float) -> Refinement:
    """Fit, match again with the result and refit, for as long as that helps.

    Args:
        weight: The distance that one unit of the walks' evidence is worth.
    """
    groups = _groups(tracks)
    held = (groups % _HELD_OUT == 0) & (groups >= 0)
    pairs = original = _pairs(tracks, weights, walks, weight)
    if pairs.shape[1] < LEAST_PAIRS or held[pairs].any(0).sum() < _LEAST_JUDGED:
        return Refinement({}, pairs.shape[1])
    totals = {name: np.cov(one.vectors.T, dtype="f4") for name, one in tracks.embeddings.items()}

    def fit(chosen: Ints) -> Refinement:
        a, b = chosen
        each = tracks.embeddings.items()
        return Refinement({n: _fit(one.vectors[a] - one.vectors[b], totals[n]) for n, one in each})

    best, gain, sure = pairs, 0.0, False
    for _ in range(_ROUNDS):
        refined = tracks.looking(fit(pairs[:, ~held[pairs].any(0)])(tracks.embeddings))
        renewed = _pairs(refined, weights, walks, weight)
        # Each metric flatters the pairs that it found, so both have an equal say.
        judged = np.hstack([_judged(each, held) for each in (original, renewed)])
        gains = 1 / _ranks(refined, judged, weights) - 1 / _ranks(tracks, judged, weights)
        if gains.mean() <= gain:
            break
        # The pairs of one person, or of one minute, succeed and fail together.
        people, minutes = tracks.people[judged[0]], np.nan_to_num(tracks.first[judged[0]]) // 60
        together = np.unique_inverse(np.where(people == NOBODY, -1 - minutes, people))[1]
        error = np.linalg.norm(np.bincount(together, gains - gains.mean()))
        best, gain, sure, pairs = pairs, float(gains.mean()), gains.sum() > _SURE * error, renewed
    return Refinement(fit(best).maps if sure else {}, best.shape[1], gain)


def _fit(differences: Floats, total: Floats) -> Floats:
    """Whiten how one person varies, then weigh each direction by how much people differ in it."""
    size = len(total)
    within = differences.T @ differences / (2 * max(len(differences), 1))
    ridge = (_RIDGE + size / max(len(differences), 1)) * np.trace(within) / size + 1e-9
    evened = ridge * np.eye(size, dtype=np.float32)
    ratios, axes = scipy.linalg.eigh(total + evened, within + evened)
    worth = np.maximum(1 - 1 / ratios, _LEAST_WORTH)
    return np.ascontiguousarray((axes * np.sqrt(worth))[:, -DIMENSIONS:], np.float32)


def _pairs(tracks: Tracks, weights: Weights, walks: Walks, weight: float) -> Ints:
    """Return (2, p) rows in two cameras: confirmed, or matched by both looks and a usual walk."""
    named = np.flatnonzero(tracks.people != NOBODY)
    named = named[np.lexsort((hash_order(named), tracks.people[named]))]
    pairs = np.hstack([[named[:-step], named[step:]] for step in (1, 2, 3)])
    pairs = pairs[:, tracks.same_person(*pairs)]
    if walks:
        lots = mutual_matches(tracks, weights, walks, weight)
        a, b = np.hstack([np.array(one)[:, walks.among(tracks, *one) >= USUAL] for one in lots])
        order = np.lexsort((a, tracks.first[a]))
        order = order[((a < b) & ~tracks.same_person(a, b))[order]]
        pairs = np.hstack([pairs, [a[order], b[order]]])
    return np.asarray(pairs[:, tracks.views[pairs[0]] != tracks.views[pairs[1]]])


def _groups(tracks: Tracks) -> Ints:
    """Number each track by its person or else its run of time; -1 if it has neither."""
    groups = np.full(len(tracks), -1)
    groups[tracks.by_time] = np.arange(len(tracks.by_time)) * _RUNS // max(len(tracks.by_time), 1)
    return np.where(tracks.people == NOBODY, groups, np.unique_inverse(tracks.people)[1])


def _judged(pairs: Ints, held: Bools) -> Ints:
    """Some pairs that start from a held-out track."""
    both = np.hstack([pairs, pairs[::-1]])
    both = both[:, held[both[0]]]
    return both[:, :: both.shape[1] // _MOST_JUDGED + 1]


def _ranks(tracks: Tracks, pairs: Ints, weights: Weights) -> Ints:
    """Where each pair's second comes for its first, by looks, among likely strangers."""
    ranks = []
    for batch in batches(pairs.shape[1], 256):
        a, b = pairs[:, batch]
        found = fused_distances(take(tracks.embeddings, a), tracks.embeddings, weights)
        rows, closer = np.nonzero(found < np.take_along_axis(found, b[:, None], 1))
        near = np.abs(tracks.gaps(a[rows], closer)) <= _NEARBY
        strangers = ~near & ~tracks.same_person(a[rows], closer)
        ranks.append(1 + np.bincount(rows[strangers], minlength=len(a)))
    return np.concatenate(ranks)
