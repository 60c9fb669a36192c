"""Alerts posted to a receiver of the test's own."""

import base64
import hmac
import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest
from fastapi.testclient import TestClient
from pydantic import ValidationError
from sqlalchemy import select

from app.jobs import webhook
from app.settings import Settings
from app.store import tables
from tests.app.calls import eventually, jobs, paused_app, settle
from tests.app.clients.stand_in import StandIn
from tests.app.stores import both_stores
from tests.app.test_watches import look, returns, watch

SECRET = b"thirty-two bytes for the tests.."


@contextmanager
def alerting(settings, url, cameras=1):
    """A server that has raised an alert at each of some cameras."""
    secret = f"whsec_{base64.b64encode(SECRET).decode()}"
    hooked = settings.model_copy(update={"webhook_url": url, "webhook_secret": secret})
    with TestClient(paused_app(hooked)) as client:
        returns(client, "a"), watch(client, person="Ann")
        for camera in range(cameras):
            returns(client, "b", f"camera-{camera}")
        look(client)
        yield client


@contextmanager
def receiver(*statuses, headers=None):
    """Gives its address and its calls. The last status repeats."""
    calls = []

    def receive(_, __, sent, body):
        calls.append((sent, body))
        return statuses[min(len(calls), len(statuses)) - 1], b"", headers or {}

    with StandIn(receive) as stand_in:
        yield stand_in.url, calls


def deliveries(client):
    return [one["delivery"] for one in client.get("/v1/alerts").json()["alerts"]]


def waits(client):
    """In seconds from each alert to its next try."""
    with client.app.state.service.database.read() as connection:
        rows = connection.execute(select(tables.alerts).order_by(tables.alerts.c.id))
        return [(row.due - row.created_at).total_seconds() for row in rows]


@both_stores
def test_the_webhook_is_signed_and_tried_again(settings, monkeypatch):
    monkeypatch.setattr(webhook, "RETRIES", [0])
    with receiver(500, 200) as (url, calls), alerting(settings, url) as client:
        settle(client)
        assert deliveries(client) == ["delivered"]
    (first, _), (headers, body) = calls
    signed = f"{first['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = base64.b64encode(hmac.digest(SECRET, signed, "sha256")).decode()
    assert headers["webhook-signature"] == f"v1,{digest}"
    assert json.loads(body)["data"]["sighting"]["track"] == "b"


def test_a_receiver_that_is_gone_is_sent_no_more(settings):
    with receiver(410) as (url, calls), alerting(settings, url, 2) as client:
        settle(client)
        assert (deliveries(client), len(calls)) == (["failed"] * 2, 1)


@pytest.mark.parametrize("as_date", [False, True])
def test_a_receiver_is_left_alone_for_as_long_as_it_asks(settings, as_date):
    after = format_datetime(datetime.now(UTC) + timedelta(hours=1), True) if as_date else "3600"
    with (
        receiver(503, headers={"Retry-After": after}) as (url, calls),
        alerting(settings, url, 2) as client,
    ):
        settle(client)
        assert (deliveries(client), len(calls)) == (["retrying", "pending"], 1)
        assert waits(client)[0] > 3000


def test_a_date_with_no_zone_is_in_utc(monkeypatch):
    reply = httpx.Response(
        503, headers={"Retry-After": time.asctime(time.gmtime(time.time() + 600))}
    )
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EAST-9")
        time.tzset()
        pause = webhook._pause(reply)
    time.tzset()
    assert 0 < pause <= 600


def test_a_redirect_is_not_followed(settings):
    with (
        receiver(200) as (elsewhere, led),
        receiver(307, headers={"Location": elsewhere}) as (url, _),
        alerting(settings, url) as client,
    ):
        settle(client)
        assert (deliveries(client), led) == (["retrying"], [])


def test_retries_are_spread_out(settings, monkeypatch):
    monkeypatch.setattr(webhook, "RETRIES", [10**6])
    with receiver(500) as (url, _), alerting(settings, url, 6) as client:
        settle(client)
        own = sorted(waits(client))
    assert 0.8e6 < own[0] < own[-1] - 1000 < 1.2e6


@pytest.mark.parametrize("patience", [0.2, 3600])
def test_a_receiver_that_never_finishes_holds_up_no_alert_and_no_shutdown(
    settings, monkeypatch, patience
):
    def stall():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as caller, suppress(OSError):
                    called.set()
                    while True:
                        caller.sendall(b"HTTP/1.1 102 Processing\r\n\r\n")
                        time.sleep(0.02)

    monkeypatch.setattr(webhook, "PATIENCE", patience)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        called, url = threading.Event(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=stall, daemon=True).start()
        with alerting(settings, url, 2) as client:
            jobs(client).start()
            expected = ["retrying" if patience < 1 else "pending"] * 2
            eventually(lambda: called.is_set() and deliveries(client) == expected)


def test_webhook_settings_are_checked_at_the_start():
    for fields, cause in [
        ({"webhook_url": "127.0.0.1/hook"}, "http://"),
        ({"webhook_url": "http://127.0.0.1/hook"}, "RESIGHT_WEBHOOK_SECRET"),
        ({"webhook_url": "http://127.0.0.1/hook", "webhook_secret": "not base 64"}, "base 64"),
    ]:
        with pytest.raises(ValidationError, match=cause):
            Settings(**fields)
