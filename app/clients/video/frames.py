"""What a video file and a folder of frames have in common."""

from typing import NamedTuple, Protocol

from models.crops import Crop


class Frame(NamedTuple):
    """Upright RGB pixels, and the seconds since the first frame."""

    pixels: Crop
    seconds: float


class Frames(Protocol):
    """A recording that is read once, forwards.

    Attributes:
        size: Width and height.
        digest: Of the contents, so the same for a copy and different for any other recording.
    """

    size: tuple[int, int]
    digest: str

    def read(self, number: int) -> Frame:
        """Return a frame, counted from 1, or raise `SourceError`. Numbers must not go down."""

    def close(self) -> None: ...
