"""`resight demo`."""

import signal
import socket
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from app.cli.train import trainer


def demo(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="Port to listen on.", show_default="any free one")
    ] = 0,
    bundle: Annotated[
        Path | None, typer.Option(help="Bundle to use.", show_default="the starter")
    ] = None,
) -> None:
    """Try the console on a throwaway gallery of drawn people."""
    import uvicorn

    from app.api.main import create_app
    from app.api.routes import console
    from app.cli import demo_site
    from app.gallery.enrolment import enrol
    from app.settings import Settings
    from offline.progress import progress_bars

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the folder is removed.
    with (
        socket.create_server(("127.0.0.1", port)) as listener,
        TemporaryDirectory(prefix="resight-demo-") as folder,
    ):
        typer.echo("Setting up a site of drawn people. The first start also compiles kernels.")
        with progress_bars() as progress:
            # This reads no RESIGHT_* variable, since one of them may name a real gallery.
            settings = Settings.model_construct(data=Path(folder, "data"), bundle=bundle)
            app = create_app(settings, trainer, paused=True)
            batches = demo_site.sightings(datetime.now(UTC))
            for camera, entries in progress.track(batches, description="Gallery"):
                enrol(app.state.service.gallery, camera, entries)
            app.state.service.jobs.settle()
        app.state.service.jobs.start()
        app.dependency_overrides[console.samples] = demo_site.samples
        typer.echo(f"Open http://127.0.0.1:{listener.getsockname()[1]} in a browser.")
        typer.echo("Ctrl+C stops the demo and deletes its gallery.")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])
