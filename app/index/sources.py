"""Which source of neighbours goes with which database. pgvector is an extra, imported on use."""

from typing import TYPE_CHECKING, cast

from app.gallery.layout import Layout
from app.gallery.statistics import SceneStatistics
from app.index.faiss_neighbours import FaissNeighbours
from app.index.neighbours import Neighbours
from app.store.database import Database
from models.embedding import Embeddings

if TYPE_CHECKING:
    from app.index.pgvector_neighbours import PgvectorNeighbours
    from app.store.postgres import PostgresDatabase


def new_neighbours(
    database: Database, layout: Layout, specimen: Embeddings, statistics: SceneStatistics
) -> Neighbours:
    """A source for one bundle's vectors, which is of use once it has advanced to their end."""
    if not database.shared:
        return FaissNeighbours(layout, specimen)
    from app.index.pgvector_neighbours import PgvectorNeighbours

    return PgvectorNeighbours(cast("PostgresDatabase", database), layout, specimen, statistics)


def build_index(neighbours: Neighbours) -> None:
    """Fill a shared database's index in bulk, while no server is using it."""
    cast("PgvectorNeighbours", neighbours).build()


def drop_unused_indexes(database: Database) -> None:
    """Free what the database still holds for bundles that the gallery has forgotten."""
    if database.shared:
        from app.index.pgvector_neighbours import drop_unused

        drop_unused(cast("PostgresDatabase", database))
