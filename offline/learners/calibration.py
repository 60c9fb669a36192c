"""How close strangers come, from the methods' out-of-fold distances."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize
from scipy.special import expit

from models.arrays import Floats
from models.calibration import LOG_SHARES, Calibration
from models.fusion.base import FusionModel
from models.manifest import CalibrationEntry
from models.parallel import parallel_map
from offline.learners.problem import NEVER, Problem
from offline.learners.weights import pooled

LEAST_PEOPLE = 10  # For a camera to count as calibrated.
TAIL_PAIRS = 30  # Closer than this many pairs of people, counts are too noisy to read off.
_BINS = 200


def learn_calibration(
    problem: Problem, distances: Sequence[Sequence[Floats]], fusion: FusionModel
) -> Calibration:
    """Fit on distances by method, then by fold, for every subset of the methods."""
    folds, pairs = problem.folds, stranger_pairs(problem)
    beside = [
        (problem.people[fold.rows, None] != problem.people[fold.rows]) & ~fold.different
        for fold in folds
    ]
    same, across = map(np.stack, zip(*(pooled(d, folds) for d in distances), strict=True))
    within = np.stack(
        [np.concatenate([m[mask] for m, mask in zip(d, beside, strict=True)]) for d in distances]
    )

    def fit(weights: Floats) -> tuple[Floats, Floats]:
        strangers = np.stack([tail(weights @ each, pairs) for each in (across, within)])
        intercept, slope = log_ratio(weights @ same, weights @ across)
        return strangers, intercept + slope * strangers[0]

    strangers, evidence = zip(*parallel_map(fit, fusion.weights), strict=True)
    return Calibration(np.stack(strangers), np.stack(evidence))


def coverage(problem: Problem, cameras: Sequence[str]) -> CalibrationEntry | None:
    """What a calibration would hold for, or None if no two cameras have enough people."""
    held = problem.fold_numbers != NEVER
    covered = [
        name
        for view, name in enumerate(cameras)
        if len(np.unique(problem.people[held & (problem.views == view)])) >= LEAST_PEOPLE
    ]
    entry = CalibrationEntry(cameras=covered, stranger_pairs=stranger_pairs(problem))
    return entry if len(covered) > 1 else None


def stranger_pairs(problem: Problem) -> int:
    """How many pairs of different people were held out together."""
    counts = [len(np.unique(problem.people[fold.rows])) for fold in problem.folds]
    return sum(count * (count - 1) // 2 for count in counts)


def tail(distances: Floats, pairs: int) -> Floats:
    """The distance at each of LOG_SHARES: counted where there are enough, exponential beyond.

    Distances stop at zero, so their true tail is lighter than that, and the error is a safe one.
    """
    share = min(TAIL_PAIRS / pairs, 0.5)
    edge, *counted = np.quantile(distances, [share, *np.exp(LOG_SHARES)])
    excess = edge - distances[distances <= edge].mean()
    beyond = LOG_SHARES - np.log(share)
    return np.asarray(np.where(beyond < 0, edge + excess * beyond, counted))


def log_ratio(same: Floats, different: Floats) -> tuple[float, float]:
    """The intercept and slope of a logistic fit in which both kinds of pair weigh the same."""
    centre, spread = float(different.mean()), max(float(different.std()), 1e-9)
    # Strangers are many, and the few close ones matter, so they are binned and not sampled.
    counts, edges = np.histogram((different - centre) / spread, _BINS)
    x = np.concatenate([(same - centre) / spread, (edges[1:] + edges[:-1]) / 2])
    signs = np.repeat([1, -1], [len(same), _BINS])
    rows = np.column_stack([signs, signs * x])
    weights = np.concatenate([np.ones(len(same)), counts * len(same) / len(different)])

    def objective(line: Floats) -> tuple[float, Floats]:
        margins, ridge = rows @ line, 0.1 * line  # Keeps it finite if the two never overlap.
        loss = weights @ np.logaddexp(0, -margins) + ridge @ line / 2
        return float(loss), ridge - (weights * expit(-margins)) @ rows

    intercept, slope = scipy.optimize.minimize(objective, np.zeros(2), jac=True).x
    return intercept - slope * centre / spread, slope / spread
