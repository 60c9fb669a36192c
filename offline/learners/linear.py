"""The steps that every linear metric shares, from raw features to a cross-validated fit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from models.arrays import Floats, Ints
from models.metric import Metric
from offline.learners.problem import Problem
from offline.learners.selection import cross_validate
from offline.learners.subspace import MAX_AXES, principal_axes, scatter

_Setting = TypeVar("_Setting")

Encoders = Callable[[Problem, Floats, Ints], Floats]
"""Learns each view's encoder from the given rows of the centred, projected points."""


def learn_linear(
    problem: Problem,
    feature: str,
    solve: Callable[[Floats, Floats, Sequence[_Setting]], Iterable[Floats]],
    settings: Sequence[_Setting],
    *,
    axes: int = MAX_AXES,
    encoders: Encoders | None = None,
) -> tuple[Metric, list[Floats], _Setting]:
    """Return the best setting's metric, its out-of-fold distances, and the setting.

    Features have many more dimensions than there are crops, so all the work is done along their
    principal axes. Those use no labels, and are found once for all folds.

    Args:
        solve: Given the covariances of differences within and between people, yields a basis for
            each of the given settings.
    """
    mean = problem.features[feature].mean(0)
    centred = problem.features[feature] - mean
    values, vectors = principal_axes(centred @ centred.T, axes)
    points = vectors * np.sqrt(values)

    def fit(rows: Ints, tried: Sequence[_Setting]) -> Iterator[Metric]:
        within, between = (scatter(points[rows], links) for links in problem.relations(rows))
        for basis in solve(within, between, tried):
            offsets = problem.offsets(points @ basis, rows)
            yield Metric(feature, basis, offsets, problem.identities(basis.shape[1]))

    def embed(rows: Ints, held: Ints) -> Iterator[Floats]:
        return (m.encode(points[held] @ m.basis, problem.views[held]) for m in fit(rows, settings))

    setting, distances = cross_validate(problem, settings, embed)
    everyone = problem.rows_without(None)
    (metric,) = fit(everyone, [setting])
    if encoders:
        corrected = points @ metric.basis - metric.offsets[problem.views]
        metric = replace(metric, encoders=encoders(problem, corrected, everyone))
    basis = centred.T @ (vectors / np.sqrt(values) @ metric.basis).astype(np.float32)
    return replace(metric, basis=basis, offsets=metric.offsets + mean @ basis), distances, setting
