"""Keys, scopes and the audit log, against one real server."""

import csv
import hashlib
import io
import json
import re
from contextlib import closing

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from app.api.access import GuardedRoute, guarded_router
from app.api.routes import console
from app.errors import SettingsError
from app.limits import Scope
from app.store import keys
from app.store.sqlite.database import SqliteDatabase
from tests.app.calls import enrol, found, on_disk, paused_app, picture, refusal, search
from tests.app.stores import both_stores
from tests.harness.server import Server, resight

PUBLIC = {"/healthz", "/readyz", "/openapi.json", *console.PATHS}
BELOW_ADMIN = {
    **dict.fromkeys(["get_detector", "detect_people"], frozenset({"enrol", "search"})),
    **dict.fromkeys(
        ["start_watch", "list_watches", "get_watch", "end_watch"], frozenset({"search"})
    ),
    **dict.fromkeys(["get_traffic", "get_watched_picture"], frozenset({"search"})),
    **dict.fromkeys(["list_alerts", "stream_alerts"], frozenset({"search"})),
    **dict.fromkeys(["enrol", "look_up_keys", "look_up_recordings"], frozenset({"enrol"})),
    "list_pairs": {"search"},
    **dict.fromkeys(["get_site", "get_training", "get_revision"], frozenset({"search"})),
    **dict.fromkeys(["list_visits", "count_flows", "export_flows"], frozenset({"search"})),
    **dict.fromkeys(["get_report", "report_with_probe"], frozenset({"search"})),
    **dict.fromkeys(
        ["search", "list_sightings", "get_sighting", "get_crop", "list_cameras"],
        frozenset({"search"}),
    ),
    **dict.fromkeys(["get_bundle", "get_switch", "get_metrics"], frozenset({"enrol", "search"})),
    **dict.fromkeys(["list_tracks", "list_persons", "get_person"], frozenset({"search"})),
    **dict.fromkeys(["get_key", "list_jobs"], frozenset({"enrol", "search"})),
}


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@pytest.fixture(scope="module")
def server(tmp_path_factory, tiny_bundle):
    data = tmp_path_factory.mktemp("access") / "data"
    with closing(SqliteDatabase(data / "gallery.db")) as database, database.write() as connection:
        secrets = {scope: keys.create(connection, f"={scope}-key", [scope]) for scope in Scope}
    with Server(data, bundle=tiny_bundle, allowed_hosts="one.example, Resight.example") as server:
        server.secrets = secrets
        yield server


@pytest.fixture
def admin(server):
    with server.connect() as client:
        client.headers.update(bearer(server.secrets["admin"]))
        yield client


def test_every_route_is_guarded(server, client):
    walked = set()
    for route in iter_route_contexts(client.app.routes):
        path = re.sub(r"\{.*?\}", "999", route.path)
        for method in route.methods:
            if route.path in PUBLIC:
                assert server.client.request(method, path).is_success
                continue
            walked.add(route.name)
            for headers in (
                {},
                bearer("resight_wrong"),
                {"Authorization": server.secrets["admin"]},
            ):
                reply = server.client.request(method, path, headers=headers)
                refusal(reply, 401)
                assert reply.headers["www-authenticate"] == "Bearer"
            for scope, secret in server.secrets.items():
                with server.client.stream(method, path, headers=bearer(secret)) as reply:
                    status = reply.status_code  # A stream of alerts has no end.
                allowed = scope == "admin" or scope in BELOW_ADMIN.get(route.name, ())
                assert (status not in (401, 403)) == allowed, (route.name, scope)
    assert walked > BELOW_ADMIN.keys()


def test_a_route_that_states_no_scope_is_for_admins(client):
    router = guarded_router("/v1/new", "new")
    router.get("")(lambda: "reached")
    assert isinstance(router.routes[0], GuardedRoute)
    client.app.include_router(router)
    with client.app.state.service.database.write() as connection:
        secret = keys.create(connection, "most", [Scope.ENROL, Scope.SEARCH])
    assert "'admin'" in refusal(client.get("/v1/new", headers=bearer(secret)), 403)


def test_keys_are_created_and_revoked_while_serving(server):
    created = resight("keys", "create", "gate", "--scope", "search", "--data", server.data)
    secret = created.stdout.strip()
    assert server.client.get("/v1/cameras", headers=bearer(secret)).is_success
    assert resight("keys", "revoke", "gate", "--data", server.data).returncode == 0
    assert "revoked" in refusal(server.client.get("/v1/cameras", headers=bearer(secret)), 401)
    assert re.search(
        r"gate\tsearch\t.*\trevoked", resight("keys", "list", "--data", server.data).stdout
    )
    assert secret.encode() not in on_disk(server.data) + server.log.read_bytes()


@both_stores
def test_revoking_the_last_key_does_not_open_the_server(client):
    with client.app.state.service.database.write() as connection:
        keys.create(connection, "only", [Scope.ADMIN])
        keys.revoke(connection, "only")
    refusal(client.get("/v1/cameras"), 401)


@pytest.mark.parametrize("wide", [{"host": "0.0.0.0"}, {"allowed_hosts": {"resight.example"}}])
def test_a_server_that_others_can_reach_needs_a_key(settings, wide):
    with pytest.raises(SettingsError, match="resight keys create"):
        paused_app(settings.model_copy(update=wide))


def test_a_server_with_no_key_refuses_a_proxy(client):
    assert "key" in refusal(client.get("/v1/cameras", headers={"X-Forwarded-For": "::1"}), 403)


def test_the_first_key_can_be_written_to_a_file_once(settings, caplog):
    file = settings.data / "first.key"
    settings = settings.model_copy(update={"host": "0.0.0.0", "first_key_file": file})
    with TestClient(paused_app(settings)) as client:
        refusal(client.get("/v1/audit"), 401)
    secret = file.read_text().strip()
    assert file.stat().st_mode & 0o077 == 0
    assert str(file) in caplog.text
    assert secret not in caplog.text
    file.unlink()
    with TestClient(paused_app(settings)) as client:
        assert client.get("/v1/audit", headers=bearer(secret)).is_success
    assert not file.exists()


def test_web_pages_elsewhere_are_refused(admin):
    for host in ("localhost:8000", "127.0.0.1:8000", "[::1]:8000", "resight.example"):
        own = {"Host": host, "Origin": f"http://{host}"}
        assert admin.get("/v1/cameras", headers=own).status_code == 200
    for host in ("other.example", "127.0.0.1.other.example:8000"):
        reply = admin.get("/v1/cameras", headers={"Host": host})
        assert "RESIGHT_ALLOWED_HOSTS" in refusal(reply, 403)
    for origin in ("https://other.example", "http://127.0.0.1:1", "null"):
        assert origin in refusal(admin.post("/v1/search", headers={"Origin": origin}), 403)


def test_the_audit_log_says_who_did_what(admin):
    first, second = (one["id"] for one in enrol(admin, [picture(1), picture(2)], person="private"))
    returned = found(search(admin, [picture(2)]))
    admin.get("/v1/export?person=private")
    admin.get("/v1/audit")
    admin.patch(f"/v1/sightings/{first}", json={"track": "private"})
    admin.delete("/v1/persons/private")

    page = admin.get("/v1/audit?order=newest&limit=4").json()
    assert [(one["action"], one["probe"], one["sightings"]) for one in page["entries"]] == [
        ("delete", None, [first, second]),
        ("label", None, [first]),
        ("export", None, [first, second]),
        ("search", hashlib.sha256(picture(2)).hexdigest(), returned),
    ]
    bundle = admin.get("/v1/bundle").json()["id"]
    assert {(one["key"], one["bundle"]) for one in page["entries"]} == {("=admin-key", bundle)}

    text = admin.get("/v1/audit/export", params={"since": page["entries"][-1]["time"]}).text
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["action"] for row in rows] == ["search", "export", "label", "delete"]
    assert (rows[0]["key"], json.loads(rows[0]["sightings"])) == ("'=admin-key", returned)
    assert "private" not in text


def test_the_log_is_json_and_holds_no_name_or_key(server, admin):
    enrol(admin, [picture(1)], "private%2Fcamera", person="private")
    assert admin.get("/v1/cameras").json()["cameras"][0]["name"] == "private%2Fcamera"
    admin.delete("/v1/persons/private")
    admin.get("/private?person=private")
    text = server.log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert ("enrol", 201) in {(line.get("route"), line.get("status")) for line in lines}
    assert not any(secret in text for secret in ("private", "admin-key", *server.secrets.values()))
