"""Whether the server can answer. These tell nothing of the gallery, and need no key."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from app.api.routes.dependencies import CurrentService

router = APIRouter(tags=["status"])


class Status(BaseModel):
    """All is well."""

    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def health() -> Status:
    """The process is alive. This answers even while every worker thread is busy."""
    return Status()


@router.get("/readyz")
def readiness(service: CurrentService) -> Status:
    """The bundle is loaded, the index is built and the database can be read."""
    with service.gallery.view():
        return Status()
