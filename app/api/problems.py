"""Every error leaves as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from app import errors
from models.errors import ImageTooLargeError, ResightError, UnsupportedImageError

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[ResightError], HTTPStatus] = {
    errors.UnauthenticatedError: HTTPStatus.UNAUTHORIZED,
    errors.ForbiddenError: HTTPStatus.FORBIDDEN,
    errors.NotFoundError: HTTPStatus.NOT_FOUND,
    errors.ConflictError: HTTPStatus.CONFLICT,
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


class Problem(BaseModel):
    """Why a request was refused."""

    type: str = "about:blank"
    title: str = Field(examples=["Unsupported Media Type"])
    status: int = Field(examples=[415])
    detail: str = Field(examples=["image 2 (notes.txt): not a JPEG, PNG, WebP or BMP image"])
    keys: list[str] | None = Field(None, description="With 409 and 410, the keys at fault.")


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": cause, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, cause in {
        "4XX": "The request was refused, and nothing was changed.",
        "503": "Busy, or the database is away. Try again after `Retry-After` seconds.",
        "507": "The server's disk is full.",
    }.items()
}


def problem(
    status: HTTPStatus,
    detail: str,
    *,
    keys: list[str] | None = None,
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    """Build the response for one problem."""
    body = Problem(title=status.phrase, status=status, detail=detail, keys=keys)
    return JSONResponse(
        body.model_dump(exclude_none=True), status, headers or _HEADERS.get(status), MEDIA_TYPE
    )


def install(app: FastAPI) -> None:
    """Replace the application's error replies."""

    @app.exception_handler(ResightError)
    async def refused(_: Request, error: ResightError) -> JSONResponse:
        status = _STATUSES.get(type(error), HTTPStatus.UNPROCESSABLE_ENTITY)
        keys = error.keys if isinstance(error, errors.KeysError) else None
        return problem(status, str(error), keys=keys)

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
