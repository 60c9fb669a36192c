"""Give tracks their true ends, let visits settle, and let watches suit their traffic."""

import sqlalchemy as sa
from alembic import op

revision = "003"
down_revision = "002"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    """No sighting is rewritten. Jobs learn the site and link the visits anew afterwards."""
    _extend_tracks()
    _create_unsettled()
    _free_rates()
    _drop_unjudged()
    _create_silenced()
    op.execute("DELETE FROM sites")
    op.execute("UPDATE gallery SET linked_basis = NULL, linked_site = 0")


def _extend_tracks() -> None:
    for end in ("first", "last"):
        op.add_column("tracks", sa.Column(f"given_{end}", sa.BigInteger))
        op.add_column("tracks", sa.Column(f"{end}_offset", sa.Float))
    op.execute("""
        UPDATE tracks SET (first_offset, last_offset) = (
            SELECT min("offset"), max("offset") FROM sightings WHERE track_id = tracks.id)
        WHERE recording IS NOT NULL AND NOT timed
    """)


def _create_unsettled() -> None:
    op.drop_table("unlinked")
    op.create_table(
        "unsettled",
        sa.Column("id", _ID, sa.ForeignKey("tracks.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("began", sa.BigInteger, nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("enrolled", sa.BigInteger, nullable=False),
        sa.Column("spreads", sa.Boolean, nullable=False),
        sa.Column("changes", sa.BigInteger, nullable=False),
    )
    op.create_index("unsettled_by_turn", "unsettled", ["turn", "enrolled", "began"])
    op.create_index("unsettled_by_time", "unsettled", ["began"])


def _free_rates() -> None:
    """SQLite cannot alter a column, and rebuilding the table would delete every alert."""
    op.add_column("watches", sa.Column("rate", sa.Float))
    op.execute("UPDATE watches SET rate = false_alert_rate")
    op.execute("ALTER TABLE watches DROP COLUMN false_alert_rate")
    op.execute("ALTER TABLE watches RENAME COLUMN rate TO false_alert_rate")
    op.create_index("tracks_by_camera_and_time", "tracks", ["camera", "first_seen"])


def _drop_unjudged() -> None:
    """A running watch that had put tracks off looks again from its start."""
    op.execute("""
        UPDATE watches SET checked = began WHERE NOT closed AND id IN (SELECT watch FROM unjudged)
    """)
    op.execute("UPDATE watches SET obstacle = NULL")
    op.drop_table("unjudged")


def _create_silenced() -> None:
    op.create_table(
        "silenced",
        sa.Column("id", _ID, primary_key=True),
        *(
            sa.Column(name, _ID, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False)
            for name, table in (("watch", "watches"), ("sighting", "sightings"))
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("silenced_by_watch", "silenced", ["watch", "id"])
    op.create_index("silenced_by_sighting", "silenced", ["sighting"])
