"""Floors and ceilings for who is who with the starter, on seeded sites and on raw recordings.

They lie a few points from today's figures, so that a badly wrong number in the prior breaks one.
The prior has met these people, so the figures to quote are those of `benchmarks.sites`.
"""

from dataclasses import replace

import numpy as np
import pytest
from rich.progress import Progress

from benchmarks import recordings
from benchmarks.sites import cell, sitter
from models.bundle import STARTER, Bundle
from models.site.learning import learn_scorer
from models.site.linking import link
from models.site.population import Population
from models.site.scorer import Scorer
from models.site.site import fusion_weights
from models.site.tracks import fused_distances
from models.site.verdicts import JUDGED, Matches, catches, judge, stranger_shares
from offline.datasets import load_dataset
from offline.sites.simulation import Kind, simulate
from offline.sites.teachers import read_teacher

PKU, VIPER = "PKU-Reid", "VIPeR"
FLOORS = ["Found", "Precision", "Recall", "Range holds", "Caught"]
CEILINGS = ["False matches", "False alerts"]
# The data set, the kind and number of sites, the floors, the ceilings, and the count's bounds.
CELLS = {
    "one regular": (PKU, Kind(1, 0), 10, (93, 97, 95, 83, 73), (4, 3), (1.02, 1.12)),
    "2 + 3": (PKU, Kind(2, 3), 10, (79, 92, 89, 80, 88), (8, 7), (0.99, 1.09)),
    "8 + 3": (PKU, Kind(8, 3), 12, (77, 93, 79, 58, 89), (6, 6), (1.22, 1.32)),
    "2 + 25": (PKU, Kind(2, 25), 12, (60, 82, 69, 90, 92), (7, 6), (0.98, 1.08)),
    "6 + 40": (PKU, Kind(6, 40), 10, (46, 88, 48, 90, 88), (7.5, 5.5), (1.18, 1.28)),
    "0 + 35": (PKU, Kind(0, 35), 10, (60, 74, 74, 90, 90), (8.5, 6), (0.98, 1.08)),
    "one crop": (PKU, Kind(2, 25, one_crop=True), 10, (29, 82, 27, 40, 84), (5, 5), (1.33, 1.43)),
    "a walk": (PKU, Kind(6, 40, "walk"), 8, (45, 88, 51, 87, 89), (6.5, 5.5), (1.14, 1.24)),
    "hall": (PKU, Kind(8, 3, "overlap", pace=10), 10, (73, 94, 75, 60, 88), (4.5, 5.5), (1.3, 1.4)),
    "VIPeR": (VIPER, Kind(0, 100, one_crop=True), 8, (30, 85, 38, 12, 81), (6.5, 5), (1.24, 1.34)),
}  # fmt: skip


@pytest.fixture(scope="module")
def bundle():
    return Bundle.load(STARTER)


@pytest.fixture(scope="module")
def sets(shared_data, bundle):
    pku, viper = (load_dataset(shared_data / name) for name in (PKU, VIPER))
    viper = replace(viper, samples=[viper.samples[at] for at in np.flatnonzero(viper.people < 150)])
    return {one.name: read_teacher(one, bundle, Progress(disable=True)) for one in (pku, viper)}


@pytest.mark.parametrize("name", CELLS)
def test_a_kind_of_site(bundle, sets, name):
    dataset, kind, sites, floors, ceilings, (fewest, most) = CELLS[name]
    figures = cell(bundle, sets[dataset].passes, kind, sites).figures
    for column, floor in zip(FLOORS, floors, strict=True):
        assert not figures[column] < floor, figures  # NaN where nobody is left to search for.
    for column, ceiling in zip(CEILINGS, ceilings, strict=True):
        assert figures[column] <= ceiling, figures
    assert fewest <= figures["Count"] <= most, figures


def test_a_sitter_moves_nobody_elses_figures(bundle, sets):
    alone, seated = (one.figures for one in sitter(bundle, sets[PKU].passes, 8).values())
    for column in ("Found", "False matches", "Precision", "Recall", "Caught", "False alerts"):
        assert seated[column] == pytest.approx(alone[column], abs=3), column
    assert seated["Count"] == pytest.approx(alone["Count"], abs=0.03)


@pytest.fixture(scope="module")
def learned(bundle, sets):
    """Sites of several sizes from each data set, each with its scorer and its visits."""
    kinds = [(PKU, Kind(2, 3)), (PKU, Kind(2, 25)), (VIPER, Kind(0, 35))]
    found = []
    for seed, (dataset, kind) in enumerate(kinds * 10):
        site = simulate(sets[dataset].passes, kind, np.random.default_rng(seed))
        scorer = learn_scorer(bundle, site.gallery[0])
        found.append((site, scorer, link(scorer, site.gallery[0])))
    return found


def test_a_counts_range_is_narrow_enough_to_use(learned):
    most, fewest = (sum(len({*linked[level]}) for *_, linked in learned) for level in (0, 2))
    assert most / fewest < 2.1


def test_probabilities_come_true(bundle, learned):
    """Present and absent people have an equal say, as a probability assumes."""
    weights, rows = fusion_weights(bundle), []
    for site, scorer, linked in learned:
        (tracks, people), (probes, asked) = site.gallery, site.probes
        sides = (scorer.correct(one).embeddings for one in (probes, tracks))
        there = np.isin(asked, people)
        for row, ranking in enumerate(np.argsort(fused_distances(*sides, weights))[:, :JUDGED]):
            matches = Matches.among(tracks, linked.likely, ranking)
            stated = judge(scorer, probes[np.array([row])], matches, weights).probabilities[0]
            if there.any():
                rows.append(
                    (stated, people[ranking[0]] == asked[row], 1 / sum(there == there[row]))
                )
    stated, right, says = np.transpose(rows)
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)):
        own = says * (low < stated) * (stated <= high)
        assert own @ (stated - right) / own.sum() == pytest.approx(0, abs=0.1), (low, high)


@pytest.mark.parametrize("rate", [0.0001, 0.001, 0.05])
def test_a_watch_catches_about_what_it_says(bundle, learned, rate):
    shares = []
    for site, scorer, _ in learned:
        (tracks, people), (probes, asked) = site.gallery, site.probes
        watched, rows = np.unique(people, return_index=True)
        each = stranger_shares(scorer, tracks[rows], watched, probes, fusion_weights(bundle))
        shares += each[watched[:, None] == asked].tolist()
    assert np.mean(np.array(shares) <= rate) == pytest.approx(catches(bundle.prior, rate), abs=0.1)


def test_a_new_site_allows_for_what_sharing_a_camera_adds(bundle, sets):
    new, weights, gaps = Scorer(Population.empty(bundle)), fusion_weights(bundle), []
    for passes in (one.passes for one in sets.values()):
        each, two = np.arange(len(passes.people)), passes.people[:, None] != passes.people
        (pairs,) = new.compare(passes.tracks, each, passes.tracks, each, [weights])
        scores, shared = new.strangers(weights).normalised(pairs)[two], pairs.cameras[two] == 1
        gaps.append(scores[shared].mean() - scores[~shared].mean())
    assert np.mean(gaps) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("flaw", ["grey", "tiny", "blurred", "soft", "partial"])
def test_strangers_who_share_a_flaw_are_as_alike_as_expected(bundle, sets, flaw):
    """At a site that has met only sound crops, so that all rests on the prior."""
    means, alerts = [], []
    for teacher in sets.values():
        site = simulate(teacher.passes, Kind(0, 30), np.random.default_rng(0))
        scorer, weights = learn_scorer(bundle, site.gallery[0]), fusion_weights(bundle)
        own = teacher.flawed[np.flatnonzero(np.strings.find(teacher.flawed.qualities, flaw) >= 0)]
        each, two = np.arange(len(own.people)), own.people[:, None] != own.people
        (pairs,) = scorer.compare(own.raw, each, own.raw, each, [weights])
        means.append(scorer.strangers(weights).normalised(pairs)[two].mean())
        alerts.append(
            (stranger_shares(scorer, own.raw, each, own.raw, weights)[two] <= 0.05).mean()
        )
    assert np.mean(means) == pytest.approx(0, abs=0.075)
    assert np.mean(alerts) < 0.12


@pytest.mark.parametrize(
    ("name", "visits", "precision", "recall"),
    [("campus4", (5, 7), 0.95, 0.8), ("PETS", (10, 15), 0.95, 0.75)],
)
def test_raw_recordings(shared_data, name, visits, precision, recall):
    detector = shared_data / "detector" / "yolox_nano.onnx"
    got = recordings.measure(recordings.PAIRS[name], shared_data / "video", detector)
    assert visits[0] <= got.visits.likely <= visits[1]
    assert got.precision >= precision
    assert got.recall >= recall
    assert all(got.pictures)
