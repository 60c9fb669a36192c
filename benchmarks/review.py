"""Simulate an operator who answers from ground truth: review PLOT DATASET...

The training people of the first split are enrolled without labels. A bundle is trained on those
who are confirmed, and tested on the split's other people.
"""

import sys
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.site import load_site, rank1
from models.adaptation import CameraMode
from models.arrays import Floats, Ints
from models.bundle import Bundle
from models.review import Knowledge, choose_pairs, track_distances
from offline.corpus import Corpus
from offline.datasets import Dataset, make_splits
from offline.datasets.checks import MIN_PEOPLE
from offline.evaluation.enrolment import adapt, embed_rows
from offline.foundation import load_foundation
from offline.training import train_bundle

ANSWERS = (0, 25, 50, 100, 200, 400)
PAGE = 10


class Point(NamedTuple):
    confirmed: int
    rank1: float


def queue_distances(corpus: Corpus, bundle: Bundle, rows: Ints) -> Floats:
    """What the service would work from, with each crop a track of its own."""
    stored = embed_rows(corpus, bundle, rows, same_site=True)
    modes = [CameraMode.of(corpus.dataset.samples[r].camera, corpus.conditions[r]) for r in rows]
    corrected = adapt(bundle, stored, modes).correct(stored, modes)
    return track_distances(bundle, corrected)


def operate(dataset: Dataset, rows: Ints, distances: Callable[[], Floats]) -> Iterator[Ints]:
    """Yield the labelled rows before the first answer, and after each, until no pair is left."""
    people, owners = dataset.people[rows], np.arange(len(rows))
    labelled = np.zeros(len(rows), bool)
    asked: list[tuple[int, int]] = []
    yield rows[labelled]
    while True:
        answered = [(owners[a], owners[b]) for a, b in asked]
        known = Knowledge(dataset.cameras[rows], owners, labelled, answered)
        if not (page := choose_pairs(distances(), known, PAGE)):
            return
        for a, b, _ in page:
            asked.append((a, b))
            if people[a] == people[b]:
                owners[a], labelled[[a, b]] = owners[b], True
            yield rows[labelled]


def simulate(path: Path) -> tuple[dict[str, dict[int, Point]], Point]:
    """Return each way of asking's points by number of answers, and that of labelling everyone."""
    starter = load_foundation(None)
    assert starter.bundle
    corpus = load_site(path, starter)
    (split,) = make_splits(corpus.dataset, 1)
    untrained = rank1(corpus, starter.bundle, split)

    def measure(rows: Ints) -> Point:
        count = len(np.unique(corpus.dataset.people[rows]))
        if count < MIN_PEOPLE:
            return Point(count, untrained)
        return Point(count, rank1(corpus, train_bundle(corpus, rows, starter).bundle, split))

    def curve(distances: Callable[[], Floats]) -> dict[int, Point]:
        states = enumerate(islice(operate(corpus.dataset, split.train, distances), ANSWERS[-1] + 1))
        return {answers: measure(rows) for answers, rows in states if answers in ANSWERS}

    nearest, rng = queue_distances(corpus, starter.bundle, split.train), np.random.default_rng(0)
    curves = {
        "Review queue": curve(lambda: nearest),
        "Random pairs": curve(lambda: rng.random(nearest.shape)),
    }
    return curves, measure(split.train)


def report(path: Path, axes: Axes) -> None:
    curves, everyone = simulate(path)
    for name, points in curves.items():
        cells = (f"{point.rank1:.1f} ({point.confirmed})" for point in points.values())
        print(f"| {path.name} | {name} | {' | '.join(cells)} |", flush=True)
        axes.plot(list(points), [point.rank1 for point in points.values()], marker="o", label=name)
    label = f"All {everyone.confirmed} people labelled: {everyone.rank1:.1f}"
    axes.axhline(everyone.rank1, color="grey", linestyle="--", label=label)
    axes.set(title=path.name, xlabel="Answers", ylabel="Rank-1 on other people, %")
    axes.grid(alpha=0.3)
    axes.legend()


if __name__ == "__main__":
    plot, *folders = map(Path, sys.argv[1:])
    print(f"| Answers | | {' | '.join(map(str, ANSWERS))} |\n{'|---' * (2 + len(ANSWERS))}|")
    figure = Figure(figsize=(4.5 * len(folders), 3.6), layout="constrained")
    for folder, panel in zip(
        folders, figure.subplots(1, len(folders), squeeze=False)[0], strict=True
    ):
        report(folder, panel)
    figure.savefig(plot, dpi=130)
