"""How rarely two different people look as alike as a given pair.

This is score normalisation, as in speaker verification. The mean and spread of strangers' scores
start at the bundle's prior, and move to the site's own as it meets people. Their tail is that of a
beta distribution, which ends at the score of a copy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from models.adaptation import MEAN_PEOPLE, hubness_power
from models.arrays import Floats
from models.prior import StrangerPrior
from models.site.looks import Pairs

_SCORES = np.append(np.linspace(-1, 0.98, 397), 1)  # Where the tail is tabulated.
_MOST_ALIKE = 0.7  # A pair counts as no more alike than this, since it is probably one person.
_MOST_MEAN = 0.9  # Leaves a scale to normalise by, even if all crops look the same.


class Trial(NamedTuple):
    """People who were held out, against so many `people` as the cameras then knew."""

    pairs: Pairs
    people: float


class Evidence(NamedTuple):
    """What some trials show. The pairs among n people count as n."""

    people: float
    shifts: Floats
    """From the prior's `Strangers.means`."""
    spread: float

    @classmethod
    def of(cls, prior: StrangerPrior, trials: Sequence[Trial]) -> "Evidence":
        """By ridge regression for the means."""
        if not trials:
            return cls(0, np.zeros(2 + len(prior.flaws)), prior.spread)
        each = [_terms(one.pairs).reshape(one.pairs.scores.size, -1) for one in trials]
        usual = np.concatenate(
            [x @ expected(prior, t.people) for x, t in zip(each, trials, strict=True)]
        )
        terms, scores = np.vstack(each), np.concatenate([t.pairs.scores.ravel() for t in trials])
        people = np.linalg.norm(terms, axis=0)
        ridge = np.diag(prior.mean_people * np.maximum(people, 1))
        shifts = np.linalg.solve(terms.T @ terms + ridge, terms.T @ (scores - usual))
        normalised = _normalise(scores, usual + terms @ shifts, prior.in_one_camera ** terms[:, 1])
        above = np.minimum(normalised - normalised.mean(), _MOST_ALIKE)
        return cls(float(people[0]), shifts, upper_spread(above))


@dataclass(frozen=True)
class Strangers:
    means: tuple[float, ...]
    """The mean score of any pair, what sharing a camera adds, and what sharing each flaw adds."""
    in_one_camera: float
    """As in the prior."""
    deviation: float
    """Of the normalised scores."""
    lowest: float
    """The lowest normalised score."""

    @classmethod
    def learn(
        cls, prior: StrangerPrior, people: float, trials: Sequence[Trial] = ()
    ) -> "Strangers":
        """For cameras that know so many people."""
        evidence = Evidence.of(prior, trials)
        deviation, lowest = map(float, tail(prior, people, evidence.people, evidence.spread))
        means = expected(prior, people) + evidence.shifts
        return cls(tuple(means.tolist()), prior.in_one_camera, deviation, lowest)

    def normalised(self, pairs: Pairs) -> Floats:
        """Scores on a scale from 0, which is usual for strangers in such crops, to 1 for a copy."""
        mean, camera, *flaws = self.means
        usual = mean + camera * pairs.cameras + pairs.flaws @ np.array(flaws, np.float32)
        return _normalise(pairs.scores, usual, self.in_one_camera**pairs.cameras)

    def log_shares(self, pairs: Pairs) -> Floats:
        """The logarithm of the share of strangers who would be as alike."""
        return np.asarray(np.interp(self.normalised(pairs), _SCORES, self._tail))

    @property
    def scale(self) -> float:
        """The step in score over which close strangers become e times rarer."""
        one_in_20, one_in_1000 = np.interp([3, 7], -self._tail, _SCORES).tolist()
        return float((one_in_1000 - one_in_20) / 4 * (1 - self.means[0]))

    @cached_property
    def _tail(self) -> Floats:
        places = ((1 - _SCORES) / (1 - self.lowest)).clip(0, 1)
        return np.asarray(np.log(betainc(*beta(self.deviation, self.lowest), places).clip(1e-300)))


def unknown(people: float | Floats) -> Floats:
    """The share of a camera's bias that is left in its vectors after so many people."""
    return np.asarray(MEAN_PEOPLE / (people + MEAN_PEOPLE))


def expected(prior: StrangerPrior, people: float) -> Floats:
    """The prior's `Strangers.means`. The bias that is left is in both vectors of a pair."""
    return np.append(np.array([prior.site, prior.camera]) * unknown(people) ** 2, prior.flaws)


def upper_spread(deviations: Floats) -> float:
    """The standard deviation if they are normal. Otherwise it follows the tail that matters."""
    return float((np.mean(np.maximum(deviations, 0) ** 4) / 1.5) ** 0.25)


def tail(
    prior: StrangerPrior, people: float | Floats, met: float | Floats, own: float | Floats
) -> tuple[Floats, Floats]:
    """`Strangers.deviation` and `lowest`, given the `Evidence`'s people and spread."""
    within = prior.spread**2 + (own**2 - prior.spread**2) * met / (met + prior.spread_people)
    doubt = (prior.between_sites * unknown(people) ** 2) ** 2
    spread = np.sqrt(within + doubt * prior.mean_people / (met + prior.mean_people))
    return spread * prior.width * prior.with_hubness ** hubness_power(people), -spread * prior.reach


def beta(deviation: float | Floats, lowest: float | Floats) -> tuple[Floats, Floats]:
    """By moments, the beta distribution of a score's place from 1 down to the lowest."""
    size = np.maximum(-lowest / deviation**2 - 1, 1)
    return size / (1 - lowest), size * -lowest / (1 - lowest)


def _normalise(scores: Floats, usual: Floats, wider: Floats) -> Floats:
    distances = np.maximum(1 - scores, 0) / (1 - np.minimum(usual, _MOST_MEAN))
    return np.asarray(1 - distances ** (1 / wider))


def _terms(pairs: Pairs) -> Floats:
    shared = pairs.cameras[..., None]
    return np.concatenate([np.ones_like(shared), shared, pairs.flaws], -1, dtype=float)
