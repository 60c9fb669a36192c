"""Which bundle a server starts with."""

import logging
from collections.abc import Mapping

from app.errors import GalleryError
from app.gallery.gallery import Gallery
from app.gallery.matcher import Matcher
from app.gallery.reembedding import finish_and_activate, reembed_batch
from app.gallery.sql import bundles
from app.gallery.switch import Switch
from app.settings import Settings
from app.store.database import Database
from models.bundle import STARTER
from models.bundle_files import check_files, read_files
from models.errors import BundleError

_log = logging.getLogger(__name__)


def open_gallery(database: Database, settings: Settings) -> tuple[Gallery, Switch]:
    """Start with the gallery's own bundle, and begin a switch if the settings name another."""
    wanted = read_files(settings.bundle) if settings.bundle else None
    gallery = Gallery(database, _matcher(database, settings, wanted), settings)
    switch = Switch(gallery, settings)
    if wanted and _id(wanted) != (switch.progress().pending or gallery.matcher.id):
        switch.begin(wanted, key=None)
        switch.step()  # A gallery of a few sightings is done at once.
    return gallery, switch


def _matcher(database: Database, settings: Settings, wanted: Mapping[str, bytes] | None) -> Matcher:
    with database.read() as connection:
        active = bundles.roles(connection).active
        files = bundles.files(connection, active) if active else None
    if files is None:
        return _first(database, settings, wanted or read_files(STARTER))
    try:
        return Matcher(files, database, settings)
    except BundleError as error:
        if wanted is None:
            raise GalleryError(
                f"the gallery's own copy of its bundle cannot be used: {error}. Start once with "
                f"--bundle DIR to embed its crops again; the starter is {STARTER}"
            ) from error
        _log.warning("The gallery's bundle cannot be used. Serving waits for the given one.")
        return _replace(database, settings, wanted)


def _first(database: Database, settings: Settings, files: Mapping[str, bytes]) -> Matcher:
    """Give a new gallery its bundle, unless another server has done so meanwhile."""
    matcher = Matcher(files, database, settings)
    with database.write() as connection:
        if (active := bundles.roles(connection).active) is None:
            bundles.store(connection, matcher.id, files)
            bundles.activate(connection, matcher.id)
    return matcher if active in (None, matcher.id) else _matcher(database, settings, files)


def _replace(database: Database, settings: Settings, files: Mapping[str, bytes]) -> Matcher:
    """With no other bundle to serve from meanwhile, embed any sightings first."""
    matcher = Matcher(files, database, settings)
    with database.write() as connection:
        bundles.store(connection, matcher.id, files)
    while reembed_batch(database, matcher):
        pass
    with database.write() as connection:
        if bundles.roles(connection).active != matcher.id:
            finish_and_activate(connection, matcher)
    return matcher


def _id(files: Mapping[str, bytes]) -> str:
    return check_files(files, "the bundle").id
