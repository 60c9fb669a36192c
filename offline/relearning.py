"""Train a successor to the bundle in use, and measure both on people that neither has seen."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from models.arrays import Ints
from models.bundle import Bundle, starter_files
from models.fusion import DEFAULT_FUSION
from models.methods import METHODS
from offline.assembly import Trained
from offline.corpus import Corpus
from offline.datasets import Split
from offline.datasets.checks import MIN_PEOPLE
from offline.evaluation.metrics import Outcome, Scores, score
from offline.evaluation.searches import search_split
from offline.foundation import Foundation, load_foundation
from offline.training import train_bundle

LEAST_HELD_OUT = 2 * MIN_PEOPLE
"""Each half of the people must be enough to train on."""

_Result = TypeVar("_Result")
_Halves = list[list[Outcome | None]]


class Trial(NamedTuple):
    """Each half of `people` was searched for, by bundles that had learned from the other."""

    current: Scores
    new: Scores
    people: int
    searches: int
    better: int
    """In how many searches the new bundle ranked the person higher."""
    worse: int


class Successor(NamedTuple):
    trained: Trained
    """On everybody."""
    trial: Trial | None
    """None if too few people are new to the bundles."""


def foundation_after(current: Bundle, corpus: Corpus) -> Foundation:
    """Build on the bundle in use, unless it has learned these people and the starter can stand in.

    Metrics that have seen a training person are not inherited, so the starter's would be lost too.
    """
    if corpus.seen(corpus.dataset.training, current.seen["metrics"]).any():
        light = all(METHODS[name].light for name in current.methods.keys() & METHODS.keys())
        starter = Bundle.from_files(starter_files(light))
        if current.describer.files == starter.describer.files and not current.describer.embedders:
            return load_foundation(None, starter)
    return load_foundation(None, current)


def relearn(
    corpus: Corpus,
    current: Bundle,
    foundation: Foundation,
    *,
    per_camera: bool = True,
    check: Callable[[], None] = lambda: None,
) -> Successor:
    """Train on the corpus's training rows. Its others only help the bundles to adapt.

    `check` is called between the steps, and may raise to stop them.
    """
    people = corpus.dataset.training
    inherited = foundation.bundle.seen.values() if foundation.bundle else [foundation.network_seen]
    splits = _halves(corpus, np.concatenate([*current.seen.values(), *inherited]))

    steps = corpus.progress.add_task("Bundles", total=2 * len(splits) + 1 + bool(splits))

    def step(result: _Result) -> _Result:
        check()
        corpus.progress.advance(steps)
        return result

    def train(rows: Ints) -> Trained:
        return train_bundle(corpus, rows, foundation, per_camera=per_camera)

    if not splits:
        return Successor(train(people), None)
    before = [step(_outcomes(corpus, current, split)) for split in splits]
    corpus.keep(np.arange(len(corpus.dataset.samples)), foundation.describer)  # Not the current's.
    step(None)
    after = [step(_outcomes(corpus, train(split.train).bundle, split)) for split in splits]
    held = np.concatenate([split.gallery for split in splits])
    both = zip(chain(*before), chain(*after), strict=True)
    gains = np.array([old.first - new.first for old, new in both if old and new])
    counts = len(gains), int((gains > 0).sum()), int((gains < 0).sum())
    trial = Trial(_score(before), _score(after), len({*corpus.dataset.people[held]}), *counts)
    return Successor(train(people), trial)


def _halves(corpus: Corpus, seen: Ints) -> list[Split]:
    """Hold out each half of the paired people who have no crop among the given fingerprints."""
    dataset = corpus.dataset
    rows, people = dataset.training, dataset.people
    fresh = rows[~corpus.seen(rows, seen)]
    views = np.column_stack([people[fresh], dataset.cameras[fresh]])
    firsts = fresh[np.unique(views, axis=0, return_index=True)[1]]
    paired = np.flatnonzero(np.bincount(people[fresh if dataset.single_camera else firsts]) > 1)
    if len(paired) < LEAST_HELD_OUT:
        return []
    bystanders = np.setdiff1d(np.arange(len(people)), rows)
    splits = []
    for half in np.array_split(np.random.default_rng(0).permutation(paired), 2):
        held = rows[np.isin(people[rows], half)]
        probes = np.intersect1d(held, firsts)
        gallery = np.setdiff1d(held, probes) if dataset.single_camera else held
        # As probes that have no match, bystanders count towards adaptation and not the scores.
        probes = np.concatenate([probes, bystanders])
        splits.append(Split(np.setdiff1d(rows, held), probes, gallery, dataset.single_camera))
    return splits


def _outcomes(corpus: Corpus, bundle: Bundle, split: Split) -> list[Outcome | None]:
    key = "+".join(bundle.methods), DEFAULT_FUSION
    return [searched.outcomes[key] for searched in search_split(corpus, bundle, split)]


def _score(halves: _Halves) -> Scores:
    return score([outcome for half in halves for outcome in half if outcome])
