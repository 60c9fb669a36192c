"""Reading MOTChallenge rows: `frame, id, left, top, width, height`, then optional columns."""

import csv
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from app.clients.errors import SourceError
from models.crops import Box

_COLUMNS = ("frame", "id", "left", "top", "width", "height")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d\d?)?", re.IGNORECASE)
_CONFIDENCE, _CLASS, _COLUMNS_WITH_CLASS = 6, 7, 9
_PERSON_CLASSES = (-1, 0, 1)  # None given; COCO's number; MOTChallenge's.
_LARGEST = 2**31


class Detection(NamedTuple):
    """One row.

    Attributes:
        frame: Counted from 1.
        wanted: False for what ground truth marks as ignored, or as not a pedestrian.
    """

    line: int
    frame: int
    track: str
    box: Box
    wanted: bool


def read_tracks(file: Path, first_frame: int) -> Iterator[Detection]:
    """Yield the rows in the file's order, which counts frames from `first_frame`."""
    columns = 0
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for line, cells in _rows(file, lines):
                columns = columns or len(cells)
                try:
                    yield _detection(line, cells, columns, first_frame)
                except ValueError as error:
                    raise SourceError(f"{file}, line {line}: {error}") from None
    except UnicodeDecodeError:
        raise SourceError(f"{file} is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise SourceError(f"{file}: check its quotes ({error})") from None
    if not columns:
        raise SourceError(f"{file} has no rows of {', '.join(_COLUMNS)}")


def _rows(file: Path, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    """Pass over titles and a header, and split the rest as the first row of numbers is split."""
    for first, text in enumerate(lines, 1):
        delimiter = next((each for each in ";\t|," if each in text), " ")
        cells = next(_split([text], delimiter, strict=False))
        if sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= len(_COLUMNS) - 2:
            rows = enumerate(_split(chain([text], lines), delimiter, strict=True), first)
            yield from ((line, cells) for line, cells in rows if cells)
        elif not _fits_the_format(cells):
            raise SourceError(f"{file}, line {first}: the columns must be {', '.join(_COLUMNS)}")


def _split(lines: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    trimmed = (line.rstrip() + "\n" for line in lines)
    for row in csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=strict):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        yield [cell.replace(",", ".") for cell in cells] if delimiter == ";" else cells


def _fits_the_format(cells: list[str]) -> bool:
    """False for a header with other columns, such as corners, whose rows would be misread."""
    names = [cell.casefold() for cell in cells]
    if len(names) < len(_COLUMNS) or not {"x", "x1", "xmin", "left", "bb_left"} & set(names):
        return True
    return "frame" in names[0] and "w" in names[4] and "h" in names[5]


def _detection(line: int, cells: list[str], columns: int, first_frame: int) -> Detection:
    if len(cells) < len(_COLUMNS):
        raise ValueError(f"expected at least {', '.join(_COLUMNS)}")
    if len(cells) != columns:
        raise ValueError(f"{len(cells)} columns, where the first row has {columns}")
    frame, track = _whole(cells[0], "frame"), _whole(cells[1], "id")
    if not first_frame <= frame < _LARGEST:
        raise ValueError(f"there is no frame {frame}; to count from 0, give --first-frame 0")
    if track < 0:
        raise ValueError(f"the id is {track}: these are detections, which a tracker must link")
    left, top, width, height = map(_number, cells[2:6], _COLUMNS[2:])
    x, y = left - 1, top - 1  # The format counts pixels from 1.
    box = Box(round(x), round(y), round(x + width), round(y + height))
    ignored = columns > _CONFIDENCE and _number(cells[_CONFIDENCE], "confidence") == 0
    person = columns != _COLUMNS_WITH_CLASS or _number(cells[_CLASS], "class") in _PERSON_CLASSES
    return Detection(line, frame - first_frame + 1, str(track), box, person and not ignored)


def _number(cell: str, column: str) -> float:
    if not _NUMBER.fullmatch(cell) or abs(number := float(cell)) >= _LARGEST:
        raise ValueError(f"the {column} {cell!r} is not a number in range, like 12.5")
    return number


def _whole(cell: str, column: str) -> int:
    if not _NUMBER.fullmatch(cell) or (exact := Decimal(cell)) != int(exact):  # Ids have 64 bits.
        raise ValueError(f"the {column} {cell!r} is not a whole number")
    return int(exact)
