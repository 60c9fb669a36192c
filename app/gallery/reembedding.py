"""Giving the sightings a further bundle's embeddings, from their kept crops."""

from app.errors import GalleryError
from app.gallery.matcher import Matcher
from app.gallery.records import Selection
from app.gallery.sql import embeddings, sightings
from app.metrics import stage
from app.storage.database import Database
from app.storage.paging import Cursor
from models.crops import Crop, decode
from models.embedding import take
from models.errors import CropError
from models.parallel import parallel_map

BATCH = 64


def reembed_batch(database: Database, matcher: Matcher) -> bool:
    """Embed the next sightings that the bundle lacks. Say whether more may remain."""
    with database.read() as connection:
        reach = embeddings.reach(connection, matcher.id)
        batch = sightings.page(connection, Selection(), Cursor(reach, BATCH))
        files = sightings.files(connection, [sighting.id for sighting in batch])
    if not batch:
        return False
    with stage("reembed"):
        crops = parallel_map(lambda sighting: _crop(sighting.id, files[sighting.id]), batch)
        embedded = matcher.bundle.embed(crops, [sighting.camera for sighting in batch])
    with database.write() as connection:
        if ids := [record.id for record in sightings.records(connection, files)]:  # Not deleted.
            rows = [row for row, sighting in enumerate(batch) if sighting.id in ids]
            embeddings.add(connection, matcher.layout, ids, take(embedded, rows))
    return len(batch) == BATCH


def _crop(id: int, file: bytes) -> Crop:
    try:
        return decode(file)
    except CropError as error:
        raise GalleryError(f"the crop of sighting {id} is damaged; delete that sighting") from error
