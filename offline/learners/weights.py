"""How to add distances together, within a method and in the fusions, from held-out people."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize
from scipy.special import logsumexp

from models.arrays import Floats
from models.fusion.base import FusionModel
from models.fusion.scores import curve
from models.parallel import parallel_map
from offline.learners.problem import Component, Fold

PRIOR_SPREAD = 0.4  # How far a weight is expected to move, in standard deviations of its distance.
MAX_REFERENCES = 300


def learn_fusion(
    distances: Sequence[Sequence[Floats]],
    folds: Sequence[Fold],
    priors: Floats | None,
    *,
    weighing: bool = True,
) -> FusionModel:
    """Fit on distances by method, then by fold, starting from each subset's `priors`.

    Without `weighing`, those are kept as they are.
    """
    count = len(distances)

    def subset_weights(subset: int) -> Floats:
        chosen = [method for method in range(count) if subset >> method & 1]
        weights = np.zeros(count)
        weights[chosen] = 1 / max(len(chosen), 1) if priors is None else priors[subset, chosen]
        if chosen and weighing:
            weights[chosen] = fit_weights([distances[m] for m in chosen], folds, weights[chosen])
        return weights

    return FusionModel(
        weights=np.stack(parallel_map(subset_weights, range(2**count))),
        ratios=np.array([separation(method, folds) for method in distances]),
        scales=np.array([max(_pooled(method, folds)[1].mean(), 1e-9) for method in distances]),
        references=np.stack([_references(method, folds) for method in distances]),
    )


def _references(distances: Sequence[Floats], folds: Sequence[Fold]) -> Floats:
    searches = [
        row[wrong]
        for matrix, fold in zip(distances, folds, strict=True)
        for row, wrong in zip(matrix, fold.different, strict=True)
        if wrong.any()
    ]
    return np.stack([curve(row) for row in searches[:: len(searches) // MAX_REFERENCES + 1]])


def fit_weights(
    distances: Sequence[Sequence[Floats]], folds: Sequence[Fold], prior: Floats
) -> Floats:
    """Return non-negative w under which softmax(-sum(w * distance)) best picks the true match.

    Every pair competes against its probe's wrong answers. Each person counts as two searches
    however many crops they have, so that a few people cannot move the weights far from `prior`.

    Args:
        distances: By component, then by fold.
    """
    spreads = np.array([max(_pooled(d, folds)[1].std(), 1e-9) for d in distances])
    searches = []
    for fold, matrices in zip(folds, zip(*distances, strict=True), strict=True):
        probes = fold.same.any(1) & fold.different.any(1)
        stack = np.stack(matrices, -1)[probes] / spreads
        probe, match = np.nonzero(fold.same[probes])
        counts = 2 / fold.pairs_per_person[probes][probe]
        searches.append((stack, fold.different[probes], probe, stack[probe, match], counts))

    def objective(weights: Floats) -> tuple[float, Floats]:
        slope = (weights - prior * spreads) / PRIOR_SPREAD**2
        loss = float(slope @ (weights - prior * spreads) / 2)
        for stack, wrong, probe, true, counts in searches:
            logits = np.where(wrong, -stack @ weights, -np.inf)
            rivals = logsumexp(logits, axis=1)
            rival = np.einsum("pg,pgc->pc", np.exp(logits - rivals[:, None]), stack)
            margins = rivals[probe] + true @ weights
            losses = np.logaddexp(0, margins)
            loss += counts @ losses
            slope = slope + (counts * np.exp(margins - losses)) @ (true - rival[probe])
        return loss, slope

    bounds = [(0, None)] * len(prior)
    result = scipy.optimize.minimize(objective, prior * spreads, jac=True, bounds=bounds)
    weights = np.asarray(result.x / spreads)
    return weights if weights.any() else np.full(len(prior), 1e-3)


def _pooled(distances: Sequence[Floats], folds: Sequence[Fold]) -> tuple[Floats, Floats]:
    """Return all folds' distances within pairs, and those between different people."""
    both = list(zip(distances, folds, strict=True))
    same = np.concatenate([matrix[fold.same] for matrix, fold in both])
    return same, np.concatenate([matrix[fold.different] for matrix, fold in both])


def separation(distances: Sequence[Floats], folds: Sequence[Fold]) -> float:
    """Yang et al.'s ratio of mean distances between and within people, above the smallest."""
    same, different = _pooled(distances, folds)
    least = same.min()
    floor = max(0.01 * float(different.mean()), 1e-9)
    return max(float(different.mean() - least), 0) / max(float(same.mean() - least), floor)


def combine(parts: Sequence[Component], weights: Floats) -> Component:
    """Add components together, leaving out those with no weight."""
    kept = [(part, w) for part, w in zip(parts, weights.tolist(), strict=True) if w > 0]
    return Component(
        [metric.scaled(w) for part, w in kept for metric in part.metrics],
        [
            np.sum([w * part.distances[fold] for part, w in kept], axis=0)
            for fold in range(len(parts[0].distances))
        ],
        {name: value for part, _ in kept for name, value in part.parameters.items()},
    )
