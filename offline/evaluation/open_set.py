"""Verdicts when half of the people searched for are not in the gallery."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from models.arrays import Bools, Ints
from models.hash_order import hash_order

RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
_BINS = 10


class Trial(NamedTuple):
    """How one search's first match was judged, and the truth. With no verdict, `chance` is NaN."""

    present: bool
    right: bool
    chance: float
    probability: float


class Operating(BaseModel):
    """In percent: searches for absent people that said `match`, and present people found."""

    requested: float
    false_matches: float
    found: float


class Bin(BaseModel):
    """First matches with about the same probability, and how many were right, in percent."""

    searches: int
    stated: float
    right: float


class OpenSet(BaseModel):
    """Over all splits' searches that got a verdict. The rest are `uncalibrated`."""

    present: int
    absent: int
    uncalibrated: int = 0
    rates: list[Operating]
    reliability: list[Bin]

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self | None:
        """None unless both present and absent people got verdicts."""
        judged = [trial for trial in trials if np.isfinite(trial.chance)]
        if len({trial.present for trial in judged}) < 2:
            return None
        present, right, chance, probability = (np.array(each) for each in zip(*judged, strict=True))
        rates = [
            Operating(
                requested=100 * rate,
                false_matches=100 * np.mean(chance[~present] <= rate),
                found=100 * np.mean((right & (chance <= rate))[present]),
            )
            for rate in RATES
        ]
        places = np.minimum(probability * _BINS, _BINS - 1).astype(int)
        bins = [
            Bin(
                searches=own.sum(),
                stated=100 * probability[own].mean(),
                right=100 * right[own].mean(),
            )
            for own in places == np.unique(places)[:, None]
        ]
        return cls(
            present=present.sum(),
            absent=(~present).sum(),
            uncalibrated=len(trials) - len(judged),
            rates=rates,
            reliability=bins,
        )

    @property
    def setting(self) -> str:
        return (
            f"{self.present:,} searches for people in the gallery and {self.absent:,} for people "
            f"who are not. {self.uncalibrated:,} more got no verdict."
        )


def staying(gallery_people: Ints, probe_people: Ints) -> Bools:
    """Which gallery crops are left once half of the probes' people are taken out."""
    people = np.unique(probe_people)
    return ~np.isin(gallery_people, people[np.argsort(hash_order(people))[: len(people) // 2]])
