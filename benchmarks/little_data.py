"""Plot rank-1 against the number of training people: little_data PLOT DATASET..."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.site import load_site, rank1
from offline.datasets import make_splits
from offline.foundation import load_foundation
from offline.training import train_bundle

SPLITS, COUNTS = 3, (0, 10, 20, 50, 100)


def curve(path: Path) -> dict[int, float]:
    starter = load_foundation(None)
    assert starter.bundle
    corpus = load_site(path, starter)
    results: dict[int, list[float]] = {}
    for number, split in enumerate(make_splits(corpus.dataset, SPLITS)):
        labels = corpus.dataset.people[split.train]
        people = np.random.default_rng(number).permutation(np.unique(labels))
        for count in (*COUNTS, len(people)):
            rows = split.train[np.isin(labels, people[:count])]
            bundle = train_bundle(corpus, rows, starter).bundle if count else starter.bundle
            results.setdefault(count, []).append(rank1(corpus, bundle, split))
    return {count: round(float(np.mean(each)), 1) for count, each in results.items()}


if __name__ == "__main__":
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for folder in map(Path, sys.argv[2:]):
        points = curve(folder)
        print(folder.name, points, flush=True)
        axes.plot(list(points), list(points.values()), marker="o", label=folder.name)
    axes.set(xlabel="Training people (0 is the starter bundle)", ylabel="Rank-1, %", ylim=(0, 100))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(sys.argv[1], dpi=130)
