"""The options by which commands find a site's unlabelled crops."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.server_options import existing_gallery
from models.errors import ResightError

if TYPE_CHECKING:
    from collections.abc import Callable

    from models.manifest import Source
    from offline.datasets import Dataset

CropsOption = Annotated[
    Path | None, typer.Option(help="Your site's unlabelled crops, in a folder for each camera.")
]
GalleryOption = Annotated[
    bool, typer.Option("--from-gallery", help="The gallery's latest tracks, in place of --crops.")
]


def site_crops(
    folder: Path | None, from_gallery: bool, data: Path | None, database: str | None
) -> "tuple[Dataset | None, Callable[[Source | None], None]]":
    """The crops that the options name, if any, and what to call before a bundle of them is kept.

    That takes the source that they became, and raises if one has been erased from the gallery.
    """
    from offline.datasets import Sample
    from offline.unlabelled import MOST_CROPS, read_folder, unlabelled

    if folder and from_gallery:
        raise ResightError("give either --crops or --from-gallery")
    if not from_gallery:
        if data or database:
            raise ResightError("--data and --database name a gallery, which needs --from-gallery")
        found = unlabelled(folder.resolve().name, read_folder(folder)) if folder else None
        return found, lambda _: None

    from app.gallery.examples import read_latest
    from app.store.opening import open_database
    from models.manifest import GALLERY

    settings = existing_gallery(data, database)
    with closing(open_database(settings)) as opened:
        latest, reading = read_latest(opened, MOST_CROPS)

    def finish(source: "Source | None") -> None:
        with closing(open_database(settings)) as opened, opened.write() as connection:
            reading.finish(connection, source)

    samples = [Sample(Path(f"sighting {e.id}"), "", e.camera, content=e.file) for e in latest]
    return unlabelled(GALLERY, samples), finish
