"""What a route is handed besides its request."""

from typing import Annotated

from fastapi import Depends, Request

from app.service import Service


async def service_of(request: Request) -> Service:
    """The service behind a request's application."""
    service: Service = request.app.state.service
    return service


async def _key_name(request: Request) -> str | None:
    name: str | None = request.state.key_name
    return name


CurrentService = Annotated[Service, Depends(service_of)]
KeyName = Annotated[str | None, Depends(_key_name)]
"""The name of the caller's API key, or None on a server that has no keys."""
