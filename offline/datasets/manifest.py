"""Crops listed in a CSV file, as people and spreadsheets write one."""

import csv
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from offline.datasets.dataset import Sample, label
from offline.errors import DatasetError

COLUMNS = ("path", "person", "camera")
_DELIMITERS = ",;\t|"


def read_manifest(file: Path) -> list[Sample]:
    """Read the rows under the header, in order. Paths are relative to the file."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            lines = list(stream)
    except UnicodeDecodeError:
        raise DatasetError(f"{file} is not UTF-8 text; save the manifest as CSV UTF-8") from None
    samples = []
    first_line: dict[Path, int] = {}
    for line, (path, person, camera) in _records(file, lines):
        image = _locate(file, line, path.replace("\\", "/"))
        if first_line.setdefault(image, line) != line:
            raise _fault(file, line, f"{path} is already listed on line {first_line[image]}")
        samples.append(Sample(image, label(person), label(camera)))
    if not samples:
        raise DatasetError(f"{file} lists no images under its header")
    return samples


def _locate(file: Path, line: int, path: str) -> Path:
    """Find a listed file, whichever way the manifest and the disk spell its accents."""
    for spelling in (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)):
        if os.path.isfile(file.parent / spelling):  # noqa: PTH113  # Path's raises on long names.
            return Path(os.path.normpath(file.parent / spelling))
    raise _fault(file, line, f"there is no file {file.parent / path}")


def _records(file: Path, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the three values of each row that is not empty."""
    header_line, delimiter, header = _find_header(file, lines)
    # Strict, or a quote left open would swallow every later row without a word.
    body = (line.rstrip(" \n") + "\n" for line in lines[header_line:])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise _fault(file, line, f"more cells than columns; quote any with {delimiter!r}")
            if any(cells):
                record = dict(zip(header, cells, strict=False))
                yield line, [_value(file, line, name, record.get(name, "")) for name in COLUMNS]
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise _fault(file, line, f"check the quotes in this row ({error})") from error


def _value(file: Path, line: int, column: str, cell: str) -> str:
    if not cell:
        raise _fault(file, line, f"the {column} is empty")
    if "\n" in cell:
        raise _fault(file, line, f"the {column} runs over several lines; check its quotes")
    if any(unicodedata.category(character) == "Cc" for character in cell):
        raise _fault(file, line, f"the {column} {cell!r} holds a control character")
    return cell


def _find_header(file: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Return the number, delimiter and column names of the first line naming all three columns."""
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            cells = next(
                csv.reader(
                    [line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True
                )
            )
            names = [cell.strip().casefold() for cell in cells]
            if set(COLUMNS) <= set(names):
                if repeated := [column for column in COLUMNS if names.count(column) > 1]:
                    raise _fault(file, number, f"two columns are named {repeated[0]}")
                return number, delimiter, names
    raise DatasetError(f"{file} has no header line with the columns path, person and camera")


def _fault(file: Path, line: int, cause: str) -> DatasetError:
    return DatasetError(f"{file}, line {line}: {cause}")
