"""Times as people and spreadsheets write them. One with two meanings is never guessed at."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from typing import Literal

from app.clients.errors import SourceError

DateOrder = Literal["dmy", "mdy"]

_UNIX = re.compile(r"(?P<seconds>\d{9,10}([.,]\d+)?)|(?P<milliseconds>\d{13})")
_COMPACT = re.compile(
    r"(?P<day>(19|20)\d{6})(?P<time>\d{4}|\d{6}([.,]\d+)?)?(?P<offset>Z|[+-][\d:]+)?"
)
_LIKE_A_DATE = 2_000_000_000  # Unix seconds from 2033 on, which begin as 2027010109 does.
_SPELT = re.compile(
    r"(?P<day>.+?)([\sT,]+(?P<time>\d\d?:\d\d(:\d\d([.,]\d+)?)?)\s*(?P<half>[AP]M)?"
    r"\s*(?P<offset>Z|UTC|GMT|[+-]\d\d(:?\d\d)?)?)?"
)
_PLAIN_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y")
_ORDERED_DAYS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}


class AmbiguousTimeError(SourceError):
    """A time that an option must settle. Others from the same source will need it too."""


@dataclass(frozen=True)
class TimeReader:
    """Knows the zone of times without an offset, and the order of dates like 01/02/2027."""

    zone: tzinfo | None = None
    order: DateOrder | None = None

    def read(self, text: str) -> datetime:
        """Return the moment, in UTC."""
        try:
            written = self._as_written(text.strip().upper())
            return (written if written.tzinfo else self.local(written, text)).astimezone(UTC)
        except (ValueError, OverflowError):
            raise SourceError(
                f"{text!r} is not a time like 2027-01-31T09:00:00+01:00, or Unix seconds"
            ) from None

    def _as_written(self, text: str) -> datetime:
        if unix := _UNIX.fullmatch(text):
            number = float(text.replace(",", "."))
            seconds = number if unix["seconds"] else number / 1000
            if seconds >= max(_LIKE_A_DATE, time.time() + 86_400):
                raise ValueError(text)
            return datetime.fromtimestamp(seconds, UTC)
        if compact := _COMPACT.fullmatch(text):
            clock = (compact["time"] or "00") + (compact["offset"] or "")
            return datetime.fromisoformat(f"{compact['day']}T{clock}")
        if re.fullmatch(r"\d+([.,]\d+)?", text):  # Python would take any digit for the T.
            raise ValueError(text)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        if not (parts := _SPELT.fullmatch(text)):
            raise ValueError(text)
        hour, rest = (parts["time"] or "0:00").split(":", 1)
        hours = int(hour) % 12 + 12 * (parts["half"] == "PM") if parts["half"] else int(hour)
        offset = "Z" if parts["offset"] in ("UTC", "GMT") else parts["offset"] or ""
        return datetime.fromisoformat(f"{self.day(parts['day'])}T{hours:02}:{rest}{offset}")

    def day(self, text: str) -> date:
        """Read a date alone, or raise `ValueError`."""
        return _day(text, self.order)

    def local(self, written: datetime, text: str) -> datetime:
        """Give the zone to a time that `text` spells without one."""
        if not self.zone:
            raise AmbiguousTimeError(
                f"{text!r} has no offset from UTC; add one, or give --timezone, as in Europe/Berlin"
            )
        first, second = (written.replace(tzinfo=self.zone, fold=fold) for fold in (0, 1))
        if first.utcoffset() != second.utcoffset():
            raise SourceError(f"{text!r} falls in a change of the clocks; add its offset from UTC")
        return first.astimezone(UTC)


@lru_cache
def _day(text: str, order: DateOrder | None) -> date:
    dotted = re.fullmatch(r"\d+\.\d+\.\d+", text)  # Nobody writes the month first with dots.
    orders = [order] if order else ["dmy"] if dotted else list(_ORDERED_DAYS)
    formats = [*_PLAIN_DAYS, *(form for each in orders for form in _ORDERED_DAYS[each])]
    spaced, days = re.sub(r"[\s,./_-]+", " ", text), set()
    for form in formats:
        with suppress(ValueError):
            days.add(datetime.strptime(spaced, form).date())  # noqa: DTZ007  # Only the day is kept.
    day, *others = days
    if others:
        raise AmbiguousTimeError(f"{text!r} could be two dates; give --date-order dmy or mdy")
    return day
