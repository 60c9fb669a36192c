"""The work for one event: crop, enrol, search, and perhaps name. All of it is safe to repeat."""

import io
import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from PIL import Image
from pydantic import BaseModel

from app.clients.client import Client
from app.clients.frigate.api import Frigate, FrigateError
from app.clients.frigate.events import Event
from app.clients.uploads import Upload
from app.schemas import Alert, FusedMatch, Sighting
from models.crops import FORMATS, Crop, decode, encode
from models.errors import CropError

_log = logging.getLogger(__name__)

_LONGEST_SUB_LABEL = 100


class Appearance(BaseModel):
    """A sighting, with its Frigate event if it came from one."""

    event: str | None
    sighting: int
    camera: str
    captured_at: datetime
    person: str | None


class Resemblance(Appearance):
    rank: int
    distance: float
    probability: float | None


class Report(Appearance):
    """An event and the earlier ones that most resemble it. The verdict is about the first."""

    backfilled: bool
    verdict: str
    matches: list[Resemblance]
    warnings: list[str]


class AlertMessage(Appearance):
    """An alert of one of Resight's watches. `person` is the sighting's own, as in a report."""

    alert: int
    watch: int
    watched_person: str | None
    note: str | None
    stranger_share: float | None


def alert_message(alert: Alert) -> AlertMessage:
    return AlertMessage(
        **_appearance(alert.sighting),
        alert=alert.id,
        watch=alert.watch,
        watched_person=alert.person,
        note=alert.note,
        stranger_share=alert.stranger_share,
    )


def _appearance(sighting: Sighting) -> dict[str, Any]:
    event = sighting.key if sighting.key == sighting.track else None
    shared = sighting.model_dump(include={"camera", "captured_at", "person"})
    return {"event": event, "sighting": sighting.id, **shared}


def _resemblance(match: FusedMatch) -> Resemblance:
    return Resemblance(
        **_appearance(match.sighting),
        rank=match.rank,
        distance=match.distance,
        probability=match.probability,
    )


@dataclass(frozen=True)
class Matcher:
    """Matches events against what came before them.

    Attributes:
        within: How far back to search, or None for no limit.
        read_names: Whether an event's `sub_label` is enrolled as its person.
        write_names: Whether a calibrated match's person becomes the event's `sub_label`.
    """

    frigate: Frigate
    resight: Client
    limit: int
    within: timedelta | None
    read_names: bool
    write_names: bool

    def match(self, event: Event) -> Report:
        at = event.frame_time or event.start_time
        taken = datetime.fromtimestamp(at, UTC)
        upload = Upload(
            f"event {event.id}",
            encode(self._crop(event)),
            event.camera,
            key=event.id,
            person=event.sub_label if self.read_names else None,
            track=event.id,
            captured_at=taken,
        ).within(at - event.start_time, (event.end_time or at) - at)
        enrolled = self.resight.enrol([upload])
        (sighting,) = enrolled.sightings
        for warning in enrolled.warnings:
            _log.warning("Event %s: %s", event.id, warning)
        answer = self.resight.search(
            {},
            sighting=sighting.id,
            since=taken - self.within if self.within else None,
            until=taken,
            group_by="track",
            limit=self.limit,
        )
        if self.write_names and answer.verdict == "match":
            self._name(event, answer.fused.matches[0])
        return Report(
            **_appearance(sighting),
            backfilled=event.backfilled,
            verdict=answer.verdict,
            matches=list(map(_resemblance, answer.fused.matches)),
            warnings=answer.warnings,
        )

    def _crop(self, event: Event) -> Crop:
        snapshot = self.frigate.snapshot(event.id)
        try:
            size = Image.open(io.BytesIO(snapshot), formats=FORMATS).size
        except (OSError, Image.DecompressionBombError):
            raise CropError("its snapshot is not an image") from None
        return decode(snapshot, event.box(*size))

    def _name(self, event: Event, match: FusedMatch) -> None:
        """Never replace a name that Frigate or its user gave, even since the event ended."""
        if not (name := match.sighting.person):
            return
        if len(name) > _LONGEST_SUB_LABEL:
            _log.warning("Event %s is not named: the name is too long for Frigate", event.id)
            return
        try:
            if not self.frigate.sub_label(event.id):
                self.frigate.set_sub_label(event.id, name, match.probability)
        except FrigateError as error:
            self.frigate.check()
            _log.warning("Event %s is not named, which takes the admin role: %s", event.id, error)
