"""Giving the sightings a further bundle's embeddings, from their kept crops."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from app.errors import GalleryError
from app.gallery.matcher import Matcher
from app.gallery.records import Selection, Sighting
from app.gallery.sql import bundles, embeddings, sightings
from app.metrics import stage
from app.store.database import Database
from app.store.paging import Cursor
from models.crops import Crop, decode
from models.embedding import Embeddings, take
from models.errors import CropError
from models.parallel import parallel_map

BATCH = 64


class _Batch(NamedTuple):
    reach: int
    sightings: Sequence[Sighting]
    files: Mapping[int, bytes]


def reembed_batch(database: Database, matcher: Matcher) -> bool:
    """Embed the next sightings that the bundle lacks. Say whether more may remain."""
    with database.read() as connection:
        batch = _next_batch(connection, matcher)
    if batch is None:
        return False
    embedded = _embed(matcher, batch)
    with database.write() as connection:
        stored = matcher.id in bundles.ids(connection)
        if not stored or embeddings.reach(connection, matcher.id) != batch.reach:
            return stored  # Another server got here first.
        _store(connection, matcher, batch, embedded)
    return len(batch.sightings) == BATCH


def finish_and_activate(connection: Connection, matcher: Matcher) -> None:
    """Embed the last few sightings and change over, in a write that no enrolment can overtake."""
    while batch := _next_batch(connection, matcher):
        _store(connection, matcher, batch, _embed(matcher, batch))
    bundles.activate(connection, matcher.id)


def _next_batch(connection: Connection, matcher: Matcher) -> _Batch | None:
    reach = embeddings.reach(connection, matcher.id)
    if page := sightings.page(connection, Selection(), Cursor(reach, BATCH)):
        return _Batch(reach, page, sightings.files(connection, [one.id for one in page]))
    return None


def _embed(matcher: Matcher, batch: _Batch) -> Embeddings:
    with stage("reembed"):
        crops = parallel_map(lambda one: _crop(one.id, batch.files[one.id]), batch.sightings)
        return matcher.bundle.embed(crops, [one.camera for one in batch.sightings])


def _store(connection: Connection, matcher: Matcher, batch: _Batch, embedded: Embeddings) -> None:
    if ids := [record.id for record in sightings.records(connection, batch.files)]:  # Not deleted.
        rows = [row for row, sighting in enumerate(batch.sightings) if sighting.id in ids]
        embeddings.add(connection, matcher.layout, ids, take(embedded, rows))


def _crop(id: int, file: bytes) -> Crop:
    try:
        return decode(file)
    except CropError as error:
        raise GalleryError(f"the crop of sighting {id} is damaged; delete that sighting") from error
