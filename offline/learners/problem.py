"""What a learner is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.embedding import Features
from models.metric import Metric

NEVER = -1
"""The fold of people who are never held out, because the network has already seen them."""
_MEAN_PRIOR = 5  # A camera's mean counts for half once it has seen this many people.


@dataclass(frozen=True)
class Fold:
    """People held out from one fit, every crop of whom is searched for among the others."""

    rows: Ints
    same: Bools
    """(n, n) whether two crops are a pair."""
    different: Bools
    """(n, n) whether the second crop is a wrong answer for the first."""
    pairs_per_person: Floats
    """(n,) how many ordered pairs each crop's person has."""


@dataclass(frozen=True)
class Problem:
    """Labelled crops. Each array has an entry per crop."""

    features: Features
    people: Ints
    cameras: Ints
    views: Ints
    """The camera's number if it gets parameters of its own, and otherwise SHARED."""
    fold_numbers: Ints

    @property
    def view_count(self) -> int:
        """The number of sets of parameters, including the shared one."""
        return int(self.views.max()) + 2

    def relations(self, rows: Ints) -> tuple[Bools, Bools]:
        """Say which crops are pairs and which are different people, across cameras if any."""
        people, cameras = self.people[rows], self.cameras[rows]
        apart = cameras[:, None] != cameras if np.ptp(self.cameras) else rows[:, None] != rows
        same = people[:, None] == people
        return same & apart, ~same & apart

    @cached_property
    def folds(self) -> list[Fold]:
        folds = []
        for number in range(self.fold_numbers.max() + 1):
            rows = np.flatnonzero(self.fold_numbers == number)
            same, different = self.relations(rows)
            people = self.people[rows]
            pairs = np.bincount(people, same.sum(1)).astype(float)
            folds.append(Fold(rows, same, different, pairs[people]))
        return folds

    def rows_without(self, fold: Fold | None) -> Ints:
        return np.setdiff1d(np.arange(len(self.people)), [] if fold is None else fold.rows)

    def offsets(self, values: Floats, rows: Ints, prior: Floats | None = None) -> Floats:
        """Return each view's mean of `values[rows]`, with the shared one last.

        A mean over few people describes them and not the camera, so it is shrunk: a camera's to
        the shared mean, and the shared mean to `prior`.
        """

        def mean(own: Ints, towards: Floats | None) -> Floats:
            count = len(np.unique(self.people[own]))
            total = values[own].sum(0, dtype=np.float32) / max(len(own), 1)
            share = count / (count + _MEAN_PRIOR)
            return np.asarray(total if towards is None else share * total + (1 - share) * towards)

        shared = mean(rows, prior)
        own = [mean(rows[self.views[rows] == v], shared) for v in range(self.view_count - 1)]
        return np.stack([*own, shared]).astype(np.float32)

    def identities(self, size: int) -> Floats:
        """Encoders for a metric that needs none."""
        return np.tile(np.eye(size, dtype=np.float32), (self.view_count, 1, 1))


@dataclass(frozen=True)
class Component:
    """Metrics that a method weighs as one, fitted on everybody."""

    metrics: list[Metric]
    distances: list[Floats]
    """Within each fold, from a fit that left that fold out."""
    parameters: dict[str, float] = field(default_factory=dict)


Learner = Callable[[Problem], Component]
