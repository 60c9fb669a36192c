"""Create the gallery, its bundles, the keys and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    """Create the first schema."""
    _create_bundles()
    _create_sightings()
    _create_what_sightings_own()
    _create_answers()
    _create_administration()
    if op.get_context().dialect.name == "postgresql":  # These hardly compress, so it need not try.
        for table, column in {"crops": "image", "codes": "data", "bundle_files": "data"}.items():
            op.execute(f"ALTER TABLE {table} ALTER {column} SET STORAGE EXTERNAL")


def _create_bundles() -> None:
    op.create_table("bundles", sa.Column("id", sa.Text, primary_key=True))
    op.create_table(
        "bundle_files",
        sa.Column("bundle", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["bundle"], ["bundles.id"], ondelete="CASCADE"),
    )
    gallery = op.create_table(
        "gallery",
        sa.Column("last_id", sa.BigInteger, nullable=False),
        sa.Column("samples_version", sa.BigInteger, nullable=False),
        sa.Column("retention_days", sa.Float),
        sa.Column("active", sa.Text, sa.ForeignKey("bundles.id")),
        sa.Column("pending", sa.Text, sa.ForeignKey("bundles.id")),
        sa.Column("previous", sa.Text, sa.ForeignKey("bundles.id")),
    )
    op.bulk_insert(gallery, [{"last_id": 0, "samples_version": 0}])


def _create_sightings() -> None:
    op.create_table(
        "sightings",
        sa.Column("id", _ID, primary_key=True, autoincrement=False),
        sa.Column("camera", _NAME, nullable=False),
        sa.Column("person", _NAME),
        sa.Column("track", _NAME),
        sa.Column("captured_at", sa.BigInteger, nullable=False),
        sa.Column("key", sa.Text),
        sa.Column("key_digest", sa.LargeBinary),
        sa.Column("condition", sa.Text, nullable=False),
        sa.Column("grey", sa.Boolean, nullable=False),
        sa.Column("lot", sa.BigInteger, nullable=False),
    )
    op.create_index("sightings_by_key", "sightings", ["key_digest"], unique=True)
    op.create_index("sightings_by_camera", "sightings", ["camera", "id"])
    op.create_index("sightings_by_lot", "sightings", ["camera", "grey", "lot"])
    op.create_index("sightings_by_camera_and_time", "sightings", ["camera", "captured_at"])
    op.create_index("sightings_by_time", "sightings", ["captured_at"])
    op.create_index("sightings_by_track", "sightings", ["track", "camera"])
    op.create_index("sightings_by_person", "sightings", ["person"])
    op.create_table(
        "scenes",
        sa.Column("camera", _NAME, primary_key=True),
        sa.Column("grey", sa.Boolean, primary_key=True),
        sa.Column("sightings", sa.BigInteger, nullable=False),
        sa.Column("sample", sa.LargeBinary, nullable=False),
    )
    op.create_table("erased_keys", sa.Column("digest", sa.LargeBinary, primary_key=True))


def _create_what_sightings_own() -> None:
    op.create_table(
        "crops",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("image", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["id"], ["sightings.id"], ondelete="CASCADE"),
    )
    for name in ("vectors", "codes"):
        op.create_table(
            name,
            sa.Column("id", _ID, primary_key=True),
            sa.Column("bundle", sa.Text, primary_key=True),
            sa.Column("data", sa.LargeBinary, nullable=False),
            sa.ForeignKeyConstraint(["id"], ["sightings.id"], ondelete="CASCADE"),
        )
    op.create_index("vectors_by_bundle", "vectors", ["bundle", "id"])


def _create_answers() -> None:
    op.create_table(
        "answers",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("a", _ID, sa.ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False),
        sa.Column("b", _ID, sa.ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False),
        sa.Column("same", sa.Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("answers_by_a", "answers", ["a"])
    op.create_index("answers_by_b", "answers", ["b"])
    op.create_table(
        "answer_labels",
        sa.Column("id", _ID, sa.ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("answer", _ID, sa.ForeignKey("answers.id", ondelete="CASCADE"), nullable=False),
    )
    op.create_index("answer_labels_by_answer", "answer_labels", ["answer"])


def _create_administration() -> None:
    op.create_table(
        "camera_retention",
        sa.Column("camera", _NAME, primary_key=True),
        sa.Column("days", sa.Float),
    )
    op.create_table(
        "api_keys",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("scopes", sa.JSON, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("revoked_at", sa.BigInteger),
    )
    op.create_index("api_keys_by_digest", "api_keys", ["digest"], unique=True)
    op.create_table(
        "audit",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("key", sa.Text),
        sa.Column("bundle", sa.Text, nullable=False),
        sa.Column("probe", sa.Text),
        sa.Column("sightings", sa.JSON, nullable=False),
    )
    op.create_index("audit_by_time", "audit", ["time"])
