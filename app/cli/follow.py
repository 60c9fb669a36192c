"""`resight follow`."""

import logging
import os
import signal
import sys
import threading
import tomllib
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
from app.clients.errors import SourceError, UnavailableError

_VARIABLE = "RESIGHT_SOURCE"


def follow(
    source: Annotated[
        list[str],  # Typer would print a second address, password and all.
        typer.Argument(
            envvar=_VARIABLE,
            metavar="SOURCE",
            help="An rtsp:// address, or a TOML file of cameras.",
        ),
    ],
    camera: Annotated[str | None, typer.Option(help="The camera that an address shows.")] = None,
    url: UrlOption = DEFAULT_URL,
    shots: ShotsOption = 4,
    detector: DetectorOption = None,
    channels: ChannelsOption = None,
) -> None:
    """Enrol the people whom cameras see, as they pass, until stopped."""
    given = [each for each in source if each in sys.argv[1:]]
    if len(given) > 1:
        raise SourceError("give one address, or list several cameras in a TOML file")
    named = given[0] if given else os.environ.get(_VARIABLE, source[0])  # Typer splits at spaces.
    cameras = read_cameras(named, camera)
    if given and "://" in named and set("@=") & set(named) and os.name == "posix":
        # Any user can read a command line, so start again with the address out of sight.
        command = [each for each in sys.orig_argv if each != named]
        os.execve(sys.executable, command, {**os.environ, _VARIABLE: named})

    model = open_detector(detector, channels)
    from app.clients.video import live
    from app.clients.video.streams import Stream

    streams = [Stream(name, address) for name, address in cameras.items()]
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("app.clients").setLevel(logging.INFO)
    stop = threading.Event()
    with connect(url, patient=False) as client:
        try:
            # A wrong name or key shows now, and not when someone first passes.
            for name in cameras:
                client.is_erased(name, ["-"])
        except UnavailableError as error:
            logging.warning("%s", error)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        live.follow(streams, model, client, shots, stop)


def read_cameras(source: str, camera: str | None) -> dict[str, str]:
    """Map each camera's name to its address. No message quotes what may be an address."""
    if "://" in source:
        if not camera or not camera.strip():
            raise SourceError("an address does not name its camera; give --camera")
        return {camera.strip(): source}
    if not os.path.isfile(source):  # noqa: PTH113  # Path's raises on long names, quoting them.
        raise SourceError("the source is neither an rtsp:// address nor a file")
    form = 'a [cameras] table of lines like door = "rtsp://192.168.1.20/stream", and nothing else'
    try:
        settings = tomllib.loads(Path(source).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SourceError(f"{source} is not UTF-8 text; for a recording, use enrol") from None
    except tomllib.TOMLDecodeError as error:
        raise SourceError(f"{source} must hold {form}: {error}") from None
    cameras = settings.pop("cameras", None)
    if settings or not isinstance(cameras, dict) or set(map(type, cameras.values())) != {str}:
        raise SourceError(f"{source} must hold {form}")
    if camera:
        raise SourceError(f"{source} names its cameras; leave out --camera")
    return cameras
