"""What the server is running, and whether it can answer."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from app.routes.dependencies import CurrentGallery
from models.manifest import Manifest

router = APIRouter(tags=["status"])


class Status(BaseModel):
    """All is well."""

    status: Literal["ok"] = "ok"


@router.get("/v1/bundle")
async def get_bundle(gallery: CurrentGallery) -> Manifest:
    """Describe the bundle in use: its methods, its training data and its terms."""
    return gallery.bundle.manifest


@router.get("/healthz")
async def health() -> Status:
    """The process is alive. This answers even while every worker thread is busy."""
    return Status()


@router.get("/readyz")
def readiness(gallery: CurrentGallery) -> Status:
    """The bundle is loaded, the index is built and the database can be read."""
    with gallery.snapshot() as snapshot:
        snapshot.bundle_id()
    return Status()
