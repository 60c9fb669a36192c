"""What goes into the gallery, what comes out, and how a part of it is named."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from app.gallery.pictures import Picture
from models.conditions import Condition


@dataclass(frozen=True)
class Entry:
    """A picture that is about to be enrolled."""

    picture: Picture
    captured_at: datetime
    person: str | None = None
    track: str | None = None
    key: str | None = None


class Sighting(BaseModel):
    """An enrolled crop."""

    model_config = ConfigDict(frozen=True, from_attributes=True)

    id: int = Field(description="Never given to another sighting.", examples=[17])
    camera: str = Field(examples=["door"])
    person: str | None = Field(examples=["visitor-12"])
    track: str | None = Field(description="Local to the camera.", examples=["42"])
    captured_at: datetime = Field(examples=["2027-01-01T09:00:00Z"])
    key: str | None = Field(description="The caller's own id.", examples=["frame-981-box-2"])
    condition: Condition


@dataclass(frozen=True)
class Window:
    """Where and when. No cameras means all; `since` is inclusive and `until` exclusive."""

    cameras: Collection[str] = ()
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Selection:
    """The sightings that meet every condition given."""

    id: int | None = None
    camera: str | None = None
    person: str | None = None
    track: str | None = None
    window: Window = Window()

    def labels(self) -> dict[str, int | str]:
        """The value that each constrained column must have."""
        wanted = {"id": self.id, "camera": self.camera, "person": self.person, "track": self.track}
        return {name: value for name, value in wanted.items() if value is not None}

    def __str__(self) -> str:
        parts = [f"{name} {value!r}" for name, value in self.labels().items()]
        if self.window.cameras:
            parts.append(f"camera {' or '.join(map(repr, self.window.cameras))}")
        if self.window.since or self.window.until:
            parts.append("a time in that range")
        return " and ".join(parts)
