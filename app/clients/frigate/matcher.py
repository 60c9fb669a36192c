"""The work for one event: crop, enrol, search, and perhaps name. All of it is safe to repeat."""

import io
import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from PIL import Image

from app.clients.client import Client
from app.clients.frigate.api import DeclinedError, Frigate
from app.clients.frigate.events import Event
from app.clients.frigate.reports import Report, report
from app.clients.uploads import Upload
from app.schemas import Match
from models.crops import FORMATS, Crop, decode, encode
from models.errors import CropError

_log = logging.getLogger(__name__)

_LONGEST_SUB_LABEL = 100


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
        start = datetime.fromtimestamp(event.start_time, UTC)
        upload = Upload(
            f"event {event.id}",
            encode(self._crop(event)),
            event.camera,
            key=event.id,
            person=event.sub_label if self.read_names else None,
            track=event.id,
            captured_at=start,
        )
        (sighting,) = self.resight.enrol([upload]).sightings
        answer = self.resight.search(
            {},
            sighting=sighting.id,
            since=start - self.within if self.within else None,
            until=start,
            group_by="track",
            limit=self.limit,
        )
        if self.write_names and answer.verdict == "match":
            self._name(event, answer.fused.matches[0])
        return report(sighting, answer, backfilled=event.backfilled)

    def _crop(self, event: Event) -> Crop:
        snapshot = self.frigate.snapshot(event.id)
        try:
            size = Image.open(io.BytesIO(snapshot), formats=FORMATS).size
        except (OSError, Image.DecompressionBombError):
            raise CropError("its snapshot is not an image") from None
        return decode(snapshot, event.box(*size))

    def _name(self, event: Event, match: Match) -> None:
        """Never replace a name that Frigate or its user gave, even since the event ended."""
        if not (name := match.sighting.person):
            return
        if len(name) > _LONGEST_SUB_LABEL:
            _log.warning("Event %s is not named: the name is too long for Frigate", event.id)
            return
        try:
            if not self.frigate.sub_label(event.id):
                self.frigate.set_sub_label(event.id, name, match.probability)
        except DeclinedError as error:
            _log.warning("Event %s is not named, which takes the admin role: %s", event.id, error)
