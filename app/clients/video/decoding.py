"""Frames from FFmpeg, with a steady clock and past any damage."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from app.clients.errors import SourceError
from app.clients.video.frames import Frame
from models.crops import Crop

Packet: TypeAlias = "av.Packet[av.VideoStream]"

_HALF_WRAP = 2**32 / 90_000  # MPEG's clock wraps, so FFmpeg reads a step back as a longer one on.
_DISORDER = 0.5  # Seconds by which the stamps of reordered frames may go back.
_USUAL_RATE = 25
_MOST_BAD_READS = 100
# PyAV 18 raises on metadata that is not UTF-8 unless told otherwise. PyAV 19 never does.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}
)


class Decoder:
    """The first video stream of a container. Every frame is decoded, and converted on demand."""

    def __init__(self, container: InputContainer, fps: float | None = None) -> None:
        cover = av.stream.Disposition.attached_pic
        streams = [each for each in container.streams.video if not each.disposition & cover]
        if not streams or not streams[0].codec_context:
            raise SourceError("it holds no video that can be decoded")
        self._container, self.stream, self._fps = container, streams[0], fps
        self.period = 1 / float(self.stream.guessed_rate or _USUAL_RATE)
        self.timed = False
        self.remarks: set[str] = set()
        self._reformatter = VideoReformatter()
        self._matrix: tuple[int, ...] = ()

    def frames(self, packets: Iterable[Packet]) -> Iterator[Frame]:
        """A frame that is lost keeps its number, so that later ones still fit their boxes."""
        mpeg = self._container.format.name in ("mpeg", "mpegts")
        number, lost, seconds = 0, 0, -self.period
        origin = latest = None
        for picture in self._pictures(packets):
            if picture is None:
                lost += 1
                continue
            expected, time = seconds + self.period, picture.time
            if time is None:  # MPEG-PS need only stamp some frames.
                now = expected
            else:
                self.timed = True
                step = 0 if latest is None else time - latest
                reset = step < -_DISORDER or (mpeg and step > _HALF_WRAP)
                if reset:
                    self.remarks.add("its clock starts again; later times assume no pause there")
                if origin is None or reset:
                    origin = time - expected
                now, latest = max(time - origin, seconds), time
            missing = max(round((now - expected) / self.period), 0) if lost else 0
            number, lost, seconds = number + 1 + missing, max(lost - missing, 0), now
            self._matrix = self._matrix or _display_matrix(picture)
            pixels = cache(partial(self._upright, picture))
            yield Frame(number, (number - 1) / self._fps if self._fps else seconds, pixels)

    def _pictures(self, packets: Iterable[Packet]) -> Iterator[av.VideoFrame | None]:
        for packet in packets:
            try:
                yield from self.stream.decode(packet)
            except av.FFmpegError:
                self.remarks.add("it is damaged, and some frames are lost")
                yield None

    def _upright(self, picture: av.VideoFrame) -> Crop:
        """Turn and mirror a picture as a player would."""
        pixels = self._reformatter.reformat(picture, format="rgb24").to_ndarray()
        across, down_by_x, across_by_y, down = self._matrix
        if abs(down_by_x) > abs(across):
            pixels, across, down = pixels.swapaxes(0, 1), across_by_y, down_by_x
        return np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


class VideoFile:
    """A recording in any format that FFmpeg reads. A given `fps` overrides its timestamps."""

    def __init__(self, path: Path, fps: float | None) -> None:
        try:
            self._container = _open(path)
            decoder = Decoder(self._container, fps)
            self.remarks = decoder.remarks
            decoder.stream.codec_context.thread_type = "AUTO"
            self._rest = decoder.frames(self._packets(decoder.stream))
            self._first = next(self._rest)
        except (av.FFmpegError, SourceError, StopIteration):
            raise SourceError(f"{path} is not a video that can be decoded") from None
        if not fps and not decoder.timed:
            raise SourceError(f"{path} has no timestamps; give --fps")
        height, width, _ = self._first.pixels().shape
        self.size = width, height
        duration = (self._container.duration or 0) / av.time_base
        self.length = decoder.stream.frames or round(duration / decoder.period)
        with path.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()

    def __iter__(self) -> Iterator[Frame]:
        return chain([self._first], self._rest)

    def close(self) -> None:
        self._container.close()

    def _packets(self, stream: av.VideoStream) -> Iterator[Packet]:
        for _ in range(_MOST_BAD_READS):
            try:
                yield from self._container.demux(stream)
                return
            except av.FFmpegError:
                self.remarks.add("it is damaged, and some frames are lost")
        raise SourceError("the recording is too damaged to read further")


def _display_matrix(picture: av.VideoFrame) -> tuple[int, ...]:
    """Return a, b, c, d: the stored pixel (x, y) is shown at (ax + cy, bx + dy)."""
    data = picture.side_data.get("DISPLAYMATRIX")
    if data is None:
        return 1, 0, 0, 1
    return tuple(np.frombuffer(bytes(data), np.int32)[[0, 1, 3, 4]].tolist())


def creation_time(path: Path) -> datetime | None:
    """Only a time with an offset counts, and not that of a clock that was never set."""
    with suppress(av.FFmpegError), _open(path) as container:
        for tag in ("com.apple.quicktime.creationdate", "creation_time"):
            with suppress(KeyError, ValueError):
                time = datetime.fromisoformat(container.metadata[tag])
                if time.tzinfo and time.year > 2000:
                    return time.astimezone(UTC)
    return None


def open_input(
    address: str, options: dict[str, str] | None = None, timeout: float | None = None
) -> InputContainer:
    opened: InputContainer = av.open(
        address, "r", options=options, timeout=timeout, **_ANY_METADATA
    )
    return opened


def _open(path: Path) -> InputContainer:
    return open_input(str(path.resolve()))
