"""Regularised, smoothed KISS metrics and their weighted ensemble (Yang et al., 2018)."""

from collections.abc import Iterator, Sequence

import numpy as np

from models.arrays import Floats
from models.fusion.base import shares
from offline.learners.linear import learn_linear
from offline.learners.problem import Component, Problem
from offline.learners.weights import combine, separation

FEATURES = ("rgb", "hsv", "ycbcr", "lbp")
SETTINGS = [(axes, shrink) for axes in (30, 60, 100) for shrink in (0.5, 0.2, 0.05)]
DIMENSIONS = 32


def regularise(covariance: Floats, shrink: float) -> Floats:
    """Level the smaller half of the eigenvalues, then shrink all of them to their mean."""
    values, axes = np.linalg.eigh(covariance)
    half = max(len(values) // 2, 1)
    values[:half] = values[:half].mean()
    return np.asarray(axes * ((1 - shrink) * values + shrink * values.mean() + 1e-9) @ axes.T)


def fit_rskiss(same: Floats, different: Floats, shrink: float) -> Floats:
    """Return a basis for the positive part of the KISS metric between two covariances."""
    inner, outer = (np.linalg.inv(regularise(c.astype(float), shrink)) for c in (same, different))
    values, axes = np.linalg.eigh(inner - outer)
    keep = int(np.clip((values > 0).sum(), 1, DIMENSIONS))
    return np.asarray(axes[:, -keep:] * np.sqrt(values[-keep:].clip(1e-9)), np.float32)


def learn_feature(problem: Problem, feature: str) -> Component:
    def solve(same: Floats, other: Floats, tried: Sequence[tuple[int, float]]) -> Iterator[Floats]:
        for axes, shrink in tried:
            basis = fit_rskiss(same[:axes, :axes], other[:axes, :axes], shrink)
            yield np.pad(basis, ((0, len(same) - len(basis)), (0, 0)))

    metric, distances, (axes, shrink) = learn_linear(
        problem, feature, solve, SETTINGS, axes=SETTINGS[-1][0]
    )
    return Component([metric], distances, {f"{feature}_axes": axes, f"{feature}_shrink": shrink})


def learn_ensemble(problem: Problem) -> Component:
    parts = [learn_feature(problem, feature) for feature in FEATURES]
    weights = shares(np.array([separation(part.distances, problem.folds) for part in parts]))
    return combine(parts, weights)
