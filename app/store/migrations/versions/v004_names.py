"""Tell given names from spread ones, and note where crops are from and what learned from them."""

import hashlib
import re
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op
from scipy.cluster.hierarchy import DisjointSet

revision = "004"
down_revision = "003"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    """Every sighting keeps the name that it carries, and every answer stands."""
    for table, column in (
        ("sightings", sa.Column("given", _NAME)),
        ("sightings", sa.Column("named_by", sa.Text)),
        ("sightings", sa.Column("named_at", sa.BigInteger)),
        ("tracks", sa.Column("given", _NAME)),
        ("answers", sa.Column("indirect", sa.Boolean, nullable=False, server_default=sa.false())),
        ("answers", sa.Column("founding", sa.Boolean)),
        ("answers", sa.Column("overruled", sa.JSON)),
        ("trainings", sa.Column("ended_at", sa.BigInteger)),
        ("sightings", sa.Column("source", sa.Text)),
        ("erased_keys", sa.Column("source", sa.LargeBinary)),
        ("erased_keys", sa.Column("place", sa.Text)),
        ("erased_keys", sa.Column("track_id", sa.BigInteger)),
        ("erased_tracks", sa.Column("unplaced", sa.Boolean)),
        ("watches", sa.Column("shows_erased", sa.Boolean)),
    ):
        op.add_column(table, column)
    _find_renamed_labels()
    _find_given_names()
    _find_made_up_names()
    op.execute("""
        UPDATE answers SET founding = TRUE WHERE a = b AND EXISTS (
            SELECT 1 FROM answer_labels JOIN sightings USING (id)
            JOIN made_up_names ON name = person
            WHERE sightings.id = answers.a AND answer = answers.id)
    """)
    op.drop_table("answer_labels")
    op.drop_index("audit_of_labels")
    _find_sources()
    _mark_unplaced()
    op.execute("ALTER TABLE trainings DROP COLUMN sightings")
    op.create_table(
        "learned",
        sa.Column("id", _ID, sa.ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("record", sa.Text, primary_key=True),
    )


def _find_renamed_labels() -> None:
    """A rename dropped the note of whom a confirmation had named, but the audit log still tells.

    Its entry lists its two sightings and all that it named. Side `b` took the name, unless that had
    one before. It still owes it if it has only been labelled together with the other side.
    """
    renamed = _rows("""
        SELECT answers.id, a, b FROM answers
        JOIN sightings x ON x.id = answers.a JOIN sightings y ON y.id = answers.b
        WHERE same AND x.track_id != y.track_id AND x.person = y.person
        AND answers.id NOT IN (SELECT answer FROM answer_labels) ORDER BY answers.id""")
    if not renamed:
        return
    track_of = dict(_rows("SELECT id, track_id FROM sightings WHERE person > ''"))
    members, history = defaultdict(set), defaultdict(list)
    for id, track in track_of.items():
        members[track].add(id)
    log = "SELECT action, sightings FROM audit WHERE action IN ('confirm', 'label') ORDER BY id"
    for action, listed in op.get_bind().execute(sa.text(log).columns(sightings=sa.JSON)):
        entry = action, set(listed)
        for track in {track_of[id] for id in listed if id in track_of}:
            history[track].append(entry)

    def taken(own: int, other: int) -> set[int]:
        """The sightings of one side that owe their name to the other."""
        entries, track = history[track_of[own]], members[track_of[own]]
        for at, (action, ids) in enumerate(entries):
            if action == "confirm" and ids & members[track_of[other]]:
                had = len(ids & track) == 1 and (at > 0 or len(track) > 1)
                labels = [one for kind, one in entries[at:] if kind == "label"]
                alone = (one for one in labels if other not in one)
                return (ids & track).difference(*alone) if labels and not had else set()
        return set()

    owed = {id: answer for answer, a, b in renamed for id in taken(b, a) or taken(a, b)}
    known = {id for (id,) in _rows("SELECT id FROM answer_labels")}
    if rows := [{"id": id, "answer": owed[id]} for id in owed.keys() - known]:
        op.bulk_insert(sa.table("answer_labels", sa.column("id"), sa.column("answer")), rows)


def _find_given_names() -> None:
    op.execute("""
        UPDATE sightings SET given = person WHERE person > ''
        AND NOT EXISTS (SELECT 1 FROM answer_labels WHERE answer_labels.id = sightings.id)
    """)
    if founders := _founders():
        giving = "UPDATE sightings SET given = person WHERE track_id = :track AND person = :person"
        op.get_bind().execute(sa.text(giving), [{"track": t, "person": p} for t, p in founders])
    op.execute("CREATE INDEX sightings_by_given ON sightings (given) WHERE given IS NOT NULL")
    op.execute("""
        UPDATE tracks SET given = person WHERE person IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM sightings WHERE track_id = tracks.id AND sightings.given IS NULL)
    """)


def _founders() -> list[tuple[int, str]]:
    """The tracks that must count as given their name, because no confirmation leads to another."""
    owed = """
        SELECT DISTINCT track_id, person FROM answer_labels JOIN sightings USING (id)
        WHERE person IS NOT NULL"""
    confirmed = """
        SELECT x.track_id, y.track_id, x.person FROM answers
        JOIN sightings x ON x.id = answers.a JOIN sightings y ON y.id = answers.b
        WHERE same AND x.person = y.person ORDER BY answers.id"""
    given = "SELECT DISTINCT track_id, given FROM sightings WHERE person > '' AND given IS NOT NULL"
    groups = DisjointSet()
    for a, b, person in _rows(confirmed):
        groups.add((a, person))
        groups.add((b, person))
        groups.merge((a, person), (b, person))
    founders = [one for one in _rows(owed) if one not in groups]
    named = {groups[one] for one in _rows(given) if one in groups}
    for one in groups:  # The first track of each one's first confirmation comes first.
        if groups[one] not in named:
            named.add(groups[one])
            founders.append(one)
    return founders


def _find_made_up_names() -> None:
    """A caller's own name can have the same form, but it came with an enrolment."""
    table = op.create_table("made_up_names", sa.Column("name", _NAME, primary_key=True))
    likely = """
        SELECT person FROM sightings WHERE person LIKE 'person-%' GROUP BY person
        HAVING min(CAST(relabelled AS INTEGER)) = 1 OR count(given) < count(*)"""
    (answered,) = max(
        _rows("""
        SELECT count(*) FROM audit WHERE action IN ('confirm', 'reject')
        UNION SELECT id FROM answers""")
    )
    found = (re.fullmatch(r"person-([1-9]\d*)-[0-9a-f]{4}", name) for (name,) in _rows(likely))
    if rows := [{"name": one[0]} for one in found if one and int(one[1]) <= answered]:
        op.bulk_insert(table, rows)


def _find_sources() -> None:
    """Nothing says which recording an erased key was from, so each that is here is in doubt."""
    query = sa.text("SELECT id, key FROM sightings WHERE substr(key, 65, 1) = '/'")
    found = [
        {"id": id, "source": key[:64]}
        for id, key in op.get_bind().execute(query)
        if re.fullmatch(r"[0-9a-f]{64}(/-?[0-9]+){5,}", key)
    ]
    if found:
        op.get_bind().execute(
            sa.text("UPDATE sightings SET source = :source WHERE id = :id"), found
        )
    for table in ("sightings", "erased_keys"):
        op.execute(f"CREATE INDEX {table}_by_source ON {table} (source) WHERE source IS NOT NULL")
    doubtful = op.create_table(
        "doubtful_sources", sa.Column("source", sa.LargeBinary, primary_key=True)
    )
    if _rows("SELECT 1 FROM erased_keys WHERE captured_at IS NULL LIMIT 1"):
        digests = {hashlib.sha256(one["source"].encode()).digest() for one in found}
        op.bulk_insert(doubtful, [{"source": digest} for digest in digests])


def _mark_unplaced() -> None:
    """Mark the erased tracks of recordings, unless one that is still here accounts for them.

    Release 0.2.0 followed the span of such a track with a row without times. It numbered a
    recording's tracks from 1, so the numbers that are missing say how many that one has lost.
    """
    spans = _rows("""
        SELECT one.id, one.first_seen, one.last_seen
        FROM erased_tracks one JOIN erased_tracks twin ON twin.id = one.id + 1
        WHERE one.first_seen IS NOT NULL AND twin.first_seen IS NULL""")
    recordings, unplaced = defaultdict(list), {id for id, _, _ in spans}
    for camera, source, *track in _rows("""
        SELECT camera, source, track, min(captured_at), max(captured_at) FROM sightings
        WHERE source IS NOT NULL AND track IS NOT NULL GROUP BY camera, source, track"""):
        recordings[camera, source].append(track)
    for tracks in recordings.values():
        names, firsts, lasts = zip(*tracks, strict=True)
        numbers = {int(text) for name in names if (text := name.partition("@")[0]).isdecimal()}
        if missing := max(numbers, default=0) - len(numbers):
            began, ended = min(firsts), max(lasts)
            during = {id for id, first, last in spans if first <= ended and began <= last}
            if len(during) == missing:
                unplaced -= during
    if unplaced:
        marking = sa.text("UPDATE erased_tracks SET unplaced = TRUE WHERE id = :id")
        op.get_bind().execute(marking, [{"id": id} for id in unplaced])


def _rows(query: str) -> list[tuple[Any, ...]]:
    return [tuple(row) for row in op.get_bind().execute(sa.text(query))]
