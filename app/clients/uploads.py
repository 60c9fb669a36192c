"""What a source hands over to be enrolled, and image files as such a source."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

from app.limits import MAX_HOURS_TO_END
from models.crops import Box

_MAX_BYTES = 120 * 2**20  # The most pixels that the server decodes, uncompressed.
_LONGEST_GAP = 3600 * MAX_HOURS_TO_END - 1  # Rounding must not take it past the server's limit.


@dataclass(frozen=True)
class Upload:
    """An image file's bytes, with its labels.

    Attributes:
        origin: How a message names it.
        key: The same whenever this crop is sent, and that of no other crop.
        captured_at: Only ever the real time. The server learns travel times from it.
        offset: Seconds into the recording.
        first_seen: With the three after it, the track's ends. `within` sets them.
        track_recording: The recording in which the track began, if that is another.
    """

    origin: str
    image: bytes
    camera: str
    key: str
    person: str | None = None
    track: str | None = None
    captured_at: datetime | None = None
    box: Box | None = None
    recording: str | None = None
    offset: float | None = None
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    first_offset: float | None = None
    last_offset: float | None = None
    track_recording: str | None = None

    def within(self, before: float, after: float) -> Self:
        """The same, in a track that began so many seconds before it and ended so many after."""
        before, after = (min(max(gap, 0), _LONGEST_GAP) for gap in (before, after))
        time, offset = self.captured_at, self.offset
        return replace(
            self,
            first_seen=time and time - timedelta(seconds=before),
            last_seen=time and time + timedelta(seconds=after),
            first_offset=None if offset is None else max(round(offset - before, 3), 0),
            last_offset=None if offset is None else round(offset + after, 3),
        )

    def in_track(self, name: str, began_in: str | None) -> Self:
        """The same, in a track that began in some recording. Its offsets count only there."""
        if began_in in (self.recording, None):
            return replace(self, track=name, track_recording=None)
        return replace(
            self, track=name, track_recording=began_in, first_offset=None, last_offset=None
        )


@dataclass(frozen=True)
class Skipped:
    """Something that was not enrolled. The message names it and the cause."""

    message: str


@dataclass(frozen=True)
class Warned:
    """A remark on something that was enrolled."""

    message: str


Item = Upload | Skipped | Warned


@dataclass(frozen=True)
class ImageFile:
    """An upload that has not been read yet. Its camera is empty until something names one."""

    origin: str
    path: Path
    camera: str = ""
    person: str | None = None
    track: str | None = None
    captured_at: datetime | None = None
    box: Box | None = None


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


def content_key(file: ImageFile) -> str | None:
    """A file's key, if it can be read. Moving the file does not change it."""
    item = _read(file)
    return item.key if isinstance(item, Upload) else None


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
