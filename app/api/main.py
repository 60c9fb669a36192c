"""Assemble the web application from its settings."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from fastapi import FastAPI
from starlette.formparsers import MultiPartParser

from app.api import responses
from app.api.access import SameSiteOnly
from app.api.capacity import BodyLimit, allow_many_connections
from app.api.feed import Feed
from app.api.routes import (
    bundle,
    console,
    detection,
    enrolment,
    persons,
    records,
    review,
    search,
    sightings,
    site,
    status,
    visits,
    watches,
)
from app.api.service import open_service
from app.jobs.training import Trainer
from app.limits import MAX_FIELD_BYTES, MAX_FORM_FIELDS, MAX_IMAGES
from app.monitoring import RequestLog
from app.settings import Settings

_ROUTES = (
    search,
    enrolment,
    sightings,
    persons,
    visits,
    review,
    watches,
    detection,
    records,
    bundle,
    site,
    status,
    console,
)

# No upload spills into a temporary file; `BodyLimit` bounds them.
MultiPartParser.spool_max_size = 0


def create_app(
    settings: Settings, trainer: Trainer | None = None, *, paused: bool = False
) -> FastAPI:
    """Open the gallery and return an application that is ready to answer.

    The application holds the gallery until its lifespan ends. If `paused`, it starts no job.
    """
    allow_many_connections()
    opened = ExitStack()
    service = opened.enter_context(open_service(settings, trainer, paused=paused))
    feed = Feed(service.gallery)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with opened, feed.ending_on_signals():
            yield

    app = FastAPI(
        title="Resight",
        summary="Where else did this person appear?",
        version="1",
        lifespan=lifespan,
        docs_url=None,  # These pages would run another site's scripts where keys are typed.
        redoc_url=None,
        responses=responses.RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        form_limits={
            "max_files": MAX_IMAGES,
            "max_fields": MAX_FORM_FIELDS,
            "max_part_size": MAX_FIELD_BYTES,
        },
    )
    app.state.service, app.state.feed = service, feed
    app.state.finder = detection.Finder(settings)
    for routes in _ROUTES:
        app.include_router(routes.router)
    app.include_router(status.public)
    responses.install(app)
    app.add_middleware(BodyLimit, max_bytes=settings.max_body_bytes)
    app.add_middleware(SameSiteOnly, hosts={settings.host, *settings.allowed_hosts})
    app.add_middleware(RequestLog)
    return app
