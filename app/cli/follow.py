"""`resight follow`, and `resight regions`, which shows what it sees of a camera."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.client_options import (
    DEFAULT_URL,
    ChannelsOption,
    DetectorOption,
    IgnoreOption,
    RotateOption,
    ShotsOption,
    UrlOption,
    connect,
    open_detector,
)
from app.clients.errors import SourceError, UnavailableError

if TYPE_CHECKING:
    from app.clients.video.cameras import Camera
    from models.crops import Crop

_SOURCE_VARIABLE = "RESIGHT_SOURCE"
CertificateOption = Annotated[
    Path | None, typer.Option(help="Trust only this PEM file for an rtsps:// address.")
]


def follow(
    source: Annotated[
        list[str],  # Typer would print a second address, password and all.
        typer.Argument(
            envvar=_SOURCE_VARIABLE,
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
    named = _video_source(source)
    if "://" in named:
        if not camera or not camera.strip():
            raise SourceError("an address does not name its camera; give --camera")
        given = _camera(named, certificate, rotate, ignore)
        streams = [given.stream(camera.strip())].copy
    elif camera or certificate or rotate or ignore:
        raise SourceError(
            f"{named} describes its cameras; "
            "leave out --camera, --certificate, --rotate and --ignore"
        )
    else:
        from app.clients.video.cameras import CameraFile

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


def regions(
    source: Annotated[
        list[str],
        typer.Argument(
            envvar=_SOURCE_VARIABLE,
            metavar="SOURCE",
            help="A recording, an image, an rtsp:// address, or a TOML file of cameras.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="The picture to write.")] = Path("regions.png"),
    camera: Annotated[str | None, typer.Option(help="Which camera of a TOML file.")] = None,
    certificate: CertificateOption = None,
    rotate: RotateOption = 0,
    ignore: IgnoreOption = None,
    at: Annotated[float, typer.Option(min=0, help="Seconds into a recording.")] = 0,
) -> None:
    """Draw a frame as enrol and follow see it, with a grid and the polygons that they ignore."""
    named = _video_source(source)
    from app.clients.sheet import draw_regions

    if out.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise SourceError("--out must end in .png, .jpg or .webp")
    given = _camera(named, certificate, rotate, ignore)
    is_list = "://" not in named and named.lower().endswith(".toml")
    if is_list:
        listed = _listed(Path(named), camera)
        given = listed._replace(
            turns=given.turns or listed.turns, regions=given.regions if ignore else listed.regions
        )
    if is_list or "://" in named:
        pixels = given.stream(camera or "the camera").snapshot()
    elif out.exists() and out.samefile(named):
        raise SourceError(f"--out would overwrite {named}")
    else:
        pixels = _stored_frame(Path(named), given.turns, at)
    height, width, _ = pixels.shape
    draw_regions(pixels, given.regions).save(out)
    typer.echo(f"Wrote {out}, which is {width}x{height} pixels.")
    given.regions.check(width, height)


def _video_source(source: list[str]) -> str:
    """Return the address or the path that was given. No message quotes what may be an address."""
    given = [each for each in source if each in sys.argv[2:]]
    if len(given) > 1:
        raise SourceError("give one address, or list several cameras in a TOML file")
    # Typer splits the variable at spaces.
    named = given[0] if given else os.environ.get(_SOURCE_VARIABLE, source[0])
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
        os.execve(sys.executable, command, {**os.environ, _SOURCE_VARIABLE: named})
    from app.clients.video.recording import need_video_extra

    need_video_extra("av")
    return named


def _camera(named: str, certificate: Path | None, rotate: int, ignore: IgnoreOption) -> "Camera":
    from app.clients.video.cameras import Camera
    from app.clients.video.frames import quarter_turns
    from app.clients.video.regions import Regions

    return Camera(named, certificate, quarter_turns(rotate), Regions.parse(ignore or []))


def _listed(file: Path, name: str | None) -> "Camera":
    from app.cli.importing import some
    from app.clients.video.cameras import read_cameras

    cameras = read_cameras(file)
    if not name and len(cameras) == 1:
        (name,) = cameras
    if not name or name not in cameras:
        raise SourceError(f"{file} has the cameras {some(cameras)}; choose one with --camera")
    return cameras[name]


def _stored_frame(path: Path, turns: int, at: float) -> "Crop":
    from app.clients.video.frames import read_image
    from app.clients.video.recording import reading
    from offline.datasets.folders import is_image

    if is_image(path.name):
        return read_image(path, turns)
    with reading(path, None if at else 1, turns) as frames:
        for frame in frames:
            if frame.seconds >= at:
                return frame.pixels()
    raise SourceError(f"{path} is shorter than {at:g} seconds")
