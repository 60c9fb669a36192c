"""The options that say how a camera's picture is to be seen."""

from typing import Annotated

import typer

RotateOption = Annotated[
    int,
    typer.Option(
        metavar="DEGREES",
        help="Turn the picture clockwise, by 90, 180 or 270.",
        rich_help_panel="Video",
    ),
]
IgnoreOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="POLYGON",
        help='Ignore people whose feet are in it, as in "0,0 640,0 640,200". It can be repeated.',
        rich_help_panel="Video",
    ),
]
