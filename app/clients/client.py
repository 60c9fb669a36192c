"""Resight's HTTP API, as its own commands call it."""

import re
import ssl
import threading
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from datetime import datetime
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from app.clients.errors import FailedError, RefusedError, SourceError, UnavailableError, printable
from app.clients.uploads import Upload
from app.limits import MAX_LIMIT
from app.schemas import Alert, Answer, Enrolled, Footage, KeyStates, Page, Problem, Sighting, Switch
from models.crops import Box
from models.manifest import Manifest

_Reply = TypeVar("_Reply", bound=BaseModel)

_TIMEOUT = httpx.Timeout(120, connect=10)
_STREAM_TIMEOUT = httpx.Timeout(40, connect=10)  # A live stream is never silent for so long.
_PAUSES = (0.5, 1, 2, 4, 8, 15, 30)  # Seconds between tries, when the server names no time.
_PATIENCE = 600  # Seconds that one request waits in all, when it does.
_PASSING = {429, 502, 503, 504}
_REFUSALS = {409, 410, 413, 415, 422}
_PER_IMAGE = [name for name in Upload.__annotations__ if name not in ("origin", "image", "camera")]
_KEYS_AT_ONCE, _IDS_AT_ONCE = 1000, 200
_NUMBERED = re.compile(r"^image (\d+) \(upload\)")


class Client:
    """Waits out a busy or restarting server, if it is `patient`. Threads may share one."""

    def __init__(self, url: str, key: str | None = None, *, patient: bool = True) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise SourceError("RESIGHT_KEY holds characters that no key has")
        self._http = connect(url)
        if key:
            self._http.headers["Authorization"] = f"Bearer {key}"
        self._name = f"Resight at {place(self._http)}"
        self._has_answered = False
        self._patience = _PATIENCE if patient else 0
        self._closed = threading.Event()

    def close(self) -> None:
        """Hang up, and wake the requests that are waiting to try again."""
        self._closed.set()
        self._http.close()

    def enrol(self, uploads: Sequence[Upload]) -> Enrolled:
        """Enrol all of one camera's uploads, or none. Warnings name them by their origins."""
        path = f"{_camera_path(uploads[0].camera)}/sightings"
        files = [("images", ("upload", upload.image)) for upload in uploads]
        data = {name: [_text(getattr(each, name)) for each in uploads] for name in _PER_IMAGE}
        enrolled = self._call(Enrolled, "POST", path, files=files, data=data)
        enrolled.warnings = [
            _NUMBERED.sub(lambda image: uploads[int(image[1]) - 1].origin, warning)
            for warning in enrolled.warnings
        ]
        return enrolled

    def is_erased(self, camera: str, keys: Sequence[str]) -> bool:
        """Whether some of these keys were enrolled, and all of those have been erased."""
        erased = False
        for at in range(0, len(keys), _KEYS_AT_ONCE):
            asked = {"keys": keys[at : at + _KEYS_AT_ONCE]}
            known = self._call(KeyStates, "POST", f"{_camera_path(camera)}/keys", json=asked)
            if known.enrolled:
                return False
            erased = erased or bool(known.erased)
        return erased

    def footage(self, camera: str, sources: Sequence[str], since: datetime | None) -> Footage:
        """Where crops were enrolled or deleted in the files that have these digests."""
        whole = Footage(crops=[], doubtful=[], spans=[])
        for at in range(0, len(sources), _KEYS_AT_ONCE):
            start = since.isoformat() if since and not at else None
            asked = {"sources": sources[at : at + _KEYS_AT_ONCE], "since": start}
            known = self._call(Footage, "POST", f"{_camera_path(camera)}/recordings", json=asked)
            for name, part in known:
                getattr(whole, name).extend(part)
        return whole

    def sightings(self, camera: str | None) -> Iterator[Sighting]:
        """Yield those of one camera, or of all."""
        query: dict[str, object] = {"limit": MAX_LIMIT, **({"camera": camera} if camera else {})}
        while True:
            page = self._call(Page, "GET", "/v1/sightings", params=query)
            yield from page.sightings
            if page.next is None:
                return
            query["after"] = page.next

    def take_back(self, ids: Sequence[int]) -> None:
        """Delete sightings in such a way that they can be enrolled again."""
        for at in range(0, len(ids), _IDS_AT_ONCE):
            query = {"id": ids[at : at + _IDS_AT_ONCE], "undo": True}
            self._request("DELETE", "/v1/sightings", params=query)

    def search(self, images: Mapping[str, bytes], **fields: object) -> Answer:
        """Search for images, given by name. A list repeats its field, and None leaves it out."""
        data = {
            name: list(map(_text, value)) if isinstance(value, list) else _text(value)
            for name, value in fields.items()
            if value is not None
        }
        files = [("images", image) for image in images.items()]
        return self._call(Answer, "POST", "/v1/search", files=files, data=data)

    def report(self, images: Mapping[str, bytes], **fields: object) -> bytes:
        """Fetch the page on a person or a visit, which shows any images as the probe."""
        data = {name: _text(value) for name, value in fields.items() if value is not None}
        if files := [("images", image) for image in images.items()]:
            return self._request("POST", "/v1/report", files=files, data=data).content
        return self._request("GET", "/v1/report", params=data).content

    def crop(self, sighting: int) -> bytes:
        return self._request("GET", f"/v1/sightings/{sighting}/crop").content

    def research_only(self) -> bool:
        """Whether the terms of the server's bundle allow only research."""
        manifest = self._call(Manifest, "GET", "/v1/bundle")
        return any("research only" in source.terms for source in manifest.sources)

    def switch(self, files: Mapping[str, bytes]) -> Switch:
        """Begin a switch to the bundle that has these files."""
        parts = [("files", file) for file in files.items()]
        return self._call(Switch, "POST", "/v1/bundle/switch", files=parts)

    def revert(self) -> Switch:
        return self._call(Switch, "POST", "/v1/bundle/revert")

    def switch_progress(self) -> Switch:
        return self._call(Switch, "GET", "/v1/bundle/switch")

    async def alerts(self, after: int | None) -> AsyncGenerator[tuple[int, Alert | None], None]:
        """Yield where the stream starts, and then each alert, with the id to resume after."""
        query = {} if after is None else {"after": after}
        http = httpx.AsyncClient(
            base_url=self._http.base_url,
            headers=self._http.headers,
            verify=ssl.create_default_context(),
            timeout=_STREAM_TIMEOUT,
            trust_env=False,
        )
        try:
            async with http, http.stream("GET", "/v1/alerts/stream", params=query) as reply:
                if not reply.is_success:
                    await reply.aread()
                    raise UnavailableError(str(self._fault(reply)))
                fields: dict[str, str] = {}
                async for line in reply.aiter_lines():
                    name, _, value = line.partition(": ")
                    fields[name] = value
                    if not line and "id" in fields:
                        data = fields.pop("data", None)
                        alert = Alert.model_validate_json(data) if data else None
                        yield int(fields.pop("id")), alert
        except httpx.TransportError as error:
            raise UnavailableError(f"cannot reach {self._name}: {error}") from None
        except ValueError:
            raise UnavailableError(f"{place(self._http)} does not answer like Resight") from None

    def _request(self, method: str, path: str, **body: Any) -> httpx.Response:
        pauses, waited = iter(_PAUSES), 0.0
        while True:
            try:
                reply = self._http.request(method, path, **body)
            except httpx.TransportError as error:
                fault: Exception = UnavailableError(f"cannot reach {self._name}: {error}")
                # Until the server has answered once, the address is more likely wrong than down.
                pause = next(pauses, None) if self._has_answered else None
            else:
                self._has_answered = True
                if reply.is_success:
                    return reply
                fault = self._fault(reply)
                passing = reply.status_code in _PASSING
                pause = (_retry_after(reply) or next(pauses, None)) if passing else None
            if (
                pause is None
                or (waited := waited + pause) > self._patience
                or self._closed.wait(pause)
            ):
                raise fault

    def _fault(self, reply: httpx.Response) -> RefusedError | UnavailableError:
        try:
            problem = Problem.model_validate_json(reply.content)
        except ValidationError:  # A proxy's own page.
            problem = Problem(detail=reply.reason_phrase)
        detail, status = printable(problem.detail), reply.status_code
        if status in _REFUSALS:
            return RefusedError(detail, status, problem.keys)
        hint = "; set RESIGHT_KEY to a valid key" if status == HTTPStatus.UNAUTHORIZED else ""
        kind = FailedError if status == HTTPStatus.INTERNAL_SERVER_ERROR else UnavailableError
        return kind(f"{self._name} answered {status}: {detail}{hint}")

    def _call(self, model: type[_Reply], method: str, path: str, **body: Any) -> _Reply:
        try:
            return model.model_validate_json(self._request(method, path, **body).content)
        except ValidationError:
            raise UnavailableError(f"{place(self._http)} does not answer like Resight") from None


def connect(url: str, tls: ssl.SSLContext | None = None) -> httpx.Client:
    """Open a direct connection: a proxy from the environment would be sent pictures of people."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise SourceError(f"{url!r} is not a URL: {error}") from None
    if address.scheme not in ("http", "https") or not address.host:
        raise SourceError(f"{url!r} is not a URL that starts with http:// or https://")
    verify = tls or ssl.create_default_context()
    return httpx.Client(base_url=address, verify=verify, timeout=_TIMEOUT, trust_env=False)


def place(http: httpx.Client) -> str:
    """A server's address for a message, without any password."""
    return f"{http.base_url.scheme}://{http.base_url.netloc.decode()}"


def _camera_path(camera: str) -> str:
    return "/v1/cameras/" + quote(camera, safe="").replace(".", "%2E")  # httpx would resolve "..".


def _retry_after(reply: httpx.Response) -> int | None:
    seconds = reply.headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else None


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case datetime():
            return value.isoformat()
        case Box():
            return ",".join(map(str, value))
    return str(value)
