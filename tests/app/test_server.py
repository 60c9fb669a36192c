import subprocess
import sys

import pytest
from fastapi.testclient import TestClient
from pydantic import ValidationError

from app.settings import Settings
from models.errors import ChoiceError
from tests.app.calls import enrol, paused_app, picture, refusal, search
from tests.app.stores import both_stores


def test_the_server_imports_no_training_code():
    check = "import sys, app.api.main; sys.exit(bool({'torch', 'offline'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_health(client):
    assert client.get("/healthz").json() == client.get("/readyz").json() == {"status": "ok"}


def test_routing_errors_are_problem_documents(client):
    refusal(client.get("/v1/nothing"), 404)
    reply = client.get("/v1/search")
    refusal(reply, 405)
    assert reply.headers["allow"] == "POST"


def test_openapi_describes_uploads_and_problems(client):
    document = client.get("/openapi.json").json()
    for path in ("/v1/search", "/v1/cameras/{camera}/sightings"):
        operation = document["paths"][path]["post"]
        assert list(operation["requestBody"]["content"]) == ["multipart/form-data"]
        assert list(operation["responses"]["4XX"]["content"]) == ["application/problem+json"]
    assert "HTTPValidationError" not in document["components"]["schemas"]


def test_the_database_may_be_another_sqlite_file(tmp_path, bundle):
    settings = Settings(
        data=tmp_path / "unused", database=f"sqlite:///{tmp_path}/other.db", bundle=bundle
    )
    with TestClient(paused_app(settings)) as client:
        enrol(client, [picture(1)])
    assert (tmp_path / "other.db").exists()
    assert not settings.data.exists()
    for url in ("mysql:///resight", "sqlite:///:memory:", "gallery.db"):
        with pytest.raises(ValidationError, match="expected sqlite:///"):
            Settings(database=url)


def test_help_imports_nothing_heavy():
    heavy = "{'faiss', 'fastapi', 'numpy', 'pydantic', 'sqlalchemy'}"
    check = f"import sys, app.cli; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_an_unknown_provider_is_refused_and_leaves_the_gallery_free(settings):
    settings = settings.model_copy(update={"bundle": None, "light": True})  # It has a network.
    with pytest.raises(ChoiceError, match="no provider 'Abacus'"):
        paused_app(settings.model_copy(update={"provider": "Abacus"}))
    with TestClient(paused_app(settings)) as client:
        assert client.get("/readyz").is_success


@both_stores
def test_metrics_time_each_stage_and_name_no_camera(client):
    enrol(client, [picture(1)], "private-camera")
    search(client, [picture(1)])
    text = client.get("/metrics").text
    for stage in ("enrol_embed", "enrol_store", "search_embed", "search_nearest", "search_rank"):
        assert f'resight_stage_seconds_count{{stage="{stage}"}}' in text
    assert 'resight_request_seconds_count{route="enrol",status="201"}' in text
    assert "resight_sightings 1.0" in text
    assert "private" not in text
