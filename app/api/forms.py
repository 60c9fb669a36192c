"""What requests are made of: values with their validation, filters and paging."""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    model_validator,
)

from app.limits import MAX_DAYS_AHEAD, MAX_KEY_LENGTH, MAX_LIMIT, MAX_NAME_LENGTH
from app.store.selection import Cursor, Selection
from models.boxes import parse_box
from models.crops import Box

_Value = TypeVar("_Value")
_Next = TypeVar("_Next")


def _normalise(text: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise ValueError("control characters are not allowed")
    return unicodedata.normalize("NFC", text)


def _fits_in_a_path(name: str) -> str:
    if name in (".", ".."):  # HTTP clients resolve these away, so nothing could delete them.
        raise ValueError("'.' and '..' cannot be names")
    return name


def _short_enough(name: str) -> str:
    if len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"a name has at most {MAX_NAME_LENGTH} characters, once normalised")
    return name


def _not_a_date(value: object) -> object:
    """20270101, with or without hours, minutes and seconds, would pass for Unix time."""
    if digits := re.fullmatch(r"\+?(\d{8}|(\d{10})|\d{11,12}|\d{14,})(\.\d*)?", str(value).strip()):
        hour = re.fullmatch(r"20\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d", digits[1])
        if not digits[2] or (hour and int(digits[2]) > datetime.now(UTC).timestamp() + 86_400):
            raise ValueError(f"{value} looks like a date; write it like 2027-01-01T09:00:00Z")
    return value


def _plausible(time: datetime) -> datetime:
    """A sighting from the far future would outlive retention."""
    if time.year < 1970 or time > datetime.now(UTC) + timedelta(days=MAX_DAYS_AHEAD):
        raise ValueError(f"{time.date()} is before 1970, or over {MAX_DAYS_AHEAD} days from now")
    return time


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


def _zone(name: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("this is not a zone like Europe/Berlin or UTC") from None


def _blank_to_none(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


KnownName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=3 * MAX_NAME_LENGTH),
    AfterValidator(_normalise),
    AfterValidator(_fits_in_a_path),
]
"""A name to look up. Galleries hold some that normalising lengthened, at most threefold."""
Name = Annotated[KnownName, AfterValidator(_short_enough)]
Key = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=MAX_KEY_LENGTH),
    AfterValidator(_normalise),
]
Time = Annotated[AwareDatetime, BeforeValidator(_not_a_date), AfterValidator(_in_utc)]
CaptureTime = Annotated[Time, AfterValidator(_plausible)]
Corners = Annotated[
    Box, PlainValidator(lambda text: parse_box(str(text)), json_schema_input_type=str)
]
Zone = Annotated[ZoneInfo, PlainValidator(_zone, json_schema_input_type=str)]
Id = Annotated[int, Field(ge=0, lt=2**63)]
Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT)]

Blankable = Annotated[_Value | None, BeforeValidator(_blank_to_none)]
"""A form has no null, so blank text stands for it."""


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

    camera: list[KnownName] = Field([], description="Any of these cameras.")
    id: list[Id] = Field([], max_length=MAX_LIMIT, description="Any of these sightings.")
    person: KnownName | None = None
    track: KnownName | None = None
    track_id: Id | None = None
    recording: KnownName | None = None
    max_id: Id | None = Field(None, description="From a listing: leave out what came after it.")

    def selection(self) -> Selection:
        """The sightings that pass every filter."""
        same = self.model_dump(include=Filters.model_fields.keys() - {"camera", "id"})
        return Selection(tuple(self.camera), ids=tuple(self.id), **same)

    def capped(self, last_id: int) -> int:
        """The highest id that the filters could pass."""
        return last_id if self.max_id is None else min(last_id, self.max_id)


class Paging(Strict):
    """Which page of a list."""

    order: Literal["oldest", "newest"] = Field("oldest", description="Which ids come first.")
    after: Id = Field(0, description="The previous page's `next`.")
    limit: Limit = 100

    def cursor(self) -> Cursor:
        """The page and one more row, which tells whether another page follows."""
        return Cursor(self.after, self.limit + 1, newest_first=self.order == "newest")

    def split(
        self, found: list[_Value], id: Callable[[_Value], _Next]
    ) -> tuple[list[_Value], _Next | None]:
        """From what the cursor found, the page and its `next`."""
        page = found[: self.limit]
        return page, id(page[-1]) if len(found) > self.limit else None
