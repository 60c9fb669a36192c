"""Running an import and accounting for everything in it, or taking one back."""

from collections.abc import Callable, Collection, Iterable

import typer
from rich.progress import Progress

from app.clients.client import Client
from app.clients.enrolment import enrol_all
from app.clients.errors import printable
from app.clients.uploads import Item, Skipped, Warned
from offline.progress import progress_bars


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line), err=True)


def some(names: Iterable[str | None]) -> str:
    """List the first few of them."""
    known = sorted({name for name in names if name})
    more = f" and {len(known) - 5:,} more" if len(known) > 5 else ""
    return ", ".join(known[:5]) + more if known else "none"


def run_import(client: Client, source: Callable[[Progress], Iterable[Item]], jobs: int) -> None:
    """Enrol a source's items. The exit status is 0 only if all of them are in the gallery."""
    enrolled, finished = 0, False
    skipped: list[str] = []
    warnings: list[str] = []
    try:
        with progress_bars() as bars:
            for outcome in enrol_all(client, source(bars), jobs):
                if isinstance(outcome, Warned):
                    warnings.append(f"Warning: {outcome.message}")
                elif isinstance(outcome, Skipped):
                    skipped.append(f"Skipped {outcome.message}")
                else:
                    enrolled += 1
        finished = True
    finally:
        say(*warnings, *skipped)
        total = f" of {enrolled + len(skipped):,}" if finished else ""
        typer.echo(f"Enrolled {enrolled:,}{total} images; skipped {len(skipped):,}.")
        if not finished:
            say("Stopped early. Repeat the command to enrol the rest.")
    if skipped:
        raise typer.Exit(1)


def take_back(client: Client, sources: Collection[str], camera: str | None, dry_run: bool) -> None:
    """Delete the sightings with these keys, or from the recordings with these digests."""
    ids = [
        sighting.id
        for sighting in client.sightings(camera)
        if (key := sighting.key) and (key in sources or f"{key.partition('/')[0]}/" in sources)
    ]
    if not dry_run:
        client.take_back(ids)
    typer.echo(f"{'Would take' if dry_run else 'Took'} back {len(ids):,} sightings.")
