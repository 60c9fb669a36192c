"""Visits, the flows that they add up to, and reports on a person or a visit."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from fastapi import File, Query, Response, UploadFile
from pydantic import Field, model_validator

from app.api.access import CurrentCall, guarded_router, needs
from app.api.forms import Id, KnownName, Period, Zone
from app.api.responses import PRIVATE, download, gives
from app.api.routes.sightings import Listing
from app.api.uploads import Images
from app.gallery import report
from app.gallery.counting import flows
from app.limits import MAX_PROBE_CROPS, Scope
from app.schemas import Action, Count, Flows, VisitPage
from app.spreadsheets import csv_lines
from app.store import sightings, visits
from app.store.selection import Cursor, Selection
from models.crops import Crop

router = guarded_router("/v1", "visits")

_READERS, _CSV, _HTML = needs(Scope.SEARCH), "text/csv", "text/html"


class VisitListing(Listing):
    """Which visits to list."""

    sort: Literal["id", "time"] = Field("id", description="Of each visit's first sighting.")
    after: Id | Annotated[str, Field(pattern=r"^-?\d{1,18}@\d{1,18}$")] = Field(  # type: ignore[assignment]
        0, description="The previous page's `next`."
    )

    @model_validator(mode="after")
    def _after_suits_sort(self) -> Self:
        if self.after and isinstance(self.after, str) != (self.sort == "time"):
            raise ValueError("after: give the `next` of a page with the same sort")
        return self

    def cursor(self) -> Cursor:
        after = (
            tuple(map(int, self.after.split("@"))) if isinstance(self.after, str) else self.after
        )
        return super().cursor()._replace(after=after)


class Local(Period):
    """A span of time, and the zone in which to tell times."""

    timezone: Zone | None = Field(None, description="The default is the server's.")


class Counting(Local):
    """Which tracks to count, by where and when they were seen."""

    camera: list[KnownName] = Field([], description="Any of these cameras.")


class Subject(Local):
    """Give `person` or `visit`."""

    person: KnownName | None = None
    visit: Id | None = Field(None, description="Its id, or that of any of its tracks.")
    sighting: Id | None = Field(None, description="The one that the search began from.")

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if (self.person is None) == (self.visit is None):
            raise ValueError("give either person or visit")
        return self


class SubjectWithProbe(Subject, Images):
    """The same, with the pictures that the search began from."""

    images: list[UploadFile] = Field(max_length=MAX_PROBE_CROPS)


@router.get("/visits", dependencies=_READERS)
def list_visits(listing: Annotated[VisitListing, Query()], call: CurrentCall) -> VisitPage:
    """List the sightings that pass every filter, gathered into visits, a page at a time."""
    selection = listing.selection()
    with call.gallery.database.read() as connection:
        many, last = sightings.are_many(connection, selection), sightings.last_id(connection)
        by_time = listing.sort == "time"
        found = visits.page(connection, selection, listing.cursor(), many=many, by_time=by_time)
    page, next = listing.split(found, lambda one: "{}@{}".format(*one[0]) if by_time else one[0][0])
    call.gallery.disclose(Action.LIST, call.key, [t.cover for _, one in page for t in one.tracks])
    return VisitPage(visits=[one for _, one in page], max_id=listing.capped(last), next=next)


@router.get("/flows", dependencies=_READERS)
def count_flows(asked: Annotated[Counting, Query()], call: CurrentCall) -> Flows:
    """Count visits by each hour in which they were seen, and moves between cameras."""
    with call.gallery.database.read() as connection:
        return flows(connection, Selection(asked.camera, asked.since, asked.until), asked.timezone)


@router.get("/flows/export", dependencies=_READERS, **gives(_CSV))
def export_flows(asked: Annotated[Counting, Query()], call: CurrentCall) -> Response:
    """Download the same counts as CSV."""
    counted = count_flows(asked, call)
    columns = ["hour", "from", "to", "likely", "low", "high"]
    kinds: dict[str, Sequence[Count]] = {
        "total": [counted.visits],
        "hour": counted.hours,
        "move": counted.moves,
    }
    rows = [
        [kind, *map(one.model_dump(by_alias=True).get, columns)]
        for kind, counts in kinds.items()
        for one in counts
    ]
    return download(iter([csv_lines([["kind", *columns], *rows])]), _CSV, "flows.csv")


@router.get("/report", dependencies=_READERS, **gives(_HTML))
def get_report(subject: Annotated[Subject, Query()], call: CurrentCall) -> Response:
    """Make one self-contained page on a person or a visit."""
    return _report(subject, [], call)


@router.post("/report", dependencies=_READERS, **gives(_HTML))
def report_with_probe(form: Annotated[SubjectWithProbe, File()], call: CurrentCall) -> Response:
    """Make the same page, showing uploaded pictures as the probe. They are not stored."""
    return _report(form, form.decode(lambda crop, _, file: (crop, file)), call)


def _report(subject: Subject, uploads: list[tuple[Crop, bytes]], call: CurrentCall) -> Response:
    within = Selection(since=subject.since, until=subject.until, person=subject.person)
    asked = report.Request(within, subject.visit, subject.sighting, uploads, subject.timezone)
    headers = {**PRIVATE, "Content-Security-Policy": report.POLICY}
    page = report.write(call.gallery, asked, call.key, admin=Scope.ADMIN in call.scopes)
    return Response(page, media_type=_HTML, headers=headers)
