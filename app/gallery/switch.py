"""Changing the bundle while the gallery stays in use, in steps that each survive a kill."""

from collections.abc import Mapping

from pydantic import BaseModel, Field

from app import audit
from app.audit import Action, Event
from app.errors import ConflictError
from app.gallery.gallery import Gallery
from app.gallery.matcher import Matcher
from app.gallery.records import Selection
from app.gallery.reembedding import reembed_batch
from app.gallery.sql import bundles, embeddings, sightings
from app.settings import Settings
from models.errors import ResightError
from models.parallel import background

_DROPPED_AT_ONCE = 500


class Progress(BaseModel):
    """Which bundle is in use, and how far a switch has come."""

    active: str = Field(description="The bundle that searches and enrolment use.")
    pending: str | None = Field(description="The bundle being switched to, if any.")
    previous: str | None = Field(description="The bundle that reverting goes back to.")
    embedded: int = Field(description="Sightings that the pending bundle has; all, with none.")
    sightings: int
    error: str | None = Field(description="What holds the switch up. It is tried again and again.")


class Switch:
    """Any thread may ask for a switch. One thread carries it out, by calling `step`."""

    def __init__(self, gallery: Gallery, settings: Settings) -> None:
        self._gallery, self._database, self._settings = gallery, gallery.database, settings
        self._error: str | None = None

    def begin(self, files: Mapping[str, bytes], key: str | None) -> None:
        """Switch to a bundle, in place of any pending one. The active one calls a switch off."""
        matcher = Matcher(files, self._settings)
        with self._gallery.writer:
            successor = None if matcher.id == self._gallery.matcher.id else matcher
            with self._database.write() as connection:
                bundles.store(connection, matcher.id, files)
                bundles.set_pending(connection, successor.id if successor else None)
                audit.append(connection, [Event(Action.SWITCH, key, matcher.id, [])])
            self._gallery.successor, self._error = successor, None

    def revert(self, key: str | None) -> None:
        """Call off the pending switch, or else begin one to the previous bundle."""
        with self._database.read() as connection:
            roles = bundles.roles(connection)
            if (wanted := roles.active if roles.pending else roles.previous) is None:
                raise ConflictError("this gallery has had no other bundle to go back to")
            files = bundles.files(connection, wanted)
        self.begin(files, key)

    def progress(self) -> Progress:
        """Where things stand."""
        with self._gallery.view() as (connection, matcher):
            roles = bundles.roles(connection)
            if roles.active != matcher.id:  # Committed, and about to take effect.
                roles = bundles.Roles(matcher.id, roles.active, None)
            total = sightings.count(connection, Selection())
            done = embeddings.count(connection, roles.pending) if roles.pending else total
        return Progress(**roles._asdict(), embedded=done, sightings=total, error=self._error)

    def step(self) -> bool:
        """Do a little of what there is to do. Say whether more may remain."""
        try:
            more = self._advance() or self._drop_stale_embeddings()
        except Exception as error:
            known = isinstance(error, ResightError)
            self._error = str(error) if known else "the server's log has the cause"
            raise
        self._error = None
        return more

    def _advance(self) -> bool:
        gallery = self._gallery
        if (successor := gallery.successor) is None:
            with self._database.read() as connection:
                pending = bundles.roles(connection).pending
                files = bundles.files(connection, pending) if pending else None
            return files is not None and self._resume(Matcher(files, self._settings))
        with background():
            more = reembed_batch(self._database, successor)
        with gallery.writer:
            with self._database.read() as connection:
                more |= successor.neighbours.advance(connection)
            if not more and successor is gallery.successor:
                self._complete(successor)
        return True

    def _resume(self, matcher: Matcher) -> bool:
        """Take up a switch that an earlier server began, unless it was replaced meanwhile."""
        with self._gallery.writer, self._database.read() as connection:
            if bundles.roles(connection).pending == matcher.id:
                self._gallery.successor = matcher
        return True

    def _complete(self, successor: Matcher) -> None:
        """With enrolment held, embed the last few sightings and change over in one commit."""
        while reembed_batch(self._database, successor):
            pass
        with self._database.read() as connection:
            successor.follow(connection)
        with self._database.write() as connection:
            bundles.activate(connection, successor.id)
        self._gallery.matcher, self._gallery.successor = successor, None

    def _drop_stale_embeddings(self) -> bool:
        """Free some room. The previous bundle keeps its files, and no other keeps anything."""
        with self._database.write() as connection:
            roles = bundles.roles(connection)
            for id in set(bundles.ids(connection)) - {roles.active, roles.pending}:
                if embeddings.reach(connection, id):
                    embeddings.remove_last(connection, id, _DROPPED_AT_ONCE)
                    return True
                if id != roles.previous:
                    bundles.remove(connection, id)
        return False
