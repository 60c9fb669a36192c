"""The door of every route: a key with the right scope, then a place in that scope's lane."""

from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Depends, Request, Response, Security, params
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers

from app.api.routes.dependencies import service_of
from app.errors import ForbiddenError, UnauthenticatedError
from app.limits import Scope
from app.store import keys
from app.store.database import Database

_BEARER = HTTPBearer(auto_error=False, description="A key from `resight keys create`.")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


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

        async def guard(request: Request) -> Response:
            service = await service_of(request)
            name, scopes = await run_in_threadpool(_identify, service.database, request.headers)
            if scope and scope not in scopes:
                raise ForbiddenError(f"this needs an API key with the scope '{scope}'")
            request.state.key_name, request.state.scopes = name, scopes
            request.state.lane = service.lanes[scope]
            with service.lanes[scope].place():
                return await handle(request)

        return guard


async def _turn(request: Request) -> AsyncIterator[None]:
    """Wait until the lane has a thread to spare. The body has arrived, so none waits for that."""
    async with request.state.lane.running:
        yield


def _identify(database: Database, headers: Headers) -> tuple[str | None, list[Scope]]:
    """Return the name of the request's key, or None if the server has no keys, and its scopes."""
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    with database.read() as connection:
        key = keys.find(connection, secret.strip()) if scheme.lower() == "bearer" else None
        if key is None and keys.required(connection):
            cause = "the API key is unknown or revoked" if secret else "an API key is required"
            raise UnauthenticatedError(f"{cause}; send one as `Authorization: Bearer KEY`")
    if key is None:
        if any(name in headers for name in _PROXY_HEADERS):
            raise ForbiddenError("a server behind a proxy needs an API key; see `resight keys`")
        return None, list(Scope)
    return key.name, [scope for scope in Scope if {scope, Scope.ADMIN} & set(key.scopes)]
