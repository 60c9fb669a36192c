"""A server that others can reach must have a key before it starts."""

import logging
import os

from app.errors import SettingsError
from app.limits import Scope
from app.settings import Settings
from app.store import keys
from app.store.database import Database

_log = logging.getLogger(__name__)


def require_key_if_exposed(database: Database, settings: Settings) -> None:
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
