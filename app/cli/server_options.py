"""The options by which commands find a server's gallery."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.errors import GalleryError, SettingsError, describe

if TYPE_CHECKING:
    from app.settings import Settings

DataOption = Annotated[
    Path | None, typer.Option(help="Folder that holds the gallery.", show_default="resight-data")
]
DatabaseOption = Annotated[
    str | None,
    typer.Option(
        help="Keep the gallery elsewhere: sqlite:///PATH, or postgresql://USER@HOST/NAME."
    ),
]


def settings_from(**options: Any) -> "Settings":
    """The settings that result from the options that were given, and the environment."""
    from pydantic import ValidationError

    from app.settings import Settings

    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise SettingsError(describe(error.errors())) from None


def existing_gallery(data: Path | None, database: str | None) -> "Settings":
    """The settings of a gallery that must not be created by mistake."""
    settings = settings_from(data=data, database=database)
    if not settings.postgres and not settings.database_file.is_file():
        raise GalleryError(
            f"there is no gallery at {settings.location}; name its folder with --data"
        )
    return settings
