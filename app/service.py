"""The parts of a running server, opened and closed in order."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from app import audit
from app.api.access.capacity import Lane
from app.api.access.exposure import require_key_if_exposed
from app.chores import Chore
from app.gallery.gallery import Gallery
from app.gallery.opening import open_gallery
from app.gallery.retention import expire
from app.gallery.switch import Switch
from app.limits import Scope
from app.settings import Settings
from app.store.database import Database
from app.store.opening import open_database
from app.store.sqlite import claim

_POLL_SECONDS = 1
"""How soon an idle replica notices the others' changes. A request notices them at once."""


@dataclass(frozen=True)
class Service:
    """All that routes work with."""

    database: Database
    gallery: Gallery
    switch: Switch
    audit: audit.Log
    lanes: dict[Scope | None, Lane]
    switching: Chore
    expiring: Chore


@contextmanager
def open_service(settings: Settings) -> Iterator[Service]:
    """Open the database, build the index and start the chores."""
    with ExitStack() as stack:
        if not settings.postgres:
            stack.enter_context(claim(settings.database_file))
        database = stack.enter_context(closing(open_database(settings)))
        require_key_if_exposed(database, settings)
        gallery, switch = open_gallery(database, settings)
        log = audit.Log(database)
        stack.callback(log.flush)
        stack.enter_context(Chore("audit", log.flush, rest_seconds=0.2))
        if database.shared:
            stack.enter_context(Chore("index", gallery.keep_up, _POLL_SECONDS))
        switching = Chore("switch", switch.step, _POLL_SECONDS if database.shared else 60)
        yield Service(
            database,
            gallery,
            switch,
            log,
            lanes={scope: Lane(settings.max_queued) for scope in (*Scope, None)},
            switching=stack.enter_context(switching),
            expiring=stack.enter_context(Chore("retention", partial(expire, gallery), 60)),
        )
