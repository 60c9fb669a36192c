"""The TOML file of cameras, which may change while they are followed.

No message quotes what may be an address.
"""

import logging
import os
import tomllib
import unicodedata
from pathlib import Path
from typing import NamedTuple

from app.clients.errors import SourceError, printable
from app.clients.video.frames import quarter_turns
from app.clients.video.regions import Regions
from app.clients.video.streams import Stream
from app.limits import MAX_NAME_LENGTH

_log = logging.getLogger(__name__)

_FORM = (
    'a [cameras] table of lines like door = "rtsp://192.168.1.20/stream" or '
    'yard = { address = "rtsps://192.168.1.21/stream", certificate = "yard.pem", rotate = 90, '
    'ignore = ["0,0 640,0 640,200"] }, and nothing else'
)


class Camera(NamedTuple):
    address: str
    certificate: Path | None = None
    turns: int = 0
    regions: Regions = Regions()

    def stream(self, name: str) -> Stream:
        return Stream(name, *self)


def read_cameras(file: Path) -> dict[str, Camera]:
    """Return the cameras by name."""
    try:
        settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        user = (
            f" by user {os.getuid()}"
            if isinstance(error, PermissionError) and os.name == "posix"
            else ""
        )
        raise SourceError(f"{file} cannot be read{user}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SourceError(f"{file} is not UTF-8 text; for a recording, use enrol") from None
    except tomllib.TOMLDecodeError as error:
        raise SourceError(f"{file}: {error}. It must hold {_FORM}") from None
    entries = settings.pop("cameras", None)
    if settings or not isinstance(entries, dict):
        raise SourceError(f"{file} must hold {_FORM}")
    cameras = {}
    for written, entry in entries.items():
        name = unicodedata.normalize("NFC", written).strip()
        if not 0 < len(name) <= MAX_NAME_LENGTH or name in cameras or "://" in name:
            raise SourceError(f"{file}: give each camera a short name of its own")
        try:
            cameras[name] = _camera({"address": entry} if isinstance(entry, str) else entry, file)
        except SourceError as error:
            raise SourceError(f"{file}, camera {printable(name)}: {error}") from None
    return cameras


def _camera(entry: object, file: Path) -> Camera:
    defaults = {"certificate": "", "rotate": 0, "ignore": []}
    match defaults | entry if isinstance(entry, dict) else None:
        case {
            "address": str(address),
            "certificate": str(certificate),
            "rotate": int(degrees) | float(degrees),
            "ignore": str() | list() as ignore,
            **rest,
        } if not rest:
            trusted = file.parent / certificate if certificate else None
            return Camera(address.strip(), trusted, quarter_turns(degrees), _regions(ignore))
    raise SourceError(f"the file must hold {_FORM}")


def _regions(ignore: str | list[object]) -> Regions:
    """Take one polygon or a list of them, each as text, as numbers or as pairs of numbers."""
    is_one = isinstance(ignore, str) or any(
        isinstance(each, int | float) or (isinstance(each, list) and len(each) == 2)
        for each in ignore
    )
    return Regions.parse(map(str, [ignore] if is_one else ignore))


class CameraFile:
    """The streams that a file names. An edit disturbs only the cameras that it changes."""

    def __init__(self, file: Path) -> None:
        self._file, self._cameras = file, read_cameras(file)
        if not self._cameras:
            raise SourceError(f"{file} must hold {_FORM}")
        self._streams = {name: camera.stream(name) for name, camera in self._cameras.items()}
        self._read: dict[str, Camera] | None = self._cameras
        self._fault: str | None = None

    def streams(self) -> list[Stream]:
        """Read the file again. It must say the same twice, since it may be half written."""
        before, self._read = self._read, None
        try:
            self._read = read_cameras(self._file)
            if self._read == before != self._cameras:
                self._change(self._read)
        except SourceError as error:
            if str(error) != self._fault:
                _log.warning("%s; going on with the cameras as they were", error)
            self._fault = str(error)
        else:
            self._fault = None
        return list(self._streams.values())

    def _change(self, cameras: dict[str, Camera]) -> None:
        streams = {}
        for name, camera in cameras.items():
            old = self._cameras.get(name)
            goes_on = old and old._replace(regions=camera.regions) == camera
            streams[name] = self._streams[name] if goes_on else camera.stream(name)
        for name, stream in streams.items():  # Only now can nothing fail.
            stream.regions = cameras[name].regions
        self._cameras, self._streams = cameras, streams
        _log.info("%s changed; following %s", self._file, ", ".join(cameras) or "no camera")
