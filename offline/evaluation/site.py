"""Searches with what a gallery teaches itself, and verdicts when half of the people are absent."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
from pydantic import BaseModel

from models.arrays import Bools, Floats, Ints, hash_order
from models.bundle import Bundle
from models.embedding import take
from models.parallel import batches, parallel_map
from models.site.learning import choose_sample, learn_scorer
from models.site.linking import link
from models.site.scorer import Scorer
from models.site.site import fusion_weights
from models.site.tracks import Tracks, distances
from models.site.verdicts import JUDGED, Matches, judge
from models.site.walks import USUAL
from offline.evaluation.enrolment import Enrolled
from offline.evaluation.metrics import Outcome, Scores, outcome, score

RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
_BINS = 10
_EXACT = 50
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


class Searches:
    """The default fusion with a site's metric and walks. Only the nearest get exact distances.

    Args:
        same: (probes, gallery) the true matches. `eligible` likewise says what may be found.
    """

    def __init__(self, scorer: Scorer, enrolled: Enrolled, same: Bools) -> None:
        self._bundle, self._scorer, self._same = scorer.population.bundle, scorer, same
        self._weights, sides = fusion_weights(self._bundle), (enrolled.probes, enrolled.gallery)
        refined = enrolled.tracks.looking(scorer.site.refinement(enrolled.tracks.embeddings))
        self._probes, self._gallery = (refined[rows] for rows in sides)
        self._raw = [enrolled.sightings.raw[rows] for rows in sides]

    def trials(self, eligible: Bools) -> list[Trial]:
        probes, gallery = self._raw
        visits = link(self._scorer, gallery).likely

        def run(probe: int, rows: Ints) -> Trial:
            hits = self._same[probe, rows]
            if not len(rows):
                return Trial(False, False, np.nan, np.nan)
            matches = Matches.among(gallery, np.where(eligible[probe], visits, -1), rows[:JUDGED])
            judged = judge(self._scorer, probes[np.array([probe])], matches, self._weights)
            return Trial(hits.any(), hits[0], judged.chance, judged.probabilities[0])

        return self._each(run, eligible, JUDGED, timing=True)

    def outcomes(
        self, eligible: Bools, walked: Bools, *, timing: bool
    ) -> list[tuple[Outcome | None, Outcome | None]]:
        """Each probe's outcome, and the same without the true matches that are `walked`."""

        def run(probe: int, rows: Ints) -> tuple[Outcome | None, Outcome | None]:
            hits = self._same[probe, rows]
            return outcome(hits), outcome(hits[~(hits & walked[probe, rows])])

        return self._each(run, eligible, _EXACT, timing=timing)

    def _each(
        self, use: Callable[[int, Ints], _Result], eligible: Bools, exact: int, *, timing: bool
    ) -> list[_Result]:
        def run(batch: slice) -> list[_Result]:
            numbers = np.arange(len(self._probes))[batch]
            probes = self._probes[numbers]
            rough = distances(probes.embeddings, self._gallery.embeddings, self._weights)
            bonus = np.zeros_like(rough)
            if timing and self._scorer.site.walks:
                bonus = self._scorer.bonus(probes, self._gallery, self._weights)
            results = []
            for probe, row, own in zip(numbers, rough - bonus, bonus, strict=True):
                rows = np.argsort(row)
                rows = rows[eligible[probe, rows]]
                if len(first := rows[:exact]):
                    rows[:exact] = first[np.argsort(self._exact(probe, first) - own[first])]
                results.append(use(probe, rows))
            return results

        return [one for done in parallel_map(run, batches(len(self._probes), 64)) for one in done]

    def _exact(self, probe: int, rows: Ints) -> Floats:
        each = self._bundle.distances(
            take(self._probes.embeddings, [probe]), take(self._gallery.embeddings, rows)
        )
        return np.asarray(sum(weight * each[name][0] for name, weight in self._weights.items()))


def measure_times(
    scorer: Scorer, enrolled: Enrolled, same: Bools, eligible: Bools
) -> dict[str, Scores]:
    """The default fusion's scores with each thing that times teach, by the row's heading."""
    probes, gallery = enrolled.tracks[enrolled.probes], enrolled.tracks[enrolled.gallery]
    walked = np.vstack(
        [scorer.site.walks.evidence(probes[r], gallery) >= USUAL for r in _runs(len(probes))]
    )
    searches = Searches(scorer, enrolled, same)
    untimed, timed = (searches.outcomes(eligible, walked, timing=one) for one in (False, True))

    times = np.random.default_rng(0).permutation(enrolled.tracks.first)
    mixed = enrolled._replace(
        sightings=replace(enrolled.sightings, times=times),
        tracks=replace(enrolled.tracks, first=times, last=times),
    )
    misled = learn(scorer.population.bundle, mixed.sightings.raw[np.arange(enrolled.held)])
    searches = Searches(misled, mixed, same)
    rows = {
        "Self-taught metric": [whole for whole, _ in untimed],
        "With travel times": [whole for whole, _ in timed],
        "With times shuffled": [w for w, _ in searches.outcomes(eligible, walked, timing=True)],
        "Outside a walk, by looks": [outside for _, outside in untimed],
        "Outside a walk, with times": [outside for _, outside in timed],
    }
    return {heading: score(each) for heading, each in rows.items() if any(each)}


def _runs(count: int) -> list[Ints]:
    return [np.arange(count)[batch] for batch in batches(count, 256)]
