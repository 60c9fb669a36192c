"""Give tracks their true ends, and let visits settle."""

import sqlalchemy as sa
from alembic import op

revision = "003"
down_revision = "002"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    """No sighting is rewritten. Jobs learn the site and link the visits anew afterwards."""
    _extend_tracks()
    _create_unsettled()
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
