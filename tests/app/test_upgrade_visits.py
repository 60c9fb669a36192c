"""A gallery of schema 002, on each store, whose site and visits are out of date."""

import subprocess
import sys

from alembic import command
from alembic.config import Config
from fastapi.testclient import TestClient
from sqlalchemy import NullPool, create_engine, make_url, text

from tests.app.calls import listed, paused_app, settle
from tests.app.stores import both_stores
from tests.app.test_upgrade import KILLED, released  # noqa: F401
from tests.app.test_visits import visits

AS_IT_RAN = [
    "INSERT INTO sites SELECT active, 1, '[12, 11, 0, 0]', 8, 1, 0, :junk FROM gallery",
    "UPDATE gallery SET linked_basis = active || ' 0 0', linked_site = 1",
    "INSERT INTO visits VALUES (4, 1, 1, 1)",  # Eight days apart.
    "INSERT INTO unlinked VALUES (1, 1, FALSE)",
    "UPDATE tracks SET recording = 'a.mp4' WHERE id = 1",
    """UPDATE sightings SET recording = 'a.mp4', "offset" = id WHERE track_id = 1""",
]


@both_stores
def test_the_site_is_learned_and_the_visits_are_linked_anew(released, store):  # noqa: F811
    url = make_url(released.database)
    url = url if store == "sqlite" else url.set(drivername="postgresql+psycopg")
    with create_engine(url, poolclass=NullPool).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "app.store:migrations")
        command.upgrade(config, "002")
        for statement in AS_IT_RAN:
            connection.execute(text(statement), {"junk": b"an older format"})
    assert subprocess.run([sys.executable, "-c", KILLED, released.database]).returncode == -9
    with TestClient(paused_app(released)) as client:
        settle(client)
        assert len(listed(client)) == 11
        assert client.get("/v1/site").json()["tracks"] == 8
        assert not client.get("/v1/flows").json()["linking"]
        assert not any({1, 4} <= {*one} for one in visits(client))
        with client.app.state.service.database.read() as connection:
            query = "SELECT first_offset, last_offset FROM tracks WHERE id = 1"
            assert connection.execute(text(query)).one() == (1, 3)
