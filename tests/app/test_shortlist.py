"""Galleries above the exhaustive limit, which is lowered so that they are small."""

import pytest

from app.search import search as searching
from app.search import shortlist
from models.bundle import STARTER
from tests.app.calls import enrol, found, picture, search
from tests.app.stores import both_stores


@pytest.fixture
def bundle():
    return STARTER


@pytest.fixture(autouse=True)
def crowd(client, monkeypatch):
    """Ids 1 to 20 are one long track of the probe's person; 21 to 32 are twelve others."""
    monkeypatch.setattr(shortlist, "EXHAUSTIVE", 5)
    monkeypatch.setattr(shortlist, "PROPOSED", 3)
    monkeypatch.setattr(shortlist, "MARGIN", 1)
    monkeypatch.setattr("app.index.pgvector_neighbours.WALKING", 0)
    enrol(client, [picture(0)] * 20, track="long", person="visitor-0", captured_at="10")
    enrol(client, [picture(n) for n in range(1, 7)], captured_at="20")
    enrol(client, [picture(n) for n in range(7, 13)], "yard", captured_at="10")


@pytest.fixture
def ranked(monkeypatch):
    """The ids that the last search scored exactly."""
    ids, rank = [], searching.rank

    def watch(bundle, probe, gallery, shortlisted, **options):
        ids[:] = shortlisted.tolist()
        return rank(bundle, probe, gallery, shortlisted, **options)

    monkeypatch.setattr(searching, "rank", watch)
    return ids


@both_stores
def test_filters_apply_before_the_nearest_are_taken(client):
    assert found(search(client, [picture(0)], cameras="yard", limit=4), "camera") == ["yard"] * 4
    assert sorted(found(search(client, [picture(0)], since="15"))) == list(range(21, 27))
    assert sorted(found(search(client, sighting=1, limit=12))) == list(range(21, 33))


def test_the_shortlist_is_bounded_and_serves_every_probe_crop(client, ranked):
    answer = search(client, [picture(2), picture(9)], limit=2)
    assert {22, 29} <= set(ranked)
    assert len(ranked) <= 3 * len(answer["methods"])


@pytest.mark.parametrize("group_by", ["track", "person"])
@both_stores
def test_a_long_track_does_not_crowd_out_other_groups(client, ranked, group_by):
    assert found(search(client, [picture(0)], group_by=group_by, limit=4), "track") == [
        "long",
        *[None] * 3,
    ]
    assert set(range(1, 21)) <= set(ranked)


def test_companions_are_bounded_and_eligible(client, ranked, monkeypatch):
    monkeypatch.setattr(shortlist, "COMPANIONS_PER_GROUP", 4)
    enrol(client, [picture(0)], track="long", captured_at="99")
    answer = search(client, [picture(0)], group_by="track", until="50", limit=1)
    assert 4 <= len(ranked) <= 3 * len(answer["methods"]) + 4
    assert 33 not in ranked


def test_grouping_ends_when_the_groups_run_out(client):
    assert len(found(search(client, [picture(0)], group_by="track", limit=15))) == 13


@both_stores
def test_deletion_leaves_the_index_pointing_at_the_right_sightings(client):
    client.delete("/v1/persons/visitor-0")
    assert found(search(client, [picture(5)], limit=1)) == [25]


@both_stores
def test_a_repeated_shortlist_is_read_once_but_follows_labels_and_deletions(client, monkeypatch):
    monkeypatch.setattr(shortlist, "EXHAUSTIVE", 1000)
    search(client, [picture(1)], methods="lomo")
    with monkeypatch.context() as patch:
        patch.delattr("app.gallery.sql.embeddings.read")
        client.patch("/v1/sightings/22", json={"person": "named since"}).raise_for_status()
        assert found(search(client, [picture(2)]), "person")[0] == "named since"
    client.delete("/v1/sightings/22").raise_for_status()
    assert 22 not in found(search(client, [picture(2)]))
