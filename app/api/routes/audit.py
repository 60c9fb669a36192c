"""Reading the audit log."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel, Field

from app import audit
from app.api.routes.dependencies import CurrentService
from app.api.routes.downloads import download, gives
from app.api.routes.forms import Paging, Period
from app.api.routes.guard import guarded_router, needs
from app.audit import Logged
from app.limits import MAX_LIMIT, Scope
from app.spreadsheets import csv_lines
from app.store.database import Database
from app.store.paging import Cursor

router = guarded_router("/v1/audit", "audit")

_CSV = "text/csv"


class AuditListing(Paging, Period):
    """Which entries to list."""


class AuditPage(BaseModel):
    """Entries in the order in which they were written, or its reverse."""

    entries: list[Logged]
    next: int | None = Field(description="`after` for the next page, if any.", examples=[None])


@router.get("", dependencies=needs(Scope.ADMIN))
def list_audit(listing: Annotated[AuditListing, Query()], service: CurrentService) -> AuditPage:
    """List searches, exports, labellings and deletions, a page at a time."""
    service.audit.flush()
    with service.database.read() as connection:
        found = audit.page(connection, listing.since, listing.until, listing.cursor())
    entries, next = listing.split(found)
    return AuditPage(entries=entries, next=next)


@router.get(
    "/export", dependencies=needs(Scope.ADMIN), response_class=Response, responses=gives(_CSV)
)
def export_audit(period: Annotated[Period, Query()], service: CurrentService) -> Response:
    """Download the log as CSV."""
    service.audit.flush()
    return download(_lines(service.database, period), _CSV, "audit.csv")


def _lines(database: Database, period: Period) -> Iterator[bytes]:
    yield csv_lines([Logged.model_fields])
    after = 0
    while True:
        with database.read() as connection:
            entries = audit.page(connection, period.since, period.until, Cursor(after, MAX_LIMIT))
        if not entries:
            return
        yield csv_lines(entry.model_dump().values() for entry in entries)
        after = entries[-1].id
