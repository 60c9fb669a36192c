"""Sending alerts to the server's webhook, signed as Standard Webhooks lays down."""

import base64
import hmac
import json
import logging
import ssl
from datetime import UTC, datetime, timedelta
from functools import cache

import httpx

from app.gallery.gallery import Gallery
from app.schemas import Action, Alert
from app.store import alerts

_log = logging.getLogger(__name__)

RETRIES = (2, 10, 60, 300, 1800, 7200, 18_000, 36_000, 36_000)
"""Seconds to wait after each failure. They come to a little over a day."""
_PATIENCE_SECONDS = 5


def deliver(gallery: Gallery) -> int:
    """Send one alert that is due. A kill can send it twice, under the same `webhook-id`."""
    url, secret = gallery.settings.webhook_url, gallery.settings.webhook_key
    if not url:
        return 0
    with gallery.database.read() as connection:
        if not (waiting := alerts.next_due(connection, datetime.now(UTC))):
            return 0
    (alert, attempts), delivery, due = waiting, "delivered", None
    gallery.disclose(Action.LIST, None, [alert.sighting.id])
    if fault := _send(url, secret, alert):
        _log.warning("The webhook did not take alert %d: %s", alert.id, fault)
        delivery = "failed"
        if attempts < len(RETRIES):
            delivery, due = "retrying", datetime.now(UTC) + timedelta(seconds=RETRIES[attempts])
    with gallery.database.write() as connection:
        alerts.note_attempt(connection, alert.id, delivery, due)
    return 1


def signature(secret: bytes, id: str, timestamp: int, body: bytes) -> str:
    """The value of `webhook-signature`."""
    digest = hmac.digest(secret, f"{id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def _send(url: str, secret: bytes, alert: Alert) -> str | None:
    """Say what went wrong, in words that leave out the address, since that can hold a secret."""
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
    try:  # No proxy is used, no redirect is followed, and the reply's body is not read.
        with (
            httpx.Client(verify=_tls(), timeout=_PATIENCE_SECONDS, trust_env=False) as http,
            http.stream("POST", url, content=body, headers=headers) as reply,
        ):
            return None if reply.is_success else f"it answered {reply.status_code}"
    except httpx.HTTPError as error:
        return type(error).__name__


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
