"""Where visits end, and when they may change. A stand-in says who is who."""

import time
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import select

from app.jobs import learning, linking
from app.jobs.draft import Draft
from app.store import tables, unsettled
from models.site.linking import Linked
from tests.app.calls import enrol, learn, picture, settle, step
from tests.app.stores import both_stores
from tests.app.test_review import answer
from tests.app.test_visits import visits

START, HOUR = 1_780_012_800, 3600  # A midnight in UTC.


@pytest.fixture(autouse=True)
def model(monkeypatch):
    """It takes all tracks for one person, until it is told to keep them all `apart`."""
    model = SimpleNamespace(apart=False, sizes=[])

    def who(scorer, tracks):
        model.sizes.append(len(tracks))
        return Linked(*[np.arange(len(tracks)) * model.apart] * 3, [])

    monkeypatch.setattr(linking, "link", who)
    return model


@pytest.fixture
def zone(monkeypatch):
    def move(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


def at(client, *hours, camera="door", start=START, **labels):
    times = [start + round(hour * HOUR) for hour in hours]
    found = enrol(
        client, [picture(n % 9) for n in range(len(hours))], camera, captured_at=times, **labels
    )
    return [one["id"] for one in found]


def learn_unasked(client):
    settle(client)
    learning.learn(draft := Draft(client.app.state.service.gallery))
    draft.publish()
    settle(client)


def waiting(client):
    with client.app.state.service.database.read() as connection:
        return connection.scalars(select(tables.unsettled.c.id)).all()


@pytest.mark.parametrize(
    ("name", "moment"),
    [
        ("Africa/Cairo", "2026-04-23T23:30:00+02:00"),  # The next midnight never comes.
        ("America/Los_Angeles", "2026-06-01T23:30:00-07:00"),
        ("UTC", "2026-06-01T23:30:00Z"),
    ],
)
def test_a_visit_across_midnight_is_whole(client, zone, name, moment):
    zone(name)
    a, b, c = at(client, 0, 1, 7.5, start=int(datetime.fromisoformat(moment).timestamp()))
    learn(client)
    flows = client.get("/v1/flows").json()
    assert (visits(client), flows["linking"], len(flows["hours"])) == ([[a, b], [c]], False, 3)


def test_a_server_in_another_zone_links_nothing_again(client, zone, model):
    at(client, 0, 1)
    learn(client)
    model.sizes.clear()
    zone("Asia/Tokyo")
    assert step(client, "pipeline") == 0
    assert not model.sizes


@both_stores
def test_a_settled_visit_outlasts_later_tracks_and_learnings(client, model):
    morning = at(client, 8, 9)
    learn_unasked(client)
    assert not waiting(client)
    afternoon = at(client, 15.5, 16, camera="yard")
    learn_unasked(client)
    model.apart = True
    evening = at(client, 20)
    learn_unasked(client)
    assert visits(client) == [morning, *([id] for id in afternoon + evening)]
    learn(client)
    assert len(visits(client)) == 5


@both_stores
@pytest.mark.parametrize("change", ["label", "answer", "deletion", "import"])
def test_a_change_reopens_only_the_visit_that_it_is_about(client, model, change):
    (a, b, c), other = at(client, 8, 9, 10), at(client, 16.5, 17)
    learn_unasked(client)
    model.apart = True
    if change == "label":
        client.patch(f"/v1/sightings/{a}", json={"person": "ann"}).raise_for_status()
    elif change == "answer":
        client.post("/v1/review/answers", json={"a": a, "same": True}).raise_for_status()
    elif change == "deletion":
        client.delete(f"/v1/sightings/{a}").raise_for_status()
    else:
        at(client, 2.5)
    learn_unasked(client)
    assert all(one in visits(client) for one in ([b], [c], other))


def test_a_label_leaves_alone_whoever_else_was_there(client, model):
    model.apart = True
    a, b, c = at(client, 8, 9, 10)
    learn_unasked(client)
    model.apart = False
    answer(client, [a], [b])
    learn_unasked(client)
    assert visits(client) == [[a, b], [c]]


def test_a_visit_that_goes_on_or_that_the_site_lacks_is_linked_with_the_next(
    client, model, monkeypatch
):
    at(client, -2, -1, start=int(time.time()))
    learn_unasked(client)
    monkeypatch.setattr(learning, "stage", lambda _: 0)
    imported = at(client, 8, 9)
    settle(client)
    assert (len(visits(client)), sorted(waiting(client))) == (2, imported)
    assert not client.get("/v1/flows").json()["linking"]
    model.apart = True
    learn_unasked(client)
    assert (len(visits(client)), waiting(client)) == (4, [])


@both_stores
def test_a_track_that_lasts_all_day_does_not_reopen_the_morning(client, model):
    sitter = {"track": "sitter", "key": "k", "first_seen": START + 8 * HOUR}
    at(client, 8, **sitter, last_seen=START + 17 * HOUR)
    model.apart = True
    a, b = at(client, 8.5, 9)
    learn_unasked(client)
    model.apart = False
    at(client, 8, **sitter, last_seen=START + 18 * HOUR)
    at(client, 18.5, **sitter | {"key": "later"})
    learn_unasked(client)
    assert visits(client) == [[1], [a], [b]]


@both_stores
def test_windows_are_bounded_and_cut_no_visit(client, model, monkeypatch):
    monkeypatch.setattr(linking, "MOST_DUE", 3)
    ids = at(client, *range(0, 100, 5))
    learn(client)
    assert visits(client) == [ids[n : n + 5] for n in range(0, 20, 5)]
    assert max(model.sizes) <= 13


def test_a_time_that_keeps_changing_holds_up_no_other(client):
    at(client, 0, 100)
    learn(client)
    with client.app.state.service.database.write() as connection:
        for id, enrolled in [(1, 3), (2, 4), (1, 5)]:
            unsettled.note_times(connection, {id: None}, enrolled)
        assert unsettled.first_due(connection).id == 2


@both_stores
def test_a_visit_counts_in_each_hour_in_which_it_was_seen(client):
    at(client, 9.9, first_seen=START + 9 * HOUR - 1, last_seen=START + 10 * HOUR + 1)
    at(client, 10.1, camera="yard")
    at(client, 13, camera="gate")
    learn(client)

    def counted(**query):
        flows = client.get("/v1/flows", params={"timezone": "UTC", **query}).json()
        hours = {int(one["hour"][11:13]): one["likely"] for one in flows["hours"]}
        return flows["visits"]["likely"], hours, [one["to"] for one in flows["moves"]]

    assert counted() == (1, {8: 1, 9: 1, 10: 1, 13: 1}, ["yard"])
    assert counted(since=START + 9 * HOUR, until=START + 10 * HOUR) == (1, {9: 1}, [])
