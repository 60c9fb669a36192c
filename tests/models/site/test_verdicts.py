from dataclasses import replace

import cv2
import numpy as np
import pytest

from models.conditions import Condition
from models.site.calibration import LOG_SHARES, tail
from models.site.quality import quality
from models.site.site import learn_site
from models.site.tracks import distances
from models.site.verdicts import judge, stranger_shares
from tests.models.site.simulated import SIZE, WEIGHTS, passing, retimed, tracks_of


def verdicts(site, probes, gallery, weights=WEIGHTS):
    found = distances(probes.embeddings, gallery.embeddings, weights)
    firsts = np.argsort(found - site.bonus(probes, gallery, weights))[:, :10]
    each = [(probes[np.array([row])], gallery[first]) for row, first in enumerate(firsts)]
    return np.array([judge(site, *one, weights, len(gallery)).verdict() for one in each])


@pytest.mark.parametrize("returning", [0, 0.05])
def test_the_tail_is_the_strangers_however_many_pairs_are_one_person(returning):
    rng = np.random.default_rng(0)
    strangers = rng.logistic(2, 0.1, 50_000)
    found = np.append(strangers, rng.normal(0.7, 0.15, int(returning * 50_000)))
    table = tail(found, np.zeros(len(found), bool))
    assert np.interp(2 - 0.1 * 8, table, LOG_SHARES) == pytest.approx(-8, abs=0.7)


def test_close_pairs_that_are_known_to_be_two_people_count():
    rng = np.random.default_rng(0)
    found = np.append(rng.logistic(2, 0.1, 20_000), rng.normal(0.7, 0.1, 1000))
    table = tail(found, rng.random(len(found)) < 0.1)
    assert np.exp(np.interp(1, table, LOG_SHARES)) > 0.02


@pytest.mark.parametrize("count", [20, 400])
@pytest.mark.parametrize("weights", [WEIGHTS, {"b": 1.0}])
def test_the_rate_holds_and_people_are_found(count, weights):
    tracks = passing(count, noise=0.4, hours=1)[0]
    site = learn_site(tracks, [{"b": 1.0}, WEIGHTS], refine=False)
    door, yard = tracks[np.arange(count)], tracks[np.arange(count, 2 * count)]
    absent = passing(300, seed=1, hours=1)[0][np.arange(300)]
    for probes in (absent, retimed(absent, absent.first * np.nan)):
        assert np.mean(verdicts(site, probes, yard, weights) == "match") <= 0.065
    assert np.mean(verdicts(site, door, yard, weights) == "match") > 0.8


@pytest.mark.parametrize(("blurred", "verdict"), [(5, "uncalibrated"), (60, "no_match")])
def test_poor_crops_are_judged_against_their_own_kind(blurred, verdict):
    rng = np.random.default_rng(0)
    looks, poor = rng.normal(size=(400, SIZE)), np.arange(400) >= 200 - blurred
    looks[poor] += 0.7 * rng.normal(size=SIZE)
    tracks = tracks_of(looks, "door", qualities=np.where(poor, "blurred colour", "colour"))
    gallery, probes = tracks[np.arange(200)], tracks[np.arange(200, 400)]
    assert np.mean(verdicts(learn_site(gallery, [WEIGHTS]), probes, gallery) == verdict) > 0.93


def test_a_uniform_that_several_people_wear_at_once_is_no_match():
    rng = np.random.default_rng(0)
    looks = rng.normal(size=(400, SIZE))
    looks[294:] += 2 * rng.normal(size=SIZE)
    tracks = tracks_of(looks, "door", np.minimum(np.arange(400), 294) * 60.0)
    gallery, probes = tracks[np.arange(300)], tracks[np.arange(300, 400)]
    assert np.mean(verdicts(learn_site(gallery, [WEIGHTS]), probes, gallery) == "match") < 0.1


def test_a_thing_that_is_detected_all_day_spoils_no_verdict():
    rng = np.random.default_rng(0)
    looks = rng.normal(size=(400, SIZE))
    looks[100:] = looks[100] + 0.1 * looks[100:]
    gallery = tracks_of(looks, "door")
    site = learn_site(gallery, [WEIGHTS])
    probes = tracks_of(looks[:100] + 0.4 * rng.normal(size=(100, SIZE)), "yard")
    assert site.calibration.people == {"colour": 101}
    assert np.mean(verdicts(site, probes, gallery) == "match") > 0.9


def test_too_little_says_how_much_more():
    tracks = passing(3, shared=False)[0]
    site, one = learn_site(tracks, [WEIGHTS]), tracks[np.array([0])]
    assert "6 more people in colour" in judge(site, one, tracks, WEIGHTS, 9).obstacle
    assert judge(site, one, tracks[np.arange(0)], WEIGHTS, 0).verdict() == "uncalibrated"
    assert (
        "blank"
        in judge(site, replace(one, qualities=np.array(["blank"])), one, WEIGHTS, 1).obstacle
    )


def test_a_watch_alerts_at_its_rate():
    site = learn_site(passing()[0], [WEIGHTS], refine=False)
    later = passing(seed=1)[0]
    shares = stranger_shares(site, later[np.arange(300)], later[np.arange(300, 900)], WEIGHTS)
    assert 0.0003 < np.mean(shares[:, 300:] <= 0.001) < 0.0015
    assert np.mean(shares.diagonal() <= 0.001) > 0.95


def test_blur_and_part_are_named():
    crop = np.random.default_rng(0).integers(256, size=(16, 8, 3), dtype=np.uint8)
    crop = crop.repeat(8, 0).repeat(8, 1)
    assert quality(crop, Condition.COLOUR) == "colour"
    assert quality(cv2.GaussianBlur(crop, (0, 0), 5), Condition.GREY, 2) == "blurred partial grey"


def test_a_near_copy_is_no_chance_however_few_the_pairs():
    found = np.random.default_rng(0).normal(10, 2.5, 300).clip(4)
    table = tail(found, np.zeros(len(found), bool))
    assert np.interp(0.2, table, LOG_SHARES) < -12
