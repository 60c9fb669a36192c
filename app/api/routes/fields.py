"""The kinds of value that a request can hold, each with its validation."""

import unicodedata
from datetime import UTC, datetime
from typing import Annotated, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    PlainValidator,
    StringConstraints,
)

from app.limits import MAX_KEY_LENGTH, MAX_LIMIT, MAX_NAME_LENGTH
from models.boxes import parse_box
from models.crops import Box

_Value = TypeVar("_Value")


def _normalise(text: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise ValueError("control characters are not allowed")
    return unicodedata.normalize("NFC", text)


def _fits_in_a_path(name: str) -> str:
    if name in (".", ".."):  # HTTP clients resolve these away, so nothing could delete them.
        raise ValueError("'.' and '..' cannot be names")
    return name


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


def _blank_to_none(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH),
    AfterValidator(_normalise),
    AfterValidator(_fits_in_a_path),
]
Key = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=MAX_KEY_LENGTH),
    AfterValidator(_normalise),
]
Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Corners = Annotated[
    Box, PlainValidator(lambda text: parse_box(str(text)), json_schema_input_type=str)
]
Id = Annotated[int, Field(ge=0, lt=2**63)]
Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT)]

Blankable = Annotated[_Value | None, BeforeValidator(_blank_to_none)]
"""A form has no null, so blank text stands for it."""
