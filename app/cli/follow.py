"""`resight follow`."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from app.cli.client_options import (
    DEFAULT_URL,
    ChannelsOption,
    DetectorOption,
    ShotsOption,
    UrlOption,
    connect,
    open_detector,
)
from app.cli.picture_options import IgnoreOption, RotateOption
from app.clients.errors import SourceError, UnavailableError

SOURCE_VARIABLE = "RESIGHT_SOURCE"
CertificateOption = Annotated[
    Path | None, typer.Option(help="Trust only this PEM file for an rtsps:// address.")
]


def follow(
    source: Annotated[
        list[str],  # Typer would print a second address, password and all.
        typer.Argument(
            envvar=SOURCE_VARIABLE,
            metavar="SOURCE",
            help="An rtsp:// address, or a TOML file of cameras, which can be edited meanwhile.",
        ),
    ],
    camera: Annotated[str | None, typer.Option(help="The camera that an address shows.")] = None,
    certificate: CertificateOption = None,
    url: UrlOption = DEFAULT_URL,
    rotate: RotateOption = 0,
    ignore: IgnoreOption = None,
    shots: ShotsOption = 4,
    detector: DetectorOption = None,
    channels: ChannelsOption = None,
) -> None:
    """Enrol the people whom cameras see, as they pass, until stopped."""
    named = one_source(source)
    from app.clients.video.recording import need_video_extra

    need_video_extra("av")
    from app.clients.video.cameras import Camera, CameraFile
    from app.clients.video.display import quarter_turns
    from app.clients.video.regions import Regions

    if "://" in named:
        if not camera or not camera.strip():
            raise SourceError("an address does not name its camera; give --camera")
        given = Camera(named, certificate, quarter_turns(rotate), Regions.parse(ignore or []))
        streams = [given.stream(camera.strip())].copy
    elif camera or certificate or rotate or ignore:
        raise SourceError(
            f"{named} describes its cameras; "
            "leave out --camera, --certificate, --rotate and --ignore"
        )
    else:
        streams = CameraFile(Path(named)).streams

    model = open_detector(detector, channels)
    from app.clients.video import live

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("app.clients").setLevel(logging.INFO)
    stop = threading.Event()
    with connect(url, patient=False) as client:
        try:
            # A wrong name or key shows now, and not when someone first passes.
            for stream in streams():
                client.is_erased(stream.camera, ["-"])
        except UnavailableError as error:
            logging.warning("%s", error)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        live.follow(streams, model, client, shots, stop)


def one_source(source: list[str]) -> str:
    """Return the address or the path that was given. No message quotes what may be an address."""
    given = [each for each in source if each in sys.argv[2:]]
    if len(given) > 1:
        raise SourceError("give one address, or list several cameras in a TOML file")
    # Typer splits the variable at spaces.
    named = given[0] if given else os.environ.get(SOURCE_VARIABLE, source[0])
    if "://" not in named:
        try:
            Path(named).stat()
        except (OSError, ValueError) as error:
            cause = (
                "that this user may read" if isinstance(error, PermissionError) else "that exists"
            )
            raise SourceError(
                f"the source is neither an rtsp:// address nor a file {cause}"
            ) from None
    elif given and set("@=") & set(named) and os.name == "posix":
        # Any user can read a command line, so start again with the address out of sight.
        command = [each for each in sys.orig_argv if each != named]
        os.execve(sys.executable, command, {**os.environ, SOURCE_VARIABLE: named})
    return named
