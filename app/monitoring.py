"""The log, as one JSON object a line, and metrics. Neither holds a picture, API key or name."""

import json
import logging
import time
import traceback
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from http import HTTPStatus

from prometheus_client import Gauge, Histogram
from sqlalchemy.exc import OperationalError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import BusyError, DiskFullError, GalleryError

_log = logging.getLogger("app.requests")

_NAMELESS = (BusyError, DiskFullError, GalleryError, OperationalError, OSError)
"""Errors whose messages quote no request. Any other's might, and is left out."""

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_STAGES = Histogram("resight_stage_seconds", "Time in each stage.", ["stage"], buckets=_SECONDS)

REQUESTS = Histogram(
    "resight_request_seconds", "Time to answer.", ["route", "status"], buckets=_SECONDS
)
SIGHTINGS = Gauge("resight_sightings", "Sightings in the database.")
INDEXED = Gauge("resight_indexed_sightings", "Sightings in the index.")
CAMERAS = Gauge("resight_cameras", "Cameras that have sightings.")


def stage(name: str) -> AbstractContextManager[object]:
    """Time a block."""
    return _STAGES.labels(name).time()


def log_as_json() -> None:
    """Send every library's log, and Python's warnings, to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    for name in ("app", "uvicorn"):
        logging.getLogger(name).setLevel(logging.INFO)


class JsonFormatter(logging.Formatter):
    """Adds the members of a record's `details`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "details", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = repr(error) if isinstance(error, _NAMELESS) else type(error).__name__
            line["traceback"] = traceback.format_tb(error.__traceback__)
        return json.dumps(line)


class RequestLog:
    """Log and time each request by its route's name, since a path or query may hold a person's."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), int(HTTPStatus.INTERNAL_SERVER_ERROR)

        async def send_and_watch(message: Message) -> None:
            nonlocal status
            status = int(message.get("status", status))
            await send(message)

        try:
            return await self._app(scope, receive, send_and_watch)
        finally:
            seconds, route = time.perf_counter() - start, getattr(scope.get("route"), "name", "")
            REQUESTS.labels(route, status).observe(seconds)
            details = {"route": route, "status": status, "ms": round(1000 * seconds, 1)}
            _log.info("request", extra={"details": details})
