"""Resight's HTTP API, as its own commands call it."""

import re
import threading
from collections.abc import Mapping, Sequence
from datetime import datetime
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from app.clients.connection import connect, place
from app.clients.errors import RefusedError, SourceError, UnavailableError
from app.clients.text import printable
from app.clients.uploads import Upload
from app.schemas import Answer, Enrolled, Problem, Switch
from models.crops import Box

_Reply = TypeVar("_Reply", bound=BaseModel)

_PAUSES = (0.5, 1, 2, 4, 8, 15, 30)  # Seconds between tries, when the server names no time.
_PATIENCE = 600  # Seconds that one request waits in all, when it does.
_PASSING = {429, 502, 503, 504}
_REFUSALS = {409, 410, 413, 415, 422}
_PER_IMAGE = ("key", "person", "track", "captured_at", "box")
_NUMBERED = re.compile(r"^image (\d+) \(upload\)")


class Client:
    """Waits out a busy or restarting server. Threads may share one."""

    def __init__(self, url: str, key: str | None = None) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise SourceError("RESIGHT_KEY holds characters that no key has")
        self._http = connect(url)
        if key:
            self._http.headers["Authorization"] = f"Bearer {key}"
        self._name = f"Resight at {place(self._http)}"
        self._has_answered = False
        self._closed = threading.Event()

    def close(self) -> None:
        """Hang up, and wake the requests that are waiting to try again."""
        self._closed.set()
        self._http.close()

    def enrol(self, uploads: Sequence[Upload]) -> Enrolled:
        """Enrol all of one camera's uploads, or none. Warnings name them by their origins."""
        camera = quote(uploads[0].camera, safe="").replace(".", "%2E")  # httpx would resolve "..".
        reply = self._request(
            "POST",
            f"/v1/cameras/{camera}/sightings",
            files=[("images", ("upload", upload.image)) for upload in uploads],
            data={name: [_text(getattr(each, name)) for each in uploads] for name in _PER_IMAGE},
        )
        enrolled = self._parse(reply, Enrolled)
        enrolled.warnings = [
            _NUMBERED.sub(lambda image: uploads[int(image[1]) - 1].origin, warning)
            for warning in enrolled.warnings
        ]
        return enrolled

    def search(self, images: Mapping[str, bytes], **fields: object) -> Answer:
        """Search for images, given by name. A list repeats its field, and None leaves it out."""
        data = {
            name: list(map(_text, value)) if isinstance(value, list) else _text(value)
            for name, value in fields.items()
            if value is not None
        }
        files = [("images", image) for image in images.items()]
        return self._parse(self._request("POST", "/v1/search", files=files, data=data), Answer)

    def crop(self, sighting: int) -> bytes:
        return self._request("GET", f"/v1/sightings/{sighting}/crop").content

    def switch(self, files: Mapping[str, bytes]) -> Switch:
        """Begin a switch to the bundle that has these files."""
        parts = [("files", file) for file in files.items()]
        return self._parse(self._request("POST", "/v1/bundle/switch", files=parts), Switch)

    def revert(self) -> Switch:
        return self._parse(self._request("POST", "/v1/bundle/revert"), Switch)

    def switch_progress(self) -> Switch:
        return self._parse(self._request("GET", "/v1/bundle/switch"), Switch)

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
            if pause is None or (waited := waited + pause) > _PATIENCE or self._closed.wait(pause):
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
        return UnavailableError(f"{self._name} answered {status}: {detail}{hint}")

    def _parse(self, reply: httpx.Response, model: type[_Reply]) -> _Reply:
        try:
            return model.model_validate_json(reply.content)
        except ValidationError:
            raise UnavailableError(f"{place(self._http)} does not answer like Resight") from None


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
