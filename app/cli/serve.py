"""`resight serve`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


def serve(
    host: Annotated[
        str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="Port to listen on.", show_default="8000")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(help="Folder that holds the gallery.", show_default="resight-data"),
    ] = None,
    bundle: Annotated[
        Path | None, typer.Option(help="Bundle to match with.", show_default="the starter bundle")
    ] = None,
    database: Annotated[
        str | None, typer.Option(help="Keep the gallery in another file, given as sqlite:///PATH.")
    ] = None,
) -> None:
    """Serve enrolment and search over HTTP. Each option is also a RESIGHT_* variable."""
    import uvicorn
    from pydantic import ValidationError

    from app.errors import SettingsError, describe
    from app.main import create_app
    from app.settings import Settings

    options = {"host": host, "port": port, "data": data, "bundle": bundle, "database": database}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    try:
        settings = Settings(**given)
    except ValidationError as error:
        raise SettingsError(describe(error.errors())) from None

    if not _LOOPBACK.fullmatch(settings.host):
        typer.echo(
            f"Warning: listening on {settings.host} with no authentication. Anyone who can reach "
            f"port {settings.port} can read, search and delete the gallery.",
            err=True,
        )
    typer.echo(
        f"Opening {settings.database_file}. The first start also compiles kernels.", err=True
    )
    # An access log would keep the names of people, which are part of some paths.
    uvicorn.run(create_app(settings), host=settings.host, port=settings.port, access_log=False)
