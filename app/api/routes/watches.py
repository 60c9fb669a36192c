"""Watches, which are standing searches, and the alerts that they raise."""

from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Annotated, Self

from fastapi import File, Header, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, field_validator, model_validator

from app.api.access import Call, CurrentCall, guarded_router, needs
from app.api.forms import Blankable, Id, KnownName, Name, Paging, Strict, Time
from app.api.responses import PRIVATE, gives
from app.api.uploads import Images
from app.gallery import watches
from app.gallery.pictures import Picture, as_png
from app.limits import MAX_LIMIT, MAX_WATCH_DAYS, MAX_WATCHED, Scope
from app.schemas import Action, AlertPage, Watch, WatchPage
from app.store import alerts, traffic
from app.store import watches as stored
from app.store.selection import Selection
from models.conditions import Condition
from models.errors import CropError

router = guarded_router("/v1", "watches")

_SEARCHERS, _PNG, _EVENTS = needs(Scope.SEARCH), "image/png", "text/event-stream"


class WatchForm(Images):
    """Give one of `images`, `sighting`, `track_id` and `person`."""

    per_image = (*Images.per_image, "camera")

    images: list[UploadFile] = Field(
        [], max_length=MAX_WATCHED, description="Crops of one person, kept until the watch ends."
    )
    camera: list[Blankable[KnownName]] = Field([], description="Where they were taken, if known.")
    sighting: Blankable[Id] = Field(None, description="Watch for this sighting's track.")
    track_id: Blankable[Id] = None
    person: Blankable[KnownName] = None
    cameras: list[KnownName] = Field([], max_length=MAX_LIMIT, description="The default is all.")
    until: Blankable[Time] = Field(None, description="The default is a day from now.")
    false_alert_rate: Blankable[Annotated[float, Field(ge=1e-6, le=0.1)]] = Field(
        None,
        description="The share of strangers' tracks that may alert. The default follows the "
        "cameras' traffic: about one false alert a day, and at most one stranger in twenty.",
    )
    note: Blankable[Name] = Field(None, description="It is shown with each alert.")

    @field_validator("until")
    @classmethod
    def _soon(cls, until: datetime | None) -> datetime | None:
        if until and not timedelta(0) < until - datetime.now(UTC) <= timedelta(MAX_WATCH_DAYS):
            raise ValueError(f"a watch must end within the next {MAX_WATCH_DAYS} days")
        return until

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        given = self.images or None, self.sighting, self.track_id, self.person
        if sum(one is not None for one in given) != 1:
            raise ValueError("give one of images, sighting, track_id and person")
        if not self.images and (any(self.box) or any(self.camera)):
            raise ValueError("box and camera describe images; to choose where to look, use cameras")
        return self

    def subject(self) -> watches.Pictures | Selection:
        if not self.images:
            ids = [] if self.sighting is None else [self.sighting]
            return Selection(ids=ids, track_id=self.track_id, person=self.person)
        pictures = self.decode(Picture.of)
        for row, one in enumerate(pictures):
            if one.condition is Condition.BLANK:
                raise CropError(f"{self.called(row)}: the image is blank")
        return watches.Pictures(pictures, self.each(self.camera), self.digest())

    def terms(self) -> watches.Terms:
        until = self.until or datetime.now(UTC) + timedelta(days=1)
        return watches.Terms(sorted(set(self.cameras)), until, self.false_alert_rate, self.note)


class WatchListing(Paging):
    """Which watches to list."""

    running: bool | None = Field(None, description="Only those that have, or have not, ended.")


class Ending(Strict):
    """How a watch goes."""

    erase: bool | None = Field(
        None, description="Also delete the watch and its alerts. The default is its `shows_erased`."
    )


class AlertListing(Paging):
    """Which alerts to list."""

    watch: Id | None = None


class Streaming(Strict):
    """Which alerts to send."""

    watch: Id | None = None
    after: Id | None = Field(None, description="An alert's id, or 0. The default is from now on.")


class Traffic(BaseModel):
    """Each camera's recent pace."""

    tracks_per_day: dict[str, float]
    chances_per_day: dict[str, float] = Field(
        description="Someone who stays in view counts once. Times a rate, this gives false alerts."
    )


@router.post("/watches", dependencies=_SEARCHERS, status_code=HTTPStatus.CREATED)
def start_watch(form: Annotated[WatchForm, File()], call: CurrentCall) -> watches.Started:
    """From now on, raise an alert whenever someone who looks like the subject comes into view."""
    return watches.start(call.gallery, form.subject(), form.terms(), call.key)


@router.get("/watches", dependencies=_SEARCHERS)
def list_watches(listing: Annotated[WatchListing, Query()], call: CurrentCall) -> WatchPage:
    """List the watches, a page at a time."""
    with call.gallery.database.read() as connection:
        rows = stored.page(connection, listing.running, datetime.now(UTC), listing.cursor())
        rows, next = listing.split(rows, lambda row: row.id)
        page = watches.describe(call.gallery, connection, rows)
    call.gallery.disclose(Action.LIST, call.key, [one.sighting for one in page if one.sighting])
    return WatchPage(watches=[_as_seen(one, call) for one in page], next=next)


@router.get("/watches/traffic", dependencies=_SEARCHERS)
def get_traffic(call: CurrentCall) -> Traffic:
    """Say how many tracks and people a day each camera has lately seen."""
    with call.gallery.database.read() as connection:
        paces = traffic.by_camera(connection)
    return Traffic(
        tracks_per_day={camera: pace.tracks for camera, pace in paces.items()},
        chances_per_day={camera: pace.chances for camera, pace in paces.items()},
    )


@router.get("/watches/{id}", dependencies=_SEARCHERS)
def get_watch(id: Id, call: CurrentCall) -> Watch:
    """Read one watch."""
    with call.gallery.database.read() as connection:
        (watch,) = watches.describe(call.gallery, connection, [stored.one(connection, id)])
    call.gallery.disclose(Action.LIST, call.key, [watch.sighting] if watch.sighting else [])
    return _as_seen(watch, call)


def _as_seen(watch: Watch, call: Call) -> Watch:
    """The names of other keys are for an admin alone."""
    told = Scope.ADMIN in call.scopes or watch.key == call.key
    return watch if told else watch.model_copy(update={"key": None})


@router.get("/watches/{id}/picture", dependencies=_SEARCHERS, **gives(_PNG))
def get_watched_picture(id: Id, call: CurrentCall) -> Response:
    """Download a running watch's first picture."""
    file = as_png(watches.picture(call.gallery, id, call.key))
    return Response(file, media_type=_PNG, headers=PRIVATE)


@router.delete("/watches/{id}", dependencies=_SEARCHERS, status_code=HTTPStatus.NO_CONTENT)
def end_watch(id: Id, ending: Annotated[Ending, Query()], call: CurrentCall) -> None:
    """End a watch, and wipe its pictures. Only an admin can end another key's."""
    watches.end(call.gallery, id, call.key, admin=Scope.ADMIN in call.scopes, erase=ending.erase)


@router.get("/alerts", dependencies=_SEARCHERS)
def list_alerts(listing: Annotated[AlertListing, Query()], call: CurrentCall) -> AlertPage:
    """List the alerts, a page at a time."""
    with call.gallery.database.read() as connection:
        found = alerts.page(connection, listing.watch, listing.cursor())
    page, next = listing.split(found, lambda one: one.id)
    call.gallery.disclose(Action.LIST, call.key, [one.sighting.id for one in page])
    return AlertPage(alerts=page, next=next)


@router.get("/alerts/stream", dependencies=_SEARCHERS, **gives(_EVENTS))
async def stream_alerts(
    asked: Annotated[Streaming, Query()],
    call: CurrentCall,
    request: Request,
    last_event_id: Annotated[Id | None, Header(description="It wins over `after`.")] = None,
) -> Response:
    """Send each alert as a server-sent event, until the key is revoked or the server stops."""
    after = asked.after if last_event_id is None else last_event_id
    events = await request.app.state.feed.open(call.key, asked.watch, after)
    headers = {**PRIVATE, "X-Accel-Buffering": "no"}
    return StreamingResponse(events, media_type=_EVENTS, headers=headers)
