"""Sightings in order of time as a ZIP archive, written as it is sent."""

from collections.abc import Iterator
from io import RawIOBase
from typing import Any
from zipfile import ZipFile

from app.errors import NotFoundError
from app.gallery.gallery import Gallery
from app.gallery.pictures import suffix
from app.schemas import Action, Sighting
from app.spreadsheets import csv_lines
from app.store import sightings
from app.store.selection import Selection
from models.parallel import batches

_AT_ONCE = 200


def export(gallery: Gallery, selection: Selection, key: str | None) -> Iterator[bytes]:
    """The parts of an archive of the selected sightings, of which there must be at least one."""
    with gallery.database.read() as connection:
        ids = sightings.ids_in_time(connection, selection)
    if not ids:
        raise NotFoundError("no sighting passes the filters")
    gallery.disclose(Action.EXPORT, key, ids)
    return _archive(gallery, ids)


def _archive(gallery: Gallery, ids: list[int]) -> Iterator[bytes]:
    """No transaction lasts while the caller reads, so a slow download holds up no erasure."""
    outlet = _Outlet()
    table, documents = bytearray(csv_lines([["path", *Sighting.model_fields]])), bytearray()
    with ZipFile(outlet, "w") as archive:
        for some in batches(len(ids), _AT_ONCE):
            with gallery.database.read() as connection:
                found = sightings.by_id(connection, ids[some])
                files = sightings.files(connection, ids[some])
            for sighting in (found[id] for id in ids[some] if id in found):
                path = f"crops/{sighting.id}{suffix(files[sighting.id])}"
                archive.writestr(path, files[sighting.id])
                table += csv_lines([[path, *sighting.model_dump().values()]])
                documents += f"{sighting.model_dump_json()}\n".encode()
            yield outlet.drain()
        archive.writestr("sightings.csv", table)
        archive.writestr("sightings.jsonl", documents)
    yield outlet.drain()


class _Outlet(RawIOBase):
    """A file that cannot seek, which makes `ZipFile` write each byte once and in order."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any, /) -> int:
        self._parts.append(data)
        return len(data)

    def drain(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)
