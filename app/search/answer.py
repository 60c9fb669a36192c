"""What a search returns."""

from typing import Literal

from pydantic import BaseModel, Field

from app.gallery.records import Sighting


class Match(BaseModel):
    """A sighting, or the one that stands for its track or person."""

    rank: int = Field(examples=[1])
    sighting: Sighting
    distance: float = Field(description="Lower is closer.", examples=[0.12])


class Fused(BaseModel):
    """The methods' rankings made into one."""

    rule: str = Field(examples=["learned"])
    weights: dict[str, float] = Field(description="How much each method counted.")
    matches: list[Match]


class Answer(BaseModel):
    """The closest sightings, best first."""

    methods: dict[str, list[Match]] = Field(description="Each method's own ranking.")
    fused: Fused
    verdict: Literal["match", "no_match", "uncalibrated"] = Field(
        description="`uncalibrated` means that the best match may well be someone else.",
        examples=["uncalibrated"],
    )
    warnings: list[str] = Field(examples=[[]])
    bundle: str = Field(description="The id of the bundle whose distances these are.")

    def ids(self) -> list[int]:
        """Every sighting that is returned, the fused ranking's first."""
        rankings = self.fused.matches, *self.methods.values()
        return list(dict.fromkeys(match.sighting.id for one in rankings for match in one))
