"""Learning a site from a bounded sample of its tracks, with no labels.

Statistics need one vote for each person, and telling people apart needs statistics. So the two take
turns, starting from the bundle's prior.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from models.arrays import Floats, Ints, hash_order, turns
from models.bundle import Bundle
from models.conditions import Condition
from models.site.linking import LIKELY, Linker
from models.site.population import Population, choose_voters
from models.site.refinement import learn_refinement
from models.site.scorer import Scorer
from models.site.site import Site, every_subset, fusion_weights, subset
from models.site.strangers import Strangers, Trial
from models.site.tracks import NOBODY, Tracks, Weights
from models.site.walk_learning import learn_walks, mutual_matches

SAMPLE = 20_000
"""The most tracks that a site is learned from."""
_RUN = 2500
_WALKING = 32  # Of one person's tracks in one camera, so many teach walks and the metric.
_COMPARED = 500  # People who are held out meet so many others.


def learn_scorer(bundle: Bundle, tracks: Tracks, subsets: Sequence[Weights] = ()) -> Scorer:
    """Learn from the raw tracks that `choose_sample` picks.

    Args:
        subsets: The sets of methods that searches may use, besides all of them together.
    """
    scorer, weights = Scorer(Population.empty(bundle)), fusion_weights(bundle)
    if not len(sound := np.flatnonzero(tracks.qualities != Condition.BLANK)):
        return scorer
    tracks = tracks[sound]
    for last in (False, True):
        linker = Linker(scorer, tracks)
        # Two people who share a vote do no harm, so votes are shared at even odds.
        likely, who = linker.join_down_to(LIKELY), linker.join_down_to(0)
        voters = choose_voters(tracks, who)
        population = Population(bundle, tracks[voters], who[voters])
        site = replace(scorer.site, voters=np.array([sound[voters], who[voters]]))
        scorer = _taught(Scorer(population, site), tracks, who, refine=last)
        others = [one for one in subsets if last and len(one) < len(weights)]
        scorer = _with_strangers(scorer, [weights, *others])
    return replace(scorer, site=_counted(scorer.site, tracks, likely))


def learn_site(bundle: Bundle, tracks: Tracks) -> Site:
    """What there is to store of that, for any search. Its voters are rows of the tracks."""
    return learn_scorer(bundle, tracks, every_subset(bundle)).site


def trials(scorer: Scorer, subsets: Sequence[Weights]) -> list[list[Trial]]:
    """For each subset, how people who are held out score against the rest, as strangers do."""
    found: list[list[Trial]] = [[] for _ in subsets]
    for rest, held in scorer.population.folds():
        people = np.unique(rest.who)
        met = rest[np.flatnonzero(np.isin(rest.who, people[:: 1 + len(people) // _COMPARED]))]
        alone = np.arange(len(held))
        each = Scorer(rest, scorer.site).compare(held, alone, met.tracks, met.who, subsets)
        for own, pairs in zip(found, each, strict=True):
            own.append(Trial(pairs, rest.people))
    return found


def _taught(scorer: Scorer, tracks: Tracks, who: Ints, *, refine: bool) -> Scorer:
    """Learn the walks, and perhaps a better metric."""
    if not len(tracks.by_time) and (tracks.people == NOBODY).all():
        return scorer
    rows = np.argsort(-tracks.first, kind="stable")
    rows = np.sort(rows[turns((who * len(tracks) + tracks.views)[rows]) < _WALKING])
    tracks = scorer.population.correct(tracks[rows])
    weights = fusion_weights(scorer.population.bundle)
    site = replace(scorer.site, walks=learn_walks(tracks, mutual_matches(tracks, weights)))
    if refine and (site.walks or (tracks.people != NOBODY).any()):
        refinement = learn_refinement(tracks, weights, site.walks, scorer.worth(weights))
        site = replace(site, refinement=refinement)
        if refinement.maps:
            tracks = tracks.looking(refinement(tracks.embeddings))
            site = replace(site, walks=learn_walks(tracks, mutual_matches(tracks, weights)))
    return replace(scorer, site=site)


def _with_strangers(scorer: Scorer, subsets: Sequence[Weights]) -> Scorer:
    strangers = {
        subset(weights): Strangers.learn(scorer.prior.strangers, scorer.population.people, own)
        for weights, own in zip(subsets, trials(scorer, subsets), strict=True)
    }
    return replace(scorer, site=replace(scorer.site, strangers=strangers))


def _counted(site: Site, tracks: Tracks, who: Ints) -> Site:
    people = Counter(tracks.looking({}).merged(who).qualities.tolist())
    met = np.bincount(np.unique([tracks.views, who], axis=1)[0]) / np.bincount(tracks.views)
    shares = dict(zip(tracks.camera_names.tolist(), met.tolist(), strict=True))
    shares[""] = people.total() / len(tracks)
    return replace(site, people=dict(people.most_common()), people_per_track=shares)


def choose_sample(times: Floats, named: Ints, size: int = SAMPLE) -> Ints:
    """Pick rows in unbroken runs of time, so that both ends of a walk are picked together.

    The latest runs fill half of the sample, so a camera that was moved is soon learned again.

    Args:
        times: When each track began or, if nobody said, when it was enrolled.
        named: The rows of confirmed people, which get up to a quarter of the sample.
    """
    if len(times) <= size:
        return np.arange(len(times))
    latest, run = np.argsort(-times, kind="stable"), min(_RUN, size // 4)
    runs = np.arange(len(times)) // run
    turns = np.argsort(np.argsort(hash_order(np.arange(runs[-1] + 1))))[runs]
    places = np.empty(len(times), int)
    places[latest] = np.where(runs < size // 2 // run, -1, turns)
    places[named[np.argsort(-times[named], kind="stable")[: size // 4]]] = -2
    return np.sort(np.lexsort((-times, places))[:size])
