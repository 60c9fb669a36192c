"""The schema's history, which Alembic replays."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from app.errors import GalleryError


def migrate(connection: Connection, called: str) -> None:
    """Bring the schema up to date inside the caller's transaction, or refuse a newer one."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "app.store:migrations")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    found = MigrationContext.configure(connection).get_current_revision()
    if found is not None and found not in known:
        raise GalleryError(f"{called} is from a newer release (schema {found}); upgrade Resight")
    command.upgrade(config, "head")
