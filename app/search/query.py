"""What a search asks."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from app.gallery.records import Selection, Window
from app.gallery.sql.sightings import Record
from models.crops import Crop
from models.verdicts import DEFAULT_RATE


class GroupBy(StrEnum):
    """What counts as one match."""

    SIGHTING = "sighting"
    TRACK = "track"
    PERSON = "person"

    def group(self, sighting: Record) -> Selection:
        """The group that holds a sighting. Without the label, it is a group of its own."""
        if self is GroupBy.TRACK and sighting.track is not None:
            return Selection(camera=sighting.camera, track=sighting.track)
        if self is GroupBy.PERSON and sighting.person is not None:
            return Selection(person=sighting.person)
        return Selection(id=sighting.id)


@dataclass(frozen=True)
class Crops:
    """Crops of one person, each with its camera if that is known."""

    crops: Sequence[Crop]
    cameras: Sequence[str | None]


@dataclass(frozen=True)
class Query:
    """The probe is new crops or an enrolled sighting's id. No methods means all."""

    probe: Crops | int
    window: Window
    methods: Sequence[str]
    fusion: str
    group_by: GroupBy
    limit: int
    rerank: bool
    false_match_rate: float = DEFAULT_RATE
