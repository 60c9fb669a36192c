"""Crops listed in a CSV file, as people and spreadsheets write one."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from models.boxes import LAYOUTS, box_columns, parse_box, parse_corners
from models.crops import Box
from offline.datasets.dataset import Sample, label
from offline.errors import DatasetError

_DELIMITERS = ",;\t|"
_COLUMNS = ("path", "person", "camera", "track", "captured_at", "box")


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


def read_manifest(file: Path, required: Sequence[str]) -> Table:
    """Read from the first line that names every required column."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            lines = list(stream)
    except UnicodeDecodeError:
        raise DatasetError(f"{file} is not UTF-8 text; save the manifest as CSV UTF-8") from None
    header_line, delimiter, headings = _find_header(file, lines, required)
    by_spelling = {_plain(column): column for column in _COLUMNS}
    try:
        others = _box_columns(headings)
    except ValueError as error:
        raise _fault(file, header_line, str(error)) from None
    columns = [others.get(at, by_spelling.get(_plain(each))) for at, each in enumerate(headings)]
    if repeated := [column for column in _COLUMNS if columns.count(column) > 1]:
        raise _fault(file, header_line, f"two columns are named {repeated[0]}")
    records = []
    for line, cells in _rows(file, lines, header_line, delimiter):
        if any(cells[len(columns) :]):
            raise _fault(file, line, f"more cells than columns; quote any with {delimiter!r}")
        named = {column: cell for column, cell in zip(columns, cells, strict=False) if column}
        records.append(Record(file, line, named))
    if not records:
        raise DatasetError(f"{file} lists no images under its header")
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


def read_samples(file: Path) -> list[Sample]:
    """Read a manifest to learn from: each row names a person, a camera and a crop of its own."""
    samples = []
    first_line: dict[tuple[Path, Box | None], int] = {}
    for record in read_manifest(file, ("path", "person", "camera")).records:
        person, camera = label(record.required("person")), label(record.required("camera"))
        time = record.optional("captured_at")
        sample = Sample(path_in(record), person, camera, box_in(record), captured_at=time)
        first = first_line.setdefault((sample.path, sample.box), record.line)
        if first != record.line:
            raise record.fault(f"{record.required('path')} is already listed on line {first}")
        samples.append(sample)
    return samples


def path_in(record: Record) -> Path:
    """Find a row's file, whichever way the manifest and the disk spell its slashes and accents."""
    folder, path = record.file.parent, record.required("path").replace("\\", "/")
    for spelling in (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)):
        if os.path.isfile(folder / spelling):  # noqa: PTH113  # Path's raises on long names.
            return Path(os.path.normpath(folder / spelling))
    raise record.fault(f"there is no file {folder / path}")


def box_in(record: Record) -> Box | None:
    """Read a row's box, from one column or from four."""
    layout = max(LAYOUTS, key=lambda each: sum(name in record.cells for name in LAYOUTS[each]))
    whole, apart = record.optional("box"), any(map(record.optional, LAYOUTS[layout]))
    if whole and apart:
        raise record.fault("give a box, or x1, y1, x2 and y2, but not both")
    if not whole and not apart:
        return None
    try:
        if whole:
            return parse_box(whole)
        return parse_corners([_with_point(record.required(n)) for n in LAYOUTS[layout]], layout)
    except ValueError as error:
        raise record.fault(str(error)) from None


def _box_columns(headings: list[str]) -> dict[int, str]:
    if found := box_columns(headings):
        return dict(zip(found[1], LAYOUTS[found[0]], strict=True))
    for heading in headings:
        if re.fullmatch(
            r"b(ounding.?)?box|rect|roi|xywh|xyxy|[lt]{2}(wh|[br]{2})", heading.lower()
        ):
            raise ValueError(f"if the column {heading!r} holds x1,y1,x2,y2, name it box")
    return {}


def _with_point(cell: str) -> str:
    if re.fullmatch(r"[1-9],\d{3}", cell):
        raise ValueError(f"the comma in {cell!r} could mark decimals or thousands; remove it")
    return cell.replace(",", ".")
