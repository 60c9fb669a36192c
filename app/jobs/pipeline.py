"""Deriving all that searches use from the gallery: in passes, each of which is published whole."""

import logging
import threading
import time
from collections.abc import Callable

from app.gallery.gallery import Gallery
from app.gallery.indexing import reindex
from app.jobs import learning, linking
from app.jobs.draft import Draft
from app.jobs.runner import RETRY_SECONDS, Job
from app.store import sites

_log = logging.getLogger(__name__)

LULL, LONGEST_WAIT = 0.5, 10
"""A pass waits for so many seconds without a change, and for its rest, but never longer in all."""
PATIENCE = 10
"""Work earns a rest this many times as long as it took. Idle time counts, up to `LONGEST_WAIT`."""

_COSTLY = {"learning", "linking"}  # These sit out passes until they have had all of their rest.


class Pipeline(Job):
    """A step is one pass. Only a running pipeline rests; a step by hand does all that is due."""

    def __init__(self, gallery: Gallery) -> None:
        # Nothing tells a replica of the others' changes.
        super().__init__("pipeline", self._pass, 1 if gallery.database.shared else LONGEST_WAIT)
        self._gallery, self._hurried = gallery, threading.Event()
        self._changes = self._seen = 0
        self._rested_at: dict[str, float] = {}
        self._resting: set[str] = set()

    def changed(self) -> None:
        """Count a change to the gallery."""
        self._changes += 1
        self._woken.set()

    def wake(self) -> None:
        self._hurried.set()
        self._woken.set()

    def _pause(self) -> None:
        latest, rested_at = time.monotonic() + LONGEST_WAIT, self._rested_at.get(self.name, 0)
        while (now := time.monotonic()) < latest:
            seen, self._seen = self._seen, self._changes
            if (seen == self._seen and now >= rested_at) or self._hurried.wait(LULL):
                break
        self._hurried.clear()
        self._resting = {name for name, end in self._rested_at.items() if end > time.monotonic()}

    def _pass(self) -> int:
        """Every replica has its own statistics, and one at a time does the rest for all."""
        start, linked, unindexed = time.monotonic(), 0, 0
        with self._gallery.database.alone(self.name) as our_turn:
            draft = Draft(self._gallery)
            draft.awaited &= not self._errors  # That wait may never end, and must hold up nothing.
            self._attempt("statistics", _summarise, draft)
            if our_turn:
                self._attempt("learning", learning.stage, draft)
                linked = self._attempt("linking", linking.stage, draft)
                unindexed = self._attempt("index", _index, draft)
            draft.publish()
        if our_turn and draft.began_at.asked > draft.answered:
            _answer(draft)
        self._earn_rest(self.name, start)
        if unindexed or (linked and draft.awaited):
            self._hurried.set()
        return linked + unindexed

    def _attempt(self, name: str, stage: Callable[[Draft], int], draft: Draft) -> int:
        """A stage that fails rests, and the others go on without it."""
        paced = name in _COSTLY and not (draft.awaited or draft.learned)
        if name in self._resting and (paced or name in self._errors):
            return 0
        start = time.monotonic()
        try:
            left = stage(draft)
        except Exception as error:
            self._gallery.check_open()
            _log.exception("The stage %r failed, and will be tried again.", name)
            self._note(name, error)
            self._earn_rest(name, start, RETRY_SECONDS)
            return 0
        self._errors.pop(name, None)
        self._earn_rest(name, start)
        return left

    def _earn_rest(self, name: str, start: float, least: float = 0) -> None:
        now, idle_since = time.monotonic(), min(self._rested_at.get(name, 0), start)
        earned = max(idle_since, start - LONGEST_WAIT) + PATIENCE * (now - start)
        self._rested_at[name] = max(earned, now + least) if least else earned


def _summarise(draft: Draft) -> int:
    draft.statistics = draft.matcher.summaries.update()
    return 0


def _index(draft: Draft) -> int:
    """Rows are overwritten where searches read them, so this comes just before the publication."""
    latest = time.monotonic() + LONGEST_WAIT
    while count := reindex(draft.gallery.database, draft.matcher, draft.statistics):
        draft.gallery.check_open()
        if time.monotonic() > latest:
            break
    return count


def _answer(draft: Draft) -> None:
    """End a request for a learning once all that came before it is learned, linked and indexed."""
    database, matcher = draft.gallery.database, draft.matcher
    with database.read() as connection:
        last = sites.latest(connection, matcher.id)
        if not (last and linking.caught_up(connection, last)):
            return
        unindexed = matcher.index.outdated(connection, draft.statistics.marks, 64)
    if all(id > last.began_at.last_id for id in unindexed):
        with database.write() as connection:
            sites.set_answered(connection, last.began_at.asked)
