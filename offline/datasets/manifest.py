"""Crops listed in a CSV file."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from models.boxes import LAYOUTS, box_columns, parse_box, parse_corners
from models.crops import Box
from offline.datasets.dataset import Sample, label
from offline.datasets.table import Record, Table, read_table
from offline.errors import DatasetError

_COLUMNS = ("path", "person", "camera", "track", "captured_at", "box")


def read_manifest(file: Path, required: Sequence[str]) -> Table:
    """Read the rows of a manifest that has these columns."""
    table = read_table(file, _COLUMNS, required, _box_columns)
    if not table.records:
        raise DatasetError(f"{file} lists no images under its header")
    return table


def read_samples(file: Path) -> list[Sample]:
    """Read a manifest to learn from: each row names a person, a camera and a crop of its own."""
    samples = []
    first_line: dict[tuple[Path, Box | None], int] = {}
    for record in read_manifest(file, ("path", "person", "camera")).records:
        person, camera = label(record.required("person")), label(record.required("camera"))
        sample = Sample(path_in(record), person, camera, box_in(record))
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
