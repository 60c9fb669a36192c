"""Who is held out, with training and searching stood in for."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from rich.progress import Progress

from offline import relearning
from offline.corpus import Corpus
from offline.datasets import load_dataset
from offline.datasets.drawn import write_people
from offline.evaluation.metrics import Outcome
from offline.foundation import load_foundation
from offline.relearning import foundation_after, relearn


@pytest.fixture(scope="module")
def starter():
    return load_foundation(None)


@pytest.fixture
def corpus(tmp_path):
    """People 0 to 11 are labelled, and 12 is a bystander."""
    write_people(tmp_path, range(13), ["door", "yard"])
    dataset = replace(load_dataset(tmp_path), training=np.arange(24))
    corpus = Corpus(dataset, np.arange(26), Progress(disable=True))
    corpus.keep = lambda *_: None
    return corpus


def having_seen(bundle, prints):
    return replace(bundle, seen=bundle.seen | {"metrics": prints})


def test_no_figure_comes_from_people_who_were_learned(corpus, starter, monkeypatch):
    current, people = having_seen(starter.bundle, corpus.prints[[0, 2]]), corpus.dataset.people
    splits = []

    def train(source, rows, base, per_camera):
        return SimpleNamespace(bundle=SimpleNamespace(people=set(people[rows])))

    def outcomes(_, bundle, split):
        assert {24, 25} < set(split.probes)
        if bundle is current:
            splits.append(split)
            return [Outcome(2, 0.2, 0), None]
        assert bundle.people == set(range(12)) - set(people[split.gallery])
        return [Outcome(1, 0.5, 0), None]

    monkeypatch.setattr(relearning, "train_bundle", train)
    monkeypatch.setattr(relearning, "_outcomes", outcomes)
    trained, trial = relearn(corpus, current, starter)

    assert sorted(np.concatenate([split.gallery for split in splits])) == list(range(4, 24))
    assert (trial.people, trial.current.map, trial.new.map) == pytest.approx((10, 20, 50))
    assert trained.bundle.people == set(range(12))


def test_the_starter_stands_in_for_a_bundle_that_has_learned_the_people(corpus, starter):
    elsewhere = having_seen(starter.bundle, np.array([1]))
    assert foundation_after(elsewhere, corpus).bundle is elsewhere
    here = having_seen(starter.bundle, corpus.prints[:1])
    assert not corpus.seen(
        np.arange(24), foundation_after(here, corpus).bundle.seen["metrics"]
    ).any()
    own = replace(here, describer=replace(here.describer, embedders={"mine": object()}))
    assert foundation_after(own, corpus).describer is own.describer
