"""Changing the bundle while the gallery stays in use, in steps that each survive a kill."""

from collections.abc import Mapping

from app.errors import ConflictError
from app.gallery.bundles import finish_and_activate, keep, reembed_batch
from app.gallery.gallery import Gallery
from app.gallery.indexing import load, reindex
from app.gallery.matcher import Matcher
from app.jobs import learning
from app.jobs.draft import Draft
from app.schemas import Action, Switch
from app.store import audit, bundles, cameras, embeddings, sightings, trainings
from app.store.audit import Event
from app.store.database import Connection

_DROPPED_AT_ONCE = 500


def begin(gallery: Gallery, files: Mapping[str, bytes], key: str | None) -> None:
    """Switch to a bundle, in place of any pending one. The active one calls a switch off."""
    matcher = Matcher(files, gallery.database, gallery.settings)
    with gallery.writer:
        with gallery.database.write() as connection:
            roles = bundles.roles(connection)
            pending = None if matcher.id == roles.active else matcher.id
            keep(connection, matcher.id, files)
            if pending != roles.pending:  # Replicas that start together all ask for it.
                bundles.set_pending(connection, pending)
                audit.append(connection, [Event(Action.SWITCH, key, matcher.id, [])])
        gallery.successor = matcher if pending else None


def revert(gallery: Gallery, key: str | None) -> None:
    """Call off the pending switch, or else begin one to the previous bundle."""
    with gallery.database.read() as connection:
        roles = bundles.roles(connection)
        if (wanted := roles.active if roles.pending else roles.previous) is None:
            raise ConflictError("this gallery has had no other bundle to go back to")
        files = bundles.files(connection, wanted)
    begin(gallery, files, key)


def progress(gallery: Gallery, error: str | None = None) -> Switch:
    """Where things stand, given what the job last failed with."""
    with gallery.view() as (connection, _, _):
        roles, total = bundles.roles(connection), cameras.total(connection)
        done = embeddings.count(connection, roles.pending) if roles.pending else total
    return Switch(**roles._asdict(), embedded=done, sightings=total, error=error)


def advance(gallery: Gallery) -> int:
    """The job's step. Every replica loads the pending bundle, and one at a time works on it."""
    _load_successor(gallery)
    with gallery.database.alone("switch") as our_turn:
        return our_turn and (_prepare_successor(gallery) or _drop_stale_embeddings(gallery))


def _load_successor(gallery: Gallery) -> None:
    """Take up a switch that an earlier server, or another one, began."""
    with gallery.view() as (connection, _, _):
        pending, successor = bundles.roles(connection).pending, gallery.successor
        if pending == (successor and successor.id):
            return
        files = bundles.files(connection, pending) if pending else None
    matcher = Matcher(files, gallery.database, gallery.settings) if files else None
    with gallery.writer, gallery.database.read() as connection:
        if bundles.roles(connection).pending == pending:
            gallery.successor = matcher


def _prepare_successor(gallery: Gallery) -> int:
    database = gallery.database
    if (successor := gallery.successor) is None:
        return 0
    if reembed_batch(database, successor):
        with database.read() as connection:
            return 1 + sightings.last_id(connection) - embeddings.reach(connection, successor.id)
    load(database, successor, gallery.writer)
    if (linked := reindex(database, successor, successor.corrections)) >= 64:  # A few can wait.
        return linked
    learning.learn(draft := Draft(gallery, successor))  # So that verdicts and walks do not lapse.
    draft.publish()
    with gallery.writer:
        with database.write() as connection:
            if successor is gallery.successor and bundles.roles(connection).pending == successor.id:
                finish_and_activate(connection, successor)
        gallery.adopt_active_bundle()
    return 1


def _drop_stale_embeddings(gallery: Gallery) -> int:
    """Free some room. The previous bundle and a newly trained one keep their files."""
    with gallery.database.read() as connection:
        any_stale = bool(_stale(connection))
    if not any_stale:
        gallery.database.drop_unused_indexes()
        return 0
    with gallery.database.write() as connection:
        for id in _stale(connection):
            if embeddings.reach(connection, id):
                embeddings.remove_last(connection, id, _DROPPED_AT_ONCE)
            else:
                bundles.remove(connection, id)
    return 1


def _stale(connection: Connection) -> list[str]:
    roles = bundles.roles(connection)
    idle = set(bundles.ids(connection)) - {roles.active, roles.pending}
    offered = row.bundle if (row := trainings.latest(connection)) else None
    return [
        id for id in idle if id not in (roles.previous, offered) or embeddings.reach(connection, id)
    ]
