"""Assemble the service from its settings."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

import numpy as np
from fastapi import FastAPI

from app import problems
from app.gallery.gallery import Gallery
from app.guards import BodyLimit, SameSiteOnly
from app.limits import MAX_FIELD_BYTES, MAX_FORM_FIELDS, MAX_IMAGES
from app.routes import cameras, enrolment, persons, search, sightings, status
from app.settings import Settings
from models.bundle import Bundle
from models.crops import KEPT_HEIGHT, KEPT_WIDTH
from models.ranking import rank


def create_app(settings: Settings) -> FastAPI:
    """Load the bundle, open the gallery and return an application that is ready to answer.

    The application holds the gallery until its lifespan ends.
    """
    bundle = Bundle.load(settings.bundle)
    gallery = Gallery(settings.database_file, bundle)
    _warm(bundle)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(gallery):
            yield

    app = FastAPI(
        title="Resight",
        summary="Where else did this person appear?",
        version="1",
        lifespan=lifespan,
        redoc_url=None,
        responses=problems.RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        form_limits={
            "max_files": MAX_IMAGES,
            "max_fields": MAX_FORM_FIELDS,
            "max_part_size": MAX_FIELD_BYTES,
        },
    )
    app.state.gallery = gallery
    for routes in (enrolment, search, sightings, cameras, persons, status):
        app.include_router(routes.router)
    problems.install(app)
    app.add_middleware(BodyLimit, max_bytes=settings.max_body_bytes)
    app.add_middleware(SameSiteOnly, hosts={settings.host, *settings.allowed_hosts})
    return app


def _warm(bundle: Bundle) -> None:
    """Compile or load every kernel now, so that the first caller does not wait for it."""
    noise = np.random.default_rng(0).integers(256, size=(KEPT_HEIGHT, KEPT_WIDTH, 3), dtype="u1")
    embeddings = bundle.embed([noise], [None])
    rank(bundle, embeddings, embeddings, np.array([1]))
