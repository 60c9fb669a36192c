"""`resight backup` and `resight restore`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.server_options import DatabaseOption, DataOption, settings_from


def backup(
    file: Annotated[Path, typer.Argument(help="A new file for the backup.")],
    data: DataOption = None,
    database: DatabaseOption = None,
) -> None:
    """Copy the gallery, its bundle, keys and audit log to one file. The server may be running."""
    from app.store.sqlite.backup import back_up

    back_up(settings_from(data=data, database=database).database_file, file)
    typer.echo(f"Wrote {file}, {file.stat().st_size:,} bytes.")


def restore(
    file: Annotated[Path, typer.Argument(help="A file from `resight backup`.")],
    data: DataOption = None,
    database: DatabaseOption = None,
) -> None:
    """Check a backup, and make it the gallery of a data folder that has none."""
    from app.store.sqlite import backup

    target = settings_from(data=data, database=database).database_file
    backup.restore(file, target)
    typer.echo(f"Restored {target}. Repeat any deletion or revocation made since the backup.")
