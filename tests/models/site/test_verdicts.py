from dataclasses import replace

import cv2
import numpy as np
import pytest

from models.conditions import Condition, quality
from models.site.linking import link
from models.site.tracks import fused_distances
from models.site.verdicts import Judgement, Matches, is_copy, judge, stranger_shares
from tests.models.site.simulated import (
    NEW,
    SIZE,
    WEIGHTS,
    learn,
    looks_of,
    passing,
    retimed,
    tracks_of,
)

FIRST = np.array([0])


def matching(scorer, probes, gallery, weights=WEIGHTS):
    """The share of searches that say `match`."""
    found = fused_distances(probes.embeddings, gallery.embeddings, weights)
    rankings = np.argsort(found - scorer.bonus(probes, gallery, weights))[:, :10]
    visits = link(scorer, gallery).likely
    each = (
        judge(scorer, probes[FIRST + row], Matches.among(gallery, visits, ranking), weights)
        for row, ranking in enumerate(rankings)
    )
    return np.mean([one.verdict() == "match" for one in each])


def strangers(count, camera="door", **options):
    return tracks_of(looks_of(np.arange(count), seed=99), camera, **options)


@pytest.mark.parametrize("count", [20, 400])
@pytest.mark.parametrize("weights", [WEIGHTS, {"b": 1.0}])
def test_the_rate_holds_and_people_are_found(count, weights):
    tracks = passing(count, noise=0.4, hours=1)[0]
    scorer = learn(tracks, weights)
    door, yard = tracks[np.arange(count)], tracks[np.arange(count, 2 * count)]
    absent = passing(300, seed=1, hours=1)[0][np.arange(300)]
    for probes in (absent, retimed(absent, absent.first * np.nan)):
        assert matching(scorer, probes, yard, weights) <= 0.065
    assert matching(scorer, door, yard, weights) > 0.8


@pytest.mark.parametrize("regulars", [1, 2, 6])
def test_regulars_are_found_though_most_pairs_are_one_person(regulars):
    people = np.arange(20 * regulars) % regulars
    tracks = tracks_of(looks_of(people), np.repeat(["door", "yard"], 10 * regulars))
    probes, gallery = tracks[np.arange(3 * regulars)], tracks[np.arange(3 * regulars, len(people))]
    scorer = learn(gallery)
    assert scorer.site.people == {"colour": regulars}
    assert matching(scorer, probes, gallery) == 1
    assert matching(scorer, strangers(100), gallery) <= 0.05


@pytest.mark.parametrize("blurred", [5, 60])
def test_poor_crops_are_judged_against_their_own_kind(blurred):
    rng = np.random.default_rng(0)
    looks, poor = rng.normal(size=(400, SIZE)), np.arange(400) >= 200 - blurred
    looks[poor] += 0.7 * rng.normal(size=SIZE)
    tracks = tracks_of(looks, "door", qualities=np.where(poor, "blurred colour", "colour"))
    gallery, probes = tracks[np.arange(200)], tracks[np.arange(200, 400)]
    assert matching(learn(gallery), probes, gallery) < 0.07


def test_a_uniform_that_several_people_wear_at_once_is_seldom_a_match():
    """Strangers who wear it still match at about three times the rate that was asked."""
    shares = []
    for rng in map(np.random.default_rng, range(6)):
        looks = rng.normal(size=(400, SIZE))
        looks[294:] += 2 * rng.normal(size=SIZE)
        tracks = tracks_of(looks, "door", np.minimum(np.arange(400), 294) * 60.0)
        gallery, probes = tracks[np.arange(300)], tracks[np.arange(300, 400)]
        shares.append(matching(learn(gallery), probes, gallery))
    assert np.mean(shares) < 0.2


def test_a_thing_that_is_detected_all_day_spoils_no_verdict():
    rng = np.random.default_rng(0)
    looks = rng.normal(size=(400, SIZE))
    looks[100:] = looks[100] + 0.1 * looks[100:]
    gallery = tracks_of(looks, "door")
    scorer = learn(gallery)
    probes = tracks_of(looks[:100] + 0.4 * rng.normal(size=(100, SIZE)), "yard")
    assert scorer.site.people == {"colour": 101}
    assert matching(scorer, probes, gallery) > 0.9


def test_the_first_person_gets_a_verdict_unless_a_crop_is_blank_or_nothing_is_eligible():
    tracks = tracks_of(looks_of([0, 0, 1], 0.3), ["door", "yard", "yard"])
    one, again, other = (tracks[FIRST + row] for row in range(3))
    blank = replace(again, qualities=np.array(["blank"]))

    def judged(probe, first, ranked=1):
        return judge(NEW, probe, Matches(first, ranked, FIRST, ranked), WEIGHTS)

    assert [judged(probe, one).verdict() for probe in (again, other)] == ["match", "no_match"]
    assert "blank" in judged(blank, one).obstacle
    assert "blank" in judged(one, blank).obstacle
    assert judged(one, one[FIRST[:0]], 0).verdict() == "uncalibrated"


def test_one_search_in_twenty_may_match_a_stranger_by_default():
    verdicts = [Judgement(expected, np.empty(0)).verdict() for expected in (0.051, 0.052)]
    assert verdicts == ["match", "no_match"]


def test_a_copy_matches_even_among_its_twins():
    twins = tracks_of(looks_of([0] * 4, 0), "door", 0.0)
    matches = Matches.among(twins, np.arange(4), np.arange(4))
    assert judge(NEW, twins[FIRST], matches, WEIGHTS).verdict() == "no_match"
    assert judge(NEW, twins[FIRST], matches._replace(copy=True), WEIGHTS).verdict() == "match"


@pytest.mark.parametrize(("place", "verdict"), [(9, "no_match"), (10, "match")])
def test_a_rival_counts_among_the_first_ten_however_many_are_shown(place, verdict):
    people = np.where(np.arange(20) == place, 0, np.arange(20))
    gallery = tracks_of(looks_of(people, 0), "door", 0.0)
    matches = Matches.among(gallery, np.arange(20), np.arange(20))
    assert judge(NEW, gallery[FIRST], matches, WEIGHTS).verdict() == verdict


@pytest.mark.parametrize(("noise", "copy"), [(0, True), (0.03, True), (0.2, False)])
def test_a_picture_saved_again_is_a_copy_and_the_next_frame_is_not(noise, copy):
    tracks = tracks_of(looks_of([1, 0, 0], noise), "door")
    probe, sighting = tracks[np.arange(2)], tracks[FIRST + 2]
    assert is_copy(probe.embeddings, sighting.embeddings, WEIGHTS) == copy


def test_a_visit_is_one_chance_and_a_few_of_its_tracks_stand_for_it():
    visits, ranking = np.repeat([0, 600, 601, -1], [600, 1, 1, 5]), np.array([7, 600, 8])
    gallery = strangers(607, times=np.arange(607.0))
    matches = Matches.among(gallery, visits, ranking)
    rows = matches.tracks.first.astype(int)
    assert (matches.people, rows[: matches.ranked].tolist()) == (3, [7, 600, 8])
    assert 8 <= len(matches.mates) <= 32
    assert 7 in rows[matches.mates]
    assert (visits[rows[matches.mates]] == 0).all()


def test_a_watch_alerts_at_its_rate():
    scorer, later, own = learn(passing()[0]), passing(seed=1)[0], np.arange(300)
    shares = stranger_shares(scorer, later[own], own, later[np.arange(300, 900)], WEIGHTS)
    assert 0.0003 < np.mean(shares[:, 300:] <= 0.001) < 0.0015
    assert np.mean(shares.diagonal() <= 0.001) > 0.95


def test_blur_and_part_are_named():
    crop = np.random.default_rng(0).integers(256, size=(16, 8, 3), dtype=np.uint8)
    crop = crop.repeat(8, 0).repeat(8, 1)
    assert quality(crop, Condition.COLOUR) == "colour"
    assert quality(cv2.GaussianBlur(crop, (0, 0), 5), Condition.GREY, 2) == "blurred partial grey"
