"""One pass through a recording, which yields the best crop of each stretch of each track."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from app.clients.errors import SourceError
from app.clients.uploads import Skipped, Upload
from app.clients.video.folder import FrameFolder
from app.clients.video.frames import Frame, Frames
from app.clients.video.quality import sharpness
from app.clients.video.shortlist import Candidate, Shortlist
from models.crops import Crop, cut, encode


def open_frames(path: Path, fps: float | None) -> Frames:
    """Open a video file or a folder of frames. A given `fps` overrides the recording's own."""
    if path.is_dir():
        return FrameFolder(path, fps)
    if not find_spec("av"):
        raise SourceError('a video file needs the "video" extra: pip install ".[video]"')
    from app.clients.video.file import VideoFile

    return VideoFile(path, fps)


class _Shot(NamedTuple):
    score: float
    crop: Crop
    seconds: float
    candidate: Candidate


@dataclass(frozen=True)
class Recording:
    """Frames, with the camera that took them and the time of the first."""

    frames: Frames
    camera: str
    start: datetime

    def best_crops(self, shortlist: Shortlist) -> Iterator[Upload | Skipped]:
        """Yield one item for each stretch, holding one crop for each track that is in view."""
        read = lru_cache(maxsize=1)(self.frames.read)
        best: dict[str, _Shot] = {}
        for candidate in shortlist:
            track = candidate.track
            try:
                shot = _shoot(read(candidate.frame), candidate)
            except SourceError as error:
                if candidate.last and track not in best:
                    yield Skipped(f"{_origin(candidate)}: {error}")
            else:
                if track not in best or shot.score > best[track].score:
                    best[track] = shot
            if candidate.last and track in best:
                yield self._upload(best.pop(track))

    def _upload(self, shot: _Shot) -> Upload:
        candidate, recording = shot.candidate, self.frames.digest
        # Ids restart with each recording, and with each run of a tracker over the same one.
        unique = hashlib.sha256(f"{recording}/{candidate.entrance}".encode()).hexdigest()[:12]
        return Upload(
            _origin(candidate),
            encode(shot.crop),
            self.camera,
            key="/".join(map(str, [recording, candidate.frame, *candidate.box])),
            track=f"{candidate.track}@{unique}",
            captured_at=self.start + timedelta(seconds=shot.seconds),
        )


def _shoot(frame: Frame, candidate: Candidate) -> _Shot:
    x1, y1, x2, y2 = candidate.box
    inside = frame.pixels[max(y1, 0) : y2, max(x1, 0) : x2]
    if not inside.size:
        raise SourceError("the frame is smaller than the first, and the box lies outside it")
    crop = cut(Image.fromarray(inside), None)
    return _Shot(candidate.promise * sharpness(crop), crop, frame.seconds, candidate)


def _origin(candidate: Candidate) -> str:
    return f"track {candidate.track}, frame {candidate.frame}"
