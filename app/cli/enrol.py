"""`resight enrol`."""

import re
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli.client_options import (
    DEFAULT_URL,
    ChannelsOption,
    DateOrderOption,
    DetectorOption,
    IgnoreOption,
    RotateOption,
    ShotsOption,
    TimezoneOption,
    UrlOption,
    connect,
    open_detector,
    video_option,
)
from app.clients.errors import SourceError


def _tracks(help: str, *names: str, **rules: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Another tracker's output", **rules)


def enrol(
    path: Annotated[
        Path,
        typer.Argument(
            help="A recording, a recorder's tree, a folder of crops, or a CSV manifest."
        ),
    ],
    url: UrlOption = DEFAULT_URL,
    camera: Annotated[
        str | None, typer.Option(help="The camera, where no folder or column names it.")
    ] = None,
    folders: Annotated[
        str | None,
        typer.Option(
            help="What each level names: person, camera, track or -, joined by /; or none."
        ),
    ] = None,
    only: Annotated[
        Literal["images", "videos"] | None, typer.Option(help="For a folder that holds both.")
    ] = None,
    only_camera: Annotated[
        str | None, typer.Option(help="Take one camera's recordings from a tree of several.")
    ] = None,
    timezone: TimezoneOption = None,
    date_order: DateOrderOption = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Requests to send at once.")] = 3,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say how PATH is read, and send nothing.")
    ] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Delete what came from PATH, so it can be enrolled anew.")
    ] = False,
    start: Annotated[
        str | None,
        video_option("The time of the first frame.", show_default="from its name or metadata"),
    ] = None,
    fps: Annotated[
        float | None, video_option("Frames a second.", min=0.001, show_default="the recording's")
    ] = None,
    rotate: RotateOption = 0,
    ignore: IgnoreOption = None,
    despite_erasures: Annotated[
        bool,
        video_option(
            "Nobody in PATH was erased by release 0.2.0 or earlier.", "--despite-erasures"
        ),
    ] = False,
    shots: ShotsOption = 4,
    detector: DetectorOption = None,
    channels: ChannelsOption = None,
    save_tracks: Annotated[
        Path | None,
        video_option("Write MOTChallenge rows to this file; for many recordings, folder."),
    ] = None,
    tracks: Annotated[
        Path | None, _tracks("MOTChallenge rows for PATH's frames.", exists=True, dir_okay=False)
    ] = None,
    first_frame: Annotated[int, _tracks("What --tracks counts from.", min=0, max=1)] = 1,
    classes: Annotated[
        list[str] | None, _tracks("The number or name that means people, or all.", "--class")
    ] = None,
    boxes: Annotated[
        Literal["size", "corners", "centre"] | None, _tracks("What the four numbers of a box are.")
    ] = None,
) -> None:
    """Enrol the people in recordings, or crops. Safe to interrupt and repeat."""
    from app.cli.importing import run_import, say, take_back
    from app.cli.listed_files import list_files, with_camera
    from app.cli.recordings import find_recordings, key_prefixes, list_origins, of_camera
    from app.cli.video_import import Tracker, VideoImport
    from app.clients.times import TimeReader
    from app.clients.video.frames import quarter_turns
    from app.clients.video.recording import reading
    from app.clients.video.regions import Regions
    from app.clients.video.track_file import TrackFile

    if not path.exists():
        if re.match(r"\w{2,}:/", str(path)):  # Not quoted, since it may hold a password.
            raise SourceError("enrol takes files; for a camera's address, use resight follow")
        raise SourceError(f"{path} does not exist")
    times = TimeReader(timezone, date_order)
    camera = camera and camera.strip()
    turns, regions = quarter_turns(rotate), Regions.parse(ignore or [])
    videos = find_recordings(path, only, bool(tracks or fps), labelled=bool(folders))
    if only_camera:
        videos = of_camera(path, videos, only_camera, folders)
    if (classes or boxes) and not tracks:
        raise SourceError("--class and --boxes describe the file that --tracks names")
    if not videos and (start or fps or rotate or ignore or save_tracks):
        raise SourceError(
            "--start, --fps, --rotate, --ignore and --save-tracks are for recordings; "
            f"{path} has none"
        )
    if len(videos) > 1 and (start or tracks):
        raise SourceError(f"--start and --tracks are for one recording; {path} holds several")
    if (
        save_tracks
        and save_tracks.is_file()
        and any(map(save_tracks.samefile, [tracks or path, *videos]))
    ):
        raise SourceError(f"--save-tracks would overwrite {save_tracks}")

    with connect(url) as client, ExitStack() as stack:
        if undo:
            keys = key_prefixes(videos) if videos else list_files(path, None, times, "none").keys()
            take_back(client, keys, camera, dry_run)
            return
        if not videos:
            listing = with_camera(list_files(path, camera, times, folders), path, camera)
            say(*listing.summary())
            source = listing.uploads
        else:
            origins, faults = list_origins(path, videos, times, camera, folders, start)
            if (ignore or rotate) and len({each.camera for each in origins}) > 1:
                raise SourceError("--ignore and --rotate are for one camera; give --only-camera")
            tracker: Tracker
            if tracks:
                with reading(videos[0], fps, turns) as frames:
                    display = frames.display
                given = TrackFile(tracks, display, first_frame, classes or [], boxes)
                say(*stack.enter_context(closing(given)).summary())
                tracker = given.steps
            elif dry_run:
                return
            else:
                model = open_detector(detector, channels)
                from app.clients.video.appearance import starter_network
                from app.clients.video.tracking import track_recording

                embed = starter_network() if client.research_only() else None
                tracker = partial(track_recording, model, embed=embed)
            source = VideoImport(
                path,
                origins,
                faults,
                times,
                fps,
                turns,
                regions,
                shots,
                tracker,
                save_tracks,
                client,
                despite_erasures,
            ).uploads
        if not dry_run:
            run_import(client, source, jobs)
