"""Several servers on one PostgreSQL database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
from fastapi.testclient import TestClient
from pydantic import ValidationError

from app.errors import GalleryError
from app.gallery import bundles, shortlist
from app.settings import Settings
from models.bundle_files import read_files
from tests.app.calls import (
    enrol,
    eventually,
    found,
    jobs,
    listed,
    paused_app,
    picture,
    refusal,
    search,
    settle,
    step,
    try_enrol,
)
from tests.app.stores import on_postgres
from tests.app.test_switch import begin, finish, id_of, progress
from tests.harness.disasters import outages
from tests.harness.postgres import Postgres
from tests.harness.server import free_port, resight
from tests.harness.traffic import Traffic


@pytest.fixture
def pair(settings, monkeypatch):
    """They run no jobs, so that nothing but a request can tell one of the other's changes."""
    monkeypatch.setattr(shortlist, "EXHAUSTIVE", 0)
    with TestClient(paused_app(settings)) as one, TestClient(paused_app(settings)) as other:
        yield one, other


def actions(client):
    return [entry["action"] for entry in client.get("/v1/audit").json()["entries"]]


def graphs(postgres, settings):
    query = "SELECT tablename FROM pg_tables WHERE tablename LIKE 'graph%'"
    return [name for (name,) in postgres.execute(query, settings.database)]


@on_postgres
def test_what_one_has_acknowledged_the_other_has_at_once(pair, settings):
    one, other = pair

    def agreed():
        answer, again = (search(c, [picture(2, 1)], camera="yard", limit=99) for c in (other, one))
        assert answer == again
        return answer

    enrol(one, [picture(person) for person in range(6)], key=list("abcdef"))
    assert sorted(found(agreed())) == [1, 2, 3, 4, 5, 6]
    [seventh] = enrol(one, [picture(2, 1)], "yard", key="g")
    assert enrol(other, [picture(2, 1)], "yard", key="g") == [seventh]
    one.patch("/v1/sightings/7", json={"person": "visitor-1"})
    assert found(agreed(), "person")[0] == "visitor-1"
    one.delete("/v1/sightings/3")
    assert sorted(found(agreed())) == [1, 2, 4, 5, 6, 7]
    refusal(try_enrol(other, [picture(2)], key="c"), 410)
    one.put("/v1/retention", json={"days": 3})
    assert other.get("/v1/retention").json()["days"] == 3
    assert actions(other)[:3] == ["label", "delete", "retention"]

    created = resight(
        "keys", "create", "gate", "--scope", "search", "--database", settings.database
    )
    assert settings.location in created.stderr
    for client in pair:
        refusal(client.get("/v1/cameras"), 401)
        headers = {"Authorization": f"Bearer {created.stdout.strip()}"}
        assert client.get("/v1/cameras", headers=headers).is_success


@on_postgres
def test_one_finishes_the_switch_that_the_other_began(
    pair, postgres, settings, other_bundle, monkeypatch
):
    monkeypatch.setattr(bundles, "BATCH", 3)
    one, other = pair
    enrol(one, [picture(person) for person in range(8)])
    begin(one, read_files(other_bundle))
    step(one, "switch")
    with one.app.state.service.database.alone("switch"):
        assert not step(other, "switch")
    assert progress(other)["embedded"] == 3
    finish(partial(step, other, "switch"))

    [late] = enrol(one, [picture(20)])
    for client in pair:
        answer = search(client, [picture(20)], camera="door")
        assert (answer["bundle"], found(answer)[0]) == (id_of(other_bundle), late["id"])
    other.post("/v1/bundle/revert")
    finish(partial(step, other, "switch"))
    assert one.get("/v1/bundle").json()["id"] == id_of(settings.bundle)
    assert len(found(search(one, [picture(20)]))) == 9


@on_postgres
def test_the_index_of_a_forgotten_bundle_is_dropped(
    pair, postgres, settings, other_bundle, monkeypatch
):
    monkeypatch.setattr(bundles, "BATCH", 1)
    client, _ = pair
    enrol(client, [picture(1)])
    begin(client, read_files(other_bundle))
    step(client, "switch")
    assert len(graphs(postgres, settings)) == 2
    client.post("/v1/bundle/revert")
    finish(partial(step, client, "switch"))
    assert graphs(postgres, settings) == [f"graph_{id_of(settings.bundle)}"]


@on_postgres
def test_a_job_links_rows_and_corrects_them_again_as_their_camera_grows(pair, postgres, settings):
    one, other = pair
    [table] = graphs(postgres, settings)

    def first_row():
        query = f"SELECT linked, v0::real[] FROM {table} WHERE id = 1"
        return postgres.execute(query, settings.database)[0]

    enrol(one, [picture(0)])
    assert not first_row()[0]
    settle(other)
    linked, vector = first_row()
    assert linked
    enrol(other, [picture(person) for person in range(1, 20)])
    settle(one)
    assert not np.allclose(first_row()[1], vector, atol=0.01)


def test_replicas_that_start_together_migrate_install_and_expire_once(postgres, bundle):
    settings = Settings(database=postgres.create(), bundle=bundle)
    with ThreadPoolExecutor(3) as pool, ExitStack() as stack:
        apps = pool.map(paused_app, [settings] * 3)
        clients = [stack.enter_context(TestClient(app)) for app in apps]
        for client in clients:
            jobs(client).start()
        assert progress(clients[0])["previous"] is None
        retries = pool.map(lambda c: enrol(c, [picture(1)], key="a", captured_at="1"), clients)
        assert [sighting["id"] for [sighting] in retries] == [1, 1, 1]
        list(pool.map(lambda client: client.put("/v1/retention", json={"days": 1}), clients))
        eventually(lambda: not listed(clients[0]))
        changes = [action for action in actions(clients[0]) if action != "list"]
        assert sorted(changes) == ["expire", *["retention"] * 3]


@pytest.mark.usefixtures("postgres")
def test_nothing_acknowledged_is_lost_to_a_kill_and_a_crash_of_the_database(tmp_path, bundle):
    with Postgres(fsync="off") as own:  # The system's cache outlives a process.
        assert list(outages(tmp_path, own, Traffic(), 1, bundle=bundle)) == [[]]
        assert own.url().split(":")[2].split("@")[0] not in (tmp_path / "survivor.log").read_text()


@on_postgres
def test_the_documented_vacuum_takes_a_deleted_name_out_of_the_tables_files(
    client, postgres, settings
):
    def run(*statements):
        return [postgres.execute(statement, settings.database) for statement in statements]

    def files():
        _, [(oid,)] = run(
            "CHECKPOINT", "SELECT oid FROM pg_database WHERE datname = current_catalog"
        )
        return b"".join(file.read_bytes() for file in (postgres.data / f"base/{oid}").iterdir())

    enrol(client, [picture(1)])
    enrol(client, [picture(2)] * 2, "secret-camera", person="secret-person", track="secret-track")
    run("ANALYZE")
    client.delete("/v1/persons/secret-person")
    assert b"secret-" in files()
    client.__exit__()
    run("VACUUM (FULL, ANALYZE)", "VACUUM FULL pg_statistic")
    assert b"secret-" not in files()


def test_a_database_that_cannot_be_used_is_named_without_its_password(postgres):
    postgres.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'")
    wrong = postgres.url().replace("postgres:", "postgres:hidden")
    for url, cause in [
        (postgres.url("latin"), "UTF8"),
        (postgres.url("missing"), "does not exist"),
        (wrong, "password authentication failed"),
        (f"postgresql://resight:hidden@127.0.0.1:{free_port()}/resight", "refused"),
    ]:
        with pytest.raises(GalleryError, match=cause) as error:
            paused_app(Settings(database=url))
        assert "hidden" not in str(error.value)
    with pytest.raises(ValidationError, match="malformed"):
        Settings(database="postgresql://resight@127.0.0.1:port/resight")
    assert "own tools" in resight("backup", "unused.db", "--database", wrong).stderr
