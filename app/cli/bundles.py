"""`resight bundle`. These talk to a running server, with the key in RESIGHT_KEY."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.client_options import DEFAULT_URL, UrlOption, connect
from app.clients.errors import printable
from models.errors import ResightError

if TYPE_CHECKING:
    from app.clients.client import Client
    from app.schemas import Switch

commands = typer.Typer(help="Change a running server's bundle.", no_args_is_help=True)

WaitOption = Annotated[bool, typer.Option(help="Show the progress until the switch is made.")]


@commands.command()
def switch(
    folder: Annotated[Path | None, typer.Argument(help="A bundle.")] = None,
    starter: Annotated[
        bool, typer.Option("--starter", help="This release's starter, in place of FOLDER.")
    ] = False,
    light: Annotated[
        bool, typer.Option("--light", help="With --starter: its four fast methods.")
    ] = False,
    url: UrlOption = DEFAULT_URL,
    wait: WaitOption = True,
) -> None:
    """Re-embed the gallery while it stays in use, and then change to the bundle."""
    from models.bundle import starter_files
    from models.bundle_files import check_files, read_files

    if starter == (folder is not None):
        raise ResightError("give either a bundle's folder or --starter")
    if light and not starter:
        raise ResightError("--light chooses between the starters, so it needs --starter")
    files = read_files(folder) if folder else starter_files(light)
    check_files(files, f"the bundle {folder}" if folder else "the starter")
    with connect(url) as client:
        _report(client, client.switch(files), wait)


@commands.command()
def revert(url: UrlOption = DEFAULT_URL, wait: WaitOption = True) -> None:
    """Call off the switch in progress, or else switch back to the previous bundle."""
    with connect(url) as client:
        _report(client, client.revert(), wait)


@commands.command()
def status(url: UrlOption = DEFAULT_URL, wait: WaitOption = False) -> None:
    """Say which bundle is in use, and how far a switch has come."""
    with connect(url) as client:
        _report(client, client.switch_progress(), wait)


def _report(client: "Client", state: "Switch", wait: bool) -> None:
    from rich.progress import Progress

    with Progress(transient=True, disable=not wait) as bars:
        bar = bars.add_task("Re-embedding")
        while wait and state.pending and not state.error:
            bars.update(bar, completed=state.embedded, total=state.sightings)
            time.sleep(1)
            state = client.switch_progress()
    typer.echo(f"Bundle {state.active} is in use.")
    if state.pending:
        done = f"{state.embedded:,} of {state.sightings:,} sightings"
        typer.echo(f"Bundle {state.pending} has embedded {done}.")
    if state.error:
        raise ResightError(f"the switch is held up: {printable(state.error)}")
