"""Sending alerts to the server's webhook, signed as Standard Webhooks lays down."""

import asyncio
import base64
import hmac
import json
import logging
import random
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus

import httpx

from app.gallery.gallery import Gallery
from app.schemas import Action, Alert
from app.store import alerts

_log = logging.getLogger(__name__)

RETRIES = (2, 10, 60, 300, 1800, 7200, 18_000, 36_000, 36_000)
"""Seconds to wait after each failure, give or take the jitter. They come to a little over a day."""
JITTER = 0.2
PATIENCE = 15
"""Seconds for a whole call, however often the receiver says that it is still at work."""
_OVERLOADED = {HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT}
_POLL_SECONDS = 0.1


class Webhook:
    """The job. What a receiver asks of it holds for every alert, until the server stops."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._gone, self._resume_at = gallery, False, datetime.now(UTC)

    def step(self) -> int:
        """Send one alert that is due. A kill can send it twice, under the same `webhook-id`."""
        database, url = self._gallery.database, self._gallery.settings.webhook_url
        if not url or datetime.now(UTC) < self._resume_at:
            return 0
        with database.read() as connection:
            if not (waiting := alerts.next_due(connection, datetime.now(UTC))):
                return 0
        (alert, attempts), delivery, due = waiting, "failed", None
        if not self._gone and self._deliver(url, alert):
            delivery = "delivered"
        elif not self._gone and attempts < len(RETRIES):
            wait = timedelta(seconds=RETRIES[attempts] * random.uniform(1 - JITTER, 1 + JITTER))
            delivery, due = "retrying", max(datetime.now(UTC), self._resume_at) + wait
        with database.write() as connection:
            alerts.note_attempt(connection, alert.id, delivery, due)
        return 1

    def _deliver(self, url: str, alert: Alert) -> bool:
        """The log leaves out the address, since that can hold a secret."""
        self._gallery.disclose(Action.LIST, None, [alert.sighting.id])
        try:
            reply = asyncio.run(self._call(url, alert))
        except (httpx.HTTPError, TimeoutError) as error:
            fault = type(error).__name__
        else:
            if reply.is_success:
                return True
            self._gone = reply.status_code == HTTPStatus.GONE
            self._resume_at = datetime.now(UTC) + timedelta(seconds=_pause(reply))
            fault = f"it answered {reply.status_code}"
        end = "; no more are sent until the server is restarted" if self._gone else ""
        _log.warning("The webhook did not take alert %d: %s%s", alert.id, fault, end)
        return False

    async def _call(self, url: str, alert: Alert) -> httpx.Response:
        async with asyncio.timeout(PATIENCE):
            sending = asyncio.create_task(_send(url, self._gallery.settings.webhook_key, alert))
            while not (await asyncio.wait([sending], timeout=_POLL_SECONDS))[0]:
                self._gallery.check_open()
            return sending.result()


def signature(secret: bytes, id: str, timestamp: int, body: bytes) -> str:
    """The value of `webhook-signature`."""
    digest = hmac.digest(secret, f"{id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


async def _send(url: str, secret: bytes, alert: Alert) -> httpx.Response:
    """No proxy is used, no redirect is followed, and the reply's body is not read."""
    data = alert.model_dump(mode="json", exclude={"delivery"})
    body = json.dumps({"type": "alert.created", "timestamp": data["created_at"], "data": data})
    # The time keeps apart the alerts of two galleries, or of one that was restored.
    id, now = f"alert_{alert.id}_{alert.created_at:%Y%m%d%H%M%S%f}", datetime.now(UTC).timestamp()
    headers = {
        "Content-Type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": signature(secret, id, int(now), body.encode()),
    }
    async with (
        httpx.AsyncClient(verify=_tls(), timeout=None, trust_env=False) as http,
        http.stream("POST", url, content=body, headers=headers) as reply,
    ):
        return reply


def _pause(reply: httpx.Response) -> float:
    """For how many seconds a receiver is to be left alone, up to the longest wait."""
    asked = reply.headers.get("Retry-After", "")
    seconds = float(asked) if asked.isdecimal() else RETRIES[0] * (reply.status_code in _OVERLOADED)
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(asked)  # The oldest form names no zone, and is in UTC too.
        seconds = (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 0), RETRIES[-1])


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
