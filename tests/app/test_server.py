import subprocess
import sys

import httpx
import pytest
from fastapi.testclient import TestClient
from pydantic import ValidationError

from app.cli.serve import serve as serve_command
from app.main import create_app
from app.settings import Settings
from tests.app.calls import enrol, found, picture, refusal, search, try_enrol


def test_a_real_server_enrols_and_searches(serve, settings):
    with serve(settings.bundle) as url, httpx.Client(base_url=url, trust_env=False) as client:
        enrol(client, [picture(1), picture(2)])
        assert found(search(client, [picture(2)])) == [2, 1]
        # Checked here because TestClient decodes a path twice.
        assert enrol(client, [picture(1)], "a%2Fb")[0]["camera"] == "a%2Fb"


@pytest.mark.parametrize(("host", "warns"), [("127.0.0.1", False), ("0.0.0.0", True)])
def test_listening_widely_gives_a_warning(tmp_path, monkeypatch, capsys, host, warns):
    monkeypatch.setattr("uvicorn.run", lambda app, **_: app.state.gallery.close())
    serve_command(host=host, data=tmp_path)
    assert ("no authentication" in capsys.readouterr().err) == warns


def test_the_server_imports_no_training_code():
    check = "import sys, app.main; sys.exit(bool({'torch', 'offline'} & set(sys.modules)))"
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


def test_web_pages_elsewhere_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_ALLOWED_HOSTS", "one.example, Resight.example")
    with TestClient(create_app(Settings(data=tmp_path, host="0.0.0.0"))) as client:
        for host in ("localhost:8000", "127.0.0.1:8000", "[::1]:8000", "resight.example"):
            own = {"Host": host, "Origin": f"http://{host}"}
            assert client.get("/v1/cameras", headers=own).status_code == 200
        for host in ("other.example", "127.0.0.1.other.example:8000"):
            reply = client.get("/v1/cameras", headers={"Host": host})
            assert "RESIGHT_ALLOWED_HOSTS" in refusal(reply, 403)
        for origin in ("https://other.example", "http://testserver:3000", "null"):
            assert origin in refusal(client.post("/v1/search", headers={"Origin": origin}), 403)


def test_long_bodies_are_refused_whether_declared_or_streamed(tmp_path):
    with TestClient(create_app(Settings(data=tmp_path, max_body_bytes=1000))) as client:
        assert "1,000 bytes" in refusal(try_enrol(client, [picture(1)]), 413)
        streamed = client.patch("/v1/sightings/1", content=iter([b" " * 600] * 2))
        assert "1,000 bytes" in refusal(streamed, 413)


def test_the_database_may_be_another_sqlite_file(tmp_path):
    settings = Settings(data=tmp_path / "unused", database=f"sqlite:///{tmp_path}/other.db")
    with TestClient(create_app(settings)) as client:
        enrol(client, [picture(1)])
    assert (tmp_path / "other.db").exists()
    assert not settings.data.exists()
    for url in ("postgresql:///resight", "sqlite:///:memory:", "gallery.db"):
        with pytest.raises(ValidationError, match="only an SQLite file"):
            Settings(database=url)
