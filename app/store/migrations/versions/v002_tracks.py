"""Give tracks a table, vectors a checksum, and erasures a memory of the track."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "002"
down_revision = "001"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    """No crop, vector or code is rewritten. A job pools the tracks' vectors afterwards."""
    _extend_sightings()
    _create_tracks()
    _create_camera_modes()
    _create_watches()
    _create_visits()
    _create_sites()
    for table in ("vectors", "codes"):
        op.add_column(table, sa.Column("checksum", sa.BigInteger))
    op.add_column("erased_keys", sa.Column("captured_at", sa.BigInteger))
    op.create_table(
        "erased_tracks",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("first_seen", sa.BigInteger),
        sa.Column("last_seen", sa.BigInteger),
    )
    op.create_index("erased_tracks_by_digest", "erased_tracks", ["digest"])
    # A label is owed to an answer only if it is the one that the answer made up or passed on.
    op.execute("""
        DELETE FROM answer_labels WHERE NOT EXISTS (
            SELECT 1 FROM sightings own, answers, sightings side
            WHERE own.id = answer_labels.id AND answers.id = answer_labels.answer
            AND side.id IN (answers.a, answers.b) AND own.person = side.person
            AND (own.person LIKE 'person-' || answers.id || '-____' OR NOT EXISTS (
                SELECT 1 FROM answer_labels owed
                WHERE owed.id = side.id AND owed.answer = answers.id)))
    """)
    if op.get_context().dialect.name == "postgresql":
        _keep_graphs()


def _extend_sightings() -> None:
    op.drop_index("sightings_by_lot")
    op.execute("ALTER TABLE sightings RENAME COLUMN lot TO hash_order")
    op.create_index("sightings_by_hash_order", "sightings", ["camera", "grey", "hash_order"])
    for column in (
        sa.Column("track_id", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("timed", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("relabelled", sa.Boolean, nullable=False, server_default=sa.true()),
        sa.Column("recording", _NAME),
        sa.Column("offset", sa.Float),
    ):
        op.add_column("sightings", column)
    op.create_index("sightings_by_recording", "sightings", ["recording"])


def _create_tracks() -> None:
    op.execute("UPDATE sightings SET track_id = id WHERE track IS NULL")
    op.execute("""
        UPDATE sightings SET track_id = passes.head FROM (
            SELECT id, min(id) OVER (PARTITION BY camera, track, pass) AS head FROM (
                SELECT id, camera, track, sum(returned) OVER in_time AS pass FROM (
                    SELECT id, camera, track, captured_at,
                        CASE WHEN captured_at - lag(captured_at) OVER in_time > 3600000000
                        THEN 1 ELSE 0 END AS returned
                    FROM sightings WHERE track IS NOT NULL
                    WINDOW in_time AS (PARTITION BY camera, track ORDER BY captured_at, id)
                ) AS gaps WINDOW in_time AS (PARTITION BY camera, track ORDER BY captured_at, id)
            ) AS numbered
        ) AS passes WHERE sightings.id = passes.id
    """)
    op.create_index("sightings_by_track_id", "sightings", ["track_id", "id"])
    op.execute("ALTER TABLE gallery RENAME COLUMN samples_version TO last_track_id")
    op.execute("UPDATE gallery SET last_track_id = last_id")
    op.create_table(
        "tracks",
        sa.Column("id", _ID, primary_key=True, autoincrement=False),
        sa.Column("camera", _NAME, nullable=False),
        sa.Column("name", _NAME),
        sa.Column("recording", _NAME),
        sa.Column("person", _NAME),
        sa.Column("sightings", sa.BigInteger, nullable=False),
        sa.Column("first_seen", sa.BigInteger, nullable=False),
        sa.Column("last_seen", sa.BigInteger, nullable=False),
        sa.Column("grey", sa.Boolean, nullable=False),
        sa.Column("timed", sa.Boolean, nullable=False),
    )
    op.execute("""
        INSERT INTO tracks SELECT track_id, min(camera), min(track), NULL,
            CASE WHEN count(person) = count(*) AND min(person) = max(person) THEN min(person) END,
            count(*), min(captured_at), max(captured_at), min(CAST(grey AS INTEGER)) = 1, FALSE
        FROM sightings GROUP BY track_id
    """)
    op.create_index("tracks_by_name", "tracks", ["name", "camera", "last_seen"])
    op.create_table(
        "track_vectors",
        sa.Column("id", _ID, sa.ForeignKey("tracks.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("bundle", sa.Text, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.Column("checksum", sa.BigInteger),
    )


def _create_visits() -> None:
    def track(name: str = "id") -> sa.Column[int]:
        return sa.Column(
            name, _ID, sa.ForeignKey("tracks.id", ondelete="CASCADE"), primary_key=True
        )

    numbers = (sa.Column(n, sa.BigInteger, nullable=False) for n in ("strict", "likely", "loose"))
    op.create_table("visits", track(), *numbers)
    op.create_index("visits_by_likely", "visits", ["likely", "id"])
    op.create_index("visits_by_loose", "visits", ["loose"])
    op.create_index("tracks_by_time", "tracks", ["first_seen"])
    confidence = sa.Column("confidence", sa.Float, nullable=False)
    op.create_table("doubtful_links", track("a"), track("b"), confidence)
    op.create_index("doubtful_links_by_b", "doubtful_links", ["b"])
    op.create_table(
        "unlinked",
        sa.Column("quarter", _ID, primary_key=True, autoincrement=False),
        sa.Column("changes", sa.BigInteger, nullable=False),
        sa.Column("awaited", sa.Boolean, nullable=False),
    )
    op.create_table(
        "review_leases",
        track(),
        sa.Column("session", sa.Text, nullable=False),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
    for table, column in (
        ("gallery", sa.Column("linked_basis", sa.Text)),
        ("gallery", sa.Column("linked_site", sa.BigInteger, nullable=False, server_default="0")),
        ("answers", sa.Column("key", sa.Text)),
        ("answers", sa.Column("time", sa.BigInteger)),
    ):
        op.add_column(table, column)
    op.execute("CREATE INDEX audit_of_labels ON audit (id) WHERE action = 'label'")


def _create_camera_modes() -> None:
    op.create_table(
        "camera_modes",
        sa.Column("camera", _NAME, primary_key=True),
        sa.Column("grey", sa.Boolean, primary_key=True),
        sa.Column("sightings", sa.BigInteger, nullable=False),
        sa.Column("began", sa.BigInteger, nullable=False),
        sa.Column("turnover", sa.Float, nullable=False),
    )
    op.execute("INSERT INTO camera_modes SELECT camera, grey, sightings, 0, 1 FROM scenes")
    op.drop_table("scenes")


def _create_sites() -> None:
    op.add_column("sightings", sa.Column("quality", sa.Text))
    where = dict.fromkeys(("sqlite_where", "postgresql_where"), sa.text("quality IS NULL"))
    op.create_index("sightings_without_quality", "sightings", ["id"], **where)  # type: ignore[arg-type]
    for name in ("edits", "asked", "answered"):
        op.add_column("gallery", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "trainings",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("key", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("progress", sa.Float, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("bundle", sa.Text),
        sa.Column("report", sa.JSON),
        sa.Column("sightings", sa.JSON),
    )
    owner = sa.ForeignKey("bundles.id", ondelete="CASCADE")
    op.create_table(
        "sites",
        sa.Column("bundle", sa.Text, owner, primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("began_at", sa.JSON, nullable=False),
        sa.Column("tracks", sa.BigInteger, nullable=False),
        sa.Column("seconds", sa.Float, nullable=False),
        sa.Column("ended", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )


def _create_watches() -> None:
    def owner(name: str, table: str, *, nullable: bool = False) -> sa.Column[int]:
        key = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
        return sa.Column(name, _ID, key, nullable=nullable)

    tables: dict[str, list[sa.Column[Any]]] = {
        "watches": [
            owner("sighting", "sightings", nullable=True),
            sa.Column("person", _NAME),
            sa.Column("note", sa.Text),
            sa.Column("cameras", sa.JSON, nullable=False),
            sa.Column("false_alert_rate", sa.Float, nullable=False),
            sa.Column("key", sa.Text),
            sa.Column("created_at", sa.BigInteger, nullable=False),
            sa.Column("until", sa.BigInteger, nullable=False),
            sa.Column("closed", sa.Boolean, nullable=False),
            sa.Column("began", sa.BigInteger, nullable=False),
            sa.Column("checked", sa.BigInteger, nullable=False),
            sa.Column("obstacle", sa.Text),
        ],
        "watch_pictures": [
            owner("watch", "watches"),
            sa.Column("image", sa.LargeBinary, nullable=False),
            sa.Column("camera", _NAME),
        ],
        "alerts": [
            owner("watch", "watches"),
            owner("sighting", "sightings"),
            sa.Column("created_at", sa.BigInteger, nullable=False),
            sa.Column("stranger_share", sa.Float),
            sa.Column("delivery", sa.Text),
            sa.Column("due", sa.BigInteger),
            sa.Column("attempts", sa.Integer, nullable=False),
        ],
        "unjudged": [
            owner("watch", "watches"),
            owner("sighting", "sightings"),
            sa.Column("calibration", sa.BigInteger),
        ],
    }
    for table, columns in tables.items():
        id = sa.Column("id", _ID, primary_key=True)
        op.create_table(table, id, *columns, sqlite_autoincrement=True)
        for name in (column.name for column in columns):
            if name in ("watch", "sighting", "due", "calibration"):
                op.create_index(f"{table}_by_{name}", table, [name, *["id"] * (name == "watch")])
    op.create_index("watches_by_end", "watches", ["closed", "until"])


def _keep_graphs() -> None:
    """Building an index anew would take hours. Its rows serve on, marked as long out of date."""
    for name in sa.inspect(op.get_bind()).get_table_names():
        if name.startswith("graph_") and name.endswith("_raw"):
            op.drop_table(name)
        elif name.startswith("graph_"):
            op.drop_column(name, "people")
            op.add_column(name, sa.Column("mark", sa.Float, nullable=False, server_default="-99"))
            op.add_column(name, sa.Column("hubness", sa.ARRAY(sa.REAL)))
            op.create_index(f"{name}_by_mark", name, ["camera", "grey", "mark"])
