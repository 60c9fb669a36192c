"""Moving an SQLite gallery to PostgreSQL."""

from contextlib import ExitStack, closing
from pathlib import Path

from app.errors import GalleryError, SettingsError
from app.gallery.indexing import load
from app.gallery.matcher import Matcher
from app.settings import Settings
from app.store import bundles, cameras
from app.store.opening import open_database
from app.store.postgres import copying
from app.store.sqlite.database import SqliteDatabase, claim


def move(file: Path, settings: Settings, report: copying.Report) -> int:
    """Copy a gallery to the settings' database and index it. Return its number of sightings."""
    if not settings.postgres:
        raise SettingsError("say where the gallery goes, with --database postgresql://…")
    if not file.is_file():
        raise GalleryError(f"there is no gallery at {file}")
    with ExitStack() as stack:
        stack.enter_context(claim(file))
        source = stack.enter_context(closing(SqliteDatabase(file)))
        target = stack.enter_context(closing(open_database(settings, even_unfinished=True)))
        if not stack.enter_context(target.alone("move")):
            raise GalleryError(f"another `resight migrate` is writing to {settings.location}")
        with source.read() as connection:
            active = bundles.roles(connection).active
            matcher = active and Matcher(bundles.files(connection, active), target, settings)
            copying.copy(connection, target, report)
            total = cameras.total(connection)
        if matcher:
            report("index", 0, total)
            load(target, matcher)
            matcher.index.optimise()
            report("index", total, total)
        with target.write() as connection:
            copying.finish(connection)
    return total
