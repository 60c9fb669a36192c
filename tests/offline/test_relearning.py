"""Who is held out, and which attempt is reported, with training and searching stood in for."""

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


@pytest.mark.parametrize(
    ("precisions", "reported", "used"),
    [((0.6, 0.7), 65, True), ((0.4, 0.3), 50, False), ((0.9, 0.3), 40, True)],
)
def test_no_figure_comes_from_people_who_were_learned_or_chose_the_attempt(
    corpus, starter, monkeypatch, precisions, reported, used
):
    current, people = having_seen(starter.bundle, corpus.prints[[0, 2]]), corpus.dataset.people
    tracks, splits = SimpleNamespace(dataset=corpus.dataset), []

    def train(source, rows, base, per_camera):
        primed = source is tracks or base is not starter
        return SimpleNamespace(bundle=SimpleNamespace(people=set(people[rows]), primed=primed))

    def outcomes(_, bundle, split):
        assert {24, 25} < set(split.probes)
        if bundle is current:
            splits.append(split)
            return [Outcome(2, 0.2, 0), None]
        assert bundle.people == set(range(12)) - set(people[split.gallery])
        return [Outcome(1, precisions[splits.index(split)] if bundle.primed else 0.5, 0), None]

    monkeypatch.setattr(relearning, "train_bundle", train)
    monkeypatch.setattr(relearning, "_outcomes", outcomes)
    monkeypatch.setattr(relearning, "load_foundation", lambda _, bundle: bundle)
    trained, used_tracks, trial = relearn(corpus, tracks, current, starter)

    assert sorted(np.concatenate([split.gallery for split in splits])) == list(range(4, 24))
    assert (trial.people, trial.current.map, trial.new.map) == pytest.approx((10, 20, reported))
    assert (used_tracks, trained.bundle.primed) == (used, used)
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
