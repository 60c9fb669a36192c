"""Text that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from datetime import datetime

_FORMULA_STARTS = tuple("=+-@\N{FULLWIDTH EQUALS SIGN}\N{FULLWIDTH PLUS SIGN}")


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    """UTF-8 CSV, with an apostrophe before any text that would be run as a formula."""
    text = io.StringIO()
    # Every cell is quoted, so that a semicolon starts no new one where that is the separator.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
