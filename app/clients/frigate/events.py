"""Frigate's events, which MQTT and the HTTP API each spell in their own way."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from models.crops import Box

_Coordinate = Annotated[float, Field(gt=-1e6, lt=1e6)]
_Time = Annotated[float, Field(gt=0, lt=1e11)]
_Four = tuple[_Coordinate, _Coordinate, _Coordinate, _Coordinate]


class _Tracked(BaseModel):
    id: str = Field(pattern=r"^[0-9A-Za-z][0-9A-Za-z._-]*$", max_length=100)  # Safe in a path.
    camera: str = Field(min_length=1)
    start_time: _Time
    end_time: float | None = None


class Event(_Tracked):
    """A person's finished pass through a camera, which has a snapshot.

    Attributes:
        corners: The person in the snapshot: pixels, or if `backfilled`, fractions of its size.
        frame_time: When the snapshot was taken, if Frigate says.
    """

    sub_label: str | None
    corners: _Four
    backfilled: bool
    frame_time: float | None = None

    def box(self, width: int, height: int) -> Box:
        scales = (width, height) * 2 if self.backfilled else (1,) * 4
        return Box(*(round(at * scale) for at, scale in zip(self.corners, scales, strict=True)))


class _Source(_Tracked):
    label: str
    has_snapshot: bool
    false_positive: bool | None = None

    def _event(self, **fields: Any) -> Event | None:
        if self.label != "person" or self.false_positive or not self.has_snapshot:
            return None
        identity = self.model_dump(include=set(_Tracked.model_fields))
        return Event(**identity, **fields)


class _Snapshot(BaseModel):
    box: _Four
    frame_time: _Time | None = None


class _Announced(_Source):
    sub_label: tuple[str | None, float | None] | None = None
    snapshot: _Snapshot | None = None

    def event(self) -> Event | None:
        if not self.snapshot:
            return None
        name = self.sub_label[0] if self.sub_label else None
        # The object's own `box` is its last position, in another frame than the snapshot.
        return self._event(
            sub_label=name,
            corners=self.snapshot.box,
            frame_time=self.snapshot.frame_time,
            backfilled=False,
        )


class Message(BaseModel):
    """A payload of `frigate/events`."""

    type: Literal["new", "update", "end"]
    after: _Announced


class _Data(BaseModel):
    box: _Four | None = None
    snapshot_frame_time: _Time | None = None  # Since 0.18.


class Stored(_Source):
    """An item of `/api/events`. One that was created through the API has no box."""

    sub_label: str | None = None
    data: _Data | None = None

    def event(self) -> Event | None:
        if self.end_time is None or not (self.data and self.data.box):
            return None
        x, y, width, height = self.data.box
        return self._event(
            sub_label=self.sub_label,
            corners=(x, y, x + width, y + height),
            frame_time=self.data.snapshot_frame_time,
            backfilled=True,
        )


class Unreadable(BaseModel):
    """An item that is not a `Stored`. It keeps its place, so that paging can pass it."""

    start_time: float


Listed = Annotated[Stored | Unreadable, Field(union_mode="left_to_right")]
