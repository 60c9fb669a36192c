from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from app.main import create_app
from app.settings import Settings
from benchmarks.server import Server
from tests.fixtures.tiny import write_tiny_bundle


@pytest.fixture(scope="session")
def tiny_bundle(tmp_path_factory):
    return write_tiny_bundle(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def other_bundle(tmp_path_factory):
    """Its vectors have another length, so that mixing the two up cannot go unnoticed."""
    return write_tiny_bundle(tmp_path_factory.mktemp("other"), dimensions=21)


@pytest.fixture
def bundle(tiny_bundle):
    """A module that needs every method overrides this with the starter."""
    return tiny_bundle


@pytest.fixture
def settings(tmp_path, bundle):
    return Settings(data=tmp_path / "data", bundle=bundle)


@pytest.fixture
def client(settings):
    with TestClient(create_app(settings)) as client:
        yield client


@pytest.fixture
def serve(tmp_path_factory):
    """`with serve(bundle) as url:` runs a real server on an empty gallery."""

    @contextmanager
    def start(bundle):
        with Server(tmp_path_factory.mktemp("server") / "data", bundle=bundle) as server:
            yield server.url

    return start
