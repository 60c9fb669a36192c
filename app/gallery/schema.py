"""The tables as they are today. Changing one takes a migration."""

from datetime import datetime, timedelta

from sqlalchemy import (
    BigInteger,
    Column,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

from app.gallery.records import EPOCH, microseconds


class Instant(TypeDecorator[datetime]):
    """An aware time, stored as an integer so that it compares exactly."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else microseconds(value)

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else EPOCH + timedelta(microseconds=value)


def _sighting_id() -> Column[int]:
    return Column("id", Integer, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True)


metadata = MetaData()

sightings = Table(
    "sightings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("person", Text),
    Column("track", Text),
    Column("captured_at", Instant, nullable=False),
    Column("key", Text),
    Index("sightings_by_key", "camera", "key", unique=True),
    Index("sightings_by_track", "camera", "track"),
    Index("sightings_by_person", "person"),
    Index("sightings_by_time", "captured_at"),
    sqlite_autoincrement=True,  # A reused id would let an old reference name another person.
)

crops = Table("crops", metadata, _sighting_id(), Column("image", LargeBinary, nullable=False))

embeddings = Table(
    "embeddings",
    metadata,
    _sighting_id(),
    Column("method", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),  # Little-endian float32.
    Column("code", LargeBinary, nullable=False),  # int8. Last, so that reading vectors skips it.
)

erased_keys = Table("erased_keys", metadata, Column("digest", LargeBinary, primary_key=True))

bundles = Table("bundles", metadata, Column("id", Text, primary_key=True))
"""One row: the bundle that made the embeddings."""
