"""What several requests share: a span of time, filters and paging."""

from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.api.routes.fields import Id, Limit, Name, Time
from app.audit import Logged
from app.gallery.records import Selection, Sighting, Window
from app.store.paging import Cursor

_Row = TypeVar("_Row", Sighting, Logged)


class Strict(BaseModel):
    """A misspelt field is refused: ignoring it would give a wrong answer that looks right."""

    model_config = ConfigDict(extra="forbid")


class Period(Strict):
    """Times are ISO 8601 with an offset, or Unix seconds."""

    since: Time | None = Field(
        None, description="At or after this time.", examples=["2027-01-01T09:00:00Z"]
    )
    until: Time | None = Field(
        None, description="Before this time.", examples=["2027-01-01T17:00:00Z"]
    )

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since is later than until")
        return self


class Filters(Period):
    """Some of the sightings."""

    camera: list[Name] = Field([], description="Any of these cameras.")
    person: Name | None = None
    track: Name | None = None

    def selection(self) -> Selection:
        """The sightings that pass every filter."""
        window = Window(self.camera, self.since, self.until)
        return Selection(person=self.person, track=self.track, window=window)


class Paging(Strict):
    """Which page of a list."""

    order: Literal["oldest", "newest"] = Field("oldest", description="Which ids come first.")
    after: Id = Field(0, description="The previous page's `next`.")
    limit: Limit = 100

    def cursor(self) -> Cursor:
        """The page and one more row, which tells whether another page follows."""
        return Cursor(self.after, self.limit + 1, newest_first=self.order == "newest")

    def split(self, found: list[_Row]) -> tuple[list[_Row], int | None]:
        """From what the cursor found, the page and its `next`."""
        page = found[: self.limit]
        return page, page[-1].id if len(found) > self.limit else None
