"""`resight keys`. These work on the gallery's database, whether or not a server is running."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.server_options import DatabaseOption, DataOption, existing_gallery, settings_from
from app.errors import GalleryError, SettingsError, describe
from app.limits import Scope

if TYPE_CHECKING:
    from app.settings import Settings
    from app.store.database import Connection

commands = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(help="What the audit log calls the key.")]


@commands.command()
def create(
    name: NameArgument,
    scope: Annotated[list[Scope], typer.Option(help="What the key may do. Repeat it for more.")],
    data: DataOption = None,
    database: DatabaseOption = None,
    new: Annotated[bool, typer.Option("--new", help="Make the gallery if it is missing.")] = False,
) -> None:
    """Print a new key. From the first key on, every request needs one."""
    from app.store import keys

    name, settings = _checked(name, new=True), settings_from(data=data, database=database)
    if not settings.postgres and not settings.database_file.is_file():
        # A relative path depends on where this is run, so it is more likely wrong than new.
        if not new and not settings.database_file.is_absolute():
            raise GalleryError(
                f"there is no gallery at {settings.database_file.resolve()}; "
                "name the server's folder with --data, or make a gallery here with --new"
            )
        typer.echo(f"Making a new, empty gallery at {settings.location}.", err=True)
    with _writing(settings) as connection:
        secret = keys.create(connection, name, scope)
    typer.echo(f"Created a key for {settings.location}. It cannot be shown again.", err=True)
    typer.echo(secret)


@commands.command("list")
def list_keys(data: DataOption = None, database: DatabaseOption = None) -> None:
    """Print each key's name, scopes, creation time and state, separated by tabs."""
    from app.store import keys

    with _writing(existing_gallery(data, database)) as connection:
        for key in keys.listed(connection):
            created, state = f"{key.created_at:%FT%TZ}", "revoked" if key.revoked_at else "working"
            typer.echo("\t".join([key.name, ",".join(key.scopes), created, state]))


@commands.command()
def revoke(name: NameArgument, data: DataOption = None, database: DatabaseOption = None) -> None:
    """Stop a key from working, at once."""
    from app.store import keys

    with _writing(existing_gallery(data, database)) as connection:
        keys.revoke(connection, _checked(name))
    typer.echo("Revoked.", err=True)


def _checked(name: str, *, new: bool = False) -> str:
    from pydantic import TypeAdapter, ValidationError

    from app.api.forms import KnownName, Name

    try:
        return TypeAdapter[str](Name if new else KnownName).validate_python(name)
    except ValidationError as error:
        raise SettingsError(f"name: {describe(error.errors())}") from None


@contextmanager
def _writing(settings: "Settings") -> Iterator["Connection"]:
    from app.store.opening import open_database

    with closing(open_database(settings)) as database, database.write() as connection:
        yield connection
