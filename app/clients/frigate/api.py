"""Frigate's HTTP API, from version 0.16 to 0.18."""

import ssl
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import RootModel, ValidationError

from app.clients.client import connect, place
from app.clients.errors import SourceError, UnavailableError
from app.clients.frigate.events import Listed, Stored
from app.errors import describe
from models.errors import ResightError

_Reply = TypeVar("_Reply")

PAGE = 100
_MOMENT = 0.001  # Seconds; less than there are between two frames.


class FrigateError(ResightError):
    """A request about one event failed. `Frigate.check` tells whether any other would too."""


class MissingError(FrigateError):
    """Frigate does not have what was asked for, or cannot read it."""


class Frigate:
    """Logs in whenever Frigate asks for it, so that an expired token is replaced."""

    def __init__(self, url: str, user: str | None, password: str, certificate: Path | None) -> None:
        if user and not password:
            raise SourceError("--frigate-user needs its password in RESIGHT_FRIGATE_PASSWORD")
        self._http = connect(url, _trusting(certificate) if certificate else None)
        self._name = f"Frigate at {place(self._http)}"
        self._login = {"user": user, "password": password} if user else None

    def close(self) -> None:
        self._http.close()

    def people(self, after: float, limit: int = PAGE) -> list[Listed]:
        """Return a page of the person events that started after a time, oldest first."""
        query = {"labels": "person", "after": after, "sort": "date_asc", "limit": limit}
        try:
            reply = self._request("GET", "events", params=query)
            return self._parse(reply, RootModel[list[Listed]])
        except FrigateError as error:
            raise UnavailableError(f"{error}; check --frigate-url and the login") from None

    def check(self) -> None:
        """Raise an UnavailableError unless Frigate itself answers at this address."""
        self.people(time.time(), limit=1)

    def snapshot(self, event: str) -> bytes:
        """Return the whole frame, with nothing drawn on it."""
        try:
            return self._request("GET", f"events/{event}/snapshot-clean.webp").content
        except MissingError:  # Before 0.17 it is a PNG.
            return self._request("GET", f"events/{event}/snapshot-clean.png").content

    def sub_label(self, event: str) -> str | None:
        return self._parse(self._request("GET", f"events/{event}"), RootModel[Stored]).sub_label

    def set_sub_label(self, event: str, name: str, score: float | None) -> None:
        body = {"subLabel": name, "subLabelScore": score or None}  # A score of 0 is refused.
        self._request("POST", f"events/{event}/sub_label", json=body)

    def _request(self, method: str, path: str, **options: Any) -> httpx.Response:
        reply = self._send(method, path, **options)
        if reply.status_code == HTTPStatus.UNAUTHORIZED:
            self._log_in()
            reply = self._send(method, path, **options)
        if reply.is_success:
            return reply
        if b"HTTPS port" in reply.content:  # The page of Frigate's nginx.
            raise UnavailableError(f"{self._name} wants https:// in --frigate-url")
        missing = reply.status_code in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND)
        fault = MissingError if missing else FrigateError
        raise fault(f"{self._name} answered {reply.status_code} for /api/{path}")

    def _log_in(self) -> None:
        if not self._login:
            raise UnavailableError(f"{self._name} asks for a login; give --frigate-user")
        reply = self._send("POST", "login", json=self._login)
        # The token comes as a cookie, whose name can be configured. A proxy may add its own.
        token = reply.cookies.get("frigate_token") or next(iter(reply.cookies.values()), None)
        if not reply.is_success or not token:
            raise UnavailableError(f"{self._name} answered {reply.status_code} to the login")
        self._http.headers["Authorization"] = f"Bearer {token}"

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._http.request(method, f"/api/{path}", **options)
        except httpx.RequestError as error:
            raise FrigateError(f"cannot reach {self._name}: {error}") from None

    def _parse(self, reply: httpx.Response, model: type[RootModel[_Reply]]) -> _Reply:
        try:
            return model.model_validate_json(reply.content).root
        except ValidationError as error:
            cause = describe(error.errors())
            raise FrigateError(f"{self._name} gave an unknown reply: {cause}") from None


def next_page(page: list[Listed], after: float) -> float | None:
    """Return the following page's `after`, or None at the end.

    People who enter in one frame share a start time and may straddle pages, so pages overlap.
    """
    if len(page) < PAGE:
        return None
    last = page[-1].start_time
    return last - _MOMENT if last - _MOMENT > after else last


def _trusting(certificate: Path) -> ssl.SSLContext:
    try:
        tls = ssl.create_default_context(cafile=certificate)
    except ssl.SSLError:
        raise SourceError(f"{certificate} is not a PEM certificate") from None
    tls.check_hostname = False  # The one that Frigate makes for itself names no host.
    return tls
