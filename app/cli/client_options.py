"""The options that the server's clients share."""

import os
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

from models.errors import ResightError

if TYPE_CHECKING:
    from app.clients.client import Client
    from models.detector import Channels, Detector

DEFAULT_URL = "http://127.0.0.1:8000"


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise typer.BadParameter(f"{name!r} is not a zone like Europe/Berlin or UTC") from None


def video_option(help: str, *names: str, **rules: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Video", **rules)


UrlOption = Annotated[
    str,
    typer.Option(envvar="RESIGHT_URL", help="The server. Its key, if any, goes in RESIGHT_KEY."),
]
TimezoneOption = Annotated[
    ZoneInfo | None,
    typer.Option(parser=_zone, metavar="ZONE", help="For times without an offset: Europe/Berlin."),
]
DateOrderOption = Annotated[
    Literal["dmy", "mdy"] | None, typer.Option(help="For dates such as 01/02/2027.")
]
ShotsOption = Annotated[int, video_option("The most crops of one track.", min=1, max=1000)]
RotateOption = Annotated[
    int, video_option("Turn the picture clockwise, by 90, 180 or 270.", metavar="DEGREES")
]
IgnoreOption = Annotated[
    list[str] | None,
    video_option(
        'Ignore people whose feet are in it, as in "0,0 640,0 640,200". It can be repeated.',
        metavar="POLYGON",
    ),
]
DetectorOption = Annotated[
    str | None,
    video_option(
        "A YOLOX or Ultralytics ONNX file, or hf:OWNER/REPO/FILE.",
        envvar="RESIGHT_DETECTOR",
        show_default="YOLOX-s, downloaded once",
    ),
]
ChannelsOption = Annotated[
    Literal["rgb", "bgr"] | None,
    video_option(
        "Their order in the detector's input.",
        "--detector-channels",
        envvar="RESIGHT_DETECTOR_CHANNELS",
        show_default="as is usual for it",
    ),
]


def connect(url: str, *, patient: bool = True) -> "closing[Client]":
    """The key is not an option, since other users of a machine can read command lines."""
    from app.clients.client import Client

    return closing(Client(url, os.environ.get("RESIGHT_KEY", "").strip(), patient=patient))


def open_detector(source: str | None, channels: "Channels | None") -> "Detector":
    """Open the detector that is named or cached, or else say so and download it."""
    from app.clients.video.recording import need_video_extra

    need_video_extra("av", "onnx", "huggingface_hub")
    from models.detector import DEFAULT, find_detector
    from models.hub import download

    if detector := find_detector(source, channels):
        return detector
    typer.echo(f"Downloading the person detector, once: {source or DEFAULT}", err=True)
    try:
        download(source or DEFAULT)
    except ResightError as error:
        raise ResightError(
            f"{error}\nTo go on without the download, fetch that file or any YOLOX or Ultralytics "
            "ONNX export yourself, and name it with --detector or RESIGHT_DETECTOR."
        ) from None
    detector = find_detector(source, channels)
    assert detector, "what was downloaded is in the cache"
    return detector
