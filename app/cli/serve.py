"""`resight serve`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.server_options import DatabaseOption, DataOption, settings_from
from app.cli.train import trainer

_GRACE_SECONDS = 20
_M_ARENA_MAX = -8


def serve(
    host: Annotated[
        str | None,
        typer.Option(
            help="Address to listen on. Beyond loopback, needs a key.", show_default="127.0.0.1"
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="Port to listen on.", show_default="8000")
    ] = None,
    data: DataOption = None,
    bundle: Annotated[
        Path | None,
        typer.Option(help="Bundle to switch to.", show_default="the gallery's own, or the starter"),
    ] = None,
    light: Annotated[
        bool, typer.Option("--light", help="Start a new gallery on the four fast methods.")
    ] = False,
    database: DatabaseOption = None,
) -> None:
    """Serve enrolment and search over HTTP. Each option is also a RESIGHT_* variable."""
    settings = settings_from(
        host=host, port=port, data=data, bundle=bundle, light=light or None, database=database
    )

    import ctypes
    import gc
    import logging
    import platform

    glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if glibc:  # Or else each thread keeps its largest search's memory.
        glibc.mallopt(_M_ARENA_MAX, 1)

    gc.disable()  # Collections would take a tenth of the imports' time, and find nothing.
    import uvicorn

    from app.api.main import create_app
    from app.monitoring import log_as_json

    gc.freeze()  # Or else each full collection would stop every search to walk the libraries.
    gc.enable()
    log_as_json()
    logging.getLogger(__name__).info(
        "Opening %s. The first start also compiles kernels.", settings.location
    )
    app = create_app(settings, trainer)
    gc.collect()
    if glibc:  # Give back what compiling and loading took.
        glibc.malloc_trim(0)
    uvicorn.run(
        app,
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,  # It would keep the names of people, which are part of some paths.
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
