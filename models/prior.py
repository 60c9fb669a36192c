"""What a bundle expects of a site before it has met anybody. `resight fit-prior` makes one."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from models.manifest import Source

PRIOR = "prior.json"
SHIPPED = Path(__file__).parent / "priors"

_Value = TypeVar("_Value")
_Positive = Annotated[FiniteFloat, Field(gt=0)]


class Flaws(NamedTuple, Generic[_Value]):
    """The words of a quality by which crops resemble one another, whoever they show."""

    grey: _Value
    tiny: _Value
    blurred: _Value
    soft: _Value
    partial: _Value


class _Numbers(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class StrangerPrior(_Numbers):
    """How two different people score, for `models.site.strangers`."""

    site: FiniteFloat = Field(description="Their mean score in two cameras that are yet unknown.")
    camera: FiniteFloat = Field(description="What sharing such a camera adds.")
    flaws: Flaws[FiniteFloat] = Field(description="What sharing each flaw adds.")
    spread: _Positive = Field(description="Of the normalised scores within a site.")
    in_one_camera: _Positive = Field(description="How many times as wide it is within a camera.")
    between_sites: _Positive = Field(description="The spread of unknown sites' means.")
    mean_people: _Positive = Field(description="How many people those means are worth.")
    spread_people: _Positive = Field(description="How many the spread is worth.")
    reach: _Positive = Field(description="How many spreads below the mean the lowest score lies.")
    width: _Positive = Field(description="The tail's standard deviation, in spreads.")
    with_hubness: _Positive = Field(description="The factor on that, once hubness counts in full.")


class LinkingPrior(_Numbers):
    """A logistic regression's weights, for whether two sets of tracks are one person.

    `unknown` is 1 at a new site, and falls to 0 as its cameras meet people. `crowded` rises from
    0 to 1 much later, as whitening and hubness change the scale of the scores.
    """

    intercept: FiniteFloat
    score: FiniteFloat = Field(description="Their normalised score.")
    unknown: FiniteFloat
    score_unknown: FiniteFloat = Field(description="The product of those two.")
    raw_unknown: FiniteFloat = Field(description="Likewise for the score with no correction.")
    crowded: FiniteFloat
    score_crowded: FiniteFloat
    rarity_crowded: FiniteFloat = Field(description="For minus the log of the strangers' share.")
    camera: FiniteFloat = Field(description="How far they share cameras.")
    walks: FiniteFloat = Field(description="Whether a walk could join them, over `larger` passes.")
    timing: FiniteFloat = Field(description="The evidence of their times, over all such pairs.")
    larger: FiniteFloat = Field(description="One over the root of its number of passes.")
    smaller: FiniteFloat
    variety: FiniteFloat = Field(description="The variance of the looks in the tighter set.")
    regulars: FiniteFloat = Field(description="The share of all passes that are regulars'.")
    regulars_unknown: FiniteFloat


class Prior(_Numbers):
    fitted_on: list[str]
    strangers: StrangerPrior
    linking: LinkingPrior
    doubt: _Positive = Field(description="The log odds, either way, that give a count its range.")
    probability: tuple[FiniteFloat, FiniteFloat] = Field(
        description="A match's log odds, as a line in the log of the strangers expected as close."
    )
    catching: tuple[FiniteFloat, FiniteFloat] = Field(
        description="The log odds that a watch catches a pass, as a line in the log of its rate."
    )

    def to_bytes(self) -> bytes:
        return f"{self.model_dump_json(indent=2)}\n".encode()


def shipped(sources: Iterable[Source], methods: Collection[str]) -> Prior:
    """The prior for a bundle that has none of its own. It adds no terms to the bundle's."""
    research = any("research only" in source.terms for source in sources)
    name = "open" if not research else "starter" if "vit" in methods else "light"
    return Prior.model_validate_json((SHIPPED / f"{name}.json").read_bytes())
