"""Measure several crops, grouping and re-ranking with the starter: several_crops Market-1501

A probe's extra crops are gallery crops of its person from its own camera, which the protocol
leaves out of its search anyway. As in the service, only a shortlist is ranked.
"""

import sys
from pathlib import Path

import numpy as np

from models.arrays import Ints, squared_distances
from models.bundle import STARTER, Bundle
from models.embedding import join, take
from models.parallel import parallel_map
from models.ranking import rank
from offline.corpus import Corpus
from offline.datasets import load_dataset, make_splits
from offline.evaluation.enrolment import embed_rows
from offline.progress import progress_bars

PROBES, NEAREST = 600, 200


def main(path: Path) -> None:
    dataset, bundle = load_dataset(path), Bundle.load(STARTER)
    (split,) = make_splits(dataset)
    corpus = Corpus(dataset, split.probes, progress_bars())
    probes = np.random.default_rng(0).permutation(split.probes)[:PROBES]
    queries = embed_rows(corpus, bundle, probes, same_site=False)
    gallery = embed_rows(corpus, bundle, split.gallery, same_site=False)
    people, cameras = dataset.people[split.gallery], dataset.cameras[split.gallery]
    # A track is a person in one camera. Distractors share a label but are nobody in particular.
    tracks = np.where(people == 0, -1 - np.arange(len(people)), people * 10 + cameras)

    def search(index: int) -> dict[str, tuple[bool, float]]:
        rng, person = np.random.default_rng(index), dataset.people[probes[index]]
        own = (people == person) & (cameras == dataset.cameras[probes[index]])
        extra = rng.permutation(np.flatnonzero(own))[:3]
        stray = rng.choice(np.flatnonzero((people != person) & (people != 0)), 1)

        def run(more: Ints, grouped: bool = False, rerank: bool = False) -> tuple[bool, float]:
            probe = join([take(queries, [index]), take(gallery, more)])
            eligible = ~own
            eligible[more] = False
            near = [squared_distances(probe[m].vectors, gallery[m].vectors) for m in probe]
            rows = np.unique(np.where(eligible, np.vstack(near), np.inf).argsort(1)[:, :NEAREST])
            groups = tracks[rows] if grouped else None
            result = rank(bundle, probe, take(gallery, rows), rows, groups=groups, rerank=rerank)
            hits = people[rows[result.fused.rows[:100]]] == person
            true = (people == person) & eligible
            total = len(np.unique(tracks[true])) if grouped else true.sum()
            precisions = np.cumsum(hits)[hits] / (np.flatnonzero(hits) + 1)
            return bool(hits[0]), float(precisions.sum() / total)

        return {
            "one crop": run(extra[:0]),
            "one crop, re-ranked": run(extra[:0], rerank=True),
            "one crop, by track": run(extra[:0], grouped=True),
            "up to four crops": run(extra),
            "and one of somebody else": run(np.concatenate([extra, stray])),
            "up to four crops, by track": run(extra, grouped=True),
        }

    results = parallel_map(search, range(len(probes)))
    for name in results[0]:
        first, precision = 100 * np.mean([result[name] for result in results], axis=0)
        print(f"{name:28} rank-1 {first:.1f}  mAP {precision:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
