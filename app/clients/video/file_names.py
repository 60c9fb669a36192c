"""The time in a recording's name, as recorders, phones and screen recorders spell it.

What might belong to the time, and is not understood, leaves the whole of it unread.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from app.clients.times import TimeReader

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAYS = (
    r"(?P<year>20\d\d)[-_.]?(?P<month>[01]\d)[-_.]?(?P<date>[0-3]\d)",
    r"(?P<year>20\d\d)[-_. 年](?P<month>[01]?\d)[-_. 月](?P<date>[0-3]?\d)(?!\d)日?",
    r"(?P<spelt>[0-3]?\d(?P<dash>[-_.])[0-3]?\d(?P=dash)20\d\d)(?!\d)",
    rf"(?P<spelt>([0-3]?\d[-_ ]{_MONTH}|{_MONTH}[-_ ][0-3]?\d,?)[-_ ]20\d\d)(?!\d)",
)
_JOINT = r"(?P<joint>[-_.,T@ ]*|\s(?P<word>at|um|om|à|às|alle|alle ore|a las|a la\(s\)|kl\.)\s)"
_CLOCK = r"""(?x:
    (?: (?P<digits>\d{6}) (?P<milliseconds>\d{3})?
      | (?P<marked> \d\d? (?P<mark>[-_.:]) \d\d (?P=mark) \d\d | \d\d?[h时時]\d\d[m分]\d\d[s秒]? )
        (?: -(?P<microseconds>\d{6}) )?
      | (?P<short> \d\d?[.:h]\d\d (?![.:m]\d) | (?<=T)\d\d-?\d\d (?![-_.]\d) )
    )
    (?: [.,](?P<fraction>\d+) | [-_](?P<thousandths>\d{3})(?=Z) )? (?!\d)
    (?: [-_\s]? (?P<half>[AaPp]) (?:\.\s?)? [Mm] (?![^\W_]) \.? )?
    (?: (?P<zulu>[Zz]) (?![^\W_])
      | [-_\s]? \(? (?P<named>(?i:UTC|GMT)) (?![^\W\d_])
        (?P<shift> [+-](1[0-4]|0?\d) ([-_.:]?[034][05])? )? (?![+-]?\d)
      | (?P<offset> [_\s]?\+(0\d|1[0-4]) ([-_.:]?[034][05])?
                  | [_\s]?- ( (0[1-9]|1[0-2])[-_.:]?00 | 0[239][-_.:]?30 )
        ) (?![-_.:]?\d\d\b|\d)
    )?
)"""
_TIMES = [re.compile(rf"(?<!\d){day}{_JOINT}{_CLOCK}") for day in _DAYS]
_UNIX = re.compile(r"1[4-9]\d{8}(\d{3}|\.\d+)?")
_IN_UTC = re.compile(r"(\bPXL_|(GMT|UTC)[-_ ]?)$")  # Pixel phones, Zoom and others.
_ZONE = re.compile(
    r"(?<![A-Za-z])((?i:UTC|GMT)|([ECMPAH]|A[ECWK]|NZ)[SD]T|[CE]ES?T|MES?Z|[BIJK]ST|MSK|HKT|SGT|BRT)"
    r"(?![A-Za-z])|\dZ(?![^\W_])|(^|\d)[_\s]?\+\d|^-\d\d:|^[_\s]-\d|^[pm]\d{4}(?!\d)"
    r"|^[\W_]*(Africa|America|Asia|Australia|Europe)[-_][A-Z]"
)
_PM, _AM = (
    re.compile(rf"(?<![a-z]){half}(\.\s?)?m(?![^\W_])|午|오[전후]", re.IGNORECASE) for half in "pa"
)
_LONGEST = timedelta(hours=4)  # Of a recording whose name also gives its end.


def time_in_name(stem: str, times: TimeReader) -> datetime | None:
    """Read the start from a name like `door_20270131_090000`, which has no extension."""
    if _UNIX.fullmatch(stem):
        return times.read(stem)
    matches = next(filter(None, (list(each.finditer(stem)) for each in _TIMES)), None)
    if not matches or not (written := _as_written(found := matches[0], times)):
        return None
    if any((_as_written(each, times) or written) < written for each in matches[1:]):
        return None  # The first may be the time of an export.
    before, after = stem[: found.start()], stem[found.end() :]
    if not found["half"] and _may_have_a_half(found, written.hour, before, after):
        return None
    if zone := UTC if _IN_UTC.search(before) and not found["offset"] else _zone(found):
        local = written.replace(tzinfo=times.zone).utcoffset()
        if _may_be_an_end(found, written) and local != zone.utcoffset(None):
            return None
        return written.replace(tzinfo=zone).astimezone(UTC)
    if hint := _ZONE.search(after) or _ZONE.search(before):
        folds = (written.replace(tzinfo=times.zone, fold=fold) for fold in (0, 1))
        return next((each.astimezone(UTC) for each in folds if each.tzname() == hint[0]), None)
    if found["joint"] in ("T", " ") and re.match(r"-\d\d(\d\d)?(?!\d)", after):
        return None  # It is spelt as in ISO 8601, where that would be an offset.
    return times.local(written, found[0])


def _as_written(found: re.Match[str], times: TimeReader) -> datetime | None:
    parts = found.groupdict()
    clock = found["digits"] or found["marked"] or found["short"]
    hour, minute, second, *_ = [*map(int, re.findall(r"\d\d?", clock)), 0]
    if half := (found["half"] or "").upper():
        if (half == "A" and hour > 12) or (half == "P" and hour == 0):
            return None
        hour = hour % 12 + 12 * (half == "P")
    names = "milliseconds", "microseconds", "fraction", "thousandths"
    fraction = float("0." + next(filter(None, map(parts.get, names)), "0"))
    try:
        day = times.day(parts.get("spelt") or "{year}-{month}-{date}".format(**parts))
        midnight = datetime.combine(day, datetime.min.time())
        return midnight.replace(hour=hour, minute=minute, second=second) + timedelta(0, fraction)
    except ValueError:
        return None


def _zone(found: re.Match[str]) -> tzinfo | None:
    if not (offset := (found["shift"] or found["offset"] or "").strip(" _")):
        return UTC if found["zulu"] or found["named"] else None
    digits = re.sub(r"\D", "", offset)
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return timezone(timedelta(hours=hours, minutes=minutes) * (-1 if offset[0] == "-" else 1))


def _may_have_a_half(found: re.Match[str], hour: int, before: str, after: str) -> bool:
    """Whether a.m. or p.m. might change the hour. A name in words may say so in any language."""
    foreign = found["word"] and re.match(r"\s[^\W\d]", after)
    return hour <= 12 and bool(foreign or (_AM if hour == 12 else _PM).search(f"{before} {after}"))


def _may_be_an_end(found: re.Match[str], written: datetime) -> bool:
    """Whether an offset might be a time of day instead, as in `20270131-090000-1000`."""
    if not (offset := found["offset"] or "").startswith("-") or found["joint"] == "T":
        return False
    end = written.replace(hour=int(offset[1:3]), minute=int(offset[-2:]), second=0)
    return (end - written) % timedelta(hours=24) <= _LONGEST
