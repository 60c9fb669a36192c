"""`resight search` and `resight report`, which ask a server where a person was seen."""

from json import dumps
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.client_options import DEFAULT_URL, DateOrderOption, TimezoneOption, UrlOption, connect
from app.clients.errors import SourceError, printable

BoxOption = Annotated[
    str | None, typer.Option(metavar="X1,Y1,X2,Y2", help="The person, in a whole frame.")
]
SinceOption = Annotated[str | None, typer.Option(help="Captured at or after this time.")]
UntilOption = Annotated[str | None, typer.Option(help="Captured before this time.")]


def search(
    images: Annotated[
        list[Path] | None, typer.Argument(exists=True, dir_okay=False, help="Crops of one person.")
    ] = None,
    url: UrlOption = DEFAULT_URL,
    sighting: Annotated[
        list[int] | None, typer.Option(help="An enrolled id, in place of IMAGES. Repeats.")
    ] = None,
    probe: Annotated[
        Literal["track", "sighting", "person"] | None,
        typer.Option(help="How much of --sighting to search with.", show_default="track"),
    ] = None,
    box: BoxOption = None,
    camera: Annotated[str | None, typer.Option(help="The camera that took IMAGES.")] = None,
    captured_at: Annotated[str | None, typer.Option(help="When IMAGES were taken.")] = None,
    timing: Annotated[bool, typer.Option(help="Let travel time count in the ranking.")] = True,
    cameras: Annotated[list[str] | None, typer.Option(help="Look only here. Repeats.")] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
    methods: Annotated[list[str] | None, typer.Option(help="Run only these. Repeats.")] = None,
    fusion: Annotated[str | None, typer.Option(help="The rule.", show_default="learned")] = None,
    group_by: Annotated[
        Literal["sighting", "track", "person"], typer.Option(help="List each of these once.")
    ] = "sighting",
    limit: Annotated[int, typer.Option(min=1, help="How many matches.")] = 10,
    rerank: Annotated[bool, typer.Option("--rerank", help="Re-rank by neighbours.")] = False,
    false_match_rate: Annotated[
        float | None, typer.Option(help="How often a stranger may get the verdict `match`.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the server's whole answer.")] = False,
    sheet: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Draw the matches in this PNG or JPEG.")
    ] = None,
) -> None:
    """List the sightings that most resemble a person."""
    from app.cli.answers import print_table, write_sheet
    from app.clients.times import TimeReader

    if sheet and sheet.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise SourceError("--sheet takes a name that ends in .png or .jpg")
    if sheet and sheet.resolve() in [image.resolve() for image in images or []]:
        raise SourceError(f"--sheet would overwrite the probe {sheet}")
    times = TimeReader(timezone, date_order)
    probes = {printable(str(image)): image.read_bytes() for image in images or []}
    with connect(url) as client:
        answer = client.search(
            probes,
            sighting=sighting,
            probe=probe,
            box=box,
            camera=camera,
            captured_at=captured_at and times.read(captured_at),
            timing=None if timing else False,
            cameras=cameras,
            since=since and times.read(since),
            until=until and times.read(until),
            methods=methods,
            fusion=fusion,
            group_by=group_by,
            limit=limit,
            rerank=rerank,
            false_match_rate=false_match_rate,
        )
        if json:
            typer.echo(dumps(answer.model_dump(mode="json", exclude_unset=True), indent=2))
        else:
            print_table(answer, timezone)
        if sheet:
            shown = [*probes.values(), *map(client.crop, sighting or [])]
            write_sheet(sheet, shown, box, answer, client, timezone)


def report(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="A new HTML file.")],
    url: UrlOption = DEFAULT_URL,
    person: Annotated[str | None, typer.Option(help="Report on this name.")] = None,
    visit: Annotated[int | None, typer.Option(help="Or on this visit, or this track's.")] = None,
    image: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="Show this as the probe. Repeats."),
    ] = None,
    box: BoxOption = None,
    sighting: Annotated[int | None, typer.Option(help="Show this one as the probe.")] = None,
    since: SinceOption = None,
    until: UntilOption = None,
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
