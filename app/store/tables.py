"""The tables as they are today. Changing one takes a migration."""

from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Connection,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Row,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    text,
    update,
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ID = BigInteger().with_variant(Integer, "sqlite")  # There, only INTEGER is the row's own key.
NAME = Text().with_variant(Text(collation="C"), "postgresql")  # In SQLite's order, in any locale.
_UNJUDGED = text("quality IS NULL")
_GIVEN, _PLACED = text("given IS NOT NULL"), text("source IS NOT NULL")
"""A planner uses a partial index only for the very words that define it."""

Record: TypeAlias = Row[*tuple[Any, ...]]


def microseconds(time: datetime) -> int:
    """A time as the database and the index hold it: whole microseconds since 1970."""
    return (time - _EPOCH) // timedelta(microseconds=1)


def instant(microseconds: int) -> datetime:
    """The reverse."""
    return _EPOCH + timedelta(microseconds=microseconds)


class Instant(TypeDecorator[datetime]):
    """An aware time, stored as an integer so that it compares exactly."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else microseconds(value)

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else instant(value)


def _blobs(name: str, owner: str, *indexes: Index) -> Table:
    return Table(
        name,
        metadata,
        Column("id", _ID, ForeignKey(f"{owner}.id", ondelete="CASCADE"), primary_key=True),
        Column("bundle", Text, primary_key=True),
        Column("data", LargeBinary, nullable=False),
        Column("checksum", BigInteger),  # Null in rows from before there were any.
        *indexes,
    )


def _sighting_id() -> Column[int]:
    return Column("id", _ID, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True)


def _track_id(name: str = "id") -> Column[int]:
    return Column(name, _ID, ForeignKey("tracks.id", ondelete="CASCADE"), primary_key=True)


metadata = MetaData()

gallery = Table(
    "gallery",
    metadata,
    Column("last_id", BigInteger, nullable=False),
    Column("last_track_id", BigInteger, nullable=False),
    Column("retention_days", Float),
    Column("edits", BigInteger, nullable=False),
    Column("asked", BigInteger, nullable=False),
    Column("answered", BigInteger, nullable=False),
    Column("linked_basis", Text),
    Column("linked_site", BigInteger, nullable=False),
    Column("active", Text, ForeignKey("bundles.id")),
    Column("pending", Text, ForeignKey("bundles.id")),
    Column("previous", Text, ForeignKey("bundles.id")),
)
"""One row. Ids are taken from it, so that they are committed in order and never reused."""

_TAKE = {
    last.name: update(gallery).values({last: last + bindparam("count")}).returning(last)
    for last in gallery.c["last_id", "last_track_id"]
}


def take_ids(connection: Connection, last: Column[int], count: int) -> range:
    """Take the next ids after one of the gallery's counters."""
    end = connection.execute(_TAKE[last.name], {"count": count}).scalar_one() + 1
    return range(end - count, end)


sightings = Table(
    "sightings",
    metadata,
    Column("id", _ID, primary_key=True, autoincrement=False),
    Column("camera", NAME, nullable=False),
    Column("person", NAME),  # The name that it carries. See `app.store.names`.
    Column("given", NAME),  # Null if it owes its name to confirmations.
    Column("named_by", Text),  # The key that gave that by hand, and when.
    Column("named_at", Instant),
    Column("track", NAME),
    Column("captured_at", Instant, nullable=False),
    Column("key", Text),
    Column("key_digest", LargeBinary),  # A key itself can be too long for PostgreSQL to index.
    Column("source", Text),  # The file's digest, if the key is a place in a recording.
    Column("condition", Text, nullable=False),
    Column("grey", Boolean, nullable=False),
    Column("hash_order", BigInteger, nullable=False),
    Column("track_id", BigInteger, nullable=False),
    Column("timed", Boolean, nullable=False),  # The caller is known to have given the time.
    Column("relabelled", Boolean, nullable=False),  # Its labels may not be those of its enrolment.
    Column("recording", NAME),
    Column("offset", Float),
    Column("quality", Text),  # Null in rows from before there were any, until a job has been.
    Index("sightings_by_key", "key_digest", unique=True),
    Index("sightings_by_camera", "camera", "id"),
    Index("sightings_by_hash_order", "camera", "grey", "hash_order"),
    Index("sightings_by_camera_and_time", "camera", "captured_at"),
    Index("sightings_by_time", "captured_at"),
    Index("sightings_by_track", "track", "camera"),
    Index("sightings_by_track_id", "track_id", "id"),
    Index("sightings_by_person", "person"),
    Index("sightings_by_given", "given", sqlite_where=_GIVEN, postgresql_where=_GIVEN),
    Index("sightings_by_source", "source", sqlite_where=_PLACED, postgresql_where=_PLACED),
    Index("sightings_by_recording", "recording"),
    Index("sightings_without_quality", "id", sqlite_where=_UNJUDGED, postgresql_where=_UNJUDGED),
)

tracks = Table(
    "tracks",
    metadata,
    Column("id", _ID, primary_key=True, autoincrement=False),
    Column("camera", NAME, nullable=False),
    Column("name", NAME),
    Column("recording", NAME),
    Column("person", NAME),
    Column("given", NAME),
    Column("sightings", BigInteger, nullable=False),
    Column("first_seen", Instant, nullable=False),
    Column("last_seen", Instant, nullable=False),
    Column("grey", Boolean, nullable=False),
    Column("timed", Boolean, nullable=False),
    Column("given_first", Instant),  # The true ends, if a caller gave them. They widen those above.
    Column("given_last", Instant),
    Column("first_offset", Float),  # The ends in seconds into the recording, as far as known.
    Column("last_offset", Float),
    Index("tracks_by_name", "name", "camera", "last_seen"),
    Index("tracks_by_time", "first_seen"),
    Index("tracks_by_camera_and_time", "camera", "first_seen"),
)
"""`person`, `given`, `grey` and `timed` are set only if they hold for each of its sightings."""

made_up_names = Table("made_up_names", metadata, Column("name", NAME, primary_key=True))

camera_modes = Table(
    "camera_modes",
    metadata,
    Column("camera", NAME, primary_key=True),
    Column("grey", Boolean, primary_key=True),
    Column("sightings", BigInteger, nullable=False),
    Column("began", BigInteger, nullable=False),
    Column("turnover", Float, nullable=False),
)

crops = Table("crops", metadata, _sighting_id(), Column("image", LargeBinary, nullable=False))

vectors = _blobs("vectors", "sightings", Index("vectors_by_bundle", "bundle", "id"))
track_vectors = _blobs("track_vectors", "tracks")
"""Only a track of several sightings has one."""

answers = Table(
    "answers",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("a", _ID, ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False),
    Column("b", _ID, ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False),
    Column("same", Boolean, nullable=False),
    Column("key", Text),
    Column("time", Instant),  # Null in rows from before there were any.
    Column("indirect", Boolean, nullable=False),  # Another track of the person stands in for one.
    Column("founding", Boolean),  # It met a picture, and made up the track's name.
    Column("overruled", JSON),  # The answers that undoing it brings back.
    Index("answers_by_a", "a"),
    Index("answers_by_b", "b"),
    sqlite_autoincrement=True,  # An undo that is sent twice must not meet a newer answer.
)
"""Whether an operator took two sightings' tracks for one person. `a` twice met a picture."""

watches = Table(
    "watches",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("sighting", _ID, ForeignKey("sightings.id", ondelete="CASCADE")),  # Null for pictures.
    Column("person", NAME),  # That sighting carries it. Without one, its track is watched.
    Column("note", Text),
    Column("cameras", JSON, nullable=False),
    Column("false_alert_rate", Float),  # Null if it follows the traffic.
    Column("key", Text),
    Column("created_at", Instant, nullable=False),
    Column("until", Instant, nullable=False),
    Column("closed", Boolean, nullable=False),
    Column("began", BigInteger, nullable=False),  # The gallery's last id at its start.
    Column("checked", BigInteger, nullable=False),  # The last sighting that it has looked at.
    Column("obstacle", Text),
    Column("shows_erased", Boolean),  # Its pictures matched a person who has been erased.
    Index("watches_by_sighting", "sighting"),
    Index("watches_by_end", "closed", "until"),
    sqlite_autoincrement=True,
)


def _of_watch(name: str, *more: Column[Any] | Index) -> Table:
    return Table(
        name,
        metadata,
        Column("id", _ID, primary_key=True),
        Column("watch", _ID, ForeignKey("watches.id", ondelete="CASCADE"), nullable=False),
        *more,
        Index(f"{name}_by_watch", "watch", "id"),
        sqlite_autoincrement=True,
    )


watch_pictures = _of_watch(
    "watch_pictures", Column("image", LargeBinary, nullable=False), Column("camera", NAME)
)

alerts = _of_watch(
    "alerts",
    Column("sighting", _ID, ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("stranger_share", Float),
    Column("delivery", Text),
    Column("due", Instant),  # When the webhook is next tried.
    Column("attempts", Integer, nullable=False),
    Index("alerts_by_sighting", "sighting"),
    Index("alerts_by_due", "due"),
)

silenced = _of_watch(
    "silenced",
    Column("sighting", _ID, ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False),
    Index("silenced_by_sighting", "sighting"),
)
"""The tracks that a running watch found while it was quiet. They keep it quiet, as alerts do."""

review_leases = Table(
    "review_leases",
    metadata,
    _track_id(),
    Column("session", Text, nullable=False),
    Column("until", Instant, nullable=False),
)

visits = Table(
    "visits",
    metadata,
    _track_id(),
    *(Column(name, BigInteger, nullable=False) for name in ("strict", "likely", "loose")),
    Index("visits_by_likely", "likely", "id"),
    Index("visits_by_loose", "loose"),
)
"""A track's visit in three linkings. The track by which a visit is numbered needs no row."""

doubtful_links = Table(
    "doubtful_links",
    metadata,
    _track_id("a"),
    _track_id("b"),
    Column("confidence", Float, nullable=False),
    Index("doubtful_links_by_b", "b"),
)

unsettled = Table(
    "unsettled",
    metadata,
    _track_id(),
    Column("began", BigInteger, nullable=False),  # The track's first microsecond.
    Column("turn", Integer, nullable=False),
    Column("enrolled", BigInteger, nullable=False),  # A sighting that the site lacks, or else 0.
    Column("spreads", Boolean, nullable=False),  # Whether the visits around it are unsettled too.
    Column("changes", BigInteger, nullable=False),
    Index("unsettled_by_turn", "turn", "enrolled", "began"),
    Index("unsettled_by_time", "began"),
)
"""The tracks whose visits are to be linked again."""

erased_keys = Table(
    "erased_keys",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("captured_at", Instant),  # Set if the sighting only expired.
    Column("source", LargeBinary),  # These three are set if the key is a place in a recording.
    Column("place", Text),
    Column("track_id", BigInteger),
    Index("erased_keys_by_source", "source", sqlite_where=_PLACED, postgresql_where=_PLACED),
)

doubtful_sources = Table(
    "doubtful_sources", metadata, Column("source", LargeBinary, primary_key=True)
)
"""Recordings from which an earlier release may have erased crops, without noting their places."""

erased_tracks = Table(
    "erased_tracks",
    metadata,
    Column("id", _ID, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("first_seen", Instant),  # Both are null if the digest covers a recording's name.
    Column("last_seen", Instant),
    Column("unplaced", Boolean),  # An earlier release erased it from an unknown recording.
    Index("erased_tracks_by_digest", "digest"),
)

bundles = Table("bundles", metadata, Column("id", Text, primary_key=True))

bundle_files = Table(
    "bundle_files",
    metadata,
    Column("bundle", Text, ForeignKey("bundles.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

sites = Table(
    "sites",
    metadata,
    Column("bundle", Text, ForeignKey("bundles.id", ondelete="CASCADE"), primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("began_at", JSON, nullable=False),
    Column("tracks", BigInteger, nullable=False),
    Column("seconds", Float, nullable=False),
    Column("ended", Instant, nullable=False),
    Column("data", LargeBinary, nullable=False),
)
"""What was last learned with a bundle."""

trainings = Table(
    "trainings",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text),
    Column("state", Text, nullable=False),
    Column("progress", Float, nullable=False),
    Column("error", Text),
    Column("bundle", Text),
    Column("report", JSON),
    Column("ended_at", Instant),
)
"""At most one row: the latest training on the gallery's people, and the bundle that it made."""

learned = Table(
    "learned",
    metadata,
    _sighting_id(),
    Column("record", Text, primary_key=True),
)
"""The sightings of each training. Bundles name the record, and hold nothing of any one crop."""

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
