"""Completing what a folder or manifest says with the options of `resight enrol`."""

from mimetypes import guess_type
from pathlib import Path

import typer

from app.clients.errors import SourceError
from app.clients.files import ImageFile
from app.clients.text import printable
from app.clients.times import AmbiguousTimeError, TimeReader
from app.clients.uploads import Skipped
from offline.datasets.dataset import label
from offline.datasets.listing import Listed, list_images


def listed_files(
    path: Path, camera: str | None, times: TimeReader
) -> tuple[list[ImageFile], list[Skipped]]:
    """Return the files to send and those that cannot be. Raise if an option is wrong for all."""
    if path.is_file() and (guess_type(path.name)[0] or "").startswith("video/"):
        raise SourceError(f"{path} is a video, which needs --tracks, --camera and --start")
    listing = list_images(path)
    if listing.ignored_columns:
        typer.echo(printable(f"Ignoring columns: {', '.join(listing.ignored_columns)}"), err=True)
    _check_camera(path, {image.camera for image in listing.images}, camera)
    files, faults = [], list(map(Skipped, listing.faults))
    for image in listing.images:
        try:
            files.append(_complete(image, camera, times))
        except AmbiguousTimeError as error:
            raise SourceError(printable(f"{image.origin}: {error}")) from None
        except SourceError as error:
            faults.append(Skipped(f"{image.origin}: {error}"))
    return files, faults


def _check_camera(path: Path, named: set[str | None], camera: str | None) -> None:
    if not camera and named == {None}:
        raise SourceError(f"{path} names no camera, in person/camera/ or a column; give --camera")
    if camera and None not in named and named - {label(camera)}:
        raise SourceError(f"{path} names the camera of every image; leave out --camera")


def _complete(image: Listed, default_camera: str | None, times: TimeReader) -> ImageFile:
    if not (camera := image.camera or default_camera):
        raise SourceError("nothing names its camera; give --camera")
    time = times.read(image.captured_at) if image.captured_at else None
    return ImageFile(image.origin, image.path, camera, image.person, image.track, time, image.box)
