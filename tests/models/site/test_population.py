"""One vote for each person."""

from dataclasses import replace

import numpy as np
import pytest

from models.adaptation import SAMPLE
from models.site.population import Population, choose_voters
from models.site.tracks import fused_distances
from tests.models.site.simulated import BUNDLE, WEIGHTS, learn, looks_of, passing, tracks_of


def population_of(tracks, who):
    rows = choose_voters(tracks, who)
    return Population(BUNDLE, tracks[rows], who[rows])


def test_a_regulars_600_tracks_are_one_vote():
    who = np.append(np.arange(20), np.zeros(600, int))
    tracks, few = tracks_of(looks_of(who), "door"), np.arange(20)
    with_all, with_one = population_of(tracks, who), population_of(tracks[few], who[few])
    assert with_all.people == with_one.people == 20
    assert 2 <= np.sum(with_all.who == 0) <= 8

    def moved(population):
        ours, theirs = (one.correct(tracks[few]).embeddings for one in (population, with_one))
        return fused_distances(ours, theirs, WEIGHTS).diagonal().mean()

    assert moved(with_all) < 0.002
    assert moved(population_of(tracks, np.arange(620))) > 0.2


def test_nobody_has_two_voters_in_a_camera_mode_before_all_have_one():
    who = np.concatenate([np.arange(SAMPLE - 10).repeat(3), np.arange(5), np.arange(5), [7, 8]])
    cameras = np.repeat(["door", "yard", "door"], [len(who) - 12, 5, 7])
    qualities = np.repeat(["colour", "grey", "blank"], [len(who) - 7, 5, 2])
    rows = choose_voters(tracks_of(looks_of(who), cameras, qualities=qualities), who)
    by_day = np.bincount(who[rows[rows < len(who) - 12]])
    assert np.bincount(by_day).tolist() == [0, SAMPLE - 20, 10]
    assert rows[SAMPLE:].tolist() == list(range(len(who) - 12, len(who) - 2))


@pytest.mark.parametrize(("people", "held"), [(0, 0), (1, 0), (2, 2), (7, 7), (40, 40), (600, 100)])
def test_folds_hold_a_person_out_whole_and_keep_most_of_the_rest(people, held):
    who = np.random.default_rng(0).permutation(3 * np.arange(people).repeat(3))
    tracks = tracks_of(looks_of(who), "door", who * 1.0)  # A track's time tells who it is.
    seen = []
    for rest, out in Population(BUNDLE, tracks, who).folds():
        assert sorted([*rest.who, *out.first.repeat(3)]) == sorted(who)
        assert (rest.tracks.first == rest.who).all()
        assert len(out) <= -(-people // 4)
        seen += out.first.tolist()
    assert len(seen) == len(set(seen)) == held


def test_a_site_counts_people_and_not_tracks():
    site = learn(passing(50, noise=0.4)[0]).site
    assert site.people == {"colour": 100}
    assert site.people_per_track == pytest.approx({"door": 1, "yard": 1, "gate": 1, "": 2 / 3})


def test_a_camera_that_has_met_nobody_is_corrected_as_the_one_that_it_resembles():
    who, cameras = np.arange(80), np.tile(["door", "yard"], 40)
    tracks = tracks_of(looks_of(who) + looks_of(who % 2, 0, seed=1), cameras)
    population, later = population_of(tracks[who[:60]], who[:60]), tracks[who[60:]]
    known = population.correct(later)
    unmet = population.correct(replace(later, cameras=np.full(20, "roof")))
    assert unmet.embeddings["a"].vectors == pytest.approx(known.embeddings["a"].vectors, abs=1e-5)
    assert {*unmet.cameras} == {""}
