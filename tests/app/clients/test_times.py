from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from app.clients.errors import SourceError
from app.clients.times import AmbiguousTimeError, TimeReader

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-31T13:05:00Z",
        "2027-01-31t13:05:00z",
        "2027-01-31 14:05:00+01:00",
        "2027-01-31 13:05:00 UTC",
        "2027-01-31 08:05:00.000 -0500",
        "2027-01-31 14:05",
        "2027/1/31 14:05",
        "20270131T140500",
        "31.01.2027 14:05:00",
        "31/01/27 14:05",
        "1/31/2027 2:05 PM",
        "31-Jan-2027 14:05",
        "January 31, 2027, 2:05pm",
        "20270131140500",
        "202701311405",
        "20270131130500Z",
        "1801400700",
        "1801400700,0",
        "1801400700000",
    ],
)
def test_spellings_of_one_time_agree(text):
    assert TimeReader(BERLIN).read(text) == datetime(2027, 1, 31, 13, 5, tzinfo=UTC)


def test_digits_that_spell_a_date_are_never_unix_time():
    assert TimeReader(UTC).read("20270101") == datetime(2027, 1, 1, tzinfo=UTC)
    for text in ("2027010109", "2701010900", "270101090000", "2027010109000", "20270101109"):
        with pytest.raises(SourceError, match="is not a time"):
            TimeReader(UTC).read(text)


def test_the_hour_after_midnight_on_a_twelve_hour_clock():
    assert TimeReader(UTC).read("1/31/2027 12:30 AM").hour == 0


def test_what_is_ambiguous_needs_its_option():
    with pytest.raises(AmbiguousTimeError, match="--timezone"):
        TimeReader().read("2027-01-31 09:00")
    with pytest.raises(AmbiguousTimeError, match="--date-order"):
        TimeReader(UTC).read("01/02/2027 09:00")
    assert TimeReader(UTC, "dmy").read("01/02/2027 09:00").month == 2
    assert TimeReader(UTC, "mdy").read("01/02/2027 09:00").month == 1
    assert TimeReader(UTC).read("01.02.2027 09:00").month == 2


@pytest.mark.parametrize("text", ["2027-10-31 02:30", "2027-03-28 02:30"])
def test_a_change_of_the_clocks_is_not_guessed_at(text):
    with pytest.raises(SourceError, match="change of the clocks"):
        TimeReader(BERLIN).read(text)


@pytest.mark.parametrize("text", ["", "soon", "09:00", "46418.375", "1.8E+09", "2027-02-30 09:00"])
def test_what_is_not_a_time_is_refused(text):
    with pytest.raises(SourceError, match="is not a time"):
        TimeReader(UTC).read(text)
