"""Replies that FastAPI does not make by itself, such as RFC 9457 problem documents and files."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from app import errors
from app.schemas import Problem
from models.errors import ImageTooLargeError, ResightError, UnsupportedImageError

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[ResightError], HTTPStatus] = {
    errors.UnauthenticatedError: HTTPStatus.UNAUTHORIZED,
    errors.ForbiddenError: HTTPStatus.FORBIDDEN,
    errors.NotFoundError: HTTPStatus.NOT_FOUND,
    errors.ConflictError: HTTPStatus.CONFLICT,
    errors.AnsweredError: HTTPStatus.CONFLICT,
    errors.KeyConflictError: HTTPStatus.CONFLICT,
    errors.KeyErasedError: HTTPStatus.GONE,
    ImageTooLargeError: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    UnsupportedImageError: HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    errors.BusyError: HTTPStatus.SERVICE_UNAVAILABLE,
    errors.DiskFullError: HTTPStatus.INSUFFICIENT_STORAGE,
}
_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


_SCHEMA = {"schema": {"$ref": "#/components/schemas/Problem"}}
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": cause, "content": {MEDIA_TYPE: _SCHEMA}}
    for status, cause in {
        "4XX": "The request was refused, and nothing was changed.",
        "503": "Busy, or the database is away. Try again after `Retry-After` seconds.",
        "507": "The server's disk is full.",
    }.items()
}


PRIVATE = {"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin"}
"""No cache may outlive a deletion, and no other site may show the file."""


def validated(reply: BaseModel, status: HTTPStatus = HTTPStatus.OK) -> Response:
    """Send a schema as it is. FastAPI would check it again, at the cost of another thread."""
    return Response(reply.model_dump_json(), status, media_type="application/json")


def deleted(watches: int) -> Response:
    """The reply to a deletion, which has no body in which to tell of the watches that it ended."""
    headers = {"Resight-Watches-Ended": str(watches)} if watches else {}
    return Response(status_code=HTTPStatus.NO_CONTENT, headers=headers)


def download(parts: Iterator[bytes], media_type: str, name: str) -> StreamingResponse:
    """Send a file as it is made."""
    headers = {**PRIVATE, "Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(parts, media_type=media_type, headers=headers)


def gives(media_type: str) -> dict[str, Any]:
    """The options of a route that returns a file, which tell OpenAPI its kind."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


def problem(
    status: HTTPStatus,
    detail: str,
    *,
    headers: Mapping[str, str] | None = None,
    **members: object,
) -> JSONResponse:
    """Build the response for one problem, with those further members that are not empty."""
    body = Problem(title=status.phrase, status=status, detail=detail)
    document = body.model_dump(exclude={"keys", "tracks"})
    document |= {name: value for name, value in members.items() if value}
    return JSONResponse(document, status, headers or _HEADERS.get(status), MEDIA_TYPE)


def install(app: FastAPI) -> None:
    """Replace the application's error replies, and describe them once in its OpenAPI document."""
    describe = app.openapi

    def openapi() -> dict[str, Any]:
        document = describe()
        document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        return document

    app.openapi = openapi  # type: ignore[method-assign]

    @app.exception_handler(ResightError)
    async def refused(_: Request, error: ResightError) -> JSONResponse:
        status = _STATUSES.get(type(error), HTTPStatus.UNPROCESSABLE_ENTITY)
        members = {name: getattr(error, name, None) for name in ("keys", "tracks", "answer")}
        return problem(status, str(error), headers=None, **members)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        # A location starts with "body", "query" or "path", which tells the caller nothing.
        faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()]
        return problem(HTTPStatus.UNPROCESSABLE_ENTITY, errors.describe(faults))

    @app.exception_handler(HTTPException)
    async def unroutable(_: Request, error: HTTPException) -> JSONResponse:
        return problem(HTTPStatus(error.status_code), error.detail, headers=error.headers)

    @app.exception_handler(Exception)
    async def failed(_: Request, __: Exception) -> JSONResponse:
        return problem(HTTPStatus.INTERNAL_SERVER_ERROR, "the server's log has the cause")
