"""Whether the server can answer, what it is doing, and what the caller may do."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from app.api.access import CurrentCall, guarded_router, needs
from app.limits import Scope
from app.monitoring import CAMERAS, INDEXED, SIGHTINGS
from app.schemas import Caller, JobStates
from app.store import cameras, sites

router = guarded_router("", "status")
public = APIRouter(tags=["status"])
"""These tell nothing of the gallery, and need no key."""


class Status(BaseModel):
    """All is well."""

    status: Literal["ok"] = "ok"


class Revision(BaseModel):
    """Two counters, of which one moves with each change to the sightings."""

    last_id: int = Field(description="Of the last sighting that was enrolled.")
    edits: int = Field(description="It moves with each label, answer, deletion and expiry.")


@public.get("/healthz")
async def health() -> Status:
    """The process is alive. This answers even while every worker thread is busy."""
    return Status()


@public.get("/readyz")
def readiness(request: Request) -> Status:
    """The bundle is loaded, the index is built and the database can be read."""
    with request.app.state.service.gallery.view():
        return Status()


@router.get("/metrics", dependencies=needs(None), response_class=PlainTextResponse)
def get_metrics(call: CurrentCall) -> Response:
    """Times by route and by stage, the gallery's size, and the process's memory."""
    with call.gallery.view() as (connection, matcher, _):
        sizes = cameras.sizes(connection)
        INDEXED.set(matcher.index.size(connection))
    CAMERAS.set(len(sizes))
    SIGHTINGS.set(sum(sizes.values()))
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/jobs", dependencies=needs(None))
async def list_jobs(call: CurrentCall) -> JobStates:
    """Say what this server is doing in the background."""
    return JobStates(jobs=[job.state() for job in call.jobs.values()])


@router.get("/v1/revision", dependencies=needs(Scope.SEARCH))
def get_revision(call: CurrentCall) -> Revision:
    """Tell whether what was read earlier may be out of date. This is not audited."""
    with call.gallery.database.read() as connection:
        return Revision(**sites.progress(connection)._asdict())


@router.get("/v1/key", dependencies=needs(None))
async def get_key(call: CurrentCall) -> Caller:
    """Name the caller's API key, and its scopes."""
    return Caller(name=call.key, scopes=call.scopes)
