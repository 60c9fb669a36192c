"""CVPDL: coupled projective dictionaries (Li et al., IJCAI 2015; Gu et al., NIPS 2014).

Each level learns its dictionaries inside a subspace where the views agree.
"""

from dataclasses import replace

import numpy as np
import scipy.linalg

from models.arrays import Floats, Ints, squared_distances
from models.methods.cvpdl import PATCHES
from models.metric import Metric
from offline.learners.linear import learn_xqda
from offline.learners.problem import NEVER, Component, Problem

ATOMS, RIDGE, MAX_PAIRS = 48, 0.1, 800
ENCODER_WEIGHT, CODE_COUPLING, ATOM_COUPLING, ENCODER_RIDGE = 1.0, 0.3, 1.0, 1e-3
ROUNDS = 10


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


def fit_dictionaries(views: Floats) -> tuple[Floats, Floats]:
    """Return (2, d, d) dictionaries D and encoders P for (2, d, n) paired columns X.

    With codes A, this minimises, summed over both views, |X - DA|^2 + ENCODER_WEIGHT |PX - A|^2,
    plus CODE_COUPLING |A1 - A2|^2 + ATOM_COUPLING |D1 - D2|^2, over atoms of length at most 1.
    Both views start from the same orthonormal atoms, so their codes are comparable.
    """
    eye = np.eye(views.shape[1])
    atoms: Floats = np.stack([eye, eye])
    encoders, codes = atoms, views
    inverses = [x.T @ np.linalg.inv(x @ x.T + ENCODER_RIDGE * eye) for x in views]
    for _ in range(ROUNDS):
        system = atoms.mT @ atoms + (ENCODER_WEIGHT + CODE_COUPLING) * eye
        targets = (atoms.mT + ENCODER_WEIGHT * encoders) @ views + CODE_COUPLING * codes[::-1]
        codes = np.linalg.solve(system, targets)
        encoders = codes @ np.stack(inverses)
        moments = views @ codes.mT + ATOM_COUPLING * atoms[::-1]
        atoms = _bounded_atoms(atoms, moments, codes @ codes.mT + ATOM_COUPLING * eye)
    return atoms, encoders


def _bounded_atoms(atoms: Floats, moments: Floats, gram: Floats) -> Floats:
    """Solve D gram = moments in the least-squares sense, with atoms in the unit ball, by ADMM."""
    values, axes = np.linalg.eigh(gram)
    dual, rho = np.zeros_like(atoms), 1.0
    for _ in range(100):
        free = (moments + rho * (atoms - dual)) @ axes / (values[:, None] + rho) @ axes.mT
        previous, atoms = atoms, free + dual
        atoms /= np.maximum(np.linalg.norm(atoms, axis=1, keepdims=True), 1)
        dual += free - atoms
        rho *= 1.2
        if np.mean((atoms - previous) ** 2) < 1e-8:
            break
    return atoms


def view_encoders(problem: Problem, points: Floats, rows: Ints) -> Floats:
    """Learn each camera's encoder against all the others, and the shared one from every pair.

    `points` is (crops, d) or (crops, patches, d). Codes are linear in the data, so any columns
    with the pairs' second moments give the same answer, and 2d columns are enough.
    """
    size = points.shape[-1]
    firsts, seconds = (rows[side] for side in np.nonzero(problem.relations(rows)[0]))
    encoders = problem.identities(size)
    for view in range(problem.view_count):
        own = problem.views[firsts] == view
        chosen = np.flatnonzero(own if own.any() else ~own)
        chosen = chosen[:: len(chosen) // 2000 + 1]
        joint = np.concatenate([points[firsts[chosen]], points[seconds[chosen]]], -1)
        joint = joint.reshape(-1, 2 * size)
        values, axes = np.linalg.eigh((joint.T @ joint).astype(float))
        if values[-1] > 0:
            columns = axes * np.sqrt(values.clip(0) / values.mean())
            encoders[view] = fit_dictionaries(columns.reshape(2, size, -1))[1][0].T
    return encoders
