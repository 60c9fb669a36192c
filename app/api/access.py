"""The door: the right site, a key with the right scope, a place in its lane, and no ambiguity."""

import json
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterable, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple, get_origin

from fastapi import APIRouter, Depends, Request, Response, Security, params
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette import types
from starlette.datastructures import Headers

from app.api.responses import problem
from app.api.service import Service
from app.errors import AmbiguousError, ForbiddenError, UnauthenticatedError
from app.gallery.gallery import Gallery
from app.jobs.runner import Jobs
from app.limits import Scope
from app.store import keys
from app.store.database import Database

_BEARER = HTTPBearer(auto_error=False, description="A key from `resight keys create`.")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")
# No public web page can be served under a dotless name, nor make an address point at us.
_UNREBINDABLE = re.compile(r"[^.]*|.+\.localhost|\d+(\.\d+){3}|\[.+\]")


class Call(NamedTuple):
    """What a guarded route is handed."""

    gallery: Gallery
    jobs: Jobs
    key: str | None
    """The name of the caller's API key, or None on a server that has no keys."""
    scopes: list[Scope]


async def _call(request: Request) -> Call:
    call: Call = request.state.call
    return call


CurrentCall = Annotated[Call, Depends(_call)]


def guarded_router(prefix: str, tag: str) -> APIRouter:
    """A router whose routes are for admins, unless `dependencies=needs(...)` says otherwise."""
    turn = Depends(_turn, scope="function")
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute, dependencies=[turn])


def needs(scope: Scope | None) -> list[params.Depends]:
    """State a route's scope, for the guard and for OpenAPI. With None, any key will do."""
    return [Security(_BEARER, scopes=[scope] if scope else [])]


class GuardedRoute(APIRoute):
    """FastAPI reads a body before it runs any dependency, so the checks wrap the handler."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        stated = [one.scopes for one in self.dependencies if isinstance(one, params.Security)]
        scope = next(map(Scope, stated[0] or ()), None) if stated else Scope.ADMIN
        query, body = _fields(self.dependant.query_params), _fields(self.dependant.body_params)

        async def guard(request: Request) -> Response:
            service: Service = request.app.state.service
            asked = service.database, request.headers
            if service.database.shared:
                name, scopes = await run_in_threadpool(_identify, *asked)
            else:  # A read of a local file is sooner done than handed to a thread.
                name, scopes = _identify(*asked)
            if scope and scope not in scopes:
                raise ForbiddenError(f"this needs an API key with the scope '{scope}'")
            if request.query_params and not query and request.method != "GET":
                raise AmbiguousError(f"{next(iter(request.query_params))}: no such query field")
            _only_once((name for name, _ in request.query_params.multi_items()), query)
            request.state.call = Call(service.gallery, service.jobs, name, scopes)
            request.state.lane, request.state.body_fields = service.lanes[scope], body
            with service.lanes[scope].place(name):
                return await handle(request)

        return guard


async def _turn(request: Request) -> AsyncIterator[None]:
    """Check the body, which has arrived, and wait until the lane has a thread to spare."""
    fields = request.state.body_fields
    kind = request.headers.get("content-type", "").partition(";")[0].lower()
    if request.method == "DELETE" and (await request.body()).strip() not in (b"", b"{}", b"null"):
        raise AmbiguousError("a deletion takes no body; give its filters in the query")
    if fields and "json" in kind:
        with suppress(ValueError, RuntimeError):  # FastAPI reports what is not JSON.
            json.loads(
                await request.body(), object_pairs_hook=lambda p: _only_once(n for n, _ in p)
            )
    elif fields and "form" in kind:
        _only_once((name for name, _ in (await request.form()).multi_items()), fields)
    async with request.state.lane.running:
        yield


def _fields(parameters: Sequence[Any]) -> dict[str, bool]:
    """The fields of a route's model, and whether each is a list."""
    models = [getattr(one.field_info.annotation, "model_fields", {}) for one in parameters]
    return {n: get_origin(field.annotation) is list for one in models for n, field in one.items()}


def _only_once(names: Iterable[str], repeatable: dict[str, bool] | None = None) -> None:
    """Or else the last value would silently win."""
    for name, count in Counter(names).items():
        if count > 1 and (repeatable is None or not repeatable.get(name, True)):
            raise AmbiguousError(f"{name}: give it once; got {count} values")


def _identify(database: Database, headers: Headers) -> tuple[str | None, list[Scope]]:
    """Return the name of the request's key, or None if the server has no keys, and its scopes."""
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    with database.glance() as connection:
        required, key = keys.find(connection, secret.strip() if scheme.lower() == "bearer" else "")
    if required and key is None:
        cause = "the API key is unknown or revoked" if secret else "an API key is required"
        raise UnauthenticatedError(f"{cause}; send one as `Authorization: Bearer KEY`")
    if key is None:
        if any(name in headers for name in _PROXY_HEADERS):
            raise ForbiddenError("a server behind a proxy needs an API key; see `resight keys`")
        return None, list(Scope)
    return key.name, [scope for scope in Scope if {scope, Scope.ADMIN} & set(key.scopes)]


class SameSiteOnly:
    """Keep web pages that are open in the operator's browser away from the gallery.

    A page can post a form to another site, which `Origin` reveals, or point its own domain
    name at this server (DNS rebinding), which `Host` reveals.
    """

    def __init__(self, app: types.ASGIApp, hosts: Collection[str]) -> None:
        self._app = app
        self._hosts = {host.lower() for host in hosts}

    async def __call__(self, scope: types.Scope, receive: types.Receive, send: types.Send) -> None:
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
