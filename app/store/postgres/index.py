"""The index of replicas: a table of one bundle's corrected vectors, with a graph for each method.

It is derived from the stored vectors. A row is added with its vector and goes with it. It joins
the HNSW graphs when it is first replaced, which is slow and so is left to a job. Searches scan the
rows that are not yet `linked`.
"""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from math import isqrt
from typing import Any

import numpy as np
from pgvector import HalfVector
from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    REAL,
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
    Table,
    Text,
    all_,
    bindparam,
    func,
    insert,
    inspect,
    literal,
    select,
    true,
    union,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY

from app.store import bundles, cameras, sightings, tables
from app.store.database import Eligible, Marks
from app.store.embeddings import Stored
from app.store.selection import Selection, in_parts
from models.arrays import Floats, Ints, hash_order
from models.bundle import Bundle
from models.shortlist import Lookup

DRIFT, EARLY_DRIFT = 1.4, 0.3
"""A row is corrected again once its camera mode's mark has moved this far, since linking is costly.

In a gallery small enough to scan, the statistics are young and there are few rows to replace.
"""
ERROR = 0.16
"""What that drift calls for in `Lookup.keep`."""
SCANNED = 4000
"""A scan is about as quick as the walks up to this many rows, or more in a large gallery."""

_PREFIX = "graph_"
_LONGEST = 1024  # HNSW takes 4,000 values at most, and by then a page holds a single vector.
# With narrower beams, the near-copies of a long track link only to each other, and trap a walk.
_HNSW = {"m": 12, "ef_construction": 128}
_WALKED = 300  # Rows that the methods' walks share by weight, beyond the depth asked of each.
_WALKING = {
    "hnsw.ef_search": "400",
    "hnsw.iterative_scan": "relaxed_order",  # Or else the filter thins out one beam.
    "hnsw.max_scan_tuples": "200000",
    "hnsw.scan_mem_multiplier": "16",
    "enable_sort": "off",
}

_Filter = list[ColumnElement[bool]]


class _Halves(HALFVEC):
    """Sent in binary. The base class would print every value."""

    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Any:
        return HalfVector


class GraphIndex:
    """The `Index` of replicas. `transaction` opens one that takes no turn among the writers."""

    def __init__(
        self, bundle: Bundle, transaction: Callable[[], AbstractContextManager[Connection]]
    ) -> None:
        self._bundle_id, self._transaction = bundle.manifest.id, transaction
        self._checked: Marks | None = None
        name = f"{_PREFIX}{self._bundle_id}"
        self._columns: dict[str, Column[Any]] = {
            method: Column(f"v{number}", _Halves(min(one.dimensions, _LONGEST)), nullable=False)
            for number, (method, one) in enumerate(bundle.methods.items())
        }
        self.table = Table(
            name,
            MetaData(),
            Column("id", BigInteger, primary_key=True, autoincrement=False),
            Column("captured_at", BigInteger, nullable=False),
            Column("mark", Float, nullable=False),
            Column("linked", Boolean, nullable=False),
            Column("grey", Boolean, nullable=False),
            Column("camera", tables.NAME, nullable=False),
            Column("bundle", Text, nullable=False),
            Column("hubness", ARRAY(REAL, zero_indexes=True)),
            *self._columns.values(),
            ForeignKeyConstraint(
                ["id", "bundle"], [*tables.vectors.primary_key], ondelete="CASCADE"
            ),
            postgresql_with={"toast_tuple_target": 8160},  # A scan finds the vectors in the row.
        )
        c = self._c = self.table.c
        Index(f"{name}_by_camera", c.camera, c.captured_at)
        Index(f"{name}_by_time", c.captured_at)
        Index(f"{name}_by_mark", c.camera, c.grey, c.mark)
        Index(f"{name}_unlinked", c.id, postgresql_where=~c.linked)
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

    def size(self, connection: Connection) -> int:
        return connection.execute(select(func.count()).select_from(self.table)).scalar_one()

    def reach(self, connection: Connection) -> int:
        return connection.scalar(select(func.max(self._c.id))) or 0

    def add(self, connection: Connection, corrected: Stored, marks: Marks) -> None:
        if rows := self._rows(corrected, marks):
            connection.execute(insert(self.table).values(linked=False), rows)

    def outdated(self, connection: Connection, marks: Marks, most: int) -> list[int]:
        c, most = self._c, min(most, 64)
        if unlinked := connection.scalars(select(c.id).where(~c.linked).limit(most)).all():
            return list(unlinked)
        if marks is self._checked:
            return []
        now = (
            func.unnest(
                literal([mode.camera for mode in marks], ARRAY(Text)),
                literal([mode.grey for mode in marks], ARRAY(Boolean)),
                literal(list(marks.values()), ARRAY(Float)),
            )
            .table_valued("camera", "grey", "mark")
            .render_derived()
        )
        drift = DRIFT if sightings.count(connection, Selection()) > SCANNED else EARLY_DRIFT
        for moved in (c.mark < now.c.mark - drift, c.mark > now.c.mark + drift):
            own = select(c.id).where(c.camera == now.c.camera, c.grey == now.c.grey, moved)
            some = own.limit(most).lateral()
            query = select(some).join_from(now, some, true()).limit(most)
            if found := connection.scalars(query).all():
                return list(found)
        self._checked = marks
        return []

    def replace(self, corrected: Stored, marks: Marks) -> None:
        with self._transaction() as connection:  # It never waits for a deletion, nor deadlocks.
            query = select(self._c.id).where(self._c.id.in_(corrected.ids.tolist()))
            free = set(connection.scalars(query.with_for_update(skip_locked=True)))
            rows = [row for row in self._rows(corrected, marks) if row["id"] in free]
            if rows := [{"own": row.pop("id"), **row, "linked": True} for row in rows]:
                connection.execute(update(self.table).where(self._c.id == bindparam("own")), rows)

    def remove(self, ids: Ints) -> None:
        """Their rows went with their vectors."""

    def optimise(self) -> None:
        """Graphs are built far sooner in bulk than row by row."""
        with self._transaction() as connection:
            for graph in self._graphs:
                graph.drop(connection, checkfirst=True)
            connection.execute(update(self.table).where(~self._c.linked).values(linked=True))
            for graph in self._graphs:
                graph.create(connection)
            connection.exec_driver_sql(f"ANALYZE {self.table.name}")

    def eligible(
        self, connection: Connection, within: Selection, excluded: Collection[int], few: int
    ) -> Eligible:
        total, barred, ids = sightings.count(connection, within), list(excluded), None
        for some in in_parts(barred):
            total -= sightings.count(connection, replace(within, ids=some))
        if total <= few:
            ids = np.setdiff1d(sightings.ids(connection, within), barred).astype(np.int64)
        return Eligible(total, ids, cameras.sizes(connection))

    def nearest(
        self, connection: Connection, lookup: Lookup, within: Selection, excluded: Collection[int]
    ) -> tuple[Ints, Floats]:
        only = self._filter(within, excluded)
        # A walk passes rows in proportion to total / eligible, so a narrow filter is scanned.
        most = isqrt(SCANNED * max(sightings.count(connection, Selection()) // 2, SCANNED))
        many = sightings.count(connection, within, most + 1) > most
        if many and len(walked := self._walk(connection, lookup, only)) >= lookup.depth:
            only = [self._c.id.in_(walked)]
        products = [self._measure(method, "<#>", lookup) for method in lookup.vectors]
        factors = [
            func.coalesce(self._c.hubness[list(self._columns).index(method)], 1)
            for method in lookup.vectors
        ]
        query = select(self._c.id, *products, *factors).where(*only)
        with connection.execute(query.execution_options(bulky=True)) as result:
            rows = np.array(result.cursor.fetchall(), float).reshape(-1, 1 + 2 * len(products))
        negated, hubness = np.split(rows[:, 1:].T, 2)
        distances = hubness * (lookup.bases[:, None] + 2 * negated)
        kept = lookup.keep(distances, ERROR)
        return rows[kept, 0].astype(np.int64), distances[:, kept]

    def _walk(self, connection: Connection, lookup: Lookup, only: _Filter) -> list[int]:
        """About the nearest by each method's graph, and the unlinked. It may find too few."""
        passing = select(self._c.id).where(*only)
        walks = []
        for method, weight in zip(lookup.vectors, lookup.weights, strict=True):
            depth, distance = (
                lookup.depth + int(_WALKED * weight),
                self._measure(method, "<->", lookup),
            )
            walks.append(passing.where(self._c.linked).order_by(distance).limit(depth))
            walks.append(passing.where(~self._c.linked).order_by(distance + 0).limit(depth))
        connection.execute(select(*(func.set_config(*each, True) for each in _WALKING.items())))
        found = connection.scalars(union(*walks)).all()
        connection.exec_driver_sql("SET LOCAL enable_sort = on")
        return list(found)

    def _measure(self, method: str, operator: str, lookup: Lookup) -> ColumnElement[float]:
        column = self._columns[method]
        probe = bindparam(None, _folded(lookup.vectors[method]), column.type)
        return column.op(operator, return_type=Float)(probe)

    def _filter(self, within: Selection, excluded: Collection[int]) -> _Filter:
        c, conditions = self._c, _Filter()
        if within.cameras:
            conditions.append(c.camera.in_(within.cameras))
        if within.since:
            conditions.append(c.captured_at >= tables.microseconds(within.since))
        if within.until:
            conditions.append(c.captured_at < tables.microseconds(within.until))
        if excluded:
            conditions.append(c.id != all_(literal(list(excluded), ARRAY(BigInteger))))
        return conditions

    def _rows(self, corrected: Stored, marks: Marks) -> list[dict[str, Any]]:
        embedded = {one.name: corrected.embeddings[name] for name, one in self._columns.items()}
        vectors = {column: _folded(one.vectors) for column, one in embedded.items()}
        factors = [one.hubness for one in embedded.values()]
        return [
            {"id": int(corrected.ids[row]), "captured_at": int(corrected.microseconds[row])}
            | {**mode._asdict(), "mark": marks.get(mode, 0), "bundle": self._bundle_id}
            | {"hubness": [1.0 if one is None else float(one[row]) for one in factors]}
            | {column: own[row] for column, own in vectors.items()}
            for row, mode in enumerate(corrected.modes)
        ]


def unused(connection: Connection) -> list[str]:
    """The names of the tables that belong to none of the gallery's bundles."""
    names = {name for name in inspect(connection).get_table_names() if name.startswith(_PREFIX)}
    return sorted(names - {f"{_PREFIX}{id}" for id in bundles.ids(connection)})


def _folded(vectors: Floats) -> Floats:
    """Add up a long vector's pieces with fixed random signs, which roughly keeps distances."""
    length = vectors.shape[-1]
    if length <= _LONGEST:
        return vectors
    signed = vectors * (hash_order(np.arange(length)) % 2 * 2 - 1)
    padded = np.pad(signed, [(0, 0)] * (vectors.ndim - 1) + [(0, -length % _LONGEST)])
    return np.asarray(padded.reshape(*vectors.shape[:-1], -1, _LONGEST).sum(-2), np.float32)
