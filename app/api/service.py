"""The parts of a running server, opened and closed in order."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from app.api.capacity import Lane
from app.errors import SettingsError
from app.gallery.bundles import has_better_starter, id_of, open_matcher
from app.gallery.gallery import Gallery
from app.jobs import switch
from app.jobs.runner import Jobs
from app.jobs.schedule import all_jobs
from app.jobs.training import Trainer
from app.limits import Scope
from app.settings import Settings
from app.store import keys
from app.store.database import Database
from app.store.opening import open_database
from app.store.sqlite.database import claim
from models.bundle_files import read_files

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    """All that routes work with."""

    database: Database
    gallery: Gallery
    jobs: Jobs
    lanes: dict[Scope | None, Lane]


@contextmanager
def open_service(
    settings: Settings, trainer: Trainer | None = None, *, paused: bool = False
) -> Iterator[Service]:
    """Open the database, build the index and start the jobs, unless they are to be `paused`."""
    with ExitStack() as stack:
        if not settings.postgres:
            stack.enter_context(claim(settings.database_file))
        database = stack.enter_context(closing(open_database(settings)))
        _require_key_if_exposed(database, settings)
        gallery = _open_gallery(database, settings)
        stack.callback(gallery.log.flush)
        lanes = {scope: Lane(settings.max_queued) for scope in (*Scope, None)}
        jobs = stack.enter_context(closing(all_jobs(gallery, trainer)))
        if not paused:
            jobs.start()
        yield Service(database, gallery, jobs, lanes)


def _open_gallery(database: Database, settings: Settings) -> Gallery:
    """Start with the gallery's own bundle, and begin a switch if the settings name another."""
    wanted = read_files(settings.bundle) if settings.bundle else None
    gallery = Gallery(database, open_matcher(database, settings, wanted), settings)
    if wanted and id_of(wanted) != (switch.progress(gallery).pending or gallery.matcher.id):
        switch.begin(gallery, wanted, key=None)
        switch.advance(gallery)  # A gallery of a few sightings is done at once.
    if has_better_starter(gallery.matcher.id):
        _log.warning("A better starter is one switch away: resight bundle switch --starter")
    return gallery


def _require_key_if_exposed(database: Database, settings: Settings) -> None:
    """Create the first key if the settings ask for that, or else refuse to be exposed with none."""
    with database.write() as connection:
        if keys.required(connection):
            return
        if file := settings.first_key_file:
            secret = keys.create(connection, "first", [Scope.ADMIN])
            file.unlink(missing_ok=True)  # An existing file would keep its permissions.
            with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
                print(secret, file=out, flush=True)
                os.fsync(out.fileno())  # Before the commit, so that no key exists unread.
            _log.warning("Created an admin key. Read it from %s, then delete that file.", file)
        elif settings.exposed:
            raise SettingsError(
                "a server that other machines can reach needs an API key; first run "
                "`resight keys create NAME --scope admin` on the same gallery"
            )
