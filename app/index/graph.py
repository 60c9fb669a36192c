"""The PostgreSQL table in which one bundle's vectors are searched, with a graph for each method.

Like the FAISS index, it is derived from the stored vectors, so no migration knows of it. A row is
added with its vector and goes with it. It joins the HNSW graphs when it is `linked`, which is slow,
and so is left until the writer's turn has ended. Searches scan the rows that are not yet linked.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from pgvector import HalfVector
from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Float,
    ForeignKeyConstraint,
    Index,
    MetaData,
    Select,
    Table,
    Text,
    all_,
    bindparam,
    func,
    inspect,
    literal,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from app.gallery.records import Window
from app.gallery.sql.embeddings import Stretch
from app.store import schema
from models.adaptation import CameraMode
from models.arrays import Floats, Ints
from models.hash_order import hash_order

SETTLED = 64
"""A row that was levelled by statistics of this many people is never levelled again."""

_PREFIX = "graph_"
_LONGEST = 1024  # HNSW takes 4,000 values at most, and by then a page holds a single vector.
# With narrower beams, the near-copies of a long track link only to each other, and trap a walk.
_HNSW = {"m": 12, "ef_construction": 128}
_BEAM = 3  # Times the number of rows wanted.
_WIDEST_BEAM = 1000  # pgvector's own limit. A scan goes on past it.

Filter = Sequence[ColumnElement[bool]]


class _Halves(HALFVEC):
    """Sent in binary. The base class would print every value."""

    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Any:
        return HalfVector


class Graph:
    """One bundle's table. With adaptation off it has another, of the vectors as they are."""

    def __init__(self, bundle_id: str, lengths: Mapping[str, int], *, levelled: bool) -> None:
        name, self._bundle_id = f"{_PREFIX}{bundle_id}{'' if levelled else '_raw'}", bundle_id
        self._columns: dict[str, Column[Any]] = {
            method: Column(f"v{number}", _Halves(min(length, _LONGEST)), nullable=False)
            for number, (method, length) in enumerate(lengths.items())
        }
        self._table = Table(
            name,
            MetaData(),
            Column("id", BigInteger, primary_key=True, autoincrement=False),
            Column("captured_at", BigInteger, nullable=False),
            Column("people", Float, nullable=False),  # Behind the statistics that levelled it.
            Column("linked", Boolean, nullable=False),
            Column("grey", Boolean, nullable=False),
            Column("camera", schema.NAME, nullable=False),
            Column("bundle", Text, nullable=False),
            *self._columns.values(),
            ForeignKeyConstraint(
                ["id", "bundle"], [*schema.vectors.primary_key], ondelete="CASCADE"
            ),
            postgresql_with={"toast_tuple_target": 8160},  # A scan finds the vectors in the row.
        )
        c = self._c = self._table.c
        Index(f"{name}_by_camera", c.camera, c.captured_at)
        Index(f"{name}_by_time", c.captured_at)
        Index(f"{name}_unlinked", c.id, postgresql_where=~c.linked)
        Index(f"{name}_unsettled", c.camera, c.grey, c.people, postgresql_where=c.people < SETTLED)
        self._graphs = [
            Index(
                f"{name}_{column.name}",
                column,
                postgresql_using="hnsw",
                postgresql_with=_HNSW,
                postgresql_ops={column.name: "halfvec_l2_ops"},
                postgresql_where=c.linked,
            )
            for column in self._columns.values()
        ]

    def exists(self, connection: Connection) -> bool:
        """Whether the table has been created."""
        return bool(connection.scalar(select(func.to_regclass(self._table.name).is_not(None))))

    def create(self, connection: Connection) -> None:
        """Create the table and its graphs, unless the table is there."""
        self._table.create(connection, checkfirst=True)

    def drop_graphs(self, connection: Connection) -> None:
        """Make adding rows quick, until `build_graphs`."""
        for graph in self._graphs:
            graph.drop(connection, checkfirst=True)

    def build_graphs(self, connection: Connection) -> None:
        """Build the graphs over all linked rows at once."""
        for graph in self._graphs:
            graph.create(connection, checkfirst=True)
        connection.exec_driver_sql(f"ANALYZE {self._table.name}")

    def reach(self, connection: Connection) -> int:
        """The highest id, or 0. Every vector up to it has a row."""
        return connection.scalar(select(func.max(self._c.id))) or 0

    def put(
        self,
        connection: Connection,
        stretch: Stretch,
        people: Mapping[CameraMode, float],
        linked: bool,
    ) -> None:
        """Add or replace the rows of some sightings."""
        vectors = {self._columns[m].name: _folded(own) for m, own in stretch.vectors.items()}
        places = zip(
            stretch.ids.tolist(), stretch.microseconds.tolist(), stretch.scenes, strict=True
        )
        rows = [
            {"id": id, "captured_at": time, "camera": camera, "grey": grey}
            | {"people": people.get(CameraMode(camera, grey), 0), "linked": linked}
            | {"bundle": self._bundle_id, **{name: own[row] for name, own in vectors.items()}}
            for row, (id, time, (camera, grey)) in enumerate(places)
        ]
        adding = insert(self._table)
        changed = {name: adding.excluded[name] for name in ("people", "linked", *vectors)}
        connection.execute(adding.on_conflict_do_update(index_elements=["id"], set_=changed), rows)

    def take_unlinked(self, connection: Connection, most: int) -> list[int]:
        """Lock some rows that are not in the graphs, and that no other server has taken."""
        return self._take(connection, select(self._c.id).where(~self._c.linked).limit(most))

    def take_outgrown(
        self, connection: Connection, people: Mapping[CameraMode, float], most: int
    ) -> list[int]:
        """Likewise, rows whose scene has shown twice as many people since they were levelled."""
        now = (
            func.unnest(
                literal([scene.camera for scene in people], ARRAY(Text)),
                literal([scene.grey for scene in people], ARRAY(Boolean)),
                literal(list(people.values()), ARRAY(Float)),
            )
            .table_valued("camera", "grey", "people")
            .render_derived()
        )
        c = self._c
        own = (c.camera == now.c.camera) & (c.grey == now.c.grey)
        outgrown = c.people < SETTLED, c.people < now.c.people / 2
        return self._take(connection, select(c.id).join(now, own).where(*outgrown).limit(most))

    def _take(self, connection: Connection, query: Select[Any]) -> list[int]:
        return list(connection.scalars(query.with_for_update(skip_locked=True, of=self._table)))

    def filter(self, window: Window, excluded: Ints) -> Filter:
        """The conditions that a row is in the window and not excluded."""
        c, conditions = self._c, [true().self_group()]
        if window.cameras:
            conditions.append(c.camera.in_(window.cameras))
        if window.since:
            conditions.append(c.captured_at >= schema.microseconds(window.since))
        if window.until:
            conditions.append(c.captured_at < schema.microseconds(window.until))
        if len(excluded):
            conditions.append(c.id != all_(literal(excluded.tolist(), ARRAY(BigInteger))))
        return conditions

    def ids(self, connection: Connection, only: Filter, most: int) -> list[int]:
        """Some rows that pass a filter."""
        return list(connection.scalars(select(self._c.id).where(*only).limit(most)))

    def count(self, connection: Connection, only: Filter, most: int) -> int:
        """How many rows pass a filter, counting no further than `most`."""
        some = select(true()).select_from(self._table).where(*only).limit(most).subquery()
        return connection.execute(select(func.count()).select_from(some)).scalar_one()

    def scan(
        self, connection: Connection, only: Filter, method: str, probe: Floats, depth: int
    ) -> list[int]:
        """The nearest rows that pass a filter, by measuring the distance to each."""
        query = select(self._c.id).where(*only).order_by(self._distance(method, probe), self._c.id)
        return list(connection.scalars(query.limit(depth)))

    def walk(
        self, connection: Connection, only: Filter, method: str, probe: Floats, depth: int
    ) -> list[int]:
        """About the nearest rows that pass a filter, by the graph. It may find too few."""
        distance = self._distance(method, probe).label("distance")
        passing = select(distance, self._c.id).where(*only)
        linked = passing.where(self._c.linked).order_by(distance).limit(depth)
        options = {
            "hnsw.ef_search": min(_BEAM * depth, _WIDEST_BEAM),
            "hnsw.iterative_scan": "relaxed_order",  # Or else the filter thins out one beam.
            "hnsw.max_scan_tuples": 200_000,
            "hnsw.scan_mem_multiplier": 16,
            "enable_sort": "off",
        }
        connection.execute(select(*(func.set_config(k, str(v), True) for k, v in options.items())))
        found = connection.execute(linked.union_all(passing.where(~self._c.linked))).all()
        connection.exec_driver_sql("SET LOCAL enable_sort = on")
        return [row.id for row in sorted(found)]

    def _distance(self, method: str, probe: Floats) -> ColumnElement[float]:
        column = self._columns[method]
        return column.op("<->", return_type=Float)(bindparam("probe", _folded(probe), column.type))


def unused(connection: Connection, bundle_ids: Collection[str]) -> list[str]:
    """The names of the tables that belong to none of these bundles."""
    names = [name for name in inspect(connection).get_table_names() if name.startswith(_PREFIX)]
    return [name for name in names if name.split("_")[1] not in bundle_ids]


def _folded(vectors: Floats) -> Floats:
    """Add up a long vector's pieces with fixed random signs, which roughly keeps distances."""
    length = vectors.shape[-1]
    if length <= _LONGEST:
        return vectors
    signed = vectors * (hash_order(np.arange(length)) % 2 * 2 - 1)
    padded = np.pad(signed, [(0, 0)] * (vectors.ndim - 1) + [(0, -length % _LONGEST)])
    return np.asarray(padded.reshape(*vectors.shape[:-1], -1, _LONGEST).sum(-2), np.float32)
