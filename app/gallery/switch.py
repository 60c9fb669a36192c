"""Changing the bundle while the gallery stays in use, in steps that each survive a kill."""

from collections.abc import Mapping

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app import audit
from app.audit import Action, Event
from app.errors import ConflictError
from app.gallery.gallery import Gallery
from app.gallery.matcher import Matcher
from app.gallery.records import Selection
from app.gallery.reembedding import finish_and_activate, reembed_batch
from app.gallery.sql import bundles, embeddings, sightings
from app.index.sources import drop_unused_indexes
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
    """Any thread may ask for a switch. One in each server helps it along, by calling `step`."""

    def __init__(self, gallery: Gallery, settings: Settings) -> None:
        self._gallery, self._database, self._settings = gallery, gallery.database, settings
        self._error: str | None = None

    def begin(self, files: Mapping[str, bytes], key: str | None) -> None:
        """Switch to a bundle, in place of any pending one. The active one calls a switch off."""
        matcher = Matcher(files, self._database, self._settings)
        with self._gallery.writer:
            with self._database.write() as connection:
                roles = bundles.roles(connection)
                pending = None if matcher.id == roles.active else matcher.id
                bundles.store(connection, matcher.id, files)
                if pending != roles.pending:  # Replicas that start together all ask for it.
                    bundles.set_pending(connection, pending)
                    audit.append(connection, [Event(Action.SWITCH, key, matcher.id, [])])
            self._gallery.successor, self._error = matcher if pending else None, None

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
        with self._gallery.view() as (connection, _):
            roles = bundles.roles(connection)
            total = sightings.count(connection, Selection())
            done = embeddings.count(connection, roles.pending) if roles.pending else total
        return Progress(**roles._asdict(), embedded=done, sightings=total, error=self._error)

    def step(self) -> bool:
        """Do a little of what there is to do. Say whether more may remain."""
        try:
            self._load_successor()
            with self._database.alone("switch") as our_turn:
                if not our_turn:
                    return False
                more = self._advance() or self._drop_stale_embeddings()
        except Exception as error:
            known = isinstance(error, ResightError)
            self._error = str(error) if known else "the server's log has the cause"
            raise
        self._error = None
        return more

    def _load_successor(self) -> None:
        """Take up a switch that an earlier server, or another one, began."""
        gallery = self._gallery
        with gallery.view() as (connection, _):
            pending, successor = bundles.roles(connection).pending, gallery.successor
            if pending == (successor and successor.id):
                return
            files = bundles.files(connection, pending) if pending else None
        matcher = Matcher(files, self._database, self._settings) if files else None
        with gallery.writer, self._database.read() as connection:
            if bundles.roles(connection).pending == pending:
                gallery.successor = matcher

    def _advance(self) -> bool:
        if (successor := self._gallery.successor) is None:
            return False
        with background("embed"):
            if reembed_batch(self._database, successor):
                return True
        with self._gallery.writer:
            with self._database.read() as connection:
                if successor is not self._gallery.successor or successor.neighbours.advance(
                    connection
                ):
                    return True
                successor.follow(connection)
            with self._database.write() as connection:
                if bundles.roles(connection).pending == successor.id:
                    finish_and_activate(connection, successor)
            self._gallery.adopt_active_bundle()
        return True

    def _drop_stale_embeddings(self) -> bool:
        """Free some room. The previous bundle keeps its files, and no other keeps anything."""
        with self._database.read() as connection:
            any_stale = bool(_stale(connection))
        if not any_stale:
            drop_unused_indexes(self._database)
            return False
        with self._database.write() as connection:
            for id in _stale(connection):
                if embeddings.reach(connection, id):
                    embeddings.remove_last(connection, id, _DROPPED_AT_ONCE)
                else:
                    bundles.remove(connection, id)
        return True


def _stale(connection: Connection) -> list[str]:
    roles = bundles.roles(connection)
    idle = set(bundles.ids(connection)) - {roles.active, roles.pending}
    return [id for id in idle if id != roles.previous or embeddings.reach(connection, id)]
