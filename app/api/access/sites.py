"""Middleware that turns other sites' requests away."""

import re
from collections.abc import Collection
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.problems import problem

# No public web page can be served under a dotless name, nor make an address point at us.
_UNREBINDABLE = re.compile(r"[^.]*|.+\.localhost|\d+(\.\d+){3}|\[.+\]")


class SameSiteOnly:
    """Keep web pages that are open in the operator's browser away from the gallery.

    A page can post a form to another site, which `Origin` reveals, or point its own domain
    name at this server (DNS rebinding), which `Host` reveals.
    """

    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        self._app = app
        self._hosts = {host.lower() for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        cause = self._objection(Headers(scope=scope)) if scope["type"] == "http" else None
        answer = problem(HTTPStatus.FORBIDDEN, cause) if cause else self._app
        await answer(scope, receive, send)

    def _objection(self, headers: Headers) -> str | None:
        authority = headers.get("host", "").lower()
        host = re.sub(r":\d*$", "", authority)
        if host not in self._hosts and not _UNREBINDABLE.fullmatch(host):
            return f"this server does not answer to {host!r}; add it to RESIGHT_ALLOWED_HOSTS"
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (
            f"http://{authority}",
            f"https://{authority}",
        ):
            return f"requests from web pages at {origin!r} are not accepted"
        return None
