"""MOTChallenge rows: `frame, id, left, top, width, height`, then optional columns."""

import csv
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from app.clients.errors import SourceError
from models.boxes import LAYOUTS, Layout, box_columns
from models.crops import Box

_COLUMNS = ("frame", "id", "left", "top", "width", "height")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d\d?)?", re.IGNORECASE)
_LARGEST = 2**31
_HEADINGS = (
    r"frame(id|idx|index|no|num|number)?|fn",
    r"(track|tracker|tracking|object|obj|target|person)?id|track|identity",
    r"conf(idence)?|score|notignored|flag|consider",
    r"(class|cls|category|label)(id|idx)?",
)


class Row(NamedTuple):
    """One line, as it is written.

    Attributes:
        layout: What the header says that the box's four numbers are.
        kind: The class, as a number or a name; -1 for none.
        visibility: What may be ground truth's ninth and last column.
    """

    line: int
    frame: int
    track: str
    numbers: tuple[float, ...]
    layout: Layout | None
    confidence: float
    kind: str
    visibility: float | None


class _Columns(NamedTuple):
    frame: int = 0
    track: int = 1
    confidence: int | None = 6
    kind: int | None = 7
    box: tuple[int, ...] = (2, 3, 4, 5)
    layout: Layout | None = None


def format_row(frame: int, track: str, box: Box) -> str:
    size = f"{box.x2 - box.x1},{box.y2 - box.y1}"
    return f"{frame},{track},{box.x1 + 1},{box.y1 + 1},{size},1,-1,-1,-1\n"


def read_rows(file: Path) -> Iterator[Row]:
    """Yield the rows in the file's order."""
    count = 0
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for line, cells, columns in _lines(file, lines):
                count = count or len(cells)
                try:
                    yield _row(line, cells, count, columns)
                except ValueError as error:
                    raise SourceError(f"{file}, line {line}: {error}") from None
    except UnicodeDecodeError:
        raise SourceError(f"{file} is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise SourceError(f"{file}: check its quotes ({error})") from None
    if not count:
        raise SourceError(f"{file} has no rows of {', '.join(_COLUMNS)}")


def _lines(file: Path, lines: Iterator[str]) -> Iterator[tuple[int, list[str], _Columns]]:
    """Read any titles and header, and split the rest as the first row of numbers is split."""
    columns = _Columns()
    for first, text in enumerate(lines, 1):
        delimiter = next((each for each in ";\t|," if each in text), " ")
        cells = next(_split([text.lstrip("#% ")], delimiter, strict=False))
        if sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= len(_COLUMNS) - 2:
            rows = enumerate(_split(chain([text], lines), delimiter, strict=True), first)
            yield from ((line, cells, columns) for line, cells in rows if cells)
        elif len(cells) >= len(_COLUMNS):
            try:
                columns = _header(cells) or columns
            except ValueError as error:
                raise SourceError(f"{file}, line {first}: {error}") from None


def _split(lines: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    trimmed = (line.rstrip() + "\n" for line in lines)
    for row in csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True, strict=strict):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        # Beside a decimal comma, a point would mark thousands: such a row is refused.
        commas = delimiter == ";" and not any("." in cell for cell in cells)
        yield [cell.replace(",", ".") for cell in cells] if commas else cells


def _header(cells: list[str]) -> _Columns | None:
    """Find the columns by name. None means a title, or names that say nothing."""
    names = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    frame, track, confidence, kind = (
        next((at for at, name in enumerate(names) if re.fullmatch(heading, name)), None)
        for heading in _HEADINGS
    )
    if (frame is None and track is None and not _has_box(cells)) or not (
        found := box_columns(cells)
    ):
        return None
    layout, box = found
    if tuple(box) == _Columns().box:  # In the format's order, other names for these will do.
        frame = 0 if frame is None and "frame" in names[0] else frame
        track = 1 if track is None and 1 not in (frame, confidence, kind) else track
        if len(names) == len(_COLUMNS):
            confidence, kind = _Columns().confidence, _Columns().kind
    if frame is None or track is None:
        raise ValueError(f"the columns must include {', '.join(_COLUMNS)}")
    return _Columns(frame, track, confidence, kind, tuple(box), layout)


def _has_box(cells: list[str]) -> bool:
    try:
        return box_columns(cells) is not None
    except ValueError:
        return False


def _row(line: int, cells: list[str], count: int, columns: _Columns) -> Row:
    if len(cells) <= max(columns.frame, columns.track, *columns.box):
        raise ValueError(f"expected at least {', '.join(_COLUMNS)}")
    if len(cells) != count:
        raise ValueError(f"{len(cells)} columns, where the first row has {count}")
    frame, track = _whole(cells[columns.frame], "frame"), _whole(cells[columns.track], "id")
    if frame >= _LARGEST or frame < 0:
        raise ValueError(f"there is no frame {frame}")
    names = _COLUMNS[2:] if columns.layout in (None, "size") else LAYOUTS[columns.layout or "size"]
    numbers = tuple(map(_number, (cells[at] for at in columns.box), names))
    confidence, kind = (
        "-1" if at is None or at >= count else cells[at]
        for at in (columns.confidence, columns.kind)
    )
    kind = f"{float(kind):g}" if _NUMBER.fullmatch(kind) else kind.casefold()
    last = float(cells[-1]) if count == 9 and _NUMBER.fullmatch(cells[-1]) else None
    certainty = _number(confidence, "confidence")
    return Row(line, frame, str(track), numbers, columns.layout, certainty, kind, last)


def _number(cell: str, column: str) -> float:
    if not _NUMBER.fullmatch(cell) or abs(number := float(cell)) >= _LARGEST:
        raise ValueError(f"the {column} {cell!r} is not a number in range, like 12.5")
    return number


def _whole(cell: str, column: str) -> int:
    if not _NUMBER.fullmatch(cell) or (exact := Decimal(cell)) != int(exact):  # Ids have 64 bits.
        raise ValueError(f"the {column} {cell!r} is not a whole number")
    return int(exact)
