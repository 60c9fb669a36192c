"""Recordings, and the runs of them that a recorder cut from one stream."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path

from app.clients.errors import SourceError
from app.clients.uploads import Skipped, Warned
from app.clients.video.frames import Display, Frame, FrameFolder, StoredFrames

_VIDEO = re.compile(
    r".*\.(mp4|m4v|mov|mkv|webm|avi|ts|m2?ts|mpe?g|vob"
    r"|flv|wmv|asf|3gp|ogv|mxf|dav|h?26[45]|hevc|mjpe?g)",
    re.IGNORECASE,
)
_SEAM = 2  # Seconds between consecutive recordings, whose names give only whole ones.


def is_video(name: str) -> bool:
    return bool(_VIDEO.fullmatch(name))


def need_video_extra(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise SourceError('video needs the "video" extra: pip install ".[video]"')


def open_frames(path: Path, fps: float | None, turns: int = 0) -> StoredFrames:
    """Open a video file or a folder of frames. A given `fps` overrides the recording's own."""
    if path.is_dir():
        return FrameFolder(path, fps, turns)
    need_video_extra("av")
    from app.clients.video.decoding import VideoFile

    return VideoFile(path, fps, turns)


@contextmanager
def reading(path: Path, fps: float | None, turns: int = 0) -> Iterator[StoredFrames]:
    """Whatever a malformed file makes a decoder raise becomes a `SourceError` that names it."""
    try:
        with closing(open_frames(path, fps, turns)) as frames:
            yield frames
    except SourceError:
        raise
    except Exception as error:
        raise SourceError(f"{path} cannot be read ({error!r})") from None


@dataclass(frozen=True)
class Origin:
    """Where a recording is, and what that tells of it.

    Attributes:
        name: What its sightings call it.
        filed: Whether its folders tell its camera or time.
    """

    path: Path
    name: str
    camera: str
    start: datetime | None
    filed: bool = False


@dataclass(frozen=True)
class Recording:
    """One file or folder of frames, with what `StoredFrames` says of it.

    Attributes:
        existed: The earliest that is known of it. Copying a file can reset its time.
    """

    origin: Origin
    digest: str
    display: Display
    length: int
    duration: float
    rate: float
    existed: datetime

    def is_followed_by(self, other: "Recording") -> bool:
        start, then = self.origin.start, other.origin.start
        alike = (self.origin.camera, self.display) == (other.origin.camera, other.display)
        if not (alike and start and then and self.length and start < then):
            return False
        return abs((then - start).total_seconds() - self.duration) <= _SEAM


def inspect(origin: Origin, fps: float | None, turns: int) -> Recording:
    with reading(origin.path, fps, turns) as it:
        modified = datetime.fromtimestamp(origin.path.stat().st_mtime, UTC)
        existed = min(modified, origin.start or modified)
        return Recording(origin, it.digest(), it.display, it.length, it.duration, it.rate, existed)


class Run:
    """Consecutive recordings as one piece of footage, whose frames and seconds count on.

    Attributes:
        faults: What went wrong in the recordings that have been read.
    """

    def __init__(self, recordings: Sequence[Recording], fps: float | None) -> None:
        self.recordings, self._fps = recordings, fps
        self.remarks: set[str] = set()
        self.faults: list[Skipped | Warned] = []
        self._numbers, self._seconds = [0], [0.0]  # What has gone before each recording.

    def __iter__(self) -> Iterator[Frame]:
        for recording in self.recordings:
            number, seconds, last = self._numbers[-1], self._seconds[-1], None
            origin = recording.origin
            try:
                with reading(origin.path, self._fps, recording.display.turns) as frames:
                    for last in frames:
                        yield Frame(number + last.number, seconds + last.seconds, last.pixels)
                self.faults += (Warned(f"{origin.name}: {each}") for each in sorted(frames.remarks))
                lasted = last.seconds + 1 / recording.rate if last else 0
            except SourceError as error:
                self.faults.append(Skipped(str(error)))
                lasted = max(recording.duration, last.seconds + _SEAM if last else 0)
            if recording is not self.recordings[-1]:
                self._numbers.append(number + (last.number if last else 0))
                self._seconds.append(seconds + lasted)

    def locate(self, number: int) -> tuple[int, int]:
        """Which recording a frame that has been read is of, and its number there."""
        at = bisect_right(self._numbers, number - 1) - 1
        return at, number - self._numbers[at]

    def offset(self, at: int, seconds: float) -> float:
        """The run's seconds as those of one of its recordings."""
        return round(seconds - self._seconds[at], 6)

    def time(self, seconds: float) -> datetime | None:
        """The run's seconds by the clock. Each recording's own start counts."""
        at = max(bisect_right(self._seconds, seconds) - 1, 0)
        start = self.recordings[at].origin.start
        return start and start + timedelta(seconds=self.offset(at, seconds))


def runs(recordings: Iterable[Recording], fps: float | None) -> list[Run]:
    """Group recordings that come in order of camera and time."""
    groups: list[list[Recording]] = []
    for recording in recordings:
        if not groups or not groups[-1][-1].is_followed_by(recording):
            groups.append([])
        groups[-1].append(recording)
    return [Run(group, fps) for group in groups]
