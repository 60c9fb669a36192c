"""A better metric from the site's own matches and the operator's confirmations.

It is kept only if it does better on tracks that it was not fitted to. With no labels the judge is
the clock: a better metric's first matches more often lie a usual walk away.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from models.arrays import Bools, Floats, Ints, unit
from models.embedding import Embedding, Embeddings
from models.hash_order import hash_order
from models.site.tracks import NOBODY, Tracks, Weights, distances
from models.site.walks import USUAL, Walks, mutual_matches

LEAST_PAIRS = 100
DIMENSIONS = 256
"""The most that a refined vector has, for each method."""
_ROUNDS = 3
_RIDGE, _LEAST_WORTH = 0.15, 0.02
_RUNS, _HELD_OUT = 40, 4  # One run of time in four is held out, and one person in four.
_MOST_JUDGED, _FIRST = 3000, 5
_SURE = 2.0  # Standard errors.


@dataclass(frozen=True)
class Refinement:
    maps: dict[str, Floats]
    """(d, at most `DIMENSIONS`) by method. Empty if nothing was adopted."""
    pairs: int = 0
    """How many pairs there were to learn from."""
    gain: float = 0.0
    """The change in the share of held-out first matches that a walk or a name bears out."""

    def __call__(self, corrected: Embeddings) -> Embeddings:
        """Map corrected embeddings, for `rank`. Vectors keep their length, and codes are kept."""
        if not self.maps:
            return corrected
        return {name: _mapped(one, self.maps[name]) for name, one in corrected.items()}


def _mapped(embedding: Embedding, matrix: Floats) -> Embedding:
    lengths = np.linalg.norm(embedding.vectors, axis=1, keepdims=True)
    # Hubness was measured before the map, which takes about half of it away.
    hubness = None if embedding.hubness is None else np.sqrt(embedding.hubness)
    return Embedding(unit(embedding.vectors @ matrix) * lengths, embedding.codes, hubness)


def learn_refinement(tracks: Tracks, weights: Weights, walks: Walks, weight: float) -> Refinement:
    """Fit, match again with the result and refit, for as long as that helps.

    Args:
        weight: The distance that one unit of the walks' evidence is worth.
    """
    groups = _groups(tracks)
    held = (groups % _HELD_OUT == 0) & (groups >= 0)
    judged = np.flatnonzero(held)[:_MOST_JUDGED]
    pairs = _pairs(tracks, weights, walks, weight)
    if pairs.shape[1] < LEAST_PAIRS or len(judged) <= _FIRST:
        return Refinement({}, pairs.shape[1])
    totals = {name: np.cov(one.vectors.T, dtype="f4") for name, one in tracks.embeddings.items()}

    def fit(chosen: Ints) -> Refinement:
        a, b = chosen
        each = tracks.embeddings.items()
        return Refinement({n: _fit(one.vectors[a] - one.vectors[b], totals[n]) for n, one in each})

    credit, trial = _credit(tracks[judged], walks), tracks[judged]
    before = _agreement(trial.embeddings, weights, trial.views, credit)
    best, gains = pairs, np.zeros(len(judged))
    for number in range(1, _ROUNDS + 1):
        refine = fit(pairs[:, ~held[pairs].any(0)])
        found = _agreement(refine(trial.embeddings), weights, trial.views, credit) - before
        if found.sum() <= gains.sum():
            break
        best, gains = pairs, found
        if walks and number < _ROUNDS:
            pairs = _pairs(tracks.looking(refine(tracks.embeddings)), weights, walks, weight)
    # The tracks of one person, or of one minute, succeed and fail together.
    together = np.where(trial.people == NOBODY, -1 - np.nan_to_num(trial.first) // 60, trial.people)
    error = np.linalg.norm(np.bincount(np.unique_inverse(together)[1], gains - gains.mean()))
    maps = fit(best).maps if gains.sum() > _SURE * error else {}
    return Refinement(maps, best.shape[1], float(gains.mean()))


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
        a, b = mutual_matches(tracks, weights, walks, weight)
        gated = (a < b) & (walks.among(tracks, a, b) >= USUAL) & ~tracks.same_person(a, b)
        pairs = np.hstack([pairs, [a[gated], b[gated]]])
    return np.asarray(pairs[:, tracks.views[pairs[0]] != tracks.views[pairs[1]]])


def _groups(tracks: Tracks) -> Ints:
    """Number each track by its person or else its run of time; -1 if it has neither."""
    groups = np.full(len(tracks), -1)
    groups[tracks.by_time] = np.arange(len(tracks.by_time)) * _RUNS // max(len(tracks.by_time), 1)
    return np.where(tracks.people == NOBODY, groups, np.unique_inverse(tracks.people)[1])


def _credit(tracks: Tracks, walks: Walks) -> Bools:
    a, b = np.ogrid[: len(tracks), : len(tracks)]
    walked = (walks.among(tracks, a, b) >= USUAL) & ~tracks.two_people(a, b)
    return np.asarray((walked | tracks.same_person(a, b)) & (tracks.views[a] != tracks.views[b]))


def _agreement(embeddings: Embeddings, weights: Weights, views: Ints, credit: Bools) -> Floats:
    """For each track, the share of its first matches in other cameras that get credit."""
    found = np.where(views[:, None] == views, np.inf, distances(embeddings, embeddings, weights))
    first = np.argpartition(found, np.arange(_FIRST), axis=1)[:, :_FIRST]
    shares = 1 / np.arange(1, _FIRST + 1)
    return np.asarray(np.take_along_axis(credit, first, 1) @ shares / shares.sum())
