"""Compare RS-KISS's ensemble with each feature and with their concatenation: ensemble VIPeR"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.site import load_site
from models.arrays import squared_distances
from offline.datasets import make_splits
from offline.foundation import load_foundation
from offline.learners.rskiss import FEATURES, learn_ensemble, learn_feature
from offline.learners.setup import pose_problem

if __name__ == "__main__":
    starter = load_foundation(None)
    corpus = load_site(Path(sys.argv[1]), starter)
    people, cameras = corpus.dataset.people, corpus.dataset.cameras
    results: dict[str, list[float]] = {}
    for split in make_splits(corpus.dataset):
        problem, _ = pose_problem(corpus, split.train, starter, per_camera=True)
        rows = np.concatenate([split.probes, split.gallery])
        tested = corpus.features(rows, starter.describer)
        for features in (problem.features, tested):
            features["concatenation"] = np.hstack([features[name] for name in FEATURES])
        learned = {name: learn_feature(problem, name) for name in (*FEATURES, "concatenation")}
        for name, component in (learned | {"ensemble": learn_ensemble(problem)}).items():
            vectors = np.hstack([m(tested[m.feature], cameras[rows]) for m in component.metrics])
            nearest = squared_distances(*np.split(vectors, [len(split.probes)])).argmin(1)
            hits = people[split.gallery[nearest]] == people[split.probes]
            results.setdefault(name, []).append(100 * hits.mean())
    for name, each in results.items():
        print(f"{name:14}{np.mean(each):5.1f} ± {np.std(each, ddof=1):.1f}")
