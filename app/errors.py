"""What the service refuses, apart from bad images and bundles."""

from collections.abc import Mapping, Sequence
from typing import Any

from models.errors import ResightError


class SettingsError(ResightError):
    """An option or environment variable with an unusable value."""


class GalleryError(ResightError):
    """A gallery that this server cannot open."""


class NotFoundError(ResightError):
    """A sighting, camera, person or API key that the database does not hold."""


class UnauthenticatedError(ResightError):
    """A request with no API key, or with one that is unknown or revoked."""


class ForbiddenError(ResightError):
    """A request that its API key, or its lack of one, does not allow."""


class ConflictError(ResightError):
    """A request that the present state rules out."""


class AnsweredError(ConflictError):
    """An answer that would overrule another, which is given as JSON."""

    def __init__(self, cause: str, answer: Mapping[str, Any]) -> None:
        super().__init__(cause)
        self.answer = answer


class AmbiguousError(ResightError):
    """A request with a part that would have to be ignored."""


class LimitError(ResightError):
    """A request that would take the gallery past a limit."""


class BusyError(ResightError):
    """Work that cannot be done now, but can be in a moment."""


class DiskFullError(ResightError):
    """A write for which the disk has no room."""


class KeysError(ResightError):
    """Keys that stop an enrolment. The caller can leave their images out and send the rest."""

    def __init__(self, cause: str, keys: Sequence[str], tracks: Sequence[str] = ()) -> None:
        super().__init__(f"{cause}: {', '.join(map(repr, tracks or keys))}")
        self.keys, self.tracks = list(keys), list(tracks)


class KeyConflictError(KeysError):
    """Keys that already name other images."""


class KeyErasedError(KeysError):
    """Keys whose sightings were deleted, and the names of tracks that were deleted whole."""


def describe(faults: Sequence[Mapping[str, Any]], most: int = 5) -> str:
    """Put pydantic's first few validation errors on one line, each after its field's name."""
    lines = []
    for fault in faults[:most]:
        field = "".join(f"[{part}]" if isinstance(part, int) else part for part in fault["loc"])
        unknown = fault["type"] == "extra_forbidden"
        cause = "no such field" if unknown else fault["msg"].removeprefix("Value error, ")
        lines.append(f"{field}: {cause}" if field else cause)
    return "; ".join(lines)
