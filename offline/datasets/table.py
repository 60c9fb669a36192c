"""A CSV file with a header, as people and spreadsheets write one."""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from offline.errors import DatasetError

_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Record:
    """A row that is not empty: the cells of the known columns that the file has."""

    file: Path
    line: int
    cells: dict[str, str]

    def optional(self, column: str) -> str | None:
        cell = self.cells.get(column, "")
        if "\n" in cell:
            raise self.fault(f"the {column} runs over several lines; check its quotes")
        if any(unicodedata.category(character) == "Cc" for character in cell):
            raise self.fault(f"the {column} {cell!r} holds a control character")
        return cell or None

    def required(self, column: str) -> str:
        if cell := self.optional(column):
            return cell
        raise self.fault(f"the {column} is empty")

    def fault(self, cause: str) -> DatasetError:
        return _fault(self.file, self.line, cause)


@dataclass(frozen=True)
class Table:
    """The rows under a header, and those of its headings that name no known column."""

    records: list[Record]
    ignored: list[str]


def read_table(
    file: Path,
    known: Collection[str],
    required: Sequence[str],
    more: Callable[[list[str]], dict[int, str]],
) -> Table:
    """Read from the first line that names every required column. `more` names others by place."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            lines = list(stream)
    except UnicodeDecodeError:
        raise DatasetError(f"{file} is not UTF-8 text; save the manifest as CSV UTF-8") from None
    header_line, delimiter, headings = _find_header(file, lines, required)
    by_spelling = {_plain(column): column for column in known}
    try:
        others = more(headings)
    except ValueError as error:
        raise _fault(file, header_line, str(error)) from None
    columns = [others.get(at, by_spelling.get(_plain(each))) for at, each in enumerate(headings)]
    if repeated := [column for column in known if columns.count(column) > 1]:
        raise _fault(file, header_line, f"two columns are named {repeated[0]}")
    records = []
    for line, cells in _rows(file, lines, header_line, delimiter):
        if any(cells[len(columns) :]):
            raise _fault(file, line, f"more cells than columns; quote any with {delimiter!r}")
        named = {column: cell for column, cell in zip(columns, cells, strict=False) if column}
        records.append(Record(file, line, named))
    ignored = [each for each, column in zip(headings, columns, strict=True) if each and not column]
    return Table(records, ignored)


def _find_header(
    file: Path, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Return the header's line number, delimiter and headings."""
    for number, line in enumerate(lines, 1):
        start = [line[: csv.field_size_limit()]]
        for delimiter in _DELIMITERS:
            cells = next(csv.reader(start, delimiter=delimiter, skipinitialspace=True))
            if set(map(_plain, required)) <= set(map(_plain, cells)):
                return number, delimiter, [cell.strip() for cell in cells]
    raise DatasetError(f"{file} has no header line that names {', '.join(required)}")


def _rows(
    file: Path, lines: list[str], header_line: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the trimmed cells of each row that is not empty."""
    body = (line.rstrip(" \n") + "\n" for line in lines[header_line:])
    # Strict, or a quote left open would swallow every later row without a word.
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise _fault(file, line, f"check the quotes in this row ({error})") from error


def _plain(heading: str) -> str:
    """The same for `captured_at`, `Captured At` and `capturedAt`."""
    return re.sub(r"[ _-]", "", heading.strip().casefold())


def _fault(file: Path, line: int, cause: str) -> DatasetError:
    return DatasetError(f"{file}, line {line}: {cause}")
