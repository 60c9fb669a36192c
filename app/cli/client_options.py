"""The options that the server's clients share."""

import os
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal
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
ShotsOption = Annotated[
    int, typer.Option(min=1, max=1000, help="The most crops of one track.", rich_help_panel="Video")
]
DetectorOption = Annotated[
    str | None,
    typer.Option(
        envvar="RESIGHT_DETECTOR",
        help="A YOLOX or Ultralytics ONNX file, or hf:OWNER/REPO/FILE.",
        show_default="YOLOX-s, downloaded once",
        rich_help_panel="Video",
    ),
]
ChannelsOption = Annotated[
    Literal["rgb", "bgr"] | None,
    typer.Option(
        "--detector-channels",
        envvar="RESIGHT_DETECTOR_CHANNELS",
        help="Their order in the detector's input.",
        show_default="as is usual for it",
        rich_help_panel="Video",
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
