from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest

from models.site import walk_learning as module
from models.site.learning import choose_sample, learn_site
from models.site.population import Population
from models.site.scorer import Scorer
from models.site.site import Site
from models.site.tracks import fused_distances
from models.site.walk_learning import learn_walks, mutual_matches
from models.site.walks import MOST_EVIDENCE, REACH, USUAL, Walks, gap_bins
from tests.models.site.simulated import (
    BUNDLE,
    WEIGHTS,
    learn,
    looks_of,
    passing,
    retimed,
    tracks_of,
)


def walks_of(tracks):
    return learn_walks(tracks, mutual_matches(tracks, WEIGHTS))


def evidence(walks, origin, destination, *seconds):
    return walks.at(*walks.places(np.array([origin, destination])), np.array(seconds, float))


def test_a_walk_is_found_and_unlinked_cameras_get_none():
    walks = walks_of(passing()[0])
    ((origin, destination, seconds, pairs),) = walks
    assert (origin, destination, len(walks)) == ("door", "yard", 1)
    assert (seconds, pairs) == (pytest.approx(40, abs=2), pytest.approx(300, rel=0.1))
    assert USUAL < evidence(walks, "door", "yard", 40) <= MOST_EVIDENCE
    assert evidence(walks, "yard", "door", -40) == evidence(walks, "door", "yard", 40)
    assert evidence(walks, "door", "yard", -900, 1e6, np.nan).max() < 0.1
    assert evidence(walks, "door", "new", 40) == 0


@pytest.mark.parametrize("gaps", [(-420,), (3640,), (20, 200), (-2,)])
def test_wrong_clocks_several_routes_and_overlaps(gaps):
    tracks = passing(walks=gaps)[0]
    walks = walks_of(tracks)
    assert np.median(walks.among(tracks, np.arange(300), np.arange(300, 600))) > USUAL + 1
    assert evidence(walks, "door", "yard", 110, 900).max() < USUAL


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_or_missing_times_teach_nothing(seed):
    tracks = passing(seed=seed)[0]
    assert not walks_of(retimed(tracks, np.random.default_rng(seed).permutation(tracks.first)))
    assert not walks_of(retimed(tracks, tracks.first * np.nan))


def test_a_rush_hour_is_not_a_walk():
    tracks = passing(shared=False)[0]
    rng = np.random.default_rng(1)
    assert not walks_of(
        retimed(tracks, 1500.0 * rng.integers(5, size=900) + rng.normal(0, 30, 900))
    )


def test_a_few_regulars_teach_a_walk():
    rng, people = np.random.default_rng(0), np.arange(160) % 4
    door = 1200.0 * np.arange(160) + rng.uniform(0, 600, 160)
    times = np.append(door, door + 44 + rng.normal(0, 3, 160))
    tracks = tracks_of(looks_of(np.tile(people, 2)), np.repeat(["door", "yard"], 160), times)
    assert evidence(learn(tracks).site.walks, "door", "yard", 40) > USUAL


def two_views(door, yard):
    """Tracks at these times, of people who look nothing alike."""
    first = np.append(door, yard)
    cameras = np.repeat(["door", "yard"], [len(door), len(yard)])
    tracks = tracks_of(looks_of(np.arange(len(first))), cameras, first)
    return replace(tracks, last=first + 8)


@pytest.mark.parametrize("seed", range(5))
def test_views_that_fill_and_empty_together_overlap_whatever_people_look_like(seed):
    rng = np.random.default_rng(seed)
    door = rng.uniform(0, 1200, 40)
    tracks = two_views(door, door + rng.uniform(-2, 2, 40))
    walks = walks_of(tracks)
    assert evidence(walks, "door", "yard", 0) > USUAL
    assert evidence(walks, "door", "yard", -60, 60).max() < 0.1
    assert not walks.apart(tracks, np.arange(40), np.arange(40, 80)).any()


@pytest.mark.parametrize("count", [5, 40, 200])
@pytest.mark.parametrize("rushes", [0, 1, 4])
def test_independent_views_and_a_shared_rush_do_not_overlap(count, rushes):
    for rng in map(np.random.default_rng, range(10)):
        times = rng.uniform(0, 1200, (2, count))
        if rushes:
            times = 3600.0 * rng.integers(rushes, size=(2, count)) + rng.normal(0, 120, (2, count))
        assert not walks_of(two_views(*times))


def corridor(cameras, people, seed):
    """Each person passes three cameras in a row. Some tracks overlap, and some have no time."""
    rng, who = np.random.default_rng(seed), np.arange(people).repeat(3)
    views = (rng.integers(cameras, size=(people, 1)) + np.arange(3)).ravel() % cameras
    times = rng.uniform(0, 9000, (people, 1)) + rng.normal(30, 15, (people, 3)).cumsum(1)
    times[rng.random(times.shape) < 0.05] = np.nan
    return tracks_of(looks_of(who, seed=seed), views.astype(str), times.ravel())


@pytest.mark.parametrize("cameras", [3, 70])
def test_mutual_matches_agree_with_the_plain_version(cameras):
    tracks, rows = corridor(cameras, 120, 0), np.arange(360)
    near = (np.abs(tracks.gaps(rows[:, None], rows)) <= REACH) & (rows[:, None] != rows)
    found = np.where(near, fused_distances(tracks.embeddings, tracks.embeddings, WEIGHTS), np.inf)
    nearest = {
        (a, own[found[a, own].argmin()])
        for own in (rows[tracks.cameras == name] for name in tracks.camera_names)
        for a in rows[near[:, own].any(1)]
    }
    plain = [(a, b) for a, b in nearest if (b, a) in nearest and not tracks.two_people(a, b)]
    lots = mutual_matches(tracks, WEIGHTS)
    assert sorted(pair for a, b in lots for pair in zip(a, b, strict=True)) == sorted(plain)


@pytest.mark.parametrize("seed", range(3))
def test_no_walk_is_lost_by_passing_over_hopeless_pairs_of_cameras(monkeypatch, seed):
    tracks = corridor(12, 60, seed)
    quick = walks_of(tracks)

    def every_pair(tracks, matches, _):
        ((a, b),) = matches
        for origin, destination in combinations_with_replacement(range(12), 2):
            own = np.flatnonzero((tracks.views[a] == origin) & (tracks.views[b] == destination))
            own = own[np.argsort(np.minimum(tracks.first[a[own]], tracks.first[b[own]]))]
            if len(seconds := tracks.gaps(a[own], b[own])):
                yield origin, destination, gap_bins(seconds), not seconds.all()

    monkeypatch.setattr(module, "_worth_trying", every_pair)
    monkeypatch.setattr(module, "_most_gain", lambda *_: np.inf)
    plain = walks_of(tracks)
    assert 3 < len(plain) < 24  # Of the true walks, some only just pass and some only just fail.
    assert quick.links.tolist() == plain.links.tolist()
    assert (quick.tables == plain.tables).all()


def test_chance_counts_every_pair_of_tracks_at_its_gap():
    tracks = corridor(3, 40, 0)
    a, b = tracks.by_time[:80], tracks.by_time[40:]
    bins = gap_bins(tracks.gaps(a[:, None], b))[a[:, None] != b]
    plain = np.bincount(bins)[:-1]  # The last holds those that are beyond reach.
    assert (module._all_gaps(tracks.first, tracks.last, a, b) == plain).all()


def test_a_moved_camera_is_learned_from_a_sample_that_keeps_pairs_together():
    old, new = passing(1500, hours=30)[0], passing(1500, (150,), hours=30)[0]
    tracks = retimed(old, np.where(np.tile(new.first[:1500], 3) > 27 * 3600, new.first, old.first))
    rows = choose_sample(tracks.first, np.array([7]), 900)
    assert (len(rows), 7 in rows) == (900, True)
    assert evidence(walks_of(tracks[rows]), "door", "yard", 150) > USUAL


def test_a_large_site_is_learned_from_long_runs_of_thousands_of_tracks():
    rows = choose_sample(np.arange(200_000.0), np.empty(0, int))
    assert 10_000 <= len(rows) <= 40_000
    assert np.sum(np.diff(rows) > 1) < 20


def test_time_finds_more_and_one_who_returns_late_is_still_found():
    tracks = passing(noise=1.2)[0]
    scorer = learn(tracks)
    door, yard = tracks[np.arange(300)], tracks[np.arange(300, 600)]
    looks = fused_distances(door.embeddings, yard.embeddings, WEIGHTS)

    def found(each):
        return np.mean(each.argmin(1) == np.arange(300))

    assert found(looks - scorer.bonus(door, yard, WEIGHTS)) > found(looks) + 0.15
    late = retimed(door, door.first + 7200)
    clear = np.where(np.eye(300), 0.6, looks)
    assert found(clear - scorer.bonus(late, yard, WEIGHTS)) > 0.95


def test_one_inner_product_gives_the_fused_distance():
    hubs = np.random.default_rng(0).uniform(0.5, 2, (2, 15))
    plain = passing(5)[0].embeddings.items()
    each = {n: type(e)(e.vectors, h) for (n, e), h in zip(plain, hubs, strict=True)}
    slow = sum(
        WEIGHTS[n] * np.outer(e.hubness, e.hubness) * ((e.vectors[:, None] - e.vectors) ** 2).sum(2)
        for n, e in each.items()
    )
    assert fused_distances(each, each, WEIGHTS) == pytest.approx(slow, abs=1e-4)


@pytest.mark.parametrize("count", [0, 1, 100])
def test_a_site_survives_its_file(count):
    tracks = passing(count)[0]
    site = learn_site(BUNDLE, tracks)
    loaded = Site.from_bytes(site.to_bytes())
    assert (loaded.to_bytes(), list(loaded.walks)) == (site.to_bytes(), list(site.walks))
    others = passing(20, seed=1)[0]
    rows, who = loaded.voters
    ours, theirs = learn(tracks, {"a": 1.0}), Scorer(Population(BUNDLE, tracks[rows], who), loaded)
    assert (ours.bonus(others, others, WEIGHTS) == theirs.bonus(others, others, WEIGHTS)).all()
    for weights in (WEIGHTS, {"a": 1.0}):
        pairs = others, np.arange(60), others, np.arange(60), weights
        assert ours.log_shares(*pairs) == pytest.approx(theirs.log_shares(*pairs))


def test_leaving_a_camera_out_keeps_the_others_walks():
    usual = np.array([[[10, 50], [0, 0]], [[20, 60], [0, 0]]], float)
    links = np.array([[0, 1], [1, 2]])
    walks = Walks(np.array(["a", "b", "c"]), links, np.zeros((2, 5)), usual, np.arange(3.0))
    assert list(walks.only({"b", "c"})) == [("b", "c", 20, 60)]
    assert walks.only({"b", "c"}).crowds.tolist() == [1, 2]
    assert list(walks.only(())) == []
