"""What the service refuses, apart from bad images and bundles."""

from collections.abc import Mapping, Sequence
from typing import Any

from models.errors import ResightError


class SettingsError(ResightError):
    """An option or environment variable with an unusable value."""


class GalleryError(ResightError):
    """A gallery that this server cannot open."""


class NotFoundError(ResightError):
    """A sighting, camera or person that the gallery does not hold."""


class KeysError(ResightError):
    """Keys that stop an enrolment. The caller can leave their images out and send the rest."""

    def __init__(self, cause: str, keys: Sequence[str]) -> None:
        super().__init__(f"{cause}: {', '.join(map(repr, keys))}")
        self.keys = list(keys)


class KeyConflictError(KeysError):
    """Keys that already name other images."""


class KeyErasedError(KeysError):
    """Keys whose sightings were deleted."""


def describe(faults: Sequence[Mapping[str, Any]], most: int = 5) -> str:
    """Put pydantic's first few validation errors on one line, each after its field's name."""
    lines = []
    for fault in faults[:most]:
        field = "".join(f"[{part}]" if isinstance(part, int) else part for part in fault["loc"])
        unknown = fault["type"] == "extra_forbidden"
        cause = "no such field" if unknown else fault["msg"].removeprefix("Value error, ")
        lines.append(f"{field}: {cause}" if field else cause)
    return "; ".join(lines)
