"""Image files as uploads, keyed by their contents so that moving one does not enrol it again."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from app.clients.uploads import Skipped, Upload
from models.crops import Box

_MAX_BYTES = 120 * 2**20  # The most pixels that the server decodes, uncompressed.


@dataclass(frozen=True)
class ImageFile:
    """An upload that has not been read yet."""

    origin: str
    path: Path
    camera: str
    person: str | None
    track: str | None
    captured_at: datetime | None
    box: Box | None


def read_files(files: Iterable[ImageFile]) -> Iterator[Upload | Skipped]:
    """Read each file in turn. Of a camera's identical crops, only the first is kept."""
    first: dict[tuple[str, str], ImageFile] = {}
    for file in files:
        item = _read(file)
        if isinstance(item, Upload):
            original = first.setdefault((item.camera, item.key), file)
            if original is not file:
                item = Skipped(f"{file.origin}: it is a copy of {original.origin}")
        yield item


def _read(file: ImageFile) -> Upload | Skipped:
    try:
        if not file.path.is_file() or file.path.stat().st_size > _MAX_BYTES:
            return Skipped(f"{file.origin}: not a file of at most {_MAX_BYTES >> 20} MiB")
        image = file.path.read_bytes()
    except OSError as error:
        return Skipped(f"{file.origin}: {error.strerror}")
    key = "/".join(map(str, [hashlib.sha256(image).hexdigest(), *(file.box or ())]))
    labels = file.person, file.track, file.captured_at, file.box
    return Upload(file.origin, image, file.camera, key, *labels)
