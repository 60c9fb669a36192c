"""`resight bundle`. These talk to a running server, with the key in RESIGHT_KEY."""

import os
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from models.errors import ResightError

commands = typer.Typer(help="Change a running server's bundle.", no_args_is_help=True)

DEFAULT_URL = "http://127.0.0.1:8000"
UrlOption = Annotated[str, typer.Option(envvar="RESIGHT_URL", help="The server's address.")]
WaitOption = Annotated[bool, typer.Option(help="Show the progress until the switch is made.")]


@commands.command()
def switch(
    folder: Annotated[Path | None, typer.Argument(help="A bundle.")] = None,
    starter: Annotated[
        bool, typer.Option("--starter", help="This release's starter, in place of FOLDER.")
    ] = False,
    url: UrlOption = DEFAULT_URL,
    wait: WaitOption = True,
) -> None:
    """Re-embed the gallery while it stays in use, and then change to the bundle."""
    from models.bundle import STARTER
    from models.bundle_files import read_files

    if starter == (folder is not None):
        raise ResightError("give either a bundle's folder or --starter")
    files = [("files", file) for file in read_files(folder or STARTER).items()]
    _report(url, _ask(url, "POST", "switch", files=files), wait)


@commands.command()
def revert(url: UrlOption = DEFAULT_URL, wait: WaitOption = True) -> None:
    """Call off the switch in progress, or else switch back to the previous bundle."""
    _report(url, _ask(url, "POST", "revert"), wait)


@commands.command()
def status(url: UrlOption = DEFAULT_URL, wait: WaitOption = False) -> None:
    """Say which bundle is in use, and how far a switch has come."""
    _report(url, _ask(url, "GET", "switch"), wait)


def _report(url: str, state: dict[str, Any], wait: bool) -> None:
    from rich.progress import Progress

    with Progress(transient=True, disable=not wait) as bars:
        bar = bars.add_task("Re-embedding")
        while wait and state["pending"] and not state["error"]:
            bars.update(bar, completed=state["embedded"], total=state["sightings"])
            time.sleep(1)
            state = _ask(url, "GET", "switch")
    typer.echo(f"Bundle {state['active']} is in use.")
    if state["pending"]:
        done = f"{state['embedded']:,} of {state['sightings']:,} sightings"
        typer.echo(f"Bundle {state['pending']} has embedded {done}.")
    if state["error"]:
        raise ResightError(f"the switch is held up: {state['error']}")


def _ask(url: str, method: str, action: str, **body: Any) -> dict[str, Any]:
    import httpx

    key = os.environ.get("RESIGHT_KEY", "").strip()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as client:
            reply = client.request(method, f"/v1/bundle/{action}", **body)
        document: dict[str, Any] = reply.json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise ResightError(f"no answer from Resight at {url}: {error}") from None
    if reply.is_error:
        raise ResightError(f"the server answered {reply.status_code}: {document.get('detail')}")
    return document
