"""The commands that look after a gallery's database."""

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


def migrate(
    gallery: Annotated[Path, typer.Argument(help="A stopped server's data folder, or its file.")],
    database: Annotated[
        str | None, typer.Option(help="An empty database, as postgresql://USER@HOST/NAME.")
    ] = None,
) -> None:
    """Copy an SQLite gallery to PostgreSQL, with the same ids. Run it again to resume."""
    from app.gallery.moving import move
    from offline.progress import progress_bars

    settings = settings_from(database=database)
    file = gallery / "gallery.db" if gallery.is_dir() else gallery
    with progress_bars() as bars:
        tasks = {}

        def report(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step, total=total)
            bars.update(tasks[step], completed=done)

        count = move(file, settings, report)
    typer.echo(
        f"{settings.location} has all {count:,} sightings. Once it is backed up, delete {file}: "
        "no erasure will reach it."
    )
