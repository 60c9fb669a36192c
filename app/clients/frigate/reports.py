"""What the bridge publishes about an event."""

from datetime import datetime

from pydantic import BaseModel

from app.schemas import Answer, Match, Sighting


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


def report(sighting: Sighting, answer: Answer, *, backfilled: bool) -> Report:
    return Report(
        **dict(_appearance(sighting)),
        backfilled=backfilled,
        verdict=answer.verdict,
        matches=list(map(_resemblance, answer.fused.matches)),
        warnings=answer.warnings,
    )


def _appearance(sighting: Sighting) -> Appearance:
    return Appearance(
        event=sighting.key if sighting.key == sighting.track else None,
        sighting=sighting.id,
        camera=sighting.camera,
        captured_at=sighting.captured_at,
        person=sighting.person,
    )


def _resemblance(match: Match) -> Resemblance:
    return Resemblance(
        **dict(_appearance(match.sighting)),
        rank=match.rank,
        distance=match.distance,
        probability=match.probability,
    )
