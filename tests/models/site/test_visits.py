from dataclasses import replace

import numpy as np
import pytest

from models.site import visits
from models.site.site import learn_site
from models.site.visits import link
from tests.models.site.simulated import WEIGHTS, passing, retimed


@pytest.fixture(scope="module")
def day():
    tracks = passing()[0]
    return learn_site(tracks, [WEIGHTS], refine=False), tracks


@pytest.mark.parametrize("ahead", [visits.AHEAD, 64])
def test_people_become_visits_and_the_count_lies_in_its_range(day, monkeypatch, ahead):
    monkeypatch.setattr(visits, "AHEAD", ahead)
    strict, likely, loose, links = link(*day, WEIGHTS)
    assert np.mean(likely[:300] == likely[300:600]) > 0.97
    assert len(set(loose)) <= len(set(likely)) == pytest.approx(600, abs=10)
    assert len(set(likely)) <= len(set(strict))
    assert sum(one.joined for one in links) == 900 - len(set(likely))
    assert all((likely[one.a] == likely[one.b]) == one.joined for one in links)
    assert abs(links[0].confidence - 0.5) < abs(links[-1].confidence - 0.5)


def test_strangers_are_not_linked(day):
    assert len(set(link(day[0], passing(shared=False, seed=1)[0], WEIGHTS).likely)) > 890


@pytest.mark.parametrize(("rows", "count"), [([], 0), ([0], 1), ([0, 300], 1), ([0, 1, 300], 2)])
def test_a_quiet_day(day, rows, count):
    site, tracks = day
    assert len(set(link(site, tracks[np.array(rows, int)], WEIGHTS).likely)) == count


def test_the_operator_always_wins(day):
    site, tracks = day
    people = tracks.people.copy()
    people[[0, 600, 1, 301]] = 5, 5, 6, 7
    for numbers in link(site, replace(tracks, people=people, rejected=[(302, 2)]), WEIGHTS)[:3]:
        assert numbers[0] == numbers[600]
        assert numbers[1] != numbers[301]
        assert numbers[2] != numbers[302]


def test_nobody_is_in_two_unconnected_places_at_once(day):
    site, tracks = day
    twins = tracks[np.append(np.arange(900), [0, 1])]
    twins = replace(twins, cameras=np.append(tracks.cameras, ["gate", "gate"]))
    likely = link(site, retimed(twins, twins.first + 600 * (np.arange(902) == 901)), WEIGHTS).likely
    assert (likely[0] == likely[900], likely[1] == likely[901]) == (False, True)
