"""The tables as they are today. Changing one takes a migration."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ID = BigInteger().with_variant(Integer, "sqlite")  # There, only INTEGER is the row's own key.
NAME = Text().with_variant(Text(collation="C"), "postgresql")  # In SQLite's order, in any locale.


def microseconds(time: datetime) -> int:
    """A time as the database and the index hold it: whole microseconds since 1970."""
    return (time - _EPOCH) // timedelta(microseconds=1)


class Instant(TypeDecorator[datetime]):
    """An aware time, stored as an integer so that it compares exactly."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else microseconds(value)

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + timedelta(microseconds=value)


def _sighting_id() -> Column[int]:
    return Column("id", _ID, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True)


metadata = MetaData()

gallery = Table(
    "gallery",
    metadata,
    Column("last_id", BigInteger, nullable=False),
    Column("samples_version", BigInteger, nullable=False),  # Rises when any scene's sample changes.
    Column("retention_days", Float),
    Column("active", Text, ForeignKey("bundles.id")),
    Column("pending", Text, ForeignKey("bundles.id")),
    Column("previous", Text, ForeignKey("bundles.id")),
)
"""One row. Sightings take their ids from it, so ids are committed in order and never reused."""

sightings = Table(
    "sightings",
    metadata,
    Column("id", _ID, primary_key=True, autoincrement=False),
    Column("camera", NAME, nullable=False),
    Column("person", NAME),
    Column("track", NAME),
    Column("captured_at", Instant, nullable=False),
    Column("key", Text),
    Column("key_digest", LargeBinary),  # A key itself can be too long for PostgreSQL to index.
    Column("condition", Text, nullable=False),
    Column("grey", Boolean, nullable=False),
    Column("lot", BigInteger, nullable=False),
    Index("sightings_by_key", "key_digest", unique=True),
    Index("sightings_by_camera", "camera", "id"),
    Index("sightings_by_lot", "camera", "grey", "lot"),
    Index("sightings_by_camera_and_time", "camera", "captured_at"),
    Index("sightings_by_time", "captured_at"),
    Index("sightings_by_track", "track", "camera"),
    Index("sightings_by_person", "person"),
)

scenes = Table(
    "scenes",
    metadata,
    Column("camera", NAME, primary_key=True),
    Column("grey", Boolean, primary_key=True),
    Column("sightings", BigInteger, nullable=False),
    Column("sample", LargeBinary, nullable=False),  # A digest of the sample's ids.
)

crops = Table("crops", metadata, _sighting_id(), Column("image", LargeBinary, nullable=False))

vectors = Table(
    "vectors",
    metadata,
    _sighting_id(),
    Column("bundle", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    Index("vectors_by_bundle", "bundle", "id"),
)
"""Every method's vector, end to end. The rows are narrow, so that an index loads quickly."""

codes = Table(
    "codes",
    metadata,
    _sighting_id(),
    Column("bundle", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

answers = Table(
    "answers",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("a", _ID, ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False),
    Column("b", _ID, ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False),
    Column("same", Boolean, nullable=False),
    Index("answers_by_a", "a"),
    Index("answers_by_b", "b"),
    sqlite_autoincrement=True,  # An undo that is sent twice must not meet a newer answer.
)
"""Whether an operator took the tracks of two sightings for one person."""

answer_labels = Table(
    "answer_labels",
    metadata,
    _sighting_id(),
    Column("answer", _ID, ForeignKey("answers.id", ondelete="CASCADE"), nullable=False),
    Index("answer_labels_by_answer", "answer"),
)
"""The sightings that owe their person to an answer, and lose it if that is undone."""

erased_keys = Table("erased_keys", metadata, Column("digest", LargeBinary, primary_key=True))

bundles = Table("bundles", metadata, Column("id", Text, primary_key=True))

bundle_files = Table(
    "bundle_files",
    metadata,
    Column("bundle", Text, ForeignKey("bundles.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

camera_retention = Table(
    "camera_retention", metadata, Column("camera", NAME, primary_key=True), Column("days", Float)
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("scopes", JSON, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("revoked_at", Instant),
    Index("api_keys_by_digest", "digest", unique=True),
)

audit = Table(
    "audit",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("time", Instant, nullable=False),
    Column("action", Text, nullable=False),
    Column("key", Text),
    Column("bundle", Text, nullable=False),
    Column("probe", Text),
    Column("sightings", JSON, nullable=False),
    Index("audit_by_time", "time"),
)
