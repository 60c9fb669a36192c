"""No caller can use up what another needs."""

import resource
from contextlib import ExitStack, closing
from unittest.mock import Mock

import anyio
import httpx
import pytest
from starlette.exceptions import HTTPException

from app.api.capacity import BodyLimit, Lane
from app.errors import BusyError
from app.gallery import watches
from app.limits import MAX_STREAMS, SMALL_BODY_BYTES
from app.store import keys
from app.store.sqlite.database import SqliteDatabase
from tests.app.calls import enrol, keyed, picture, refusal
from tests.app.test_review import pairs
from tests.harness.server import Server


def test_each_key_has_its_own_watches_and_only_an_admin_learns_whose(client, monkeypatch):
    monkeypatch.setattr(watches, "MAX_WATCHES", 1)
    enrol(client, [picture(1)])
    for headers in (keyed(client, "search"), keyed(client, "admin")):
        first, second = (
            client.post("/v1/watches", data={"sighting": 1}, headers=headers) for _ in range(2)
        )
        assert first.status_code == 201
        assert "limit" in refusal(second, 422)
    for name, told in (("admin-2", ["search", "admin"]), ("search-2", [None, None])):
        headers = keyed(client, name.removesuffix("-2"), name)
        assert [
            w["key"] for w in client.get("/v1/watches", headers=headers).json()["watches"]
        ] == told


def test_each_key_has_its_own_streams(tmp_path, tiny_bundle):
    with closing(SqliteDatabase(tmp_path / "gallery.db")) as database, database.write() as writing:
        secrets = {scope: keys.create(writing, scope, [scope]) for scope in ("search", "admin")}

    def stream(scope):
        headers = {"Authorization": f"Bearer {secrets[scope]}"}
        return opened.enter_context(client.stream("GET", "/v1/alerts/stream", headers=headers))

    with ExitStack() as opened:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_STREAMS, files[1]))  # Too few, if kept.
        try:
            server = opened.enter_context(Server(tmp_path, bundle=tiny_bundle))
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, files)
        unbounded = httpx.Limits(max_connections=None)
        client = httpx.Client(base_url=server.url, limits=unbounded, trust_env=False, timeout=60)
        opened.enter_context(client)
        statuses = [stream("search").status_code for _ in range(MAX_STREAMS + 1)]
        assert statuses == [200] * MAX_STREAMS + [503]
        assert stream("admin").status_code == 200


def test_one_keys_stalled_uploads_leave_room_for_anothers():
    size, outcomes = 2 * SMALL_BODY_BYTES, []

    async def hold(_, receive, __):
        await receive()
        outcomes.append(200)
        await anyio.sleep_forever()

    async def most_of_a_body():
        return {"body": bytes(size - 1), "more_body": True}

    async def upload(limit, key):
        scope = {"type": "http", "headers": [(b"content-type", b"multipart/form-data")]}
        try:
            await limit(scope | {"state": {"call": Mock(key=key)}}, most_of_a_body, None)
        except HTTPException as refused:
            outcomes.append(refused.status_code)

    async def in_turn(*callers):
        limit = BodyLimit(hold, size)
        async with anyio.create_task_group() as uploads:
            for key in callers:
                uploads.start_soon(upload, limit, key)
                await anyio.wait_all_tasks_blocked()
            uploads.cancel_scope.cancel()

    anyio.run(in_turn, "flood", "flood", "flood", "admin", "admin")
    assert outcomes == [200, 200, 503, 200, 503]


def test_each_key_has_its_own_place_in_a_queue():
    lane = Lane(1)
    with lane.place("flood"), lane.place("admin"), pytest.raises(BusyError), lane.place("flood"):
        pass


@pytest.mark.parametrize(("scope", "people"), [("search", 3), ("admin", 12), ("admin", 25)])
def test_two_long_looks_at_the_queue_leave_pairs_to_review(client, scope, people):
    for camera in ("door", "yard"):
        enrol(client, [picture(n) for n in range(people)], camera)
    client.headers.update(keyed(client, scope, "greedy"))
    for session in ("one", "two"):
        pairs(client, limit=100, session=session)
    client.headers.update(keyed(client, "admin"))
    assert len(pairs(client, limit=3, session="mine")) == 3
