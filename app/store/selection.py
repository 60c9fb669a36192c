"""How a part of the gallery is named, and how a list is paged."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import BigInteger, ColumnElement, Select, func, tuple_, type_coerce

from app.store.tables import microseconds, sightings
from models.parallel import batches

_Value = TypeVar("_Value")
AT_ONCE = 10_000
_LABELS = ("track_id", "track", "person", "recording")  # From the narrowest.


@dataclass(frozen=True)
class Selection:
    """The sightings that meet every condition given. `since` is inclusive, `until` exclusive."""

    cameras: Collection[str] = ()
    since: datetime | None = None
    until: datetime | None = None
    ids: Collection[int] = ()
    track_id: int | None = None
    track: str | None = None
    person: str | None = None
    recording: str | None = None
    max_id: int | None = None

    def conditions(
        self, *, in_id_order: bool = False, indexed: bool = True
    ) -> Iterator[ColumnElement[bool]]:
        """A planner takes any condition for narrow, so only the best may use its index."""
        if self.ids:
            yield (sightings.c.id if indexed else _unindexed(sightings.c.id)).in_(self.ids)
            indexed = False
        for name, value in self._labels().items():
            yield (sightings.c[name] if indexed else _unindexed(sightings.c[name])) == value
            indexed = False
        if self.cameras:
            by_camera = indexed and not (in_id_order and len(self.cameras) > 1)
            camera = sightings.c.camera
            yield (camera if by_camera else _unindexed(camera)).in_(self.cameras)
        time: ColumnElement[int] = type_coerce(sightings.c.captured_at, BigInteger)
        if in_id_order or not indexed:
            time = _unindexed(time)
        if self.since:
            yield time >= microseconds(self.since)
        if self.until:
            yield time < microseconds(self.until)
        if self.max_id is not None:
            yield _unindexed(sightings.c.id) <= self.max_id

    def _labels(self) -> dict[str, int | str]:
        return {name: value for name in _LABELS if (value := getattr(self, name)) is not None}

    def __str__(self) -> str:
        parts = [f"{name} {value!r}" for name, value in self._labels().items()]
        if self.ids:
            parts.append(f"id {' or '.join(map(str, self.ids))}")
        if self.cameras:
            parts.append(f"camera {' or '.join(map(repr, self.cameras))}")
        if self.since or self.until:
            parts.append("a time in that range")
        if self.max_id is not None:
            parts.append(f"an id up to {self.max_id}")
        return " and ".join(parts)


def carrying(name: str | None) -> ColumnElement[bool]:
    """Wrapped, the person cannot lead a planner to the index of all who have that name, or none."""
    return func.coalesce(sightings.c.person, "") == (name or "")


def in_parts(values: Iterable[_Value]) -> list[list[_Value]]:
    """A statement takes only so many parameters."""
    every = list(values)
    return [every[some] for some in batches(len(every), AT_ONCE)]


def _unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    return column.op("||")("") if column.type.python_type is str else column + 0


class Cursor(NamedTuple):
    """The rows that come next after an id, or the first ones after 0.

    Such pages cost the same however deep they lie, and skip nothing as rows come and go.
    """

    after: int | tuple[int, ...]
    """A list that is in order of several columns has a value for each."""
    limit: int
    newest_first: bool = False

    def apply(
        self, query: Select[*tuple[Any, ...]], *columns: ColumnElement[int]
    ) -> Select[*tuple[Any, ...]]:
        """Narrow a query to the page."""
        if self.after:
            place = tuple_(*columns) if columns[1:] else columns[0]
            query = query.where(place < self.after if self.newest_first else place > self.after)
        order = (one.desc() if self.newest_first else one for one in columns)
        return query.order_by(*order).limit(self.limit)
