"""Everything the fusions need, from the methods' out-of-fold distances."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Floats
from models.fusion.base import FusionModel
from models.fusion.scores import curve
from models.parallel import parallel_map
from offline.learners.problem import Fold
from offline.learners.weights import fit_weights, pooled, separation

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
        scales=np.array([max(pooled(method, folds)[1].mean(), 1e-9) for method in distances]),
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
