"""Taking sightings out of the gallery."""

from typing import Annotated

from fastapi import Query, Response

from app.api.routes.dependencies import CurrentService, KeyName
from app.api.routes.downloads import download, gives
from app.api.routes.forms import Filters
from app.api.routes.guard import guarded_router, needs
from app.gallery.export import export
from app.limits import Scope

router = guarded_router("/v1/export", "sightings")

_ZIP = "application/zip"


@router.get("", dependencies=needs(Scope.ADMIN), response_class=Response, responses=gives(_ZIP))
def export_sightings(
    filters: Annotated[Filters, Query()], service: CurrentService, key: KeyName
) -> Response:
    """Download the crops and labels of the sightings that pass every filter."""
    parts = export(service.gallery, service.audit, filters.selection(), key)
    return download(parts, _ZIP, "sightings.zip")
