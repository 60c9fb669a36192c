"""`resight migrate`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.server_options import settings_from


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
