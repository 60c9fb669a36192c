"""One pass through a recording, which yields the best crops of each track as it ends."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from importlib.util import find_spec
from pathlib import Path

from app.clients.enrolment import ERASED
from app.clients.errors import SourceError
from app.clients.times import TimeReader
from app.clients.uploads import Item, Skipped, Upload, Warned
from app.clients.video.frames import FrameFolder, Frames
from app.clients.video.selection import Selector, Step
from models.crops import Box, encode

_VIDEO = re.compile(
    r".*\.(mp4|m4v|mov|mkv|webm|avi|ts|m2?ts|mpe?g|vob"
    r"|flv|wmv|asf|3gp|ogv|mxf|dav|h?26[45]|hevc|mjpe?g)",
    re.IGNORECASE,
)
_TIME_IN_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?([01]\d)[-_.]?([0-3]\d)(?:[-_T ]*| at )"
    r"([0-2]\d)[-_.:h]?([0-5]\d)[-_.:m]?([0-5]\d)"
    r"(?!\d)(Z(?![a-z])|[-_ ]?UTC|\+\d\d:?\d\d(?!\d)|-\d\d:\d\d|-(?:0\d|1[0-2])00$)?( ?[AP]M\b)?"
)


def is_video(name: str) -> bool:
    return bool(_VIDEO.fullmatch(name))


def need_video_extra(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise SourceError('video needs the "video" extra: pip install ".[video]"')


def open_frames(path: Path, fps: float | None) -> Frames:
    """Open a video file or a folder of frames. A given `fps` overrides the recording's own."""
    if path.is_dir():
        return FrameFolder(path, fps)
    need_video_extra("av")
    from app.clients.video.decoding import VideoFile

    return VideoFile(path, fps)


def time_in_name(path: Path, times: TimeReader) -> datetime | None:
    """Read the first time in a name like `door_20270131_090000.mp4`."""
    if not (found := _TIME_IN_NAME.search(path.stem)):
        return None
    *parts, offset, half = found.groups("")
    try:
        return times.read(
            "{}-{}-{} {}:{}:{}".format(*parts) + half + offset.replace("-UTC", "UTC").strip("_ ")
        )
    except SourceError as error:
        raise SourceError(f"the time in the name of {path}: {error}; or give --start") from None


@dataclass
class _Track:
    selector: Selector
    boxes: list[tuple[int, Box]] = field(default_factory=list)


@dataclass(frozen=True)
class Recording:
    """Frames, with the camera that took them and, if it is known, the time of the first.

    Attributes:
        is_erased: Whether the track whose crops could have these keys was erased.
    """

    name: str
    frames: Frames
    camera: str
    start: datetime | None
    is_erased: Callable[[str, Sequence[str]], bool]

    def best_crops(self, steps: Iterable[Step], shots: int) -> Iterator[Item]:
        """Yield at most `shots` items for each track, holding only the tracks that are in view."""
        tracks: dict[str, _Track] = {}
        for frame, views, ended, spans in steps:
            for view in views:
                track = tracks.setdefault(view.track, _Track(Selector(shots)))
                if view.promise > 0:
                    track.selector.see(frame, view)
                    track.boxes.append((frame.number, view.box))
            for number, span in spans.items():
                tracks[number].selector.lasts(*span)
            for number in ended:
                yield from self._uploads(number, tracks.pop(number))
        for remark in sorted(self.frames.remarks):
            yield Warned(f"{self.name}: {remark}")

    def _uploads(self, number: str, track: _Track) -> Iterator[Upload | Skipped]:
        if not (shots := track.selector.choose()):
            outside = "no box of it covers any of the {}x{} frame".format(*self.frames.size)
            yield Skipped(f"{self.name}, track {number}: {track.selector.fault or outside}")
            return
        # Another --shots picks other crops, so ask about every box that the track has.
        keys = [self._key(*each) for each in track.boxes]
        erased = self.is_erased(self.camera, keys)
        # Ids restart with each recording, and with each run of a tracker over the same one.
        unique = hashlib.sha256(keys[0].encode()).hexdigest()[:12]
        for shot in shots:
            origin = f"{self.name}, track {number}, frame {shot.frame}"
            if erased:
                yield Skipped(f"{origin}: {ERASED}")
                continue
            yield Upload(
                origin,
                encode(shot.crop),
                self.camera,
                self._key(shot.frame, shot.box),
                track=f"{number}@{unique}",
                captured_at=self.start and self.start + timedelta(seconds=shot.seconds),
                recording=self.name,
                offset=round(shot.seconds, 3),
            ).within(*track.selector.around(shot))

    def _key(self, frame: int, box: Box) -> str:
        return "/".join(map(str, [self.frames.digest, frame, *box]))
