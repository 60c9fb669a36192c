"""Metrics for Prometheus."""

from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from app.api.routes.dependencies import CurrentService
from app.api.routes.guard import guarded_router, needs
from app.gallery.sql import scenes
from app.metrics import CAMERAS, INDEXED, SIGHTINGS

router = guarded_router("/metrics", "status")


@router.get("", dependencies=needs(None), response_class=PlainTextResponse)
def get_metrics(service: CurrentService) -> Response:
    """Times by route and by stage, the gallery's size, and the process's memory."""
    with service.gallery.view() as (connection, matcher):
        cameras = scenes.cameras(connection)
    CAMERAS.set(len(cameras))
    SIGHTINGS.set(sum(cameras.values()))
    INDEXED.set(len(matcher.neighbours))
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
