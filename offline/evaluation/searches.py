"""Search for each of a split's probes by appearance, through the code that the service ranks by."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.bundle import Bundle
from models.embedding import take
from models.fusion import DEFAULT_FUSION, FUSIONS
from models.parallel import batches, parallel_map
from models.ranking import Comparison
from offline.corpus import Corpus
from offline.datasets import Dataset, Split
from offline.evaluation.enrolment import Enrolled, enrol_split, read_sightings
from offline.evaluation.metrics import Outcome, outcome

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
    subsets: bool = False,
) -> list[Searched]:
    """Rank the whole gallery for each probe. With `subsets`, fuse each combination of methods."""
    if enrolled is None:
        rows = np.concatenate([split.gallery, split.probes])
        sightings = read_sightings(corpus, bundle, rows, same_site=True)
        enrolled = enrol_split(bundle, sightings, split, "on")
    corrected, size = enrolled.tracks.embeddings, len(split.gallery)
    gallery, probes = take(corrected, slice(size)), take(corrected, slice(size, None))
    same, eligible = truth(corpus.dataset, split)
    names = list(bundle.methods)
    every = "+".join(names)
    fewer = [c for count in range(2, len(names)) for c in combinations(names, count) if subsets]
    task = corpus.progress.add_task("Searching", total=len(split.probes))

    def search(probe: int, distances: dict[str, Floats]) -> Searched:
        places = np.flatnonzero(eligible[probe])
        some = {name: row[places][None] for name, row in distances.items()}
        whole = Comparison(bundle, some, 1 + places)
        rankings = {(name, ""): whole.by_method(name) for name in names}
        rankings |= {(every, rule): whole.fused(rule)[0] for rule in FUSIONS}
        for subset in fewer:
            part = Comparison(bundle, {name: some[name] for name in subset}, 1 + places)
            rankings |= {("+".join(subset), rule): part.fused(rule)[0] for rule in COMBINED_BY}
        hits = same[probe, places]
        outcomes = {key: outcome(hits[ranking.rows]) for key, ranking in rankings.items()}
        return Searched(
            outcomes, split.gallery[places[rankings[every, DEFAULT_FUSION].rows[:SHOWN]]]
        )

    def run(batch: slice) -> list[Searched]:
        matrices = bundle.distances(take(probes, batch), gallery)
        results = [
            search(probe, {name: matrix[place] for name, matrix in matrices.items()})
            for place, probe in enumerate(range(len(split.probes))[batch])
        ]
        corpus.progress.advance(task, len(results))
        return results

    done = parallel_map(run, batches(len(split.probes), 32))
    corpus.progress.remove_task(task)
    return [searched for batch in done for searched in batch]
