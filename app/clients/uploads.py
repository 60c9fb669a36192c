"""What a source hands over to be enrolled."""

from dataclasses import dataclass
from datetime import datetime

from models.crops import Box


@dataclass(frozen=True)
class Upload:
    """An image file's bytes, with its labels.

    Attributes:
        origin: How a message names it.
        key: The same whenever this crop is sent, and that of no other crop.
    """

    origin: str
    image: bytes
    camera: str
    key: str
    person: str | None = None
    track: str | None = None
    captured_at: datetime | None = None
    box: Box | None = None


@dataclass(frozen=True)
class Skipped:
    """Something that was not enrolled. The message names it and the cause."""

    message: str


@dataclass(frozen=True)
class Warned:
    """The server's remark on something that it did enrol."""

    message: str
