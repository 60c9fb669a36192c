"""How long sightings are kept, and the audit log of what was done with them."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import Field, ValidatorFunctionWrapHandler, field_validator

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import KnownName, Paging, Period, Strict
from app.api.responses import download, gives
from app.jobs.retention import set_policy
from app.limits import MAX_LIMIT, MAX_RETENTION_DAYS, Scope
from app.schemas import AuditPage, Logged
from app.spreadsheets import csv_lines
from app.store import audit, cameras
from app.store.database import Database
from app.store.selection import Cursor

router = guarded_router("/v1", "records")

_CSV, _ADMINS = "text/csv", needs(Scope.ADMIN)

Days = Annotated[float, Field(gt=0, le=MAX_RETENTION_DAYS, strict=True)]


class Retention(Strict):
    """Days to keep a sighting after its `captured_at`. Null is for ever."""

    days: Days | None = Field(None, description="For cameras not named below.", examples=[30])
    cameras: dict[KnownName, Days | None] = Field({}, examples=[{"door": 7, "vault": None}])

    @field_validator("cameras", mode="wrap")
    @classmethod
    def _each_once(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        if len(valid := validate(given)) < len(given):
            raise ValueError("two of the names are one, once trimmed and normalised")
        return valid


class RetentionSet(Retention):
    """The policy now in force."""

    warnings: list[str] = Field([], description="Left out if there are none.")


class AuditListing(Paging, Period):
    """Which entries to list."""


@router.get("/retention", dependencies=_ADMINS)
def get_retention(call: CurrentCall) -> Retention:
    """Read the policy."""
    with call.gallery.database.read() as connection:
        return Retention(**cameras.retention(connection)._asdict())


@router.put("/retention", dependencies=_ADMINS, response_model_exclude_unset=True)
def set_retention(policy: Retention, call: CurrentCall) -> RetentionSet:
    """Replace the policy. Whatever is older is deleted from now on, in the background."""
    warnings = set_policy(call.gallery, cameras.Retention(policy.days, policy.cameras), call.key)
    call.jobs["retention"].wake()
    reply = RetentionSet(**policy.model_dump())
    if warnings:
        reply.warnings = warnings
    return reply


@router.get("/audit", dependencies=_ADMINS)
def list_audit(listing: Annotated[AuditListing, Query()], call: CurrentCall) -> AuditPage:
    """List what was searched, seen, exported, labelled and deleted, a page at a time."""
    call.gallery.log.flush()
    with call.gallery.database.read() as connection:
        found = audit.page(connection, listing.since, listing.until, listing.cursor())
    entries, next = listing.split(found, lambda one: one.id)
    return AuditPage(entries=entries, next=next)


@router.get("/audit/export", dependencies=_ADMINS, **gives(_CSV))
def export_audit(period: Annotated[Period, Query()], call: CurrentCall) -> Response:
    """Download the log as CSV."""
    call.gallery.log.flush()
    return download(_lines(call.gallery.database, period), _CSV, "audit.csv")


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
