"""What a search returns."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from app.gallery.records import Sighting
from models.verdicts import Verdict


class Match(BaseModel):
    """A sighting, or the one that stands for its track or person."""

    rank: int = Field(examples=[1])
    sighting: Sighting
    distance: float = Field(description="Lower is closer.", examples=[0.12])


class FusedMatch(Match):
    """A match in the fused ranking."""

    probability: float | None = Field(
        description="That this is the person; null when uncalibrated.", examples=[0.82]
    )


class Fused(BaseModel):
    """The methods' rankings made into one."""

    rule: str = Field(examples=["learned"])
    weights: dict[str, float] = Field(description="How much each method counted.")
    matches: list[FusedMatch]


class Answer(BaseModel):
    """The closest sightings, best first."""

    methods: dict[str, list[Match]] = Field(description="Each method's own ranking.")
    fused: Fused
    verdict: Verdict = Field(
        description="Of the first fused match. If `uncalibrated`, a warning says what would help.",
        examples=["uncalibrated"],
    )
    warnings: list[str] = Field(examples=[[]])
    bundle: str = Field(description="The id of the bundle whose distances these are.")

    def ids(self) -> list[int]:
        """Every sighting that is returned, the fused ranking's first."""
        rankings: list[Sequence[Match]] = [self.fused.matches, *self.methods.values()]
        return list(dict.fromkeys(match.sighting.id for one in rankings for match in one))
