"""`resight follow`."""

import logging
import os
import signal
import sys
import threading
import tomllib
from pathlib import Path
from typing import Annotated, NamedTuple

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
_FORM = (
    'a [cameras] table of lines like door = "rtsp://192.168.1.20/stream" or '
    'yard = { address = "rtsps://192.168.1.21/stream", certificate = "yard.pem" }, and nothing else'
)


class Camera(NamedTuple):
    address: str
    certificate: Path | None = None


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
    certificate: Annotated[
        Path | None, typer.Option(help="Trust only this PEM file for an rtsps:// address.")
    ] = None,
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
    cameras = read_cameras(named, camera, certificate)
    if given and "://" in named and set("@=") & set(named) and os.name == "posix":
        # Any user can read a command line, so start again with the address out of sight.
        command = [each for each in sys.orig_argv if each != named]
        os.execve(sys.executable, command, {**os.environ, _VARIABLE: named})

    model = open_detector(detector, channels)
    from app.clients.video import live
    from app.clients.video.streams import Stream

    streams = [Stream(name, *each) for name, each in cameras.items()]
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
        live.follow(lambda: streams, model, client, shots, stop)


def read_cameras(
    source: str, camera: str | None, certificate: Path | None = None
) -> dict[str, Camera]:
    """Return the cameras by name. No message quotes what may be an address."""
    if "://" in source:
        if not camera or not camera.strip():
            raise SourceError("an address does not name its camera; give --camera")
        return {camera.strip(): Camera(source, certificate)}
    if not os.path.isfile(source):  # noqa: PTH113  # Path's raises on long names, quoting them.
        raise SourceError("the source is neither an rtsp:// address nor a file")
    try:
        settings = tomllib.loads(Path(source).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SourceError(f"{source} is not UTF-8 text; for a recording, use enrol") from None
    except tomllib.TOMLDecodeError as error:
        raise SourceError(f"{source} must hold {_FORM}: {error}") from None
    cameras = settings.pop("cameras", None)
    if settings or not isinstance(cameras, dict) or not cameras:
        raise SourceError(f"{source} must hold {_FORM}")
    if camera:
        raise SourceError(f"{source} names its cameras; leave out --camera")
    if certificate:
        raise SourceError(f"{source} gives each camera its certificate; leave out --certificate")
    return {name: _camera(entry, Path(source)) for name, entry in cameras.items()}


def _camera(entry: object, file: Path) -> Camera:
    match entry:
        case str(address):
            return Camera(address)
        case {"address": str(address), **rest} if not rest:
            return Camera(address)
        case {"address": str(address), "certificate": str(certificate), **rest} if not rest:
            return Camera(address, file.parent / certificate)
    raise SourceError(f"{file} must hold {_FORM}")
