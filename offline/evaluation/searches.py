"""Search for each of a split's probes by appearance, through the code that the service ranks by."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.bundle import Bundle
from models.embedding import distances as measure
from models.embedding import take
from models.fusion import DEFAULT_FUSION
from models.ranking import Comparison, Ranking
from offline.corpus import Corpus
from offline.datasets import Dataset, Split
from offline.evaluation.enrolment import SEARCHED_TOGETHER, Enrolled, enrol_split, read_sightings
from offline.evaluation.metrics import Outcome, outcome
from offline.evaluation.own_work import Rule

SHOWN = 10
COMBINED_BY = (DEFAULT_FUSION, "stuart", "adaptive")


class Searched(NamedTuple):
    outcomes: dict[tuple[str, str], Outcome | None]
    """Keyed by the methods, like "lomo+ffn", and the fusion, which is "" for a method alone."""
    nearest: Ints
    """The data set's rows that the default fusion puts first."""


def truth(dataset: Dataset, split: Split) -> tuple[Bools, Bools]:
    """(probes, gallery): which crops show the probe's person, and which it is allowed to find."""
    same = dataset.people[split.probes, None] == dataset.people[split.gallery]
    elsewhere = dataset.cameras[split.probes, None] != dataset.cameras[split.gallery]
    return same, ~same | elsewhere | split.same_camera_matches


def search_split(
    corpus: Corpus,
    bundle: Bundle,
    split: Split,
    enrolled: Enrolled | None = None,
    *,
    rules: Mapping[str, Rule | None] | None = None,
    distances: Mapping[str, Floats] | None = None,
    subsets: bool = False,
) -> list[Searched]:
    """Rank the whole gallery for each probe, by each method and by the default fusion.

    Args:
        rules: The fusions to rank by, with the function of each that is not built in.
        distances: Those of `all_distances`, if the caller has them.
        subsets: Whether to fuse each combination of methods too.
    """
    if enrolled is None:
        rows = np.concatenate([split.gallery, split.probes])
        sightings = read_sightings(corpus, bundle, rows, same_site=True)
        enrolled = enrol_split(bundle, sightings, split, "on")
    probes, gallery = enrolled.sides
    same, eligible = truth(corpus.dataset, split)
    names, rules = tuple(bundle.methods), rules or {DEFAULT_FUSION: None}
    fewer = [c for count in range(2, len(names)) for c in combinations(names, count) if subsets]
    some = {name: rule for name, rule in rules.items() if rule or name in COMBINED_BY}
    fusing = {names: rules} | dict.fromkeys(fewer, some)

    def search(probe: int, own: dict[str, Floats]) -> Searched:
        places = np.flatnonzero(eligible[probe])
        rankings: dict[tuple[str, str], Ranking] = {}
        for subset, by in fusing.items():
            compared = Comparison(bundle, {n: own[n][None, places] for n in subset}, 1 + places)
            if subset == names:
                rankings |= {(name, ""): compared.by_method(name) for name in names}
            for name, rule in by.items():
                ranking = compared.order(rule(compared.pooled)) if rule else compared.fused(name)[0]
                rankings["+".join(subset), name] = ranking
        hits = same[probe, places]
        outcomes = {key: outcome(hits[ranking.rows]) for key, ranking in rankings.items()}
        first = rankings["+".join(names), DEFAULT_FUSION].rows[:SHOWN]
        return Searched(outcomes, split.gallery[places[first]])

    def run(batch: slice) -> list[Searched]:
        if distances:
            matrices = {name: matrix[batch] for name, matrix in distances.items()}
        else:
            matrices = measure(take(probes, batch), gallery)
        return [
            search(probe, {name: matrix[place] for name, matrix in matrices.items()})
            for place, probe in enumerate(range(len(split.probes))[batch])
        ]

    done = corpus.in_batches("Searching", run, len(split.probes), SEARCHED_TOGETHER)
    return [searched for batch in done for searched in batch]
