"""Showing an import's progress, and accounting for everything in it at the end."""

from collections.abc import Iterable

import typer

from app.clients.client import Client
from app.clients.enrolment import enrol_all
from app.clients.text import printable
from app.clients.uploads import Skipped, Upload, Warned
from offline.progress import progress_bars


def run_import(client: Client, items: Iterable[Upload | Skipped], total: int, jobs: int) -> None:
    """Enrol the items. The exit status is 0 only if all of them are in the gallery."""
    enrolled = 0
    skipped: list[Skipped] = []
    warnings: list[str] = []
    try:
        with progress_bars() as bars:
            bar = bars.add_task("Enrolling", total=total)
            for outcome in enrol_all(client, items, jobs):
                if isinstance(outcome, Warned):
                    warnings.append(outcome.message)
                    continue
                bars.advance(bar)
                if isinstance(outcome, Skipped):
                    skipped.append(outcome)
                else:
                    enrolled += 1
    finally:
        for warning in warnings:
            typer.echo(f"Warning: {printable(warning)}", err=True)
        for each in skipped:
            typer.echo(f"Skipped {printable(each.message)}", err=True)
        typer.echo(f"Enrolled {enrolled:,} of {total:,} images; skipped {len(skipped):,}.")
        if enrolled + len(skipped) < total:
            typer.echo("Stopped early. Repeat the command to enrol the rest.", err=True)
    if skipped:
        raise typer.Exit(1)
