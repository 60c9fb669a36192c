"""The options that the server's clients share."""

import os
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer

if TYPE_CHECKING:
    from app.clients.client import Client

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


def connect(url: str) -> "closing[Client]":
    """The key is not an option, since other users of a machine can read command lines."""
    from app.clients.client import Client

    return closing(Client(url, os.environ.get("RESIGHT_KEY", "").strip()))
