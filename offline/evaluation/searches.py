"""Search for each of a split's probes, through the code that the service ranks and judges with."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from models import verdicts
from models.arrays import Bools, Floats, Ints
from models.bundle import Bundle
from models.embedding import take
from models.fusion import DEFAULT_FUSION, FUSIONS
from models.parallel import batches, parallel_map
from models.ranking import Comparison
from offline.corpus import Corpus
from offline.datasets import Dataset, Split
from offline.evaluation.enrolment import Adapting, Side, enrol_split
from offline.evaluation.metrics import Outcome, outcome
from offline.evaluation.open_set import Trial, staying

SHOWN = 10
COMBINED_BY = (DEFAULT_FUSION, "stuart", "adaptive")


class Searched(NamedTuple):
    outcomes: dict[tuple[str, str], Outcome | None]
    """Keyed by the methods, like "lomo+ffn", and the fusion, which is "" for a method alone."""
    nearest: Ints
    """The data set's rows that the default fusion puts first."""
    trial: Trial | None
    """The same search with half of the people absent, if it gets a verdict."""


def search_split(
    corpus: Corpus,
    bundle: Bundle,
    split: Split,
    *,
    same_site: bool = True,
    subsets: bool = False,
    adapting: Adapting = "on",
) -> list[Searched]:
    """Rank the whole gallery for each probe. With `subsets`, fuse each combination of methods."""
    probes, gallery = enrol_split(corpus, bundle, split, same_site=same_site, adapting=adapting)
    searcher = Searcher(corpus.dataset, bundle, split, probes, gallery)
    names = list(bundle.methods)
    fewer = [c for size in range(2, len(names)) for c in combinations(names, size) if subsets]
    task = corpus.progress.add_task("Searching", total=len(split.probes))

    def run(batch: slice) -> list[Searched]:
        matrices = bundle.distances(take(probes.corrected, batch), gallery.corrected)
        results = []
        for place, probe in enumerate(range(len(split.probes))[batch]):
            distances = {name: matrix[place] for name, matrix in matrices.items()}
            trial = searcher.trial(probe, distances) if same_site and bundle.calibration else None
            results.append(Searched(*searcher.search(probe, distances, fewer), trial))
        corpus.progress.advance(task, len(results))
        return results

    done = parallel_map(run, batches(len(split.probes), 32))
    corpus.progress.remove_task(task)
    return [searched for batch in done for searched in batch]


@dataclass(frozen=True)
class Searcher:
    """A `probe` is a position among the split's, and `distances` are its own to the gallery."""

    dataset: Dataset
    bundle: Bundle
    split: Split
    probes: Side
    gallery: Side

    def search(
        self, probe: int, distances: dict[str, Floats], subsets: list[tuple[str, ...]]
    ) -> tuple[dict[tuple[str, str], Outcome | None], Ints]:
        same, eligible = self._truth(probe)
        places, every = np.flatnonzero(eligible), "+".join(distances)
        whole = self._compare(probe, distances, places)
        rankings = {(name, ""): whole.by_method(name) for name in distances}
        rankings |= {(every, rule): whole.fused(rule)[0] for rule in FUSIONS}
        for subset in subsets:
            part = self._compare(probe, {name: distances[name] for name in subset}, places)
            rankings |= {("+".join(subset), rule): part.fused(rule)[0] for rule in COMBINED_BY}
        outcomes = {key: outcome(same[places[ranking.rows]]) for key, ranking in rankings.items()}
        return outcomes, self.split.gallery[places[rankings[every, DEFAULT_FUSION].rows[:SHOWN]]]

    def trial(self, probe: int, distances: dict[str, Floats]) -> Trial | None:
        same, eligible = self._truth(probe)
        if not len(places := np.flatnonzero(eligible & self._staying)):
            return None
        first = places[self._compare(probe, distances, places).fused(DEFAULT_FUSION)[0].rows[0]]
        dataset, rows = self.dataset, self.split.gallery[places]
        cameras = [dataset.camera_names[camera] for camera in np.unique(dataset.cameras[rows])]
        searched = verdicts.Extent(cameras, len(rows), len(np.unique(dataset.people[rows])))
        camera = dataset.samples[self.split.probes[probe]].camera
        conditions = self.probes.conditions[probe], self.gallery.conditions[first]
        if verdicts.obstacle(self.bundle.manifest, [camera], conditions, searched):
            return None
        chance, (probability,) = verdicts.judge(
            self.bundle,
            take({name: self.probes.stored[name] for name in distances}, [probe]),
            take(self.gallery.stored, [first]),
            np.array([dataset.samples[self.split.gallery[first]].camera == camera]),
            searched,
        )
        return Trial(bool(same[places].any()), bool(same[first]), chance, probability)

    @cached_property
    def _staying(self) -> Bools:
        people = self.dataset.people
        return staying(people[self.split.gallery], people[self.split.probes])

    def _truth(self, probe: int) -> tuple[Bools, Bools]:
        """Which gallery crops show the probe's person, and which the protocol lets it find."""
        people, cameras, split = self.dataset.people, self.dataset.cameras, self.split
        same = people[split.gallery] == people[split.probes[probe]]
        elsewhere = cameras[split.gallery] != cameras[split.probes[probe]]
        return same, ~same | elsewhere | split.same_camera_matches

    def _compare(self, probe: int, distances: dict[str, Floats], places: Ints) -> Comparison:
        some = {name: row[places][None] for name, row in distances.items()}
        return Comparison(self.bundle, some, 1 + places)
