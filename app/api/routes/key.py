"""What the caller may do."""

from fastapi import Request
from pydantic import BaseModel, Field

from app.api.routes.dependencies import KeyName
from app.api.routes.guard import guarded_router, needs
from app.limits import Scope

router = guarded_router("/v1/key", "status")


class Caller(BaseModel):
    """The API key that a request came with."""

    name: str | None = Field(description="Null on a server with no keys.", examples=["front-desk"])
    scopes: list[Scope] = Field(description="With those that `admin` includes.")


@router.get("", dependencies=needs(None))
async def get_key(request: Request, key: KeyName) -> Caller:
    """Name the caller's API key, and its scopes."""
    return Caller(name=key, scopes=request.state.scopes)
