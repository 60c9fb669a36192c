"""Filling a matcher's index from the stored vectors, and correcting its rows again."""

from contextlib import AbstractContextManager, nullcontext

from app.gallery.corrections import Corrections
from app.gallery.matcher import Matcher
from app.gallery.publishing import publish
from app.store import embeddings
from app.store.database import Database, Index

_AT_ONCE = 4096
_ANY_TIME = nullcontext()


def load(
    database: Database, matcher: Matcher, turn: AbstractContextManager[object] = _ANY_TIME
) -> None:
    """Make a matcher that no search uses yet ready for them."""
    statistics = matcher.summaries.update()
    with database.read() as connection:
        publish(connection, matcher, statistics)
    fill(database, matcher, matcher.index, turn)


def fill(
    database: Database,
    matcher: Matcher,
    index: Index,
    turn: AbstractContextManager[object] = _ANY_TIME,
) -> None:
    """Add all that an index lacks. `turn` is held for each batch, against deletions."""
    after = 0
    while True:
        with turn, (database.write if database.shared else database.read)() as connection:
            after, corrections = max(after, index.reach(connection)), matcher.corrections
            if not (ids := embeddings.ids(connection, matcher.id, after, _AT_ONCE)):
                return
            corrected = corrections.correct(matcher.vectors.read(connection, ids))
            index.add(connection, corrected, corrections.marks)
        after = ids[-1]


def reindex(database: Database, matcher: Matcher, statistics: Corrections) -> int:
    """Correct some outdated rows again, and say how many."""
    with database.read() as connection:
        if not (ids := matcher.index.outdated(connection, statistics.marks, _AT_ONCE)):
            return 0
        stored = matcher.vectors.read(connection, ids)
    matcher.index.replace(statistics.correct(stored), statistics.marks)
    return len(stored.ids)
