"""Create sightings, with their crops and embeddings."""

import sqlalchemy as sa
from alembic import op

revision = "001"
down_revision = None


def upgrade() -> None:
    """Create the first schema."""
    op.create_table(
        "sightings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("camera", sa.Text, nullable=False),
        sa.Column("person", sa.Text),
        sa.Column("track", sa.Text),
        sa.Column("captured_at", sa.BigInteger, nullable=False),
        sa.Column("key", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("sightings_by_key", "sightings", ["camera", "key"], unique=True)
    op.create_index("sightings_by_track", "sightings", ["camera", "track"])
    op.create_index("sightings_by_person", "sightings", ["person"])
    op.create_index("sightings_by_time", "sightings", ["captured_at"])
    op.create_table(
        "crops",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("image", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["id"], ["sightings.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "embeddings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("method", sa.Text, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Column("code", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["id"], ["sightings.id"], ondelete="CASCADE"),
    )
    op.create_table("erased_keys", sa.Column("digest", sa.LargeBinary, primary_key=True))
    op.create_table("bundles", sa.Column("id", sa.Text, primary_key=True))
