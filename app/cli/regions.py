"""`resight regions`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.follow import SOURCE_VARIABLE, CertificateOption, one_source
from app.cli.picture_options import IgnoreOption, RotateOption
from app.clients.errors import SourceError

if TYPE_CHECKING:
    from app.clients.video.cameras import Camera
    from models.crops import Crop


def regions(
    source: Annotated[
        list[str],
        typer.Argument(
            envvar=SOURCE_VARIABLE,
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
    named = one_source(source)
    from app.clients.video.recording import need_video_extra

    need_video_extra("av")
    from app.clients.sheet import draw_regions
    from app.clients.video.cameras import Camera
    from app.clients.video.display import quarter_turns
    from app.clients.video.regions import Regions

    if out.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise SourceError("--out must end in .png, .jpg or .webp")
    given = Camera(named, certificate, quarter_turns(rotate), Regions.parse(ignore or []))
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
