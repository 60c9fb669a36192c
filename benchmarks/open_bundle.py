"""Rank-1 of `resight build-open`, by what it is fitted on: open_bundle [--splits N] DATASET...

The site's crops are those of each split's training people, without their labels. "Nobody twice"
keeps each of them in one camera only, so that every pair which the fit finds is wrong.
"""

from pathlib import Path

import numpy as np
import typer

from benchmarks.site import load_site, rank1
from offline.corpus import Corpus
from offline.datasets import make_splits
from offline.network.transformer import frozen_foundation
from offline.open_bundle import drawn_site, fit_open_bundle
from offline.progress import progress_bars


def main(datasets: list[Path], splits: int = 10) -> None:
    foundation, drawn = frozen_foundation(), drawn_site()
    drawings = Corpus(drawn, drawn.training, progress_bars())
    first = fit_open_bundle(drawings, drawn.training, foundation).bundle
    for path in datasets:
        corpus = load_site(path, foundation)
        people, cameras = corpus.dataset.people, corpus.dataset.cameras
        results: dict[str, list[float]] = {}
        for split in make_splits(corpus.dataset, splits):
            once = split.train[people[split.train] % 2 == cameras[split.train]]
            bundles = {
                "drawn people": first,
                "the site's crops": fit_open_bundle(corpus, split.train, foundation).bundle,
                "nobody twice": fit_open_bundle(corpus, once, foundation).bundle,
            }
            for name, bundle in bundles.items():
                results.setdefault(name, []).append(rank1(corpus, bundle, split))
        for name, each in results.items():
            print(
                f"{path.name:10}{name:18}{np.mean(each):5.1f} ± {np.std(each, ddof=1):.1f}",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
