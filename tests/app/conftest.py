import os
from contextlib import closing, contextmanager

import pytest
from fastapi.testclient import TestClient

from app.settings import Settings
from app.store.opening import open_database
from tests.app.calls import paused_app
from tests.fixtures.tiny import write_small_bundle, write_tiny_bundle
from tests.harness.postgres import MISSING, Postgres, programs
from tests.harness.server import Server


@pytest.fixture(scope="session")
def tiny_bundle(tmp_path_factory):
    return write_tiny_bundle(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def other_bundle(tmp_path_factory):
    """Its vectors have another length, so that mixing the two up cannot go unnoticed."""
    return write_tiny_bundle(tmp_path_factory.mktemp("other"), dimensions=21)


@pytest.fixture(scope="session")
def small_bundle(tmp_path_factory):
    return write_small_bundle(tmp_path_factory.mktemp("small"))


@pytest.fixture
def bundle(small_bundle):
    """A module that needs every method overrides this with the starter."""
    return small_bundle


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(MISSING)
    with Postgres(fsync="off", full_page_writes="off", autovacuum="off") as server:
        yield server


@pytest.fixture(scope="session")
def migrated(postgres):
    url = postgres.create()
    with closing(open_database(Settings(database=url))):
        return url


@pytest.fixture
def store():
    """Tests choose others with the marks in `tests.app.stores`."""
    return os.environ.get("TEST_STORE", "sqlite")


@pytest.fixture
def settings(request, store, tmp_path, bundle):
    if store == "sqlite":
        yield Settings(data=tmp_path / "data", bundle=bundle)
        return
    postgres = request.getfixturevalue("postgres")
    url = postgres.create(like=request.getfixturevalue("migrated"))
    (tmp_path / "data").mkdir()  # It must stay empty.
    yield Settings(data=tmp_path / "data", bundle=bundle, database=url)
    postgres.drop(url)


@pytest.fixture
def client(settings):
    with TestClient(paused_app(settings)) as client:
        yield client


@pytest.fixture
def serve(tmp_path_factory):
    """`with serve(bundle) as url:` runs a real server on an empty gallery."""

    @contextmanager
    def start(bundle):
        with Server(tmp_path_factory.mktemp("server") / "data", bundle=bundle) as server:
            yield server.url

    return start
