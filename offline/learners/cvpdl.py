"""CVPDL. Each level learns its dictionaries inside a subspace where the views agree."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from models.arrays import Floats, Ints, squared_distances
from models.methods.cvpdl import PATCHES
from models.metric import Metric
from offline.learners.dictionaries import view_encoders
from offline.learners.linear import learn_xqda
from offline.learners.problem import NEVER, Component, Problem

ATOMS, RIDGE, MAX_PAIRS = 48, 0.1, 800


def learn_image_level(problem: Problem) -> Component:
    return learn_xqda(problem, "bands", view_encoders)


def learn_patch_level(problem: Problem) -> Component:
    patches = problem.features[PATCHES]
    everyone = problem.rows_without(None)
    pairs = np.argwhere(np.triu(problem.relations(everyone)[0]))
    pairs = np.random.default_rng(0).permutation(pairs)[:MAX_PAIRS]
    means = problem.offsets(patches, everyone)
    folds = problem.folds
    moments = {
        number: _moments(problem, means, pairs[problem.fold_numbers[pairs[:, 0]] == number])
        for number in (NEVER, *range(len(folds)))
    }
    total = np.sum(list(moments.values()), axis=0)

    def fit(moment: Floats, rows: Ints) -> tuple[Metric, Floats]:
        basis = _agreeing_directions(*moment)
        metric = Metric(PATCHES, basis, means @ basis, problem.identities(ATOMS))
        projected = metric.project(patches)
        offsets = problem.offsets(projected, rows)
        encoders = view_encoders(problem, projected - offsets[problem.views], rows)
        return replace(metric, offsets=offsets, encoders=encoders), projected

    distances = []
    for number, fold in enumerate(folds):
        metric, projected = fit(total - moments[number], problem.rows_without(fold))
        vectors = metric.encode(projected[fold.rows], problem.views[fold.rows])
        distances.append(squared_distances(vectors, vectors))
    return Component([fit(total, everyone)[0]], distances)


def _moments(problem: Problem, means: Floats, pairs: Ints) -> Floats:
    """Second moments of the sums and of the differences of patches at the same place in a pair."""
    patches = problem.features[PATCHES]
    size = patches.shape[2]
    result = np.zeros((2, size, size))
    for start in range(0, len(pairs), 16):
        a, b = (
            (patches[rows] - means[problem.views[rows]]).reshape(-1, size)
            for rows in pairs[start : start + 16].T
        )
        result += [x.T @ x for x in (a + b, a - b)]
    return result


def _agreeing_directions(sums: Floats, differences: Floats) -> Floats:
    """The directions in which paired patches correlate most, each scaled by its correlation."""
    total, size = sums + differences, len(sums)
    total += (RIDGE * np.trace(total) / size + 1e-6) * np.eye(size)
    top = [size - ATOMS, size - 1]
    correlations, directions = scipy.linalg.eigh(sums - differences, total, subset_by_index=top)
    directions *= np.sqrt(correlations.clip(1e-3))
    return np.asarray(directions / np.abs(directions).max(), np.float32)
