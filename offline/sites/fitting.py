"""Fit a bundle's prior, by running the service's own learning on simulated sites.

The prior decides who is taken for whom, and so which cases the fit meets. So it is fitted several
times, each on new sites that the last one has learned.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.optimize
from rich.progress import Progress
from scipy.special import betaincinv, expit

from models.arrays import Floats, turns
from models.bundle import Bundle
from models.prior import Flaws, LinkingPrior, Prior, StrangerPrior
from models.site.learning import learn_scorer, trials
from models.site.linking import LIKELY, Linker
from models.site.looks import Pairs
from models.site.population import Population
from models.site.scorer import Scorer
from models.site.site import fusion_weights
from models.site.strangers import Evidence, Strangers, Trial, beta, tail, unknown, upper_spread
from offline.sites.simulation import (
    Kind,
    Simulated,
    Times,
    biased,
    dressed_alike,
    fragmented,
    simulate,
    stretch_of,
)
from offline.sites.teachers import Teacher

SITES = 120
"""Of each data set, in each round."""
_ROUNDS, _WARMING = 4, 2  # The first rounds are short, and only bring the prior near its end.
_KINDS = [  # The least and the most regulars, and visitors.
    ((0, 0), (2, 10)),  # A first recording.
    ((1, 2), (0, 2)),  # A home.
    ((2, 8), (0, 4)),  # An office.
    ((1, 6), (10, 50)),  # A shop.
    ((0, 3), (3, 30)),  # A hall.
    ((0, 0), (30, 400)),  # A campus.
]
_TIMES: list[Times] = ["walk", "overlap", None, None]
_MOST_FRAGMENTED = 50  # Visitors. Larger sites would only take longer.
_NEW_SITE = 200  # Tracks. So few may have to be linked before anything has been learned.
_DOUBTS = np.arange(0.25, 3.1, 0.25)  # The choices for `Prior.doubt`.
_HELD = 0.9  # Of these sites, so that a range holds the truth at four in five of other kinds.
_RATES = np.array([0.02, 0.05, 0.1, 0.2])  # The false match rates that the tail is fitted to keep.
_ENOUGH_PAIRS = 100  # For a spread to mean something.
_RIDGE = 0.1
_WATCH_RATES = np.log([1e-4, 1e-3, 0.01, 0.05])
_START = Prior(
    fitted_on=[],
    strangers=StrangerPrior(
        site=0.1, camera=0.1, flaws=Flaws(0, 0, 0, 0, 0), spread=0.15, in_one_camera=1,
        between_sites=0.2, mean_people=3, spread_people=12, reach=3, width=1, with_hubness=1,
    ),
    linking=LinkingPrior(
        **dict.fromkeys(LinkingPrior.model_fields, 0) | {"intercept": -7, "score": 20}
    ),
    doubt=1,
    probability=(0, -1),
    catching=(0, 1),
)  # fmt: skip


class _Case(NamedTuple):
    """What happened at one site."""

    joins: Floats
    """Each join's terms, the share of its pairs of tracks that were one person, and its weight."""
    doubt: float
    """The least at which the range would have held the true count."""
    people: float
    trials: list[Trial]
    absent: Pairs
    """The absent probes, with each visit."""
    present: Pairs
    right: Floats
    """(present probes, visits) the share of a visit's tracks that show the probe's person."""
    passes: Pairs
    """The present probes, each with one track of its person."""


def fit_prior(
    bundle: Bundle,
    teachers: Sequence[Teacher],
    progress: Progress,
    sites: int = SITES,
) -> Prior:
    """Every data set has an equal say."""
    rng, joins = np.random.default_rng(0), list[Floats]()
    flaws = np.mean([_flaws(replace(bundle, prior=_START), one) for one in teachers], 0)
    prior = _START.model_copy(update={"fitted_on": [one.source.dataset for one in teachers]})
    prior = prior.model_copy(update={"strangers": _with(prior.strangers, flaws=Flaws(*flaws))})
    for turn in progress.track(range(_ROUNDS), description="Prior"):
        own = replace(bundle, prior=prior)
        cases = [
            _try(own, site, returns=bool(teacher.passes.regulars))
            for teacher in teachers
            for site in _sites(teacher, 1 + sites // 3 if turn < _WARMING else sites, rng)
        ]
        joins = [*joins * (turn > _WARMING), *(one.joins for one in cases)]
        *terms, sets, same, weights = np.vstack(joins).T
        linking = logistic(np.transpose(terms), same, weights, -sets)
        strangers = _tail(_cameras(_means(prior.strangers, cases), cases), cases)
        learned = [Strangers.learn(strangers, one.people, one.trials) for one in cases]
        prior = Prior(
            fitted_on=prior.fitted_on,
            strangers=strangers,
            linking=LinkingPrior(**dict(zip(LinkingPrior.model_fields, linking, strict=True))),
            doubt=float(np.quantile([one.doubt for one in cases], _HELD)),
            probability=_probability(cases, learned),
            catching=_catching(cases, learned),
        )
    return prior


def logistic(
    terms: Floats, outcomes: Floats, weights: Floats, offsets: Floats | float = 0
) -> Floats:
    """Logistic regression. A slight ridge keeps it finite on any data."""

    def loss(fitted: Floats) -> tuple[float, Floats]:
        odds = terms @ fitted + offsets
        surprise = weights @ (np.logaddexp(0, odds) - outcomes * odds)
        slope = (weights * (expit(odds) - outcomes)) @ terms
        return float(surprise + _RIDGE * fitted @ fitted / 2), slope + _RIDGE * fitted

    def curvature(fitted: Floats) -> Floats:
        chances = expit(terms @ fitted + offsets)
        own = (terms.T * weights * chances * (1 - chances)) @ terms
        return np.asarray(own + _RIDGE * np.eye(len(fitted)))

    start = np.zeros(terms.shape[1])
    found = scipy.optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact")
    return np.asarray(found.x)


def _sites(teacher: Teacher, count: int, rng: np.random.Generator) -> Iterator[Simulated]:
    """Each of `_KINDS` in turn, with times or without, and some stretches of a timed set."""
    passes = teacher.passes
    for number in range(count):
        kind = number % len(_KINDS)
        if len(passes.tracks.by_time) and number % (2 * len(_KINDS)) == len(_KINDS) - 1:
            yield stretch_of(passes, int(100 * 30 ** rng.random()), rng)
            continue
        regulars, visitors = (int(rng.integers(least, most + 1)) for least, most in _KINDS[kind])
        visitors = min(visitors, len(passes.by_person) * 3 // 4 - regulars)
        times = _TIMES[number // len(_KINDS) % len(_TIMES)]
        site = simulate(
            passes, Kind(regulars, visitors, times, rng.random() < 0.3, rng.uniform(5, 60)), rng
        )
        if passes.regulars and visitors < _MOST_FRAGMENTED and rng.random() < 0.3:
            site = fragmented(site, passes, rng.geometric(0.4, site.enrolled), rng)
        site = dressed_alike(site, max(rng.uniform(*teacher.alike), 0), rng)
        yield biased(site, max(rng.uniform(*teacher.bias), 0), rng)


def _try(bundle: Bundle, site: Simulated, *, returns: bool) -> _Case:
    """Where nobody `returns` to a camera, joins within one would teach that nobody ever does."""
    (tracks, people), (probes, asked) = site.gallery, site.probes
    weights, truth = fusion_weights(bundle), len(np.unique(people))
    linker = Linker(scorer := learn_scorer(bundle, tracks), tracks)
    strict = [len({*linker.join_down_to(LIKELY + doubt)}) for doubt in _DOUBTS[::-1]][::-1]
    visits = np.unique_inverse(linker.join_down_to(LIKELY))[1]
    loose = [len({*linker.join_down_to(LIKELY - doubt)}) for doubt in _DOUBTS]
    made = linker.joins
    if len(tracks) < _NEW_SITE:
        first = Linker(Scorer(Population.empty(bundle)), tracks)
        first.join_down_to(LIKELY - _DOUBTS[-1])
        made += first.joins
    joins = [  # A large site has more joins, but they are not all news.
        [*terms, np.mean(people[a, None] == people[b]), min(40 / len(tracks), 1) ** 0.25]
        for a, b, terms in made
        if returns or {*tracks.views[a]}.isdisjoint(tracks.views[b])
    ]
    holds = (np.array(loose) <= truth) & (truth <= np.array(strict))
    each, there = np.arange(len(probes)), np.isin(asked, people)
    (pairs,) = scorer.compare(probes, each, tracks, visits, [weights])
    (alone,) = scorer.compare(probes, each, tracks, np.arange(len(tracks)), [weights])
    same = asked[there, None] == people
    return _Case(
        np.reshape(joins, (-1, len(LinkingPrior.model_fields) + 3)),
        min(_DOUBTS[holds], default=_DOUBTS[-1]),
        scorer.population.people,
        trials(scorer, [weights])[0],
        Pairs(*(one[~there] for one in pairs)),
        Pairs(*(one[there] for one in pairs)),
        same @ np.eye(visits.max() + 1)[visits] / np.bincount(visits),
        Pairs(*(one[each[there], same.argmax(1)] for one in alone)),
    )


def _flaws(bundle: Bundle, teacher: Teacher) -> Floats:
    """What sharing each flaw adds to strangers' scores, at a site whose own crops are sound."""
    passes, flawed = teacher.passes, teacher.flawed
    voters = np.flatnonzero(turns(passes.people) == 0)[-30:]
    scorer = Scorer(Population(bundle, passes.tracks[voters], voters))
    each = np.arange(len(flawed.people))
    (pairs,) = scorer.compare(flawed.raw, each, flawed.raw, each, [fusion_weights(bundle)])
    strangers = flawed.people[:, None] != flawed.people
    return np.asarray(np.linalg.lstsq(pairs.flaws[strangers], pairs.scores[strangers])[0])


def _means(prior: StrangerPrior, cases: Sequence[_Case]) -> StrangerPrior:
    """By least squares, with an equal say for each site."""
    terms, scores = [], []
    for case in cases:
        pairs, say = case.absent, case.absent.scores.size**-0.5
        shared = pairs.cameras.ravel()
        terms.append(say * unknown(case.people) ** 2 * np.column_stack([shared**0, shared]))
        scores.append(say * np.ravel(pairs.scores - pairs.flaws @ np.array(prior.flaws)))
    site, camera = np.linalg.lstsq(np.vstack(terms), np.concatenate(scores))[0]
    prior = _with(prior, site=site, camera=camera)

    def error(people: float) -> float:
        own = _with(prior, mean_people=people)
        each = (Strangers.learn(own, c.people, c.trials).normalised(c.absent) for c in cases)
        return sum(float(one.mean()) ** 2 for one in each)

    return _with(prior, mean_people=min([1, 1.5, 2, 3, 4, 6, 8, 12, 16], key=error))


def _cameras(prior: StrangerPrior, cases: Sequence[_Case]) -> StrangerPrior:
    """Compare the spreads of log distances within cameras and across them, site by site."""
    ratios, plain = [], _with(prior, in_one_camera=1)
    for case in cases:
        scores = Strangers.learn(plain, case.people, case.trials).normalised(case.absent)
        both = [
            -np.log1p(-scores[case.absent.cameras == shared].clip(max=0.99)) for shared in (1, 0)
        ]
        if min(map(len, both)) >= _ENOUGH_PAIRS:
            within, across = (upper_spread(one - one.mean()) for one in both)
            ratios.append(within / across)
    return _with(prior, in_one_camera=np.median(ratios or 1))


def _tail(prior: StrangerPrior, cases: Sequence[_Case]) -> StrangerPrior:
    """The spreads by maximum likelihood, and then the tail's shape by quantile regression.

    The quantiles are those of each absent probe's best score, which a verdict's threshold must be.
    """
    absent = [
        Strangers.learn(prior, one.people, one.trials).normalised(one.absent) for one in cases
    ]
    squares = np.array([one.mean() ** 2 + upper_spread(one - one.mean()) ** 2 for one in absent])
    sites = np.repeat(np.arange(len(cases)), [*map(len, absent)])
    best, rates = np.concatenate([one.max(1) for one in absent]), _RATES[:, None]
    met, own = np.array([Evidence.of(prior, one.trials)[::2] for one in cases]).T
    people, visits = np.array([(one.people, one.absent.scores.shape[1]) for one in cases]).T

    def surprise(tried: StrangerPrior) -> Floats:
        spreads = -tail(tried, people, met, own)[1] / tried.reach
        return np.asarray(2 * np.log(spreads) + squares / spreads**2)

    def misses(tried: StrangerPrior) -> Floats:
        deviation, lowest = tail(tried, people, met, own)
        places = betaincinv(*beta(deviation, lowest), -np.log1p(-rates) / visits)
        above = best - (1 - (1 - lowest) * places)[:, sites]
        return np.asarray(np.maximum((1 - rates) * above, -rates * above) / rates**0.5)

    prior = _minimise(surprise, prior, "spread", "between_sites", "spread_people")
    return _minimise(misses, prior, "reach", "width", "with_hubness")


def _minimise(
    loss: Callable[[StrangerPrior], Floats], prior: StrangerPrior, *names: str
) -> StrangerPrior:
    """Move some numbers, within a factor of seven from `_START`'s, to lower the mean of a loss."""

    def trying(logs: Floats) -> StrangerPrior:
        return _with(prior, **dict(zip(names, np.exp(logs), strict=True)))

    start = np.log([getattr(_START.strangers, name) for name in names])
    bounds = [(one - 2, one + 2) for one in start]
    found = scipy.optimize.minimize(
        lambda logs: loss(trying(logs)).mean(),
        start,
        method="Nelder-Mead",
        bounds=bounds,
        options={"initial_simplex": start + 0.2 * np.eye(len(start) + 1, len(start))},
    )
    return trying(found.x)


def _probability(cases: Sequence[_Case], learned: Sequence[Strangers]) -> tuple[float, float]:
    """Whether the best visit is the person. Present and absent probes have an equal say."""
    rows = []
    for case, strangers in zip(cases, learned, strict=True):
        absent, present = map(strangers.log_shares, (case.absent, case.present))
        if len(present):
            right, visits = case.right[np.arange(len(present)), present.argmin(1)], absent.shape[1]
            for shares, outcomes in ((absent, np.zeros(len(absent))), (present, right)):
                says = np.full(len(shares), 10 / len(shares))
                rows.append(np.array([shares.min(1) + np.log(visits), outcomes, says]))
    return _line(*np.hstack(rows))


def _catching(cases: Sequence[_Case], learned: Sequence[Strangers]) -> tuple[float, float]:
    each = [own.log_shares(case.passes) for case, own in zip(cases, learned, strict=True)]
    caught = np.mean([(one[:, None] <= _WATCH_RATES).mean(0) for one in each if len(one)], 0)
    return _line(_WATCH_RATES, caught, np.full(len(caught), len(cases)))


def _line(values: Floats, outcomes: Floats, weights: Floats) -> tuple[float, float]:
    terms = np.column_stack([np.ones(len(values)), values.clip(-20)])
    intercept, slope = logistic(terms, outcomes, weights).tolist()
    return intercept, slope


def _with(prior: StrangerPrior, **changes: object) -> StrangerPrior:
    return StrangerPrior.model_validate(dict(prior) | changes)
