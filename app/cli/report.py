"""`resight report`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.client_options import DEFAULT_URL, DateOrderOption, TimezoneOption, UrlOption, connect
from app.clients.errors import SourceError, printable


def report(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="A new HTML file.")],
    url: UrlOption = DEFAULT_URL,
    person: Annotated[str | None, typer.Option(help="Report on this name.")] = None,
    visit: Annotated[int | None, typer.Option(help="Or on this visit, or this track's.")] = None,
    image: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="Show this as the probe. Repeats."),
    ] = None,
    box: Annotated[
        str | None, typer.Option(metavar="X1,Y1,X2,Y2", help="The person, in a whole frame.")
    ] = None,
    sighting: Annotated[int | None, typer.Option(help="Show this one as the probe.")] = None,
    since: Annotated[str | None, typer.Option(help="Captured at or after this time.")] = None,
    until: Annotated[str | None, typer.Option(help="Captured before this time.")] = None,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Write one self-contained page on where a person was seen."""
    from app.clients.times import TimeReader

    if file.exists():
        raise SourceError(f"{file} exists already; name a new file")
    times = TimeReader(timezone, date_order)
    with connect(url) as client:
        page = client.report(
            {printable(str(one)): one.read_bytes() for one in image or []},
            person=person,
            visit=visit,
            box=box,
            sighting=sighting,
            since=since and times.read(since),
            until=until and times.read(until),
            timezone=timezone,
        )
    file.write_bytes(page)
    typer.echo(f"Wrote {file}.")
