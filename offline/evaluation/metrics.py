"""CMC, mAP and mINP (Ye et al., TPAMI 2021), from each probe's ranked list."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from models.arrays import Bools, Ints
from offline.errors import DatasetError

RANKS = 50


class Outcome(NamedTuple):
    """How one probe fared.

    Attributes:
        first: The rank of its first true match, from 1.
        ap: Average precision: the mean of the precision at each true match.
        inp: Inverse negative penalty: the precision at the last true match.
    """

    first: int
    ap: float
    inp: float


class Scores(BaseModel):
    """One split's accuracy in percent, over the probes that have a true match.

    Attributes:
        cmc: The share of them with a true match by rank 1, 2, ... 50.
        probes: How many probes were searched for, the unmatched included.
        unmatched: How many had no true match in the gallery, and so could not be scored.
    """

    cmc: list[float]
    map: float
    minp: float
    probes: int
    unmatched: int


def outcome(hits: Bools) -> Outcome | None:
    """Score a ranked list from which of its entries are true matches; None if none is."""
    ranks = np.flatnonzero(hits) + 1
    if not len(ranks):
        return None
    precisions = np.arange(1, len(ranks) + 1) / ranks
    return Outcome(int(ranks[0]), float(precisions.mean()), float(precisions[-1]))


def paired_test(gains: Ints) -> float:
    """The two-sided chance of so large a total, were each gain as likely to be a loss.

    This is the exact sign-flip test, which is McNemar's where no gain exceeds 1.
    """
    chances = np.ones(1)  # Of each total that the flipped gains can have.
    for size in np.abs(gains[gains != 0]).tolist():
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    totals = 2 * np.arange(len(chances)) - (len(chances) - 1)
    return min(float(chances[np.abs(totals) >= abs(gains.sum())].sum()), 1)


def score(outcomes: Sequence[Outcome | None]) -> Scores:
    """Average the probes' outcomes, and count those that have none."""
    matched = [found for found in outcomes if found is not None]
    if not matched:
        raise DatasetError(
            f"none of the {len(outcomes):,} probes has a true match in the gallery, so there is "
            "nothing to measure; tested people need a crop from a second camera"
        )
    firsts, aps, inps = np.array(matched).T
    return Scores(
        cmc=[100 * float(np.mean(firsts <= rank)) for rank in range(1, RANKS + 1)],
        map=100 * aps.mean(),
        minp=100 * inps.mean(),
        probes=len(outcomes),
        unmatched=len(outcomes) - len(matched),
    )
