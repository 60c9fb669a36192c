from datetime import datetime
from itertools import product
from urllib.parse import quote

import numpy as np
import pytest
from sqlalchemy import insert, text

from app.gallery import changes
from app.store import persons, tracks
from app.store.selection import Cursor, Selection
from app.store.tables import sightings
from tests.app.calls import enrol, listed, on_disk, picture, refusal
from tests.app.stores import both_stores, on_sqlite

START = 1_800_000_000
NAMES = ["a/b", "100%", "Bb", "<i>", "é"]


@pytest.fixture
def mixed(client):
    """Tracks that interleave, share names across cameras, and carry several persons or none."""
    rng = np.random.default_rng(0)
    for camera in ["door", "yard"] * 2:
        track = rng.choice(["1", "2", "3", "4", ""], 12).tolist()
        person = [NAMES[0] if one == "1" else rng.choice([*NAMES, ""]) for one in track]
        times = (START + rng.integers(0, 100, 12)).tolist()
        enrol(client, [picture(1)] * 12, camera, track=track, person=person, captured_at=times)
    return client


def every(client, kind, **params):
    page = client.get(f"/v1/{kind}", params={**params, "limit": 3}).json()
    rest = every(client, kind, **params | {"after": page["next"]}) if page["next"] else []
    return page[kind] + rest


def grouped(rows, key):
    groups = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def span(rows):
    times = [row["captured_at"] for row in rows]
    return {"sightings": len(rows), "first_seen": min(times), "last_seen": max(times)}


@both_stores
def test_tracks_and_persons_are_the_sightings_grouped(mixed):
    for parts in product(
        [{}, {"camera": "yard"}, {"camera": ["door", "yard"], "track": "2"}],
        [{}, {"person": NAMES[0]}],
        [{}, {"since": START + 30, "until": START + 70}],
    ):
        filters = parts[0] | parts[1] | parts[2]
        groups = grouped(listed(mixed, **filters), lambda s: (s["camera"], s["track"] or s["id"]))
        expected = [
            {
                "id": rows[0]["track_id"],
                "camera": rows[0]["camera"],
                "track": rows[0]["track"],
                "person": rows[0]["person"] if len({r["person"] for r in rows}) == 1 else None,
                "cover": rows[0]["id"],
                **span(rows),
            }
            for rows in groups.values()
        ]
        assert every(mixed, "tracks", **filters, order="newest") == expected[::-1]

    groups = grouped(listed(mixed), lambda sighting: sighting["person"])
    expected = [
        {
            "name": name,
            "made_up": False,
            "cameras": sorted({row["camera"] for row in groups[name]}),
            "cover": groups[name][-1]["id"],
            **span(groups[name]),
        }
        for name in sorted(NAMES, key=str.lower)
    ]
    assert every(mixed, "persons") == expected
    assert [
        mixed.get(f"/v1/persons/{quote(n, safe='')}").json() for n in sorted(NAMES, key=str.lower)
    ] == expected
    for part, names in {"%": ["100%"], "B": ["a/b", "Bb"], "_": []}.items():
        page = mixed.get("/v1/persons", params={"containing": part}).json()
        assert ([one["name"] for one in page["persons"]], page["total"]) == (names, len(names))


@both_stores
def test_renaming_merging_and_splitting(client, monkeypatch):
    monkeypatch.setattr(changes, "LABELLED_AT_ONCE", 1)
    enrol(client, [picture(1)] * 4, person=["a/1", "a/1", "a/1", "b"], track=[1, 1, 2, 3])

    def names():
        return [one["person"] for one in listed(client)]

    assert "merge" in refusal(client.patch("/v1/persons/a%2F1", json={"name": "b"}), 409)
    refusal(client.patch("/v1/persons/nobody", json={"name": "b"}), 404)
    refusal(client.get("/v1/persons/nobody"), 404)
    refusal(client.patch("/v1/sightings", json={"person": "c"}), 422)
    assert "camera" in refusal(client.patch("/v1/sightings?track=1", json={"person": "c"}), 422)
    assert names() == ["a/1", "a/1", "a/1", "b"]

    assert client.patch("/v1/persons/a%2F1", json={"name": "c"}).json()["sightings"] == 3
    assert client.patch("/v1/persons/b", json={"name": "c", "merge": True}).json()["sightings"] == 4
    assert client.patch("/v1/sightings?camera=door&track=1", json={"person": None}).is_success
    assert names() == [None, None, "c", "c"]
    entries = client.get("/v1/audit").json()["entries"]
    changed = [entry["sightings"] for entry in entries if entry["action"] == "label"]
    assert changed == [[1, 2, 3], [4], [1], [2]]


@on_sqlite
def test_an_old_name_leaves_the_files(client, settings):
    enrol(client, [picture(1)], person="former-name")
    client.patch("/v1/persons/former-name", json={"name": "visitor-1"}).raise_for_status()
    assert b"former-name" not in on_disk(settings.data)


@on_sqlite
def test_a_page_reads_only_what_it_spans(client):
    """Work is counted in SQLite's own steps, of which reading every row takes several each."""
    size, time = 20_000, datetime.fromisoformat("2027-01-01T00:00Z")
    same = {"captured_at": time, "condition": "colour", "hash_order": 0}
    same |= dict.fromkeys(["grey", "timed", "relabelled"], False)
    rows = [
        {"id": n + 1, "camera": f"c{n % 2}", "track": f"t{n // 10}", "person": f"p{n // 40}"}
        | {"track_id": n // 10 * 2 + n % 2, **same}
        for n in range(size)
    ]
    with client.app.state.service.database.write() as connection:
        connection.execute(insert(sightings), rows)
        hundreds, cursor = [], Cursor(size // 2, 2, newest_first=True)
        connection.connection.set_progress_handler(lambda: hundreds.append(1), 100)
        for selection in (
            Selection(max_id=size),
            Selection(["c1"]),
            Selection(["c1"], time, person="p3"),
            Selection(track="t3"),
        ):
            found = tracks.page(connection, selection, cursor, many=False)
            assert [one.sightings for one in found] == [5, 5]
        assert len(persons.summaries(connection, ["p30", "p31"])) == 2
        connection.connection.set_progress_handler(None, 0)
        connection.execute(text("DELETE FROM sightings"))
    assert 0 < 100 * len(hundreds) < size


@both_stores
def test_persons_are_found_and_ordered_whatever_their_case_and_accents(client):
    names = ["adam", "Émile", "Müller", "Søren", "Zoe"]
    enrol(client, [picture(1)] * 5, person=names[::-1])

    def found(**query):
        return [one["name"] for one in client.get("/v1/persons", params=query).json()["persons"]]

    assert (found(), found(after="Émile", limit=2)) == (names, names[2:4])
    for part, name in {"emile": "Émile", "MÜLLER": "Müller", "soren": "Søren"}.items():
        assert found(containing=part) == [name]
    assert client.get("/v1/persons", params={"after": "\U0010ffff"}).json()["total"] == 5


def test_a_change_is_refused_if_more_pass_than_were_counted(client):
    enrol(client, [picture(1)] * 2, person="ann")
    counted = {"person": "ann", "max_total": 1}
    refusal(client.delete("/v1/sightings", params=counted), 409)
    refusal(client.patch("/v1/sightings", params=counted, json={"person": None}), 409)
    assert client.delete("/v1/sightings", params=counted | {"max_total": 2}).status_code == 204
