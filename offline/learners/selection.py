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
    best = int(np.argmin([np.log(match_ranks(d, folds)).mean() for d in by_setting]))
    return settings[best], list(by_setting[best])
