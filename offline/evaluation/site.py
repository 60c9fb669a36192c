"""Searches with what a gallery teaches itself, and verdicts when half of the people are absent."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
from pydantic import BaseModel

from models.arrays import Bools, Ints, hash_order
from models.bundle import Bundle
from models.embedding import take
from models.fusion import DEFAULT_FUSION
from models.parallel import batches, parallel_map
from models.ranking import Probe, compare
from models.site.learning import choose_sample, learn_scorer
from models.site.linking import link
from models.site.scorer import Scorer
from models.site.site import fusion_weights
from models.site.tracks import Tracks
from models.site.verdicts import JUDGED, Matches, judge
from models.site.walks import USUAL
from offline.evaluation.enrolment import Enrolled
from offline.evaluation.metrics import Outcome, Scores, outcome, score

RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
_BINS = 10
_Result = TypeVar("_Result")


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


def learn(bundle: Bundle, tracks: Tracks) -> Scorer:
    """What the service learns from these raw tracks, for all of the methods together."""
    return learn_scorer(
        bundle, tracks[choose_sample(np.nan_to_num(tracks.first), np.empty(0, int))]
    )


def rank_each(
    scorer: Scorer, enrolled: Enrolled, use: Callable[[int, Ints], _Result], *, timing: bool = True
) -> list[_Result]:
    """Give `use` each probe's number, and the gallery's rows as the default fusion ranks them."""
    gallery, crops = enrolled.tracks[enrolled.gallery], enrolled.tracks.embeddings
    gallery, raw = gallery.looking(scorer.site.refinement(gallery.embeddings)), enrolled.raw
    if not timing:
        raw = replace(raw, first=raw.first * np.nan)

    def run(numbers: Ints) -> list[_Result]:
        probes = [Probe(take(crops, row), raw[row]) for row in enrolled.probes[numbers, None]]
        each = zip(numbers, compare(scorer, probes, gallery, 1 + enrolled.gallery), strict=True)
        return [use(number, one.fused(DEFAULT_FUSION)[0].rows) for number, one in each]

    return [one for done in parallel_map(run, _runs(len(enrolled.probes))) for one in done]


def judge_each(
    scorer: Scorer, enrolled: Enrolled, same: Bools, eligible: Bools, visits: Ints | None = None
) -> list[Trial]:
    """Search for each probe, and judge its first match.

    Args:
        same: (probes, gallery) the true matches. `eligible` likewise says what may be found.
        visits: Those of the gallery, if it has been linked already.
    """
    gallery, weights = enrolled.raw[enrolled.gallery], fusion_weights(scorer.population.bundle)
    linked = link(scorer, gallery).likely if visits is None else visits

    def run(probe: int, rows: Ints) -> Trial:
        hits = same[probe, rows := rows[eligible[probe, rows]]]
        matches = Matches.among(gallery, np.where(eligible[probe], linked, -1), rows[:JUDGED])
        judged = judge(scorer, enrolled.raw[enrolled.probes[[probe]]], matches, weights)
        return Trial(hits.any(), hits[:1].any(), judged.chance, [*judged.probabilities, np.nan][0])

    return rank_each(scorer, enrolled, run)


def measure_times(
    scorer: Scorer, enrolled: Enrolled, same: Bools, eligible: Bools
) -> dict[str, Scores]:
    """The default fusion's scores with each thing that times teach, by the row's heading."""
    probes, gallery = enrolled.tracks[enrolled.probes], enrolled.tracks[enrolled.gallery]
    walked = np.vstack(
        [scorer.site.walks.evidence(probes[r], gallery) >= USUAL for r in _runs(len(probes))]
    )

    def outcomes(probe: int, rows: Ints) -> tuple[Outcome | None, Outcome | None]:
        """With every true match, and without those that are a usual walk away."""
        hits = same[probe, rows := rows[eligible[probe, rows]]]
        return outcome(hits), outcome(hits[~(hits & walked[probe, rows])])

    untimed, timed = (rank_each(scorer, enrolled, outcomes, timing=one) for one in (False, True))
    times = np.random.default_rng(0).permutation(enrolled.tracks.first)
    mixed = enrolled._replace(
        raw=replace(enrolled.raw, first=times, last=times),
        tracks=replace(enrolled.tracks, first=times, last=times),
    )
    misled = learn(scorer.population.bundle, mixed.raw[np.arange(enrolled.held)])
    rows = {
        "Self-taught metric": [whole for whole, _ in untimed],
        "With travel times": [whole for whole, _ in timed],
        "With times shuffled": [whole for whole, _ in rank_each(misled, mixed, outcomes)],
        "Outside a walk, by looks": [outside for _, outside in untimed],
        "Outside a walk, with times": [outside for _, outside in timed],
    }
    return {heading: score(each) for heading, each in rows.items() if any(each)}


def _runs(count: int) -> list[Ints]:
    return [np.arange(count)[batch] for batch in batches(count, 64)]
