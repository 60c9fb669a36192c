"""A search's answer, as a table or a contact sheet."""

from datetime import UTC, timedelta, tzinfo
from pathlib import Path

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from app.clients.client import Client
from app.clients.errors import printable
from app.schemas import Answer, FusedMatch, Sighting
from models.boxes import parse_box
from models.crops import decode

_POSSIBLE = 0.5  # A `no_match` whose first match is as likely as not reads as possible.
_VERDICTS = {
    "match": "Match: the first is probably this person. Check it by eye.",
    "possible": "Possible: judge by eye. The first may well be this person, but it is not sure.",
    "no_match": "No match stands out. The person may still be among the results.",
    "uncalibrated": "No verdict: these are the closest, to judge by eye.",
}


def print_table(answer: Answer, zone: tzinfo | None) -> None:
    """Print the fused ranking, without the columns that are empty."""
    if rows := [_cells(match, zone) for match in answer.fused.matches]:
        headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
        table = Table(*(Column(each, overflow="fold") for each in headings), box=None)
        for row in rows:
            table.add_row(*(Text(printable(row[heading])) for heading in headings))
        console = Console()
        if not console.is_terminal:
            console.width = 1000  # A program that reads the table wants a line for each match.
        console.print(table)
    typer.echo(_verdict(answer))
    for warning in answer.warnings:
        typer.echo(f"Warning: {printable(warning)}", err=True)


def write_sheet(
    path: Path,
    probes: list[bytes],
    box: str | None,
    answer: Answer,
    client: Client,
    zone: tzinfo | None,
) -> None:
    """Draw the probes, cut to a box that the server has accepted, and then each match."""
    from app.clients.sheet import draw_sheet

    corners = parse_box(box) if box else None
    tiles = [(decode(probe, corners), ["Probe"]) for probe in probes]
    for match in answer.fused.matches:
        cells = _cells(match, zone)
        heading = f"{match.rank}. Sighting {match.sighting.id}"
        score = f"Distance {cells['Distance']} {cells['Probability']}"
        day, time = cells["Captured"].split(" ", 1)
        caption = [heading, cells["Camera"], day, time, score, cells["Person"]]
        tiles.append((decode(client.crop(match.sighting.id)), caption))
    path.parent.mkdir(parents=True, exist_ok=True)
    draw_sheet(_verdict(answer), tiles).save(path)
    typer.echo(f"Wrote {printable(str(path))}", err=True)


def _footage(sighting: Sighting) -> str:
    if sighting.recording is None or sighting.offset is None:
        return sighting.recording or ""
    return f"{sighting.recording} at {timedelta(seconds=int(sighting.offset))}"


def _verdict(answer: Answer) -> str:
    if not answer.fused.matches:
        return "No sightings to compare with."
    probable = (answer.fused.matches[0].probability or 0) >= _POSSIBLE
    return _VERDICTS["possible" if answer.verdict == "no_match" and probable else answer.verdict]


def _cells(match: FusedMatch, zone: tzinfo | None) -> dict[str, str]:
    sighting, walk = match.sighting, match.walk
    return {
        "Rank": str(match.rank),
        "Sighting": str(sighting.id),
        "Camera": sighting.camera,
        "Captured": f"{sighting.captured_at.astimezone(zone or UTC):%Y-%m-%d %H:%M:%S %Z}",
        "Person": sighting.person or "",
        "Track": sighting.track or "",
        "Recording": _footage(sighting),
        "Distance": f"{match.distance:.3f}",
        "Probability": "" if match.probability is None else f"{match.probability:.0%}",
        "Usual walk": f"{walk.origin} to {walk.destination}: {walk.seconds:.0f} s" if walk else "",
    }
