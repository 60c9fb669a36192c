"""Fitting a prior, and which prior each kind of bundle gets."""

from dataclasses import replace

import numpy as np
import pytest
from rich.progress import Progress
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from app.cli import cli
from models.bundle import Bundle
from models.bundle_files import MANIFEST, read_files, write_files
from models.describer import Describer
from models.features.embedder import Embedder
from models.prior import PRIOR, shipped
from offline.corpus import Corpus
from offline.datasets import load_dataset
from offline.datasets.drawn import write_people
from offline.errors import DatasetError
from offline.foundation import Foundation, load_foundation
from offline.own_network import add_network
from offline.sites import teachers
from offline.sites.fitting import logistic
from offline.training import train_bundle
from tests.fixtures.tiny import write_tiny_bundle
from tests.offline.test_own_network import STATED, stripes

OPEN = shipped([], [])


def fit_prior(*arguments):
    return CliRunner().invoke(cli, ["fit-prior", *map(str, arguments)])


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_bundle(tmp_path_factory.mktemp("tiny"), 32)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    write_people(folder := tmp_path_factory.mktemp("site"), range(8), ["door", "yard"])
    return folder


def test_the_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    terms = np.column_stack([np.ones(300), rng.normal(size=(300, 3))])
    shares, weights = rng.binomial(2, expit(terms @ [-1, 2, 0, -3])) / 2, rng.uniform(0, 2, 300)
    plain = LogisticRegression(C=10, fit_intercept=False, tol=1e-9).fit(
        np.vstack([terms, terms]),
        np.repeat([1, 0], 300),
        np.append(weights * shares, weights * (1 - shares)),
    )
    fitted = logistic(terms, shares, weights)
    assert fitted == pytest.approx(plain.coef_[0], abs=1e-4)
    offset = logistic(terms, shares, weights, terms[:, 1] - 2)
    assert offset == pytest.approx(fitted + np.array([2, -1, 0, 0]), abs=0.06)


def test_the_regression_is_finite_when_the_outcomes_are_separable():
    terms = np.column_stack([np.ones(4), [-2, -1, 1, 2]])
    assert 1 < logistic(terms, np.array([0, 0, 1, 1]), np.ones(4))[1] < 5


def test_a_prior_is_fitted_on_drawn_people(tmp_path, tiny, monkeypatch):
    monkeypatch.setattr(teachers, "_DRAWN", teachers._DRAWN[: teachers.LEAST_PEOPLE])
    result = fit_prior("--base", tiny, "--sites", 10, "--out", tmp_path)
    assert result.exit_code == 0, result.exception
    base, fitted = Bundle.load(tiny), Bundle.load(tmp_path)

    assert base.manifest.id != fitted.manifest.id in result.output
    assert fitted.manifest.checksums.items() > base.manifest.checksums.items()
    own, *kept = fitted.manifest.sources
    assert (own.dataset, own.used_for, kept) == ("drawn people", "prior", base.manifest.sources)
    prior = fitted.prior
    assert prior.fitted_on == ["drawn people"]
    assert prior.linking.score > 0
    assert prior.probability[1] < 0 < prior.catching[1]


def test_what_cannot_be_fitted_is_refused_with_its_cause(tmp_path, tiny, site):
    for arguments, cause in (
        (["--light", "--base", tiny, "--out", tmp_path], "--light"),
        (["--base", tiny, "--out", site], "not empty"),
        (["--base", site, "--out", tmp_path], "not a bundle"),
        ([site, "--base", tiny, "--out", tmp_path], "60 people who pass twice"),
    ):
        result = fit_prior(*arguments)
        assert result.exit_code
        assert cause in f"{result.exception} {result.output}"
    assert fit_prior("--sites", 9, "--out", tmp_path).exit_code == 2
    assert not any(tmp_path.iterdir())


def test_people_whom_the_bundle_has_learned_teach_no_prior(tmp_path, tiny):
    write_people(tmp_path, range(61), ["door", "yard"])
    dataset, bundle, bars = load_dataset(tmp_path), Bundle.load(tiny), Progress(disable=True)
    prints = Corpus(dataset, dataset.training, bars).prints
    teacher = teachers.read_teacher(dataset, replace(bundle, seen={"metrics": prints[:1]}), bars)
    assert teacher.rows.tolist() == list(range(2, 122))
    with pytest.raises(DatasetError, match="has not learned"):
        teachers.read_teacher(dataset, replace(bundle, seen={"metrics": prints}), bars)


def trained(site, foundation, **options):
    dataset = load_dataset(site)
    corpus = Corpus(dataset, dataset.training, Progress(disable=True))
    return train_bundle(corpus, dataset.training, foundation, **options)


@pytest.fixture(scope="module")
def free(tmp_path_factory, site):
    """A bundle that owes nothing to research data, as from `train --network`."""
    bare = Foundation(Describer.open({}), np.empty(0, np.int64), [], None)
    trained(site, bare).save(folder := tmp_path_factory.mktemp("free"))
    return folder


def test_a_bundle_with_no_research_data_gets_no_prior_from_any(tmp_path, free):
    write_people(tmp_path, range(20, 28), ["door", "yard"])
    base = Bundle.load(free)
    further = trained(tmp_path, load_foundation(None, base)).bundle
    added = add_network(base, "own", Embedder(stripes(), STATED)).bundle
    assert added.prior == base.prior
    for bundle in (base, further):
        assert (bundle.prior.fitted_on, bundle.prior.linking) == (["drawn people"], OPEN.linking)
    assert (
        len({bundle.prior.strangers.site for bundle in (base, further)} - {OPEN.strangers.site})
        == 2
    )


def test_a_prior_keeps_its_terms_when_the_same_people_are_learned_again(tmp_path, site, free):
    files, manifest = read_files(free), Bundle.load(free).manifest
    source = {"dataset": "VIPeR", "used_for": "prior", "terms": "research only"}
    manifest.sources.insert(0, manifest.sources[0].model_copy(update=source))
    del files[MANIFEST]
    prior = OPEN.model_copy(update={"fitted_on": ["VIPeR"]})
    write_files(tmp_path, manifest, files | {PRIOR: prior.to_bytes()})

    again = trained(site, load_foundation(None, Bundle.load(tmp_path))).bundle
    assert again.prior.fitted_on == ["VIPeR"]
    assert "research only" in [one.terms for one in again.manifest.sources]
