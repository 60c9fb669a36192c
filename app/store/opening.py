"""Which kind of database the settings name."""

from importlib.util import find_spec

from app.errors import GalleryError
from app.settings import Settings
from app.store.database import Database
from app.store.postgres.copying import is_unfinished
from app.store.sqlite.database import SqliteDatabase


def open_database(settings: Settings, *, even_unfinished: bool = False) -> Database:
    """Open the database, and create or migrate its schema."""
    if settings.postgres is None:
        return SqliteDatabase(settings.database_file)
    if not all(map(find_spec, ("psycopg", "pgvector"))):
        raise GalleryError('PostgreSQL needs the "postgres" extra: pip install ".[postgres]"')
    from app.store.postgres.database import PostgresDatabase

    database = PostgresDatabase(settings.postgres, settings.location)
    with database.read() as connection:
        usable = even_unfinished or not is_unfinished(connection)
    if not usable:
        database.close()
        raise GalleryError(f"{settings.location} is half filled; let `resight migrate` finish")
    return database
