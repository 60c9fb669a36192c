"""Search for each of a split's probes, through the code that the service ranks with."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from models.arrays import Ints
from models.bundle import Bundle
from models.embedding import Embeddings, join, take
from models.fusion import DEFAULT_FUSION, FUSIONS
from models.parallel import batches, parallel_map
from models.ranking import Comparison
from offline.corpus import Corpus
from offline.datasets import Split
from offline.evaluation.metrics import Outcome, outcome

SHOWN = 10
COMBINED_BY = (DEFAULT_FUSION, "stuart", "adaptive")


class Searched(NamedTuple):
    outcomes: dict[tuple[str, str], Outcome | None]
    """Keyed by the methods, like "lomo+ffn", and the fusion, which is "" for a method alone."""
    nearest: Ints
    """The data set's rows that the default fusion puts first."""


def embed_rows(corpus: Corpus, bundle: Bundle, rows: Ints, *, same_site: bool) -> Embeddings:
    """Embed a batch at a time. Another site's cameras are unknown, whatever they are called."""
    views = bundle.views([corpus.dataset.samples[r].camera if same_site else None for r in rows])
    task = corpus.progress.add_task("Embedding", total=len(rows))

    def run(batch: slice) -> Embeddings:
        features = corpus.describe(rows[batch], bundle.network)
        corpus.progress.advance(task, len(rows[batch]))
        return bundle.embed_features(features, views[batch])

    embeddings = join(parallel_map(run, batches(len(rows))))
    corpus.progress.remove_task(task)
    return embeddings


def search_split(
    corpus: Corpus, bundle: Bundle, split: Split, *, same_site: bool = True, subsets: bool = False
) -> list[Searched]:
    """Rank the whole gallery for each probe. With `subsets`, fuse each combination of methods."""
    probes = embed_rows(corpus, bundle, split.probes, same_site=same_site)
    gallery = embed_rows(corpus, bundle, split.gallery, same_site=same_site)
    people, cameras, names = corpus.dataset.people, corpus.dataset.cameras, list(bundle.methods)
    fewer = [c for size in range(2, len(names)) for c in combinations(names, size) if subsets]
    task = corpus.progress.add_task("Searching", total=len(split.probes))

    def run(batch: slice) -> list[Searched]:
        matrices = bundle.distances(take(probes, batch), gallery)
        results = []
        for index, probe in enumerate(split.probes[batch]):
            same = people[split.gallery] == people[probe]
            elsewhere = cameras[split.gallery] != cameras[probe]
            eligible = np.flatnonzero(~same | elsewhere | split.same_camera_matches)
            rows = split.gallery[eligible]
            distances = {name: each[index, eligible][None] for name, each in matrices.items()}
            whole = Comparison(bundle, distances, rows)
            rankings = {(name, ""): whole.by_method(name) for name in names}
            rankings |= {("+".join(names), rule): whole.fused(rule)[0] for rule in FUSIONS}
            for subset in fewer:
                part = Comparison(bundle, {name: distances[name] for name in subset}, rows)
                rankings |= {("+".join(subset), rule): part.fused(rule)[0] for rule in COMBINED_BY}
            outcomes = {key: outcome(same[eligible[r.rows]]) for key, r in rankings.items()}
            nearest = rows[rankings["+".join(names), DEFAULT_FUSION].rows[:SHOWN]]
            results.append(Searched(outcomes, nearest))
        corpus.progress.advance(task, len(results))
        return results

    done = parallel_map(run, batches(len(split.probes), 32))
    corpus.progress.remove_task(task)
    return [searched for batch in done for searched in batch]
