"""Choosing a learner's regularisation on people that each fit has not seen."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from models.arrays import Floats, Ints, squared_distances
from offline.learners.problem import Fold, Problem

_Setting = TypeVar("_Setting")


def match_ranks(distances: Sequence[Floats], folds: Sequence[Fold]) -> Ints:
    """The rank of each held-out crop's best true match. Ties count against it."""
    ranks = []
    for matrix, fold in zip(distances, folds, strict=True):
        best = np.where(fold.same, matrix, np.inf).min(1, keepdims=True)
        ranks.append(1 + ((matrix <= best) & fold.different).sum(1)[fold.same.any(1)])
    return np.concatenate(ranks)


def cross_validate(
    problem: Problem,
    settings: Sequence[_Setting],
    embed: Callable[[Ints, Ints], Iterable[Floats]],
) -> tuple[_Setting, list[Floats]]:
    """Return the setting with the best mean log rank, and its distances within each fold.

    A bundle with no camera's own parameters is meant for other sites, where a bold setting does
    worse. It takes the safest that is within a standard error of the best.

    Args:
        settings: With the safest first, since it wins ties.
        embed: Given training and held-out rows, yields the latter's vectors for each setting.
    """
    folds = problem.folds
    by_fold = [
        [squared_distances(v, v) for v in embed(problem.rows_without(fold), fold.rows)]
        for fold in folds
    ]
    by_setting = list(zip(*by_fold, strict=True))
    losses = np.array([_losses(problem, distances) for distances in by_setting])
    excess = losses - losses[losses.mean(1).argmin()]
    allowed = excess.std(1) / len(excess.T) ** 0.5 if problem.view_count == 1 else 0
    chosen = int(np.argmax(excess.mean(1) <= allowed))
    return settings[chosen], list(by_setting[chosen])


def _losses(problem: Problem, distances: Sequence[Floats]) -> Floats:
    """Each held-out person's mean log rank, over all their pairs. Ties count against a pair."""
    people, logs = [], []
    for matrix, fold in zip(distances, problem.folds, strict=True):
        for row in np.flatnonzero(fold.same.any(1)):
            wrong = np.sort(matrix[row, fold.different[row]])
            logs.append(np.log1p(wrong.searchsorted(matrix[row, fold.same[row]], "right")).mean())
            people.append(problem.people[fold.rows[row]])
    numbers = np.unique(people, return_inverse=True)[1]
    return np.asarray(np.bincount(numbers, logs) / np.bincount(numbers))
