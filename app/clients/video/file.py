"""The frames of a video file."""

import hashlib
from pathlib import Path

import av
import numpy as np

from app.clients.errors import SourceError
from app.clients.video.frames import Frame


class VideoFile:
    """Decodes every frame, as the tracker did, but converts only those that are asked for."""

    def __init__(self, path: Path, fps: float | None) -> None:
        try:
            self._container = av.open(str(path.resolve()))
            stream = self._container.streams.video[0]
            stream.thread_type = "AUTO"
            self._decoded = self._container.decode(stream)
            self._first = self._current = next(self._decoded)
        except (av.FFmpegError, IndexError, StopIteration):
            raise SourceError(f"{path} is not a video that can be decoded") from None
        if not fps and self._first.pts is None:
            raise SourceError(f"{path} has no timestamps; give --fps")
        self._fps, self._number = fps, 1
        height, width, _ = self.read(1).pixels.shape
        self.size = width, height
        with path.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()

    def read(self, number: int) -> Frame:
        try:
            while self._number < number:
                self._current = next(self._decoded)
                self._number += 1
        except (av.FFmpegError, StopIteration):
            raise SourceError(
                f"the video ends, or is damaged, after frame {self._number}"
            ) from None
        frame = self._current
        pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
        seconds = (number - 1) / self._fps if self._fps else frame.time - self._first.time
        return Frame(np.asarray(pixels, np.uint8), seconds)

    def close(self) -> None:
        self._container.close()
