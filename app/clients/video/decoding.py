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
from av.container import InputContainer

from app.clients.errors import SourceError
from app.clients.video.frames import Display, Frame
from app.clients.video.player import Margins, Player, declared_margins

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
    """A container's main video stream. Every frame is decoded, and converted on demand."""

    def __init__(self, container: InputContainer, fps: float | None = None, turns: int = 0) -> None:
        cover, default = av.stream.Disposition.attached_pic, av.stream.Disposition.default
        streams = [each for each in container.streams.video if not each.disposition & cover]
        stream = min(streams, key=lambda each: not each.disposition & default, default=None)
        if not stream or not stream.codec_context:
            raise SourceError("it holds no video that can be decoded")
        self._container, self.stream, self._fps, self._turns = container, stream, fps, turns
        self.period = 1 / float(stream.guessed_rate or _USUAL_RATE)
        self.timed = False
        self.remarks: set[str] = set()
        self._player: Player | None = None

    @property
    def display(self) -> Display:
        assert self._player, "it is known from the first frame on"
        return self._player.display

    def packets(self) -> Iterator[Packet]:
        # At the end, PyAV also tries to flush streams that began too late for it to list.
        with suppress(IndexError):
            yield from self._container.demux(self.stream)

    def frames(self, packets: Iterable[Packet], margins: Margins = (0, 0, 0, 0)) -> Iterator[Frame]:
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
            if not self._player:
                aspect = float(self.stream.sample_aspect_ratio or 1)
                self._player = Player(picture, aspect, margins, self._turns)
            pixels = cache(partial(self._player.show, picture))
            yield Frame(number, (number - 1) / self._fps if self._fps else seconds, pixels)

    def _pictures(self, packets: Iterable[Packet]) -> Iterator[av.VideoFrame | None]:
        for packet in packets:
            try:
                yield from self.stream.decode(packet)
            except av.FFmpegError:
                self.remarks.add("it is damaged, and some frames are lost")
                yield None


class VideoFile:
    """A recording in any format that FFmpeg reads. A given `fps` overrides its timestamps."""

    def __init__(self, path: Path, fps: float | None, turns: int = 0) -> None:
        self._path = path
        try:
            self._container = _open(path)
            decoder = Decoder(self._container, fps, turns)
            stream, self.remarks = decoder.stream, decoder.remarks
            margins = declared_margins(self._container, stream)
            stream.codec_context.thread_type = "AUTO"
            self._rest = decoder.frames(self._packets(decoder), margins)
            self._first = next(self._rest)
        except OSError as error:
            raise SourceError(f"{path} cannot be read ({error.strerror})") from None
        except (av.FFmpegError, SourceError, StopIteration):
            raise SourceError(f"{path} is not a video that can be decoded") from None
        if not fps and not decoder.timed:
            raise SourceError(f"{path} has no timestamps; give --fps")
        self.display, self.rate = decoder.display, fps or 1 / decoder.period
        duration = (self._container.duration or 0) / av.time_base
        self.length = stream.frames or round(duration / decoder.period)
        self.duration = self.length / fps if fps else duration

    def digest(self) -> str:
        with self._path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def __iter__(self) -> Iterator[Frame]:
        return chain([self._first], self._rest)

    def close(self) -> None:
        self._container.close()

    def _packets(self, decoder: Decoder) -> Iterator[Packet]:
        for _ in range(_MOST_BAD_READS):
            try:
                yield from decoder.packets()
                return
            except av.FFmpegError:
                self.remarks.add("it is damaged, and some frames are lost")
        raise SourceError(f"{self._path} is too damaged to read further")


def creation_time(path: Path) -> datetime | None:
    """Only a time with an offset counts, and not that of a clock that was never set.

    A file's faults are reported when it is read.
    """
    with suppress(Exception), _open(path) as container:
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
