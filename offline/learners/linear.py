"""Linear metrics, from raw features to a cross-validated fit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import scipy.linalg

from models.arrays import Floats, Ints, squared_distances
from models.metric import SHARED, Metric
from offline.learners.problem import Component, Problem
from offline.learners.selection import cross_validate
from offline.learners.subspace import MAX_AXES, RIDGES, discriminants, principal_axes, scatter

AXES_RIDGE = 2.0  # Times the mean variance within people. Any from 0.3 to 10 does about as well.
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


def learn_xqda(problem: Problem, feature: str, encoders: Encoders | None = None) -> Component:
    """Cross-view quadratic discriminant analysis (Liao et al., CVPR 2015)."""
    metric, distances, ridge = learn_linear(
        problem, feature, discriminants, RIDGES, encoders=encoders
    )
    return Component([metric], distances, {f"{feature}_ridge": ridge})


def widest_axes(
    within: Floats, between: Floats, ridges: Sequence[float], dimensions: int
) -> Iterator[Floats]:
    """Yield the principal axes of `between`, after whitening by `within` and each ridge."""
    size = len(within)
    for ridge in ridges:
        damped = within + max(
            ridge * np.trace(within), 1e-6 * np.trace(between), 1e-9
        ) / size * np.eye(size)
        axes = scipy.linalg.eigh(between, damped)[1][:, ::-1][:, :dimensions]
        yield np.asarray(axes / np.abs(axes).max(), np.float32)


def learn_axes(
    problem: Problem, feature: str, dimensions: int, ridge: float = AXES_RIDGE, axes: int = MAX_AXES
) -> Component:
    """A projection that travels: it keeps a feature's widest directions, whatever they separate.

    A discriminant keeps the few that tell apart the people of one site, and so throws away what
    another site needs. Here the labels only damp the directions in which one person's crops vary.
    """
    solve = partial(widest_axes, dimensions=dimensions)
    metric, distances, _ = learn_linear(problem, feature, solve, [ridge], axes=axes)
    return Component([metric], distances)


def inherit(problem: Problem, metric: Metric) -> Component:
    """Carry another bundle's metric over, recentred on each of the problem's cameras."""
    points = metric.project(problem.features[metric.feature])
    encoders = np.repeat(metric.encoders[[SHARED]], problem.view_count, axis=0)

    def fit(rows: Ints) -> Metric:
        offsets = problem.offsets(points, rows, metric.offsets[SHARED])
        return replace(metric, offsets=offsets, encoders=encoders)

    distances = []
    for fold in problem.folds:
        vectors = fit(problem.rows_without(fold)).encode(
            points[fold.rows], problem.views[fold.rows]
        )
        distances.append(squared_distances(vectors, vectors))
    return Component([fit(problem.rows_without(None))], distances)
