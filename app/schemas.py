"""The parts of the server's replies that its clients read. Other fields pass through."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict


class _Reply(BaseModel):
    model_config = ConfigDict(extra="allow")


class Sighting(_Reply):
    id: int
    camera: str
    person: str | None
    track: str | None
    captured_at: datetime
    key: str | None


class Enrolled(_Reply):
    sightings: list[Sighting]
    warnings: list[str]


class Match(_Reply):
    rank: int
    sighting: Sighting
    distance: float
    probability: float | None = None


class Fused(_Reply):
    matches: list[Match]


class Answer(_Reply):
    fused: Fused
    verdict: str
    warnings: list[str]


class Switch(_Reply):
    active: str
    pending: str | None
    embedded: int
    sightings: int
    error: str | None


class Problem(_Reply):
    detail: str
    keys: list[str] = []
