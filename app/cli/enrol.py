"""`resight enrol`."""

from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.client_options import DEFAULT_URL, DateOrderOption, TimezoneOption, UrlOption, connect
from app.clients.errors import SourceError


def _video_option(help: str, **rules: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Video", **rules)


def enrol(
    path: Annotated[
        Path,
        typer.Argument(
            exists=True,
            help="A folder of crops, a benchmark or a CSV manifest; with --tracks, a recording.",
        ),
    ],
    url: UrlOption = DEFAULT_URL,
    camera: Annotated[
        str | None, typer.Option(help="The camera, where no folder or column names it.")
    ] = None,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Requests to send at once.")] = 3,
    tracks: Annotated[
        Path | None,
        _video_option("MOTChallenge rows for PATH's frames.", exists=True, dir_okay=False),
    ] = None,
    start: Annotated[str | None, _video_option("The time of the first frame.")] = None,
    fps: Annotated[
        float | None, _video_option("Frames a second.", min=0.001, show_default="the recording's")
    ] = None,
    shots: Annotated[int, _video_option("The most crops of one track.", min=1, max=1000)] = 4,
    first_frame: Annotated[int, _video_option("What --tracks counts from.", min=0, max=1)] = 1,
) -> None:
    """Enrol images, or the best crops of a recording's tracks. Safe to interrupt and repeat."""
    from app.cli.importing import run_import
    from app.clients.times import TimeReader

    times = TimeReader(timezone, date_order)
    camera = camera and camera.strip()
    if tracks is None:
        from app.cli.listed_files import listed_files
        from app.clients.files import read_files

        if start or fps:
            raise SourceError("--start and --fps describe a recording, which also needs --tracks")
        files, faults = listed_files(path, camera, times)
        with connect(url) as client:
            run_import(client, chain(faults, read_files(files)), len(faults) + len(files), jobs)
        return

    from app.clients.uploads import Skipped
    from app.clients.video.recording import Recording, open_frames
    from app.clients.video.shortlist import Shortlist
    from app.clients.video.tracks import read_tracks

    if not camera or not start:
        raise SourceError("tracks have no camera and no clock; give --camera and --start")
    first_time = times.read(start)
    with (
        connect(url) as client,
        closing(open_frames(path, fps)) as frames,
        closing(Shortlist(read_tracks(tracks, first_frame), frames.size, shots)) as shortlist,
    ):
        outside = "no box of it covers any of the {}x{} frame".format(*frames.size)
        faults = [Skipped(f"track {track}: {outside}") for track in shortlist.unseen_tracks()]
        if not (total := len(faults) + shortlist.stretches()):
            raise SourceError(f"{tracks} marks every row as ignored, or as not a person")
        crops = Recording(frames, camera, first_time).best_crops(shortlist)
        run_import(client, chain(faults, crops), total, jobs)
